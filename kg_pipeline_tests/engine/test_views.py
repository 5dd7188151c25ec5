"""Guarantee 8: a reader's view equals the export of a fresh workspace with only what they may read."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.engine.run import refresh
from kg_pipeline.models import condensed
from kg_pipeline.store import table_files
from kg_pipeline_tests.folders import QuickFolder, marked, rule

PEOPLE = ["Isbet Marlune", "I. Marlune", "Isbet Marlunne", "Tavi Orrel", "Tavi Orrell", "Oda Brenn"]
FIRMS = ["Quorvane Ltd", "Quorvane GmbH", "Kestrow"]
RULES = rule("amount > 1000") + rule("total(tgt, 30) > 9000").replace("limit", "running", 1)
ACCESS = '[[access]]\npaths = ["hr/"]\nreaders = ["hr"]\n'
person, firm, amount = st.sampled_from(PEOPLE), st.sampled_from(FIRMS), st.sampled_from([500, 5000])
groups = st.lists(st.sampled_from(["hr", "board"]), unique=True, max_size=2)
documents = st.fixed_dictionaries(
    {
        "folder": st.sampled_from(["notes", "notes", "hr"]),
        "readers": st.sampled_from([[], [], ["board"], ["board", "hr"]]),
        "says": st.sampled_from(["works", "left", "approves", "reverses"]),
        "who": person,
        "where": firm,
        "amount": amount,
    }
)
index = st.integers(0, 7)
steps = st.one_of(
    st.tuples(st.sampled_from(["merge", "separate", "assert", "emit"]), index, index),
    st.tuples(st.sampled_from(["accept", "decline", "retract", "undo"]), index, st.none()),
)


def write(folder, n, one):
    """As JSON Lines, whose names are supplied, with words that the patterns read."""
    who, where = f"[{one['who']}|person]", f"[{one['where']}|organization]"
    text = {
        "works": f"{who} works at {where}.",
        "left": f"{who} no longer works at {where}.",
        "approves": f"# Hosting\n\n{who} approved ${one['amount']:,} for {where}.",
        "reverses": f"# Hosting\n\nDECISION: we will not pay {where} after all.\n\nACTION: {who} to tell them",
    }[one["says"]]
    line = {"id": f"doc{n}", "published_at": f"2026-05-{n + 1:02}", "metadata": {"readers": one["readers"]}}
    folder.write_lines(f"{one['folder']}/{n}.jsonl", line | marked(text))


def may_read(one, held):
    return (one["folder"] != "hr" or "hr" in held) and (not one["readers"] or set(one["readers"]) & set(held))


def started(path, documents):
    folder = QuickFolder(path)
    folder.configure(extraction=f"\n{ACCESS}")
    folder.write("rules/a.rules", RULES)
    folder.write("notes/hello.md", "Hello.")
    for n, one in documents.items():
        write(folder, n, one)
    assert folder.run().ok
    return folder


def pick(rows, n):
    return rows[n % len(rows)] if rows else None


def attempt(workspace, method, *arguments):
    with suppress(KgError):
        return getattr(workspace, method)(*arguments)


def take(whole, fresh, step, named, known, undone):
    """The owner takes the step, and so does the fresh workspace if it concerns only what that has."""
    action, a, b = step
    names = pick(named, a), pick(named, b or 0)
    is_shown = set(names) <= known
    call = {
        "assert": ("assert_fact", names[0], "KNOWS", names[1]),
        "emit": ("emit", {"src": names[0], "tgt": names[1], "relation_type": "PAYS", "amount": 5000}),
    }.get(action, (action, *names))
    if action == "undo" and undone:
        mine, theirs = undone.pop(a % len(undone))
        whole.undo(mine)
        if theirs:
            fresh.undo(theirs)
        return
    if action == "retract":
        facts = [row for row in whole.rows("relations") if row["type"] == "WORKS_AT"]
        call = "retract_fact", pick(facts, a)["id"] if facts else ""
    elif action in ("accept", "decline", "undo"):
        flagged = pick(whole.review_queue("decision"), a)
        call = "review", {flagged["id"] if flagged else "": action == "accept"}
    before = [len(one.judgements()) for one in (whole, fresh)]
    if attempt(whole, *call) and (is_shown or b is None):
        # The whole may have reason for a judgement that the fresh one would refuse, and then there is no oracle.
        is_there = b is not None or attempt(fresh, "why", call[1] if action == "retract" else next(iter(call[1])))
        assume(not is_there or attempt(fresh, *call))
    made = [one.judgements()[count:] for one, count in zip((whole, fresh), before, strict=True)]
    assume(len(made[1]) <= len(made[0]))
    undone += [(one["id"], made[1] and made[1][0]["id"]) for one in made[0]]


def summaries(workspace):
    return [(one["action"], one["relation"], one["decision"], bool(one["undone_by"])) for one in workspace.judgements()]


# Shrinking would take minutes, and the steps are few.
@settings(max_examples=6, phases=[Phase.generate])
@given(st.lists(documents, min_size=3, max_size=7), st.lists(steps, min_size=1, max_size=3), groups)
def test_a_view_is_a_fresh_workspace_of_what_its_reader_may_read(documents, steps, held):
    shown = {n: one for n, one in enumerate(documents) if may_read(one, held)}
    named = sorted({one[end] for one in documents for end in ("who", "where")})
    known = {one[end] for one in shown.values() for end in ("who", "where")}
    with tempfile.TemporaryDirectory() as scratch:
        whole, fresh = started(Path(scratch, "a"), dict(enumerate(documents))), started(Path(scratch, "b"), shown)
        reader, made = whole.reading_as(*held), []
        assert reader.exported() == fresh.exported()
        for step in steps:
            take(whole, fresh, step, named, known, made)
            assert whole.run().ok and fresh.run().ok
        exported = reader.exported()
        for name, lines in fresh.exported().items():
            assert exported[name].splitlines() == lines.splitlines()
        assert summaries(reader) == summaries(fresh)
        assert reader.review_queue() == fresh.review_queue()


def chat(*messages):
    return json.dumps([{"type": "message", "user": "U1", **one} for one in messages])


@pytest.fixture
def office(tmp_path):
    folder = QuickFolder(tmp_path / "office")
    folder.configure(extraction=f"\n{ACCESS}")
    folder.write("rules/a.rules", RULES)
    folder.write_names("team.jsonl", a="[Isbet Marlune|person] approved $5,000 for [Kestrow|organization].")
    folder.write_names("hr/cases.jsonl", b="[Isbet Marlune|person] approved $7,000 for [Zanzibar Clinic|organization].")
    assert folder.run().ok
    return folder


def test_an_open_answer_does_not_get_the_amount_of_a_closed_request(office):
    office.write("slack/channels.json", '[{"id": "C1", "name": "buying"}]')
    office.write(
        "slack/users.json", '[{"id": "U1", "real_name": "Tavi Orrel"}, {"id": "U2", "real_name": "Oda Brenn"}]'
    )
    asked = {"text": "Can I buy the Zanzibar licence for $75,500?", "ts": "1778578200.0001"}
    office.write("slack/buying/2026-05-12.json", chat(asked))
    answer = {"user": "U2", "text": "Approved.", "ts": "1778664600.0001", "thread_ts": asked["ts"]}
    office.write("slack/buying/2026-05-13.json", chat(answer))
    office.configure(extraction=ACCESS.replace('"hr/"', '"hr/", "2026-05-12.json"').join("\n\n"))
    office.run()
    [approval] = (one for one in office.review_queue("decision") if one["document"].endswith("13.json"))
    assert approval["amount"] == 75500
    office.review({approval["id"]: False}, note="Zanzibar is too dear.")
    seen = str([office.reading_as().exported(), office.reading_as().judgements()])
    assert "Approved." in seen and not any(secret in seen for secret in ("75500", "75,500", "Zanzibar"))

    office.delete("slack/buying/2026-05-12.json")
    office.run()
    office.purge("slack/buying/2026-05-12.json")
    [logged] = office._log().read("judgements").to_dicts()
    assert set(json.loads(logged["seen"]).values()) == {""} and logged["documents"] == ["slack/buying/2026-05-13.json"]
    assert office.why(approval["id"])["outcome"] == "REJECT"


def test_a_review_follows_its_document_out_of_a_closed_folder_and_into_one(office):
    office.write("hr/deal.md", "# Hosting\n\nDECISION: we approve $9,900 for the new servers.\n")
    office.run()
    [item] = (one for one in office.review_queue("decision") if one["document"] == "hr/deal.md")
    office.review({item["id"]: False})
    assert office.reading_as().judgements() == []
    (office.path / "hr/deal.md").rename(office.path / "deal.md")
    office.run()
    assert [one["document"] for one in office.reading_as().decisions(outcome="REJECT")] == ["deal.md"]
    office.undo()
    office.review({one["id"]: False for one in office.review_queue("decision") if one["document"] == "deal.md"})
    (office.path / "deal.md").rename(office.path / "hr/back.md")
    office.write("hr/back.md", (office.path / "hr/back.md").read_text() + "\nThey come in May.\n")
    office.run()
    last = office.judgements()[-1]
    assert last["id"] not in str(office.reading_as().judgements()) and last in office.reading_as("hr").judgements()


def test_an_emit_that_cites_a_closed_document_is_hidden(office):
    office.emit({"src": "Isbet Marlune", "tgt": "Kestrow", "relation_type": "PAYS", "provenance": "hr/cases.jsonl:1"})
    assert [one["document"] for one in office.reading_as().decisions()] == ["a"]


def test_what_was_said_of_a_closed_document_stays_hidden_when_it_and_its_rule_are_gone(office):
    office.assert_fact("Isbet Marlune", "VISITS", "Zanzibar Clinic")
    office.emit({"src": "Isbet Marlune", "tgt": "Zanzibar Clinic", "relation_type": "PAYS"})
    office.delete("hr/cases.jsonl")
    office.configure()
    office.run()
    assert "Zanzibar" in str(office.exported()) and "Zanzibar" not in str(office.reading_as().exported())


def test_a_fact_about_an_open_name_holds_for_readers_though_its_entity_has_a_closed_one(office):
    office.write_names("open.jsonl", c="[Tavi Orrel|person] works at [Kestrow|organization].")
    office.write_names("hr/more.jsonl", d="[Tavi Zanzibar Orrel|person] is ill. [Tavi Zanzibar Orrel|person] is away.")
    office.run()
    assert office.show("Tavi Orrel")["name"] == "Tavi Zanzibar Orrel"
    office.assert_fact("Tavi Orrel", "KNOWS", "Isbet Marlune")
    office.assert_fact("Tavi Zanzibar Orrel", "SUED", "Isbet Marlune")
    office.retract_fact(next(row["id"] for row in office.rows("relations") if row["type"] == "WORKS_AT"))
    outsider = office.reading_as()
    assert {one for one in outsider.triples() if one[0] == "Tavi Orrel"} == {("Tavi Orrel", "KNOWS", "Isbet Marlune")}
    assert len(outsider.judgements()) == 2 and "Zanzibar" not in str([outsider.judgements(), outsider.exported()])


@pytest.mark.parametrize("open_summary", [None, "Nothing happened."])
def test_a_closed_document_that_the_log_has_let_go_is_not_served_from_the_last_graph(office, open_summary):
    office.delete("hr/cases.jsonl")
    if open_summary:
        office.write_lines("cases.jsonl", {"id": "b", "text": open_summary})
    refresh(office._open(), ["source_documents", "extracted_events"])
    assert office.search("Zanzibar") and not office.reading_as().search("Zanzibar")


def test_neither_a_common_word_nor_a_readers_own_guess_uncovers_what_was_said_of_a_closed_name(office):
    office.write_names("hr/plans.jsonl", c="[Falcon] starts in May.")
    office.run()
    office.assert_fact("Isbet Marlune", "BRIBED", "Falcon")
    office.emit({"src": "Isbet Marlune", "tgt": "Falcon", "relation_type": "BRIBES"})
    office.write("lunch.md", "We saw a falcon at lunch.")
    outsider = office.reading_as()
    for _ in range(2):
        outsider.emit({"src": "Isbet Marlune", "tgt": "Falcon", "relation_type": "PAYS"})
        office.run()
    assert "BRIBE" not in str([outsider.exported(), outsider.judgements()]) and len(outsider.decisions()) == 3


def test_the_reviews_of_a_deleted_closed_document_do_not_pass_to_another_with_its_id(office):
    [closed] = (one for one in office.review_queue("decision") if one["document"] == "b")
    office.review({closed["id"]: False})
    office.delete("hr/cases.jsonl")
    office.run()
    with pytest.raises(KgError, match="kept for other readers"):
        office.reading_as().add_documents([{"id": "b", "text": "Mine."}])
    office.add_documents([{"id": "b", "text": "Mine."}])
    office.run()
    assert office.reading_as().document("b") and office.reading_as().judgements() == []


def test_a_reader_cannot_tell_from_their_own_writes_which_words_are_in_closed_documents(office):
    outsider = office.reading_as()
    for name in ("Zanzibar Clinic", "Timbuktu Clinic"):
        outsider.assert_fact("Isbet Marlune", "VISITS", name)
        outsider.emit({"src": "Isbet Marlune", "tgt": name, "relation_type": "PAYS", "approved_by": name.split()[0]})
    assert len(outsider.judgements()) == 2 and len(outsider.decisions()) == 3


def test_a_writer_judges_replaces_and_deletes_only_what_they_can_see(office):
    office.add_documents([{"id": "case-7", "text": "A grievance.", "metadata": {"readers": "hr"}}])
    office.emit({"src": "Isbet Marlune", "tgt": "Zanzibar Clinic", "relation_type": "PAYS", "key": "k"})
    [closed] = (one for one in office.review_queue("decision") if one["document"] == "b")
    accepted = office.review({closed["id"]: True})[0]["id"]
    outsider, before = office.reading_as("sales"), office._log().length()
    for write, *arguments in (
        (outsider.review, {closed["id"]: False}),
        (outsider.dismiss, closed["id"]),
        (outsider.mark, "b", 0, 10),
        (outsider.undo, accepted),
        (outsider.undo,),
        (outsider.merge, "Kestrow", "Zanzibar Clinic"),
        (outsider.emit, {"src": "Isbet Marlune", "tgt": "Zanzibar Clinic", "relation_type": "PAYS", "key": "k"}),
        (outsider.add_documents, [{"id": "case-7", "text": "Nothing."}]),
        (outsider.add_documents, [{"id": "b", "text": "Nothing."}]),
        (outsider.add_documents, [{"id": "hr/new", "text": "Nothing."}]),
        (outsider.remove_document, "case-7"),
        (outsider.remove_document, "b"),
    ):
        with pytest.raises(KgError) as refused:
            write(*arguments)
        assert "cases.jsonl" not in str(refused.value)
    assert office._log().length() == before and len([*office.path.glob("kg-inbox/*/*")]) == 1
    office.reading_as("hr").remove_document("case-7")
    office.reading_as("hr").undo(accepted)


def test_what_takes_in_every_document_is_not_for_a_reader(office):
    calls = "run", "dry_run", "rebuild", "watch", "init", "trust", "outbox", "send", "compact", "verify", "repair"
    for call, *arguments in (*zip(calls), ("backup", "elsewhere"), ("purge", "b"), ("acknowledge", [])):
        with pytest.raises(KgError, match="not for a reader"):
            getattr(office.reading_as("hr"), call)(*arguments)


def test_a_reader_cannot_gain_a_group(office):
    assert [one["id"] for one in office.reading_as("sales").reading_as("hr").documents()] == ["a"]


def test_a_view_writes_nothing_to_the_log_and_is_not_built_again_for_a_closed_change(office):
    length, outsider = office._log().length(), office.reading_as()
    before = outsider.overview()
    assert office._log().length() == length and before["totals"]["documents"] == 1
    office.write("hr/more.md", "DECISION: we approve $9,900 for the lawyers.")
    office.run()
    assert outsider.overview() == before


def test_a_reader_of_everything_is_served_by_the_workspaces_own_graph(office):
    assert office.reading_as("hr").exported() == office.exported() and not (office.path / ".kg/views").exists()


def test_a_purge_leaves_nothing_in_a_view(office):
    office.write("secret.md", "The password is xyzzyplugh.")
    office.run()
    assert office.reading_as().search("xyzzyplugh")
    office.delete("secret.md")
    office.run()
    office.purge("secret.md")
    assert not [file for file in (office.path / ".kg/views").rglob("*") if file.is_file()]
    assert not office.reading_as().search("xyzzyplugh")


def test_with_a_broken_rule_a_view_answers_only_while_it_is_safe(office):
    assert office.reading_as().documents()
    office.write("rules/a.rules", "rule broken")
    assert office.reading_as().documents()
    office.configure(extraction=f"\n{ACCESS.replace('hr/', '*.jsonl')}")
    with pytest.raises(KgError, match=r"a\.rules"):
        office.reading_as().documents()


def test_search_by_meaning_is_as_in_a_fresh_workspace_and_embeds_only_the_question(tmp_path, monkeypatch):
    shown = {"a": "[Isbet|person] sails a dinghy.", "b": "[Tavi Orrel|person] bought [Kestrow] a kayak."}
    folders = [QuickFolder(tmp_path / name) for name in "ab"]
    folders[0].write_names("hr/all.jsonl", **{f"c{n}": f"[Isbet Marlune|person] owns boat {n}." for n in range(210)})
    for folder in folders:
        folder.configure(search="Xenova/all-MiniLM-L6-v2", extraction=f"\n{ACCESS}")
        folder.write_names("team.jsonl", **shown)
        folder.write("AGENTS.md", "# Habits\n\n- Always run the linter before a commit.\n")
        folder.run()
    folders[0].merge("Isbet", "Isbet Marlune")
    folders[0].run()
    embedded, embed = [], condensed.CondensingEmbedder.embed
    monkeypatch.setattr(
        condensed.CondensingEmbedder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts)
    )
    for most_named in (2000, 0):
        monkeypatch.setattr("kg_pipeline.query.matching._MOST_NAMED", most_named)
        for among, query in (("passages", "boat"), ("entities", "Isbeth")):
            found = folders[0].reading_as().search(query, among=among)
            assert found == folders[1].search(query, among=among) and "meaning" in found[0]["matched"]
    assert set(embedded) == {"boat", "Isbeth"}


def test_a_view_keeps_no_text_of_a_document_that_is_closed_later(tmp_path, monkeypatch):
    def holding(word):
        return [
            file.name for file in tmp_path.glob(".kg/views/**/*.parquet") if word in str(pl.read_parquet(file).rows())
        ]

    monkeypatch.setattr(table_files, "FOLDED_FROM", 100)
    folder = QuickFolder(tmp_path)
    folder.write("a.md", "The harbour.")
    folder.write("b.md", "DECISION: Tavi Orrel approved the Lilacfern.")
    folder.write("hr/c.md", "Pay.")
    for closed in (["hr/"], ["hr/", "b.md"]):
        folder.configure(extraction=f'[[access]]\npaths = {json.dumps(closed)}\nreaders = ["hr"]')
        folder.run()
        folder.reading_as().search("harbour")
        assert bool(holding("ilacfern")) == ("b.md" not in closed), holding("ilacfern")

    folder.emit({"src": "Zorvan Pell", "tgt": "Quorvane", "relation_type": "APPROVES", "provenance": "hr/pay.md"})
    for is_cited_closed in (False, True):
        folder.write("hr/pay.md" if is_cited_closed else "d.md", "Sums.")
        folder.run()
        folder.reading_as().search("harbour")
        assert bool(holding("Zorvan")) != is_cited_closed
