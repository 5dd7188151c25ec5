import json
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.resolve.matching import changes
from kg_pipeline_tests.folders import QuickFolder, marked, rule

TEXTS = [
    "[Isbet Marlune|person] paid [Quorvane Inc|organization].",
    "[I. Marlune|person] paid [Quorvane|organization].",
    "[Isbet|person] paid [Quorvane Ltd|organization]. [Isbet Orrel|person] saw it.",
    "[Bob Orrel|person] paid [Robert Orrel|person].",
    "[Isbet Marlunne|person] paid [Quorvane GmbH|organization].",
]


def write(folder, texts):
    decision = {"decisions": [{"src": 0, "tgt": 1, "relation_type": "PAYS", "amount": 900}]}
    decision["relations"] = [{"src": 0, "type": "KNOWS", "tgt": 1}]
    folder.write_lines("a.jsonl", *({"id": f"d{n}"} | marked(text) | decision for n, text in enumerate(texts)))
    folder.write("rules/a.rules", rule('src != "Isbet Marlune"'))


def regrouped(wholes, parts):
    groups = defaultdict(set)
    for place, whole in wholes.items():
        groups[whole].add(parts[place])
    return {whole: group for whole, group in groups.items() if len(group) > 1}


@settings(max_examples=8)
@given(st.lists(st.sampled_from(TEXTS), min_size=2, unique=True), st.permutations([0.5, 0.85, 0.88, 0.93, 1.0]))
def test_diff_changes_nothing_and_predicts_exactly_what_a_run_then_does(texts, thresholds):
    def state():
        entities = {(row["document"], row["start"]): row["entity"] for row in folder.rows("mentions")}
        return entities, {row["id"]: row["outcome"] for row in folder.rows("decisions")}, len(folder.names())

    with tempfile.TemporaryDirectory() as scratch:
        folder = QuickFolder(Path(scratch))
        write(folder, texts)
        folder.configure(threshold=thresholds[0])
        folder.run()
        # A trial must leave no trace on the next.
        folder.diff({"consolidation.threshold": thresholds[2]})
        (entities, verdicts, count), stored = state(), folder.stored()
        found = json.loads(folder.kg("diff", "--set", f"consolidation.threshold={thresholds[1]}", "--json").stdout)
        assert folder.stored() == stored
        folder.configure(threshold=thresholds[1])
        folder.run()
        new_entities, new_verdicts, new_count = state()
    assert (found["entities"]["before"], found["entities"]["after"]) == (count, new_count)
    for change, states in (("merged", (new_entities, entities)), ("split", (entities, new_entities))):
        told = {one["id"]: {part["id"] for part in one["parts"]} for one in found["entities"][change]}
        assert told == regrouped(*states)
    flips = {(key, verdicts[key], after) for key, after in new_verdicts.items() if after != verdicts[key]}
    assert {(one["decision"], one["before"], one["after"]) for one in found["verdicts"]} == flips


def test_diff_says_what_would_split_why_and_which_rule_would_object(workspace):
    write(workspace, TEXTS[:2])
    workspace.run()
    said = workspace.kg("diff", "--set", "consolidation.threshold = 0.9").stdout
    assert '"I. Marlune" is "Isbet Marlune": an initial for the first name (0.87)' in said
    assert "PASS → FLAG" in said and '+ rule "limit": Over the limit' in said and "2 → 3" in said


@pytest.mark.parametrize(("name", "rules"), [("a.rules", ["big"]), ("b.rules", ["limit", "big"])])
def test_a_rule_file_is_tried_in_place_of_its_namesake_or_beside_the_others(workspace, tmp_path, name, rules):
    write(workspace, TEXTS[3:4])
    workspace.run()
    (tmp_path / name).write_text(rule("amount > 500", "reject").replace('"limit"', '"big"'))
    (flip,) = workspace.diff(rules=tmp_path / name)["verdicts"]
    assert (flip["before"], flip["after"]) == ("FLAG", "REJECT")
    assert sorted(entry["rule"] for entry in flip["rules_after"]) == sorted(rules)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("consolidation.treshold=0.9", 'Did you mean "threshold"'),
        ("threshold=0.9", "belongs under [consolidation]"),
        ("consolidation.threshold=high", "must be a number"),
        ("consolidation.threshold=9", "less than or equal to 1"),
        ("consolidation.threshold.x=1", "no keys of its own"),
        ("extraction.methods=[]", "--dry-run"),
        ("0.9", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_explained(workspace, setting, reason):
    result = workspace.kg("diff", "--set", setting)
    assert result.exit_code == 2 and reason in result.stderr


def test_a_new_threshold_compares_no_names_again_but_a_rebuild_does(workspace, monkeypatch):
    write(workspace, TEXTS)
    workspace.run()
    calls, compare = [], changes.score_names
    monkeypatch.setattr(changes, "score_names", lambda *given: calls.append(1) or compare(*given))
    workspace.configure(threshold=0.9)
    workspace.tune()
    workspace.run()
    kept = workspace.exported()
    assert not calls
    workspace.rebuild()
    assert calls and workspace.exported() == kept


def test_tune_finds_the_threshold_that_agrees_with_the_judgements(workspace):
    write(workspace, TEXTS[:2])
    workspace.run()
    assert workspace.tune()["suggested"] is None
    workspace.separate("I. Marlune", "Isbet Marlune")
    workspace.merge("Quorvane", "Quorvane Inc")
    found = workspace.tune()
    points = [(one["threshold"], one["wrong_merges"], one["missed_merges"]) for one in found["curve"]]
    assert (points, found["suggested"]) == ([(0.85, 1, 0), (0.87, 1, 0), (0.95, 0, 0), (1, 0, 1)], 0.95)
    assert "--set consolidation.threshold=0.95" in workspace.kg("tune").stdout


def test_a_trial_sees_what_has_been_run_since_the_last_one(workspace):
    for count in (1, 2):
        write(workspace, TEXTS[:count])
        workspace.run()
        assert workspace.diff({"consolidation.threshold": 1.0})["entities"]["after"] == 2 * count
        assert workspace.tune()["curve"][-1]["entities"] == 2 * count
