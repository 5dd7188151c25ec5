"""Dates and amounts from a sentence to the gate: whole, or unknown."""

from datetime import date

import pytest

from kg_pipeline.extract.terms import validity, when_decided
from kg_pipeline.resolve.validity import resolve_validity
from kg_pipeline_tests.folders import rule

DATED = "---\ndate: 2026-05-12\n---\n"
UNREADABLE = "unreadable"


@pytest.mark.parametrize(
    ("terms", "first", "last"),
    [
        ("until three weeks from tomorrow", None, "2026-06-03"),
        ("starting a week from Monday until the last Friday in June", "2026-05-25", "2026-06-26"),
        ("starting Monday", "2026-05-18", None),
        ("since Monday", "2026-05-11", None),
        ("at $500 a month from June 1", "2026-06-01", None),
        ("for 6 months from June 1", "2026-06-01", "2026-11-30"),
        ("for 1 year and 6 months", None, "2027-11-11"),
        ("for another year", None, "2027-05-11"),
        ("for the rest of the year", None, "2026-12-31"),
        ("valid June 1–July 3", "2026-06-01", "2026-07-03"),
        ("through Black Friday", None, UNREADABLE),
        ("through go-live", None, UNREADABLE),
        ("ending when the pilot ends", None, UNREADABLE),
        ("until the end of Q3 or contract renewal", None, UNREADABLE),
        ("to run through the slides", None, None),
        ("until the launch", None, UNREADABLE),
        ("through the end of the pilot", None, UNREADABLE),
        ("until June 30 or until they churn", None, UNREADABLE),
        ("for 6 months or until the launch", None, UNREADABLE),
        ("for 10 business days", None, UNREADABLE),
        ("for 3 to 6 months", None, UNREADABLE),
        ("for 6 months from signing", UNREADABLE, UNREADABLE),
        ("effective upon signing", UNREADABLE, None),
        ("from June 1 to the launch", "2026-06-01", UNREADABLE),
        ("from June 1 and the team was told", "2026-06-01", None),
        ("from May 1 to the Quorvane team", "2026-05-01", None),
        ("between June 1 and the audit", "2026-06-01", UNREADABLE),
        ("until Friday of course", None, "2026-05-15"),
        ("from signing to June 30", UNREADABLE, "2026-06-30"),
        ("through Slack, valid for new customers, starting at $5, effective immediately", None, None),
    ],
)
def test_a_bound_is_read_whole_or_is_unreadable_and_never_absent(terms, first, last):
    read = resolve_validity(*validity(f"Isbet approved 20% {terms}."), date(2026, 5, 12), "nearest")
    bounds = [UNREADABLE if name in read.unreadable else getattr(read, name) for name in ("valid_from", "valid_until")]
    assert bounds == [first, last]


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("it three days ago", "three days ago"),
        ("it two days before last Friday", "two days before last Friday"),
        ("it on the last Friday in April", "the last Friday in April"),
        ("it on Monday or Tuesday", "Monday or Tuesday"),
        ("it last week in Essary", "last week"),
        ("last quarter's invoices", None),
    ],
)
def test_the_day_of_a_decision_is_taken_whole(words, written):
    assert when_decided(f"Isbet approved {words}.") == written


def test_tasks_events_and_relations_get_whole_dates_or_none(workspace):
    workspace.write(
        "a.md",
        f"{DATED}Tavi Orrel will send the quote by three weeks from tomorrow.\n\n"
        "- [ ] Joren Pellick to pay the invoice 30 days after signing\n\n"
        "Isbet Marlune works at Quorvane until the last Friday in June.\n",
    )
    workspace.write(
        "2026-05-12.vtt",
        "WEBVTT\n\n00:00.000 --> 00:05.000\n<v Oda Brenlow>I'll review the plan by the last Friday in June. "
        "I'll book the room by Friday or so. The offsite is on the first Monday of next month.\n",
    )
    workspace.run()
    assert {task["fields"]["due_as_written"]: task["fields"]["due"] for task in workspace.tasks()} == {
        "three weeks from tomorrow": "2026-06-03",
        "30 days after signing": None,
        "the last Friday in June": "2026-06-26",
        "Friday or so": None,
    }
    assert '"when": "2026-06-01"' in workspace.table("records").filter(title="Offsite")["fields"].item()
    assert workspace.table("relations").filter(type="WORKS_AT")["valid_until"].item() == "2026-06-26"


@pytest.mark.parametrize(
    ("condition", "said", "outcome"),
    [
        ('valid_until > "2026-09-30"', "Isbet approved 20% until the launch.", "FLAG"),
        ('valid_until < "2026-05-13"', "Last week Isbet approved 20% until tomorrow.", "PASS"),
        ('amount > 10000 and currency == "KWD"', "Isbet approved 90,000 KWD.", "FLAG"),
        ('amount > 10000 and currency == "KWD"', "Isbet approved 90,000 dinars.", "FLAG"),
    ],
)
def test_a_rule_sees_the_whole_value_or_flags(workspace, condition, said, outcome):
    workspace.write("a.md", DATED + said)
    workspace.write("rules/a.rules", rule(condition))
    workspace.run()
    assert [decision["outcome"] for decision in workspace.decisions()] == [outcome]


def test_an_emit_is_read_by_the_same_rules(workspace):
    workspace.write("rules/a.rules", rule('amount > 10000 and currency == "KWD" or valid_until > "2026-06-05"'))
    workspace.run()
    ends = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "decided_at": "2026-05-12"}
    terms = [
        {"quantitative_data": "90,000 KWD"},
        {"amount": 90000, "currency": "kwd"},
        {"valid_until": "30 days after signing"},
        {"valid_until": "three weeks from tomorrow"},
    ]
    assert [workspace.emit(ends | one)["outcome"] for one in terms] == ["FLAG", "FLAG", "FLAG", "PASS"]


@pytest.mark.parametrize("currency", ["SEK ", "KWD ", "RM", "Rs. "])
def test_a_currency_before_its_number_is_no_party(workspace, currency):
    workspace.write("a.md", f"Isbet Marlune approved {currency}70,000 for Quorvane.")
    workspace.run()
    assert [(one["tgt_name"], one["amount"]) for one in workspace.decisions()] == [("Quorvane", 70000)]
