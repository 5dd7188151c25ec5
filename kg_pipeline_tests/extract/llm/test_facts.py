import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_pipeline.extract.llm.answers import UnusableError, parse, validate
from kg_pipeline.extract.llm.grounding import ground
from kg_pipeline.extract.llm.quotes import Locator
from kg_pipeline.schema.findings import Findings
from kg_pipeline_tests.extract.llm.scripted import facts
from kg_pipeline_tests.folders import CHAT_RULE, rule

SIGNED = "Signed off on a 25% discount for Quorvane, who were close to leaving."
NOTE = f"""---
date: 2026-05-12
via: slack
---
Isbet Marlune: "{SIGNED} Valid through Q3."

Tavi Orrel works at Kestrow. Tavi will send the quote by Friday. The Lisbon fair is on 3 June.
"""
DECISION = {"src": "Isbet Marlune", "tgt": "Quorvane", "relation_type": "granted discount", "quote": SIGNED}
ANSWER = {
    "entities": [{"name": "Isbet Marlune", "type": "Person"}, {"name": "Quorvane", "type": "company"}],
    "relations": [
        {"src": "Tavi Orrel", "type": "works for", "tgt": "Kestrow", "quote": "tavi orrel  works at Kestrow"}
    ],
    "decisions": [
        DECISION
        | {"polarity": "affirmed", "supporting_sentences": ["Valid through Q3."], "valid_until": "2031-09-30"}
        | {"decision_trace": "to keep them", "approved_by": "Isbet Marlune", "approved_via": "email"}
        | {"policy_ref": "DISC-9", "quantitative_data": "5%", "confidence_score": 0.9},
        DECISION,
    ],
    "records": [
        {
            "class": "Task",
            "title": "Send the quote",
            "owner": "Tavi",
            "date": "by Friday",
            "quote": "Tavi will send the quote",
        },
        {"class": "Event", "title": "Lisbon fair", "date": "3 June", "quote": "The Lisbon fair is on 3 June."},
    ],
}


@pytest.fixture
def note(workspace, server, use_llm):
    workspace.write("a.md", NOTE)
    workspace.write("rules/a.rules", CHAT_RULE.replace("sim(relation_type, APPROVAL) > 0.4", 'polarity == "affirmed"'))
    server.script = lambda _: facts(**ANSWER)


def test_a_decision_keeps_only_the_context_that_its_sentences_bear_out(workspace, note):
    workspace.run()
    (decision,) = workspace.decisions()
    assert (decision["src_name"], decision["relation_type"], decision["tgt_name"]) == (
        "Isbet Marlune",
        "GRANTED_DISCOUNT",
        "Quorvane",
    )
    assert (decision["method"], decision["model"], decision["quote"]) == ("llm", "one", f"{SIGNED} Valid through Q3.")
    assert (decision["percent"], decision["valid_until"], decision["approved_via"]) == (0.25, "2026-09-30", "slack")
    assert (decision["policy_ref"], decision["decision_trace"], decision["outcome"]) == (None, "to keep them", "FLAG")
    assert workspace.tasks()[0]["fields"]["due"] == "2026-05-15"
    assert '"when": "2026-06-03"' in workspace.table("records").filter(title="Lisbon fair")["fields"].item()


def test_a_fact_that_both_methods_found_is_one_with_all_its_evidence_and_its_old_id(workspace, note, use_llm):
    tables = ("relations", "decisions", "records")
    workspace.configure()
    workspace.run()
    before = {table: workspace.rows(table)[0]["id"] for table in tables}
    use_llm(["patterns", "llm"])
    workspace.run()
    for table in tables:
        (fact,) = (row for row in workspace.rows(table) if row.get("class") != "Event")
        assert (fact["id"], fact["method"]) == (before[table], "hybrid")
        assert [evidence["method"] for evidence in fact["evidence"]] == ["llm", "patterns"]
    (decision,) = workspace.rows("decisions")
    assert (decision["relation_type"], decision["confidence_score"]) == ("APPROVES", 0.9)
    assert decision["supporting_sentences"] == [SIGNED, "Valid through Q3."]
    assert workspace.table("mentions").filter(text="Quorvane").select("method", "type").rows() == [
        ("hybrid", "organization")
    ]


def test_a_models_word_alone_cannot_talk_an_approval_past_the_gate(workspace, server, note, use_llm):
    use_llm(["patterns", "llm"])
    workspace.write("rules/a.rules", CHAT_RULE)
    server.script = lambda _: facts(decisions=[DECISION | {"polarity": "proposed"}])
    workspace.run()
    (decision,) = workspace.decisions()
    assert decision["outcome"] == "FLAG" and "relation_type" in decision["unreadable"]


def test_a_models_choice_of_number_channel_policy_or_approver_takes_nothing_past_the_rules(workspace, server, use_llm):
    gale = {"src": "Tavi", "relation_type": "APPROVES", "quote": "Tavi approved $10 under policy FIN-2."}
    cases = [
        ("Isbet approved $60 million for Quorvane.", {"quantitative_data": "$60"}),
        ("Isbet approved $75,000 for Quorvane, at $50 a month.", {"quantitative_data": "$50"}),
        ("Isbet approved $50 for Quorvane, raised to $900 later.", {"quote": "Isbet approved $50"}),
        ("Isbet approved $900 for Quorvane, who complained by email.", {"approved_via": "email"}),
        ("Isbet approved $900 for Quorvane without any policy.", {"policy_ref": "policy"}),
        ("Isbet approved $900 for Quorvane. Tavi is away.", {"quote": "Isbet approved $900", "approved_by": "Tavi"}),
        ("Quorvane wants $900 back. Isbet said yes.", {"quote": "Isbet said yes.", "quantitative_data": "$900"}),
        (
            f"Isbet approved $900 for Quorvane. {gale['quote']}",
            {"quote": "Isbet approved $900", "policy_ref": "FIN-2", "supporting_sentences": [gale["quote"]]},
        ),
    ]
    for n, (text, _) in enumerate(cases):
        workspace.write(f"{n}.md", f"---\nvia: slack\n---\n{text}")
    condition = 'amount > 100 and approved_via == "slack" and policy_ref is None and approved_by != "Tavi"'
    workspace.write("rules/a.rules", rule(condition))
    item = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES"}
    server.script = lambda call: facts(decisions=[item | {"quote": call.text} | dict(cases)[call.text], gale])
    for methods in (["llm"], ["patterns", "llm"]):
        use_llm(methods)
        workspace.run()
        assert [row["outcome"] for row in workspace.decisions() if row["src_name"] == "Isbet"] == ["FLAG"] * len(cases)


def test_decisions_that_share_their_words_are_each_counted_once(workspace, server, use_llm):
    def item(quote, tgt, support=None, **more):
        supporting = {"supporting_sentences": [support]}
        return {"src": "Isbet", "tgt": tgt, "relation_type": "APPROVES", "quote": quote} | supporting | more

    asks = "Can I give Lorn 5% off?", "Can I give Mace 40% off?"
    lead, both = "Isbet approved the following:", "Isbet approved 10% for Lorn but rejected 30% for Mace."
    notes = {
        f"Tavi: {asks[0]}\nIsbet: Approved.\nJoren: {asks[1]}\nIsbet: Approved.": [
            item("Isbet: Approved.", tgt, ask) for tgt, ask in zip(("Lorn", "Mace"), asks, strict=True)
        ],
        f"{lead}\n\n- 6% for Lorn\n- 7% for Mace": [
            item(lead, "Lorn", "6% for Lorn"),
            item(lead, "Mace", "7% for Mace"),
        ],
        both: [
            item(both, "Lorn", quantitative_data="10%"),
            item(both, "Mace", quantitative_data="30%", relation_type="REJECTS"),
        ],
    }
    for n, text in enumerate(notes):
        workspace.write(f"{n}.md", text)
    server.script = lambda call: facts(decisions=notes[call.text])
    for methods, method in ((["llm"], "llm"), (["patterns", "llm"], "hybrid")):
        use_llm(methods)
        workspace.run()
        found = [(row["percent"], row["method"]) for row in workspace.rows("decisions")]
        assert found == [(percent, method) for percent in (0.05, 0.4, 0.06, 0.07, 0.1, 0.3)]


def grounded(text, **lists):
    found = Findings()
    ground(validate(parse(facts(**lists))), text, 0, "", found)
    return found


@pytest.mark.parametrize(("said", "ended"), [(True, True), ("true", True), ("false", False), (None, False)])
def test_a_relation_is_ended_only_if_the_model_says_so(said, ended):
    item = {"src": "Tavi", "type": "WORKS_AT", "tgt": "Quorvane", "quote": "Tavi left Quorvane.", "ended": said}
    assert [relation.ended for relation in grounded("Tavi left Quorvane.", relations=[item]).relations] == [ended]


def test_a_quote_that_stops_short_of_its_number_still_carries_it():
    text = "It rained. Isbet approved a discount for Quorvane of 30%. Then 5% fell."
    item = {"relation_type": "APPROVES", "quote": "Isbet approved a discount", "quantitative_data": "5%"}
    assert grounded(text, decisions=[item]).decisions[0].quantitative_data == "30%"


@pytest.mark.parametrize(
    ("text", "quote", "expected"),
    [
        ("Isbet: Morning all. I approve 40% for them.", "Isbet: I approve 40% for them.", [("Isbet", "affirmed")]),
        ("Isbet: I approve, after a long think, the new plan.", "I approve ... the new plan", [("Isbet", "affirmed")]),
        ("Isbet: I have not approved the plan.", "approved the plan", [("Isbet", "denied")]),
        ("~~I approved the plan.~~", "I approved the plan.", []),
        ("```\nI approved the plan.\n```", "I approved the plan.", []),
    ],
)
def test_a_quote_is_read_in_its_place(text, quote, expected):
    found = grounded(text, decisions=[{"src": "I", "relation_type": "APPROVES", "quote": quote}])
    assert [(found.mentions[one.src].name, one.polarity) for one in found.decisions] == expected


def test_two_acts_in_one_quote_are_two_decisions():
    text = "Isbet escalated the case and refunded $900."
    items = [{"src": "Isbet", "relation_type": label, "quote": text} for label in ("ESCALATES", "REFUNDS", "DECIDES")]
    assert [one.relation_type for one in grounded(text, decisions=items).decisions] == ["ESCALATES", "REFUNDS"]


def test_a_sentence_that_stands_twice_is_two_decisions_and_a_label_can_deny():
    item = {"src": "Isbet", "relation_type": "NOT_APPROVED", "polarity": "affirmed", "quote": "Isbet said no."}
    found = grounded("Isbet said no. Isbet said no.", decisions=[item] * 3)
    assert [(one.start, one.polarity) for one in found.decisions] == [(0, "denied"), (15, "denied")]


@pytest.mark.parametrize(
    ("text", "quote", "located"),
    [
        ("He said “we don’t\n  ship” – twice.", '"We don\'t ship" - twice', "we don’t\n  ship” – twice"),
        ("> **Isbet** approved [it](https://x.example)\n> today", "Isbet approved it today.", None),
        ("青嵐堂製作所が承認した", "青嵐堂製作所", "青嵐堂製作所"),
        ("Zoe\u0308 left", "Zoë", "Zoe\u0308"),
    ],
)
def test_a_quote_is_located_whatever_its_spacing_quotation_marks_case_and_markup(text, quote, located):
    ((start, end),) = Locator(text).all(quote)
    assert text[start:end] == (located or text[4:])


@pytest.mark.parametrize(
    ("text", "quote"), [("Quorvane", "Quor"), ("paid $5,000", "$5"), ("25%", "5%"), ("a b", "."), ("a", "")]
)
def test_a_part_of_a_word_or_a_number_is_not_located(text, quote):
    assert Locator(text).all(quote) == []


WORDS = st.sampled_from(
    ["Isbet", "approved", "25%", "Isbet approved 25%", "*", "İ", "Task", "", " ", "\ud83d"]
) | st.text(max_size=3)
VALUES = WORDS | st.none() | st.integers() | st.lists(WORDS, max_size=2)
FIELDS = ["name", "src", "tgt", "type", "relation_type", "quote", "class", "title"]
ITEMS = st.fixed_dictionaries(
    dict.fromkeys(FIELDS, WORDS), optional=dict.fromkeys(["owner", "valid_until", "supporting_sentences"], VALUES)
)


@given(st.lists(WORDS, max_size=8).map(" ".join).filter(lambda text: "\ud83d" not in text), st.lists(ITEMS, max_size=3))
def test_whatever_a_model_says_every_fact_has_a_span_in_the_text(text, items):
    try:
        found = grounded(f"Isbet approved 25%. {text}", entities=items, relations=items, decisions=items, records=items)
    except UnusableError:
        return
    for fact in (*found.relations, *found.decisions, *found.records):
        assert 0 <= fact.start < fact.end <= len(text) + 20
    assert all(mention.name.strip().encode() for mention in found.mentions)


def test_part_of_a_date_that_a_model_copies_is_widened_to_the_whole(workspace, server, use_llm):
    task, post = "Send it three weeks from tomorrow.", "Tavi leads Kestrow until the last Friday in June."
    workspace.write("a.md", f"---\ndate: 2026-05-12\n---\n{task} {post}")
    server.script = lambda _: facts(
        records=[{"class": "Task", "title": "Send it", "date": "tomorrow", "quote": task}],
        relations=[{"src": "Tavi", "type": "leads", "tgt": "Kestrow", "quote": post, "valid_until": "Friday"}],
    )
    workspace.run()
    assert workspace.tasks()[0]["fields"]["due"] == "2026-06-03"
    assert workspace.table("relations").filter(method="llm")["valid_until"].item() == "2026-06-26"
