from kg_pipeline_tests.folders import marked


def described(name, text, on=None, **properties):
    line = marked(text)
    line["mentions"][0]["properties"] = properties
    return line | {"id": name, "published_at": on}


def test_each_property_merges_by_its_own_strategy(workspace):
    workspace.write_lines(
        "a.jsonl",
        described("new", "[I. Marlune|person]", "2026-01-01", role="CFO", desk="B", skills=["tax", "law"], pet="cat"),
        described("old", "[Isbet Marlune|person]", "2024-01-01", role="analyst", desk="A", skills="tax", pet=None),
    )
    workspace.write(
        "kg.toml",
        '[embeddings]\nsearch = "none"\n[extraction]\nmethods = []\n'
        '[consolidation.strategies]\nrole = "latest"\nskills = "union"',
    )
    workspace.run()
    assert workspace.show("Isbet")["properties"] == {"role": "CFO", "desk": "A", "skills": ["law", "tax"], "pet": "cat"}
    assert "CFO" in workspace.kg("show", "Isbet").stdout


def test_supplied_ids_part_namesakes_and_join_unlike_names(workspace):
    workspace.write_lines(
        "a.jsonl",
        described("a", "[Tavi Orrel|person]", id=1),
        described("b", "[Tavi Orrel|person]", id=2),
        described("c", "[Skipper|person]", id="2"),
    )
    workspace.run()
    a, b, c = (row["entity"] for row in workspace.rows("mentions"))
    assert a != b == c
