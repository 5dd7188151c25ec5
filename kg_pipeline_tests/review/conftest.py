import pytest

from kg_pipeline_tests.folders import marked


def stated(name, text, *relations, on=None):
    relations = [{"src": src, "type": kind, "tgt": tgt} for src, kind, tgt in relations]
    return {"id": name, "published_at": on, "relations": relations} | marked(text)


@pytest.fixture
def team(workspace):
    workspace.write_lines(
        "team.jsonl",
        stated("a", "[Isbet Marlune|person] owns [Kestrow]. [Isbet|person] sails.", (0, "OWNS", 1), on="2024-03-01"),
        stated("b", "[I. Marlune|person] met [Tavi Orrel|person].", (0, "MET", 1)),
        stated("c", "[Tavi Orrel|person] joined [Quorvane Ltd|organization].", (0, "WORKS_AT", 1)),
        stated("d", "[Skipper|person] sued [Quorvane GmbH|organization]."),
    )
    workspace.run()
    return workspace
