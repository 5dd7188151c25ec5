import json
from datetime import date, datetime

import click
import pytest

from kg_pipeline import KgError
from kg_pipeline.cli.listings import entity_lines, timeline_lines
from kg_pipeline.query.entities import describe, timeline
from kg_pipeline.query.snapshot import Snapshot, read_day
from kg_pipeline.resolve.endings import close_periods
from kg_pipeline.schema.tables import table
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import Folder, rule

SIGNED = "Oren approved the lease for Hallowick yesterday."
LEFT = {
    "id": "hr",
    "text": "Tavi left Quorvane in March.",
    "published_at": "2025-04-02T09:00:00",
    "mentions": [{"start": 0, "end": 4, "type": "person"}, {"start": 10, "end": 18, "type": "organization"}],
    "relations": [{"src": 0, "type": "WORKS_AT", "tgt": 1, "ended": True, "valid_until": "March"}],
}


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    notes = Folder(tmp_path_factory.mktemp("notes"))
    # Named so that the newer is read first.
    notes.write("a/2024-05-06.md", "Kestrow's owner is Isbet.\n\n- [ ] Isbet to audit Kestrow by Q3")
    notes.write("b/2022-02-01.md", "Kestrow's owner is Tavi.")
    notes.write("2023-01-09.md", "Tavi works at Quorvane.\n\nTavi approved 20% for Kestrow, valid through Q2.")
    notes.write("2023-02-06.md", "Tavi chairs the safety panel.\n\nTavi approved 90% for Kestrow.")
    notes.write("2021-03-10.md", SIGNED)
    notes.write("undated.md", f"{SIGNED}\n\nKestrow uses Redfinch.\n\n- [ ] Oren to book a room")
    notes.write_lines("hr.jsonl", LEFT)
    notes.write("rules/a.rules", rule("percent > 0.5", "reject"))
    assert notes.run().ok
    return notes


def facts(entity):
    return {(row["src_name"], row["type"], row["tgt_name"]) for row in entity["relations"]}


def owners(notes, day):
    return {src for src, kind, _ in facts(notes.show("Kestrow", as_of=day)) if kind == "OWNS"}


def test_yesterday_counts_from_the_notes_date_and_never_from_today(notes):
    signed = [row for row in notes.decisions() if row["src_name"] == "Oren"]
    assert [(row["decided_at"], row["decided_at_precision"]) for row in signed] == [("2021-03-09", "day"), (None, None)]


def test_a_newer_fact_of_another_kind_closes_nothing_and_a_stated_ending_does(notes):
    assert {"WORKS_AT", "MANAGES"} <= {kind for _, kind, _ in facts(notes.show("Tavi", as_of="March 2025"))}
    assert {kind for _, kind, _ in facts(notes.show("Tavi", as_of="2025-04-01"))} == {"MANAGES"}


def test_the_owner_of_the_newer_note_is_current(notes):
    days = 2021, "2024-05-05", date(2024, 5, 6), "today"
    assert [owners(notes, day) for day in days] == [set(), {"Tavi"}, {"Isbet"}, {"Isbet"}]
    assert "Tavi OWNS Kestrow  (stated 2022-02-01, until 2024-05-05)  ended" in notes.kg("show", "Kestrow").stdout


@pytest.mark.parametrize("years", [(2022, 2024), (2024, 2022)])
def test_the_order_of_loading_does_not_decide_who_owns(workspace, years):
    for year in years:
        workspace.write(f"{year}-05-06.md", f"Kestrow's owner is {'Isbet' if year == 2024 else 'Tavi'}.")
        workspace.run()
    ends = {row["src_name"]: row["valid_until"] for row in workspace.show("Kestrow")["relations"]}
    assert ends == {"Isbet": None, "Tavi": "2024-05-05"}


def test_decisions_as_of_a_day_are_those_made_by_then_and_say_if_they_are_active(notes):
    def active(day):
        return [(row["percent"], row["is_active"]) for row in notes.decisions(as_of=day) if row["percent"]]

    assert (active("2022"), active("2023-01")) == ([], [(0.2, True)])
    assert active("2023-07-01") == [(0.2, False), (0.9, False)]
    assert [row["document"] for row in notes.decisions(as_of="2000")] == ["undated.md"]
    assert "until 2023-06-30 · active" in notes.kg("decisions", "--as-of", "June 2023").stdout


def test_search_and_tasks_see_only_what_was_written_by_then_or_is_undated(notes):
    assert [hit["document"] for hit in notes.search("owner", k=1, as_of="2023")] == ["b/2022-02-01.md"]
    assert [bool(notes.search("Isbet", among="entities", as_of=year)) for year in ("2023", "2024")] == [False, True]
    assert [hit["is_active"] for hit in notes.search("Kestrow", among="decisions", as_of="2023")] == [False]
    assert [len(notes.tasks(as_of=day)) for day in ("2023", "2024")] == [1, 2]


def test_the_graph_as_of_a_day_has_the_edges_of_that_day(notes):
    edges = [edge for *_, edge in notes.to_networkx(as_of="2023").edges(data=True)]
    assert [edge["valid_until"] for edge in edges if edge["type"] == "OWNS"] == ["2024-05-05"]
    assert [edge["is_active"] for edge in edges if edge["valid_until"] == "2023-06-30"] == [False]


def test_a_timeline_is_in_order_at_each_dates_precision_with_the_undated_last(notes):
    events = json.loads(notes.kg("timeline", "Kestrow", "--json").stdout)
    assert [(event["date"], event["kind"]) for event in events] == [
        ("2022-02-01", "stated"),
        ("2023-01-09", "decided"),
        ("2023-Q2", "expired"),
        ("2024-05-05", "ended"),
        ("2024-05-06", "began"),
        (None, "stated"),
    ]
    assert (events[3]["what"], events[3]["quote"]) == ("Tavi OWNS Kestrow", "Kestrow's owner is Isbet.")
    assert "2024-Q3     due      Isbet: " in notes.kg("timeline", "Isbet").stdout


@pytest.mark.parametrize("written", ["2024", "December 2024", "2024-12", "Q4 2024", 2024, datetime(2024, 12, 31, 9)])
def test_as_of_a_period_means_its_last_day(written):
    assert read_day(written) == "2024-12-31"


@pytest.mark.parametrize("written", ["", "March", "last week", "01/02/2024", "2024-02-30", "soon"])
def test_a_relative_or_ambiguous_day_is_refused_with_examples(written):
    with pytest.raises(KgError, match="Write 2024-03-01"):
        read_day(written)


def test_what_was_asserted_by_hand_is_shown_without_a_document(tmp_path):
    fact = {"type": "OWNS", "tgt": "Kestrow", "method": "manual", "model": "asserted", "stated_at": "2024-01-10"}
    overruled = fact | {"id": "r2", "src": "Tavi", "model": "supplied", "document": "a.md", "stated_at": "2024-06-01"}
    tables = {
        "documents": table("documents", [{"id": "a.md", "text": ""}]),
        "entities": table(
            "entities",
            [{"id": n, "name": n, "type": "other", "properties": "{}"} for n in ("Kestrow", "Isbet", "Tavi")],
        ),
        "relations": table(
            "relations", close_periods([fact | {"id": "r1", "src": "Isbet"}, overruled], {"OWNS": "src"})
        ),
    }
    snapshot = Snapshot.of(Paths(tmp_path), tables)
    shown = click.unstyle("\n".join(entity_lines(describe(snapshot, "Kestrow") | {"properties": {"tier": 2}})))
    assert "Isbet OWNS Kestrow  (stated 2024-01-10)  asserted by hand" in shown and "tier: 2" in shown
    assert "Tavi OWNS Kestrow  (overruled)  ended" in shown
    assert [row["src"] for row in describe(snapshot, "Kestrow", "2025-01-01")["relations"]] == ["Isbet"]
    (line,) = timeline_lines(timeline(snapshot, "Kestrow"))
    assert click.unstyle(line) == "2024-01-10  stated   Isbet OWNS Kestrow  asserted by hand"


def test_a_request_is_never_in_force(workspace):
    workspace.write("a.md", "---\ndate: 2026-05-12\n---\nTavi Orrel: Can you approve 25% for Quorvane?")
    workspace.run()
    assert [one["is_active"] for one in workspace.decisions(as_of="2026-06-01")] == [False]
