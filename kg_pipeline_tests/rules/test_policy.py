import subprocess
import sys
import time
from contextlib import suppress

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.schema.errors import KgError

ONTOLOGY = """
[types.organization.properties]
tier = { type = "enum", values = ["gold", "silver"] }
seats = "integer"
since = "date"
is_partner = "boolean"
notes = "text"
"""


def rule(condition="amount > 5", action='flag("why")', name="big spend"):
    """The condition starts on line 3."""
    return f'rule "{name}"\nwhen\n{condition}\nthen\n{action}\nend\n'


def load(text, concepts=None, ontology=ONTOLOGY):
    concepts = Settings(concepts=concepts or {}).concepts
    return load_policy({"rules/finance.rules": text}, concepts, parse_ontology(ontology, "ontology.toml"))


def refusal(text, concepts=None):
    with pytest.raises(KgError) as raised:
        load(text, concepts)
    return str(raised.value)


def test_a_misspelt_field_is_refused_even_behind_a_condition_that_is_never_true():
    text = rule('False and regoin == "Essary"')
    assert refusal(text).startswith('rules/finance.rules:3: unknown field "regoin"')
    with pytest.raises(KgError, match=r'Did you mean "tgt\.region"'):
        load(text, ontology=ONTOLOGY + 'region = "string"')


def test_an_error_names_the_place_the_cause_and_the_way_out():
    assert refusal(rule("False\nand ammount > 5")) == (
        'rules/finance.rules:4: unknown field "ammount" in rule "big spend". Did you mean "amount"?'
    )


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("end_date > 5", 'unknown field "end_date"'),
        ("approved_via == zulip", "Text needs quotes"),
        ("simm(text, REFUND) > 0.4", 'Did you mean "sim"?'),
        ("sim(text, APROVAL) > 0.4", 'Did you mean "APPROVAL"?'),
        ('sim(text, "WEATHER") > 0.4', "[concepts] in kg.toml"),
        ("sim(text) > 0.4", "sim takes a field and a concept"),
        ("sim(amount, REFUND) > 0.4", "expected text"),
        ("sim(text, REFUND) > 40", "0 to 1"),
        ("sim(text, REFUND)", "expected true or false"),
        ('amount > "x"', 'cannot compare amount (a number) with "x" (text)'),
        ('amount in [1, "x"]', "cannot compare"),
        ("amount > None", "numbers or dates"),
        ('src > "A"', "numbers or dates"),
        ("src + 1 > 2", "expected a number"),
        ("amount is 5", 'Write "=="'),
        ("amount in []", "an empty list"),
        ("amount == [5]", 'only follow "in"'),
        ('polarity in ("denied")', "write a list"),
        ('decided_at > "2026-02-30"', '"2026-02-30" is not a date'),
        ('decided_at > "20260101"', "is not a date"),
        ("decided_at > 2026-10-10", 'Write "2026-10-10"'),
        ('polarity == "afirmed"', 'Did you mean "affirmed"?'),
        ('polarity not in ["denied", "yes"]', "affirmed, denied, proposed"),
        ("percent > 15%", "write 0.15"),
        ("percent > 12.5 % - 1", "write 0.125"),
        ('currency = "USD"', 'Write "=="'),
        ("amount > 1 AND amount < 5", 'Write "and"'),
        ("is_active == true", 'Write "True"'),
        ("amount > $500", "bare number"),
        ("amount > 10,000", "Write 10000"),
        ("amount > 12,500", "a stray comma"),
        ("amount > 1e999", "too large"),
        ("src == “Ann”", "straight quotes"),
        ('src == "Ann', "never closed"),
        ('src in ["Ann" "Bob"]', 'missing before "Bob"'),
        ("amount > 5 percent > 0.1", "missing before percent"),
        ("(amount > 5", "never closed"),
        ("amount > 5) or (True", "closes nothing"),
        ("amount > > 5", "a syntax error"),
        ("amount > \0", "U+0000"),
        (r'src == "\ud800"', "not a character"),
        ('flag("why")', 'after "then"'),
        ("not " * 100 + "True", "nested too deeply"),
        ('__import__("os")', "unknown function"),
        ("text.__class__ == 1", "is not allowed"),
        ("src.__class__ == 1", "is not allowed"),
        ("tgt.tier.__class__ == 1", "is not allowed"),
        ('tgt.tier.lower() == "gold"', "is not allowed"),
        ('tgt.teir == "gold"', 'Did you mean "tgt.tier"?'),
        ('tier == "gold"', 'Did you mean "tgt.tier"?'),
        ('target.tier == "gold"', 'Did you mean "tgt.tier"?'),
        ('tgt.region == "Essary"', "ontology.toml"),
        ('tgt.type == "person"', 'Did you mean "tgt_type"?'),
        ('src.name == "Ann"', 'Did you mean "src"?'),
        ('approver.role == "CFO"', 'Did you mean "approver_role"?'),
        ('tgt.tier in ["silver", "glod"]', 'Did you mean "gold"?'),
        ('tgt.seats > "many"', "cannot compare tgt.seats (a number)"),
        ('tgt.since < "last year"', "is not a date"),
        ("sim(tgt.seats, REFUND) > 0.4", "expected text"),
        ("approver_role > 3", "cannot compare approver_role (text)"),
        ('notify("x")', 'after "then"'),
        ('text.lower() == "a"', "is not allowed"),
        ('text[0] == "a"', "is not allowed"),
        ("9 ** 9 ** 9 > 1", "is not allowed"),
        ("(lambda: True)()", "is not allowed"),
        ("[x for x in text] == 1", "is not allowed"),
    ],
)
def test_a_mistake_in_a_long_condition_is_refused_at_its_own_line(mistake, said):
    message = refusal(rule(f'src == "青嵐堂製作所 青嵐堂製作所" and  # first\n\n# aside\n{mistake}\nand True'))
    assert message.startswith("rules/finance.rules:6: ")
    assert said in message


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("Our rules\n" + rule(), 1, "stray text"),
        (rule() + "amount > 6", 7, "stray text"),
        (rule().replace("\nend", "\nend of rule"), 6, "stray text"),
        (rule() + rule(), 7, "The first is at rules/finance.rules:1"),
        (rule().replace('"big spend"', "big spend"), 1, 'Write: rule "big spend"'),
        (rule(name=" "), 1, "needs a name"),
        (rule().replace("\nwhen", " priority high\nwhen"), 1, "malformed priority"),
        (rule().replace("\nwhen", " priority 1\npriority 2\nwhen"), 2, "a second priority"),
        (rule().replace("when", "description none\nwhen"), 2, "malformed description"),
        (rule().replace("when", "wehn"), 2, 'Did you mean "when"?'),
        (rule().replace("when", "when:"), 2, "a colon"),
        (rule().replace("when\n", ""), 2, 'expected "when"'),
        (rule().replace("then\n", ""), 5, 'expected "then"'),
        (rule().removesuffix("end\n"), 1, 'missing "end"'),
        (rule().removesuffix("end\n") + rule(name="next"), 1, 'missing "end" in rule "big spend"'),
        (rule(action='flag("a")\nthen'), 6, 'expected "end"'),
        (rule(condition=""), 4, "no condition"),
        (rule(action=""), 6, "no action"),
        (rule(action='flg("why")'), 5, 'Did you mean "flag"?'),
        (rule(action='flag("a")\nprint("b")'), 6, 'unknown verb "print"'),
        (rule(action="flag()"), 5, "one reason"),
        (rule(action="notify(text)"), 5, "one message"),
        (rule(action='open_ticket("a", "b")'), 5, "one title"),
        (rule(action='open_tiket("a")'), 5, 'Did you mean "open_ticket"?'),
        (rule(action='emit_followup_edge("needs audit")'), 5, "a type of relation"),
        (rule().replace("when", "enabled no\nwhen"), 2, "enabled false"),
        (rule().replace("when", "enabled falſe\nwhen"), 2, "enabled false"),
        (rule().replace("when", "disabled\nwhen"), 2, "enabled false"),
        (rule().replace("when", "enabled true\nenabled false\nwhen"), 3, "a second"),
        (rule("ammount > 5").replace("when", "enabled false\nwhen"), 4, "unknown field"),
        (rule().replace("when", "enabled false\nwhen") + rule(), 8, "a second rule"),
        ("include shared.rules", 1, "malformed include"),
        (rule().replace("when", 'include "a.rules"\nwhen'), 2, "outside any rule"),
        (rule(action="reject"), 5, "one reason"),
        (rule(action='flag(f"{text}")'), 5, "missing before"),
        (rule(action='"why"'), 5, "not an action"),
        (rule("(" * 500 + "True" + ")" * 500), 3, "more than 100 deep"),
        (rule("-" * 20000 + "1 > 0"), 3, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_is_refused_at_its_line(text, line, said):
    message = refusal(text)
    assert message.startswith(f"rules/finance.rules:{line}: ")
    assert said in message


def test_a_name_is_unique_across_files():
    with pytest.raises(KgError, match=r"^b\.rules:1: a second rule named .* at a\.rules:1"):
        load_policy({"b.rules": rule(), "a.rules": rule()}, {})


@pytest.mark.parametrize("phrases", [["fine", " - "]])
def test_a_concept_needs_words(phrases):
    assert refusal("", {"RISK": phrases}).startswith('kg.toml: concept "RISK" needs')


PLAIN = rule('amount > 5 and src == "#1" and sim(text, "ENDORSED") > 0.4', 'flag("it\'s #1")')
CONCEPTS = {"ENDORSED": ["backed", "endorsed"]}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(" and ", "  # isn't \"the end\nand "),
        PLAIN.replace("when\n", "when ").replace("then\n", "then "),
        PLAIN.replace(' "ENDORSED"', "\nENDORSED"),
        PLAIN.replace("flag(", "flag(\n"),
        PLAIN.replace("when", "WHEN").replace("rule", "\ufeffRule"),
        "# Above.\n" + PLAIN.replace("\n", "\t# Beside.\n\n"),
        PLAIN.replace("5", "(5.0)").replace('"#1"', "'#1'"),
    ],
)
def test_comments_and_layout_change_nothing(text):
    assert load(text, CONCEPTS).rules == load(PLAIN, CONCEPTS).rules
    assert load(text, CONCEPTS).version == load(PLAIN, CONCEPTS).version


def test_the_version_follows_the_rules_and_the_concepts_that_they_use():
    edits = [("> 5", "> 6"), ("> 5", ">= 5"), ("flag", "reject"), ("it's", "is"), ("when", "priority 1\nwhen")]
    policies = [load(PLAIN, CONCEPTS), load(PLAIN, {"ENDORSED": ["backed"]})]
    policies += [load(PLAIN.replace(*edit), CONCEPTS) for edit in edits]
    assert len({policy.version for policy in policies}) == len(policies)
    assert (
        load_policy({"moved.rules": PLAIN}, Settings(concepts=CONCEPTS | {"UNUSED": ["x"]}).concepts).version
        == policies[0].version
    )


def test_a_policy_uses_concepts_only_if_a_rule_does():
    assert load(PLAIN, CONCEPTS).uses_concepts
    assert not load(rule(), CONCEPTS).uses_concepts


def test_a_rule_keeps_its_settings_and_its_most_severe_action():
    text = rule(name="no. #1", action='flag("a")\nreject("b")')
    [loaded] = load(text.replace("when", 'description "Why # not"\npriority -2\nwhen')).rules
    assert (loaded.name, loaded.priority, loaded.description) == ("no. #1", -2, "Why # not")
    assert (loaded.outcome, loaded.message) == ("REJECT", "a; b")


@pytest.mark.parametrize(
    "header", [" enabled false", "\nENABLED False", " priority 3 enabled false", ' enabled false description "when"']
)
def test_a_rule_that_is_switched_off_is_no_part_of_the_version(header):
    policy = load(PLAIN.replace("\nwhen", f"{header}\nwhen"), CONCEPTS)
    assert [one.name for one in policy.disabled] == ["big spend"]
    assert (policy.rules, policy.uses_concepts, policy.version) == ((), False, load("").version)


def test_a_rule_reads_declared_properties_and_its_version_follows_only_those():
    text = rule('tgt.tier == "gold" and src.is_partner and tgt.since < decided_at and approver_role != "CFO"')
    policy = load(text)
    assert set(policy.properties) == {"tgt.tier", "src.is_partner", "tgt.since"}
    assert load(rule("sim(tgt.notes, REFUND) > 0.4")).properties.keys() == {"tgt.notes"}
    assert load(text, ontology=ONTOLOGY.replace("integer", "float")).version == policy.version
    assert load(text, ontology=ONTOLOGY.replace("silver", "tin")).version != policy.version


def test_messages_tickets_and_edges_leave_the_outcome_alone(gate):
    verbs = 'notify("a")\nopen_ticket("b")\nemit_followup_edge("NEEDS_AUDIT")'
    audit = gate.judge(rule("True", verbs) + rule("True", verbs + '\nflag("c")', "other"), {})["audit"]
    assert audit.select("outcome", "fired").rows() == [("PASS", True), ("FLAG", True)]
    assert audit["reason"][1] == "c"


def test_loading_rules_imports_nothing_heavy():
    script = "import sys, kg_pipeline.rules.policy; sys.exit(bool({'polars', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)


PIECES = [*"\"'\\#()[]{},.:%=-*\n é²", "when", "then", "end", "rule", "priority", "not ", " in ", "None", "1", "sim"]


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(st.integers(0, len(PLAIN)), st.integers(0, 8), st.lists(st.sampled_from(PIECES) | st.characters(), max_size=4))
def test_no_damage_to_a_file_gives_a_traceback(start, length, pieces):
    with suppress(KgError):
        assert load(PLAIN[:start] + "".join(pieces) + PLAIN[start + length :], CONCEPTS).version


def test_a_condition_of_too_many_terms_is_refused():
    assert "more than 1,000" in refusal(rule(" or ".join(["amount > 1"] * 400)))


def test_the_middle_of_a_chained_comparison_counts_twice_as_it_is_read_twice():
    assert "more than 1,000" in refusal(rule("True == (" * 12 + "True" + ") == True" * 12))


@pytest.mark.parametrize("text", [rule("amount > " + "9" * 20_000), f"rule x{' ' * 50_000}x"], ids=["digits", "blanks"])
def test_a_long_line_is_refused_in_linear_time(text):
    started = time.process_time()
    refusal(text)
    assert time.process_time() - started < 1
