"""Which documents are closed, and from when."""

import json

import pytest

from kg_pipeline import KgError, Workspace
from kg_pipeline.cli import main
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.sources.test_slack import EXPORT, message


@pytest.fixture
def office(tmp_path):
    folder = QuickFolder(tmp_path / "office")
    folder.write("open.md", "Lunch is at noon.")
    return folder


def closing(folder, *paths, readers=("hr",), top=""):
    folder.configure(top, extraction=f"\n[[access]]\npaths = {json.dumps(paths)}\nreaders = {json.dumps(readers)}")


def seen(folder, *groups):
    return sorted(one["id"] for one in folder.reading_as(*groups).documents() if one["id"] != "open.md")


@pytest.mark.parametrize(
    "pattern", ["Staff Pay/", "staff pay", "./Staff Pay/", "/Staff Pay/**", "Staff Pay\\", "Staff Pay\\é.md", " É.md "]
)
def test_a_path_closes_its_documents_however_it_is_typed(office, pattern):
    office.write("Staff Pay/e\u0301.md", "Secret.")
    closing(office, pattern, readers=["HR"])
    assert not office.run().warnings
    assert seen(office) == [] and seen(office, "hr") == ["Staff Pay/e\u0301.md"] and office.reading_as().documents()


def test_a_pattern_that_closes_nothing_is_reported_to_the_owner_alone(office):
    closing(office, "hrr/")
    assert '"hrr/" matches no document' in office.run().warnings[0].reason
    assert not office.reading_as().status().warnings


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ('[access]\npaths = ["hr/"]\nreaders = ["hr"]', r"kg.toml:\d+: .*\[\[access\]\]"),
        ('[[access]]\npaths = ["hr/"]\nreaders = []', "at least one item"),
        ('[[access]]\npaths = ["hr/"]\nreader = ["hr"]', 'Did you mean "readers"'),
        ('[[access]]  # HR only\npaths = ["hr/"]\ngroups = ["hr"]', "paths, readers"),
        ('[[acess]]\npaths = ["hr/"]\nreaders = ["hr"]', 'Did you mean "access"'),
    ],
)
def test_a_mistake_in_access_stops_the_run_and_every_reader(office, section, said):
    office.run()
    office.configure(extraction=f"\n{section}")
    with pytest.raises(KgError, match=said):
        office.run()
    with pytest.raises(KgError, match="who may read what is not known"):
        seen(office)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "---\nreaders: [hr, legal]\n---\nSecret."),
        ("a.md", "---\r\nReaders: HR; Legal\r\n---\r\nSecret."),
        ("a.md", "---\nreader:\n  - '@hr'\n---\nSecret."),
        ("a.md", "---\nreaders: #hr\n---\nSecret."),
        ("a.md", "---\nreaders: [[hr]]\n---\nSecret.".encode("utf-16")),
        ("a.md", "---\nreaders: [“hr”]\n---\nSecret."),
        ("a.txt", "---\nreaders: hr\n---\nSecret."),
        ("a.md", "readers:: hr\n\nSecret."),
        ("AGENTS.md", "---\nglobs: *.ts\nreaders:\n- hr\n---\n# Rules\n\n- Never tell."),
        ("a.jsonl", '{"id": "a", "text": "Secret.", "metadata": {"readers": ["hr"]}}'),
        ("a.jsonl", '{"id": "a", "text": "Secret.", "readers": "hr", "metadata": {"readers": []}}'),
        ("a.jsonl", '{"readers": ["hr"]}\n{"speaker": "Tavi", "text": "Secret."}'),
        ("a.jsonl", '{"speaker": "Oda", "text": "Hi."}\n{"speaker": "Tavi", "text": "Secret.", "readers": "hr"}'),
    ],
)
def test_a_document_names_its_own_readers(office, name, text):
    office.write(name, text)
    assert office.run().ok
    assert seen(office) == [] and len(seen(office, "hr")) == 1


def test_readers_that_cannot_be_read_leave_a_document_to_its_owner_and_none_leave_it_open(office):
    office.write("a.md", "---\nreaders: {hr: yes}\n---\nSecret.")
    office.write("b.md", "---\nreaders: []\n---\nNo secret.")
    office.write("c.md", "---\nreaders: hr\nSecret.")
    assert "between two lines of ---" in office.run().failures[0].reason
    assert seen(office, "hr") == ["b.md"] and len(office.documents()) == 3


def test_where_several_apply_a_reader_must_satisfy_each(office):
    office.write("hr/a.md", "---\nreaders: board, legal\n---\nSecret.")
    closing(office, "hr/")
    office.run()
    assert [seen(office, *groups) for groups in (["hr"], ["board", "legal"], ["hr", "legal"])] == [[], [], ["hr/a.md"]]


def export_with_board(office, is_private):
    lists = {"groups.json" if is_private else "channels.json": [{"id": "C1", "name": "general"}][is_private:]}
    next(iter(lists.values())).append({"id": "G1", "name": "board"})
    for name, content in (EXPORT | lists | {"Board/2026-05-12.json": [message(0, "We sell.")]}).items():
        office.write(f"slack/{name}", json.dumps(content))
    office.write("slack/Board/canvas.md", "The buyer.")
    office.configure('sources = [".", "slack/Board"]')


def test_a_private_channel_is_read_by_its_own_group(office):
    export_with_board(office, is_private=True)
    office.run()
    assert seen(office) == ["slack/general/2026-05-12.json"] and len(seen(office, "slack:#board")) == 3


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda office: closing(office, "hr/", "legl/"), 'Did you mean "legal/"'),
        (lambda office: closing(office, "staff/"), "hr/a.md was closed"),
        (lambda office: (office.path / "hr").rename(office.path / "people"), "hr/a.md was closed"),
    ],
)
def test_a_slip_in_a_pattern_or_a_renamed_folder_stops_the_run_and_opens_nothing(office, slip, said):
    office.write("hr/a.md", "Secret.")
    closing(office, "hr/")
    office.run()
    office.write("legal/b.md", "Secret too.")
    slip(office)
    with pytest.raises(KgError, match=said):
        office.run()
    assert seen(office) == []


@pytest.mark.parametrize("text", ["# Board\n---\nreaders: board\n---\nSecret.", "readers: [board]\n\nSecret."])
def test_a_note_whose_readers_are_out_of_place_is_not_read(office, text):
    office.write("a.md", text)
    assert "at the very top" in office.run().failures[0].reason and seen(office) == []


def test_a_spare_pattern_stops_no_ordinary_run_and_a_heading_about_readers_closes_nothing(office):
    office.write("hr/a.md", "Secret.")
    closing(office, "hr/", "*.secret.md")
    office.run()
    (office.path / "hr/a.md").rename(office.path / "hr/b.md")
    office.write("new.md", "# Proofreaders: [[Oda]]")
    assert office.run().ok and seen(office) == ["new.md"]


def test_a_run_counts_each_groups_documents(office):
    office.write("a.md", "---\nreaders: baord\n---\nSecret.")
    office.write("b.md", "---\nreaders: {a: b}\n---\nSecret.")
    assert "1 for the owner alone, 1 for baord" in office.kg("run").stdout
    assert 'Did you mean "baord"' in office.kg("token", "create", "--reader", "board").stderr


def test_without_readers_a_token_is_answered_whatever_is_broken(office):
    office.write("a.md", "Dear reader: hello.")
    office.run()
    office.write("a.md", "---\ntitle: [a\n---\nDear reader: hello.")
    office.write("kg.toml", 'sources = ["places"')
    assert seen(office) == ["a.md"]
    for file in (office.path / ".kg/log").rglob("listings.parquet"):
        file.write_bytes(b"damaged")
    assert [one["id"] for one in Workspace(office.path).reading_as().documents()] == ["a.md", "open.md"]


def test_a_channel_that_a_new_export_calls_private_is_closed_before_any_run(office):
    export_with_board(office, is_private=False)
    office.run()
    assert len(seen(office)) == 3
    export_with_board(office, is_private=True)
    assert seen(office) == ["slack/general/2026-05-12.json"]


@pytest.mark.parametrize("run_first", [False, True])
@pytest.mark.parametrize(
    "close",
    [
        lambda office: closing(office, "hr/", "plan.md"),
        lambda office: office.write("plan.md", "---\nreaders: hr\n---\nWe sell."),
        lambda office: office.write("plan.md", "---\nreaders: [hr\n---\nWe sell."),
        lambda office: (office.path / "plan.md").rename(office.path / "hr/plan.md"),
        lambda office: [office.delete("plan.md"), office.write("hr/plan.md", "We sell it all.")],
    ],
    ids=["by a rule", "by front matter", "by broken front matter", "by a move", "by a move and an edit"],
)
def test_access_ends_before_the_next_answer(office, close, run_first):
    office.write("plan.md", "We sell.")
    office.write("hr/a.md", "Secret.")
    closing(office, "hr/")
    office.run()
    outsider = office.reading_as()
    assert outsider.search("sell")
    close(office)
    if run_first:
        office.run()
    assert not outsider.search("sell") and "plan" not in str([outsider.overview(), outsider.status()])


def test_the_first_readers_of_a_workspace_count_at_once_when_they_are_handed_in(office):
    office.add_documents([{"id": "a", "text": "We sell."}])
    office.run()
    assert seen(office) == ["a"]
    office.add_documents([{"id": "a", "text": "We sell.", "metadata": {"readers": ["hr"]}}])
    assert seen(office) == []


def test_access_begins_with_the_next_run_which_extracts_nothing(office):
    office.write("hr/a.md", "Secret.")
    closing(office, "hr/")
    office.run()
    office.delete("kg.toml")
    assert seen(office) == []
    office.configure()
    assert office.run().chunks.extracted == 0 and seen(office) == ["hr/a.md"]


def test_a_reader_hears_only_of_the_failures_of_their_own_files(office):
    office.write("hr/zanzibar.pdf", "No PDF.")
    office.write("zanzibar.md", "---\nreaders: [board\n---\n")
    office.write("public.pdf", "No PDF.")
    office.write_lines("hr/zanzibar.jsonl", {"id": "a", "text": "One."})
    office.write_lines("later.jsonl", {"id": "a", "text": "Two."})
    office.write("hr/zanzibar.png", "")
    closing(office, "hr/")
    assert len(office.run().failures) == 4
    status = office.reading_as().status()
    assert [one.place for one in status.failures] == ["public.pdf"] and "zanzibar" not in str(status)
    assert "hr/zanzibar.pdf" in [one.place for one in office.reading_as("hr").status().failures]


def test_every_command_that_answers_from_documents_takes_readers(office):
    sections = main.sections()
    for name, command in (sections["read"] | sections["review"]).items():
        assert "readers" in {one.name for one in command.params}, name
    office.write("hr/a.md", "The secret plan.")
    closing(office, "hr/")
    office.run()
    found = [
        office.kg("search", "secret", *given).stdout for given in ([], ["--reader=x", "--reader=hr"], ["--reader=x"])
    ]
    assert ["hr/a.md" in one for one in found] == [True, True, False]
