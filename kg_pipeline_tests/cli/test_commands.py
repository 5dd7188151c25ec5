import json
import re

import pytest
from click.testing import CliRunner

from kg_pipeline.cli import main
from kg_pipeline_tests.folders import rule

NOTE = "Isbet approved a 25% discount for Quorvane \x1b[2J[red].\n\nTavi will send the quote by 3 June 2026.\n"


def test_the_help_has_five_commands_first_and_then_each_under_its_modules_name_on_one_whole_line():
    shown = CliRunner().invoke(main, "--help", terminal_width=78).stdout
    listed = dict(re.findall(r"(?m)^(\w[\w ]*):\n((?:  .*\n)+)", shown))
    assert list(listed) == ["Start with these", "Build", "Read", "Review", "Rules", "Serve", "Operate", "Options"]
    assert listed["Start with these"].count("\n") == 5 and listed["Start with these"].startswith("  run ")
    for section, commands in main.sections().items():
        rows = [re.split(r"  +", line.strip()) for line in listed[section.capitalize()].splitlines()]
        assert rows == [[name, one.help.splitlines()[0]] for name, one in commands.items()], "shorten the first line"
        assert all(line.endswith(".") for _, line in rows)
    assert "  backup " in listed["Operate"] and "  ontology check " in listed["Rules"]


def test_the_commands_show_each_fact_with_its_sentence(workspace, monkeypatch):
    workspace.write("team/a.md", NOTE)
    workspace.write("logo.gif", "x")
    workspace.write("rules/a.rules", rule("percent > 0.2"))
    summary = workspace.kg("run").stdout
    assert (
        "1 flagged" in summary and "logo.gif: not Markdown" in summary and "kg decisions --outcome flag -w" in summary
    )
    monkeypatch.chdir(workspace.path / "team")
    for command, expected in {
        "decisions --outcome FLAG": 'rule "limit": Over the limit',
        "tasks --owner tavi": "(due 2026-06-03)",
        "show Quorvane": "team/a.md:1",
        "search discount -k 1": "[red]",
        "status": "up to date",
        "rebuild": "0 extracted, 1 reused",
    }.items():
        result = CliRunner().invoke(main, command, color=True)
        assert result.exit_code == 0 and expected in result.stdout and "\x1b[2J" not in result.stdout
        assert json.loads(CliRunner().invoke(main, f"{command} --json").stdout)


def test_a_bad_line_exits_1_with_the_contracts_report(workspace):
    workspace.write_lines("d.jsonl", {"id": "a", "text": "Hello."}, "{")
    result = workspace.kg("run", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1 and "d.jsonl:2" in result.stderr
    assert report["documents"] == {"added": 1, "changed": 0, "removed": 0, "unchanged": 0, "failed": 1, "moved": 0}
    assert (report["chunks"], report["llm_calls"]) == ({"extracted": 1, "reused": 0, "failed": 0}, 0)
    assert "d.jsonl:2" in workspace.kg("status").stdout


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "kg.toml",
            "\n[consolidation]\ntreshold = 0.9",
            'kg.toml:3: unknown key "consolidation.treshold". Did you mean "threshold"?',
        ),
        ("kg.toml", "threshold = 0.9", 'kg.toml:1: unknown key "threshold". It belongs under [consolidation].'),
        (
            "kg.toml",
            "[consolidation]\nthreshold = 85",
            "kg.toml:2: consolidation.threshold must be less than or equal to 1",
        ),
        ("kg.toml", "[consolidation]\nthreshold = 0,9", "kg.toml:2: this is not valid TOML"),
        (
            "kg.toml",
            '[extraction]\nmethods = ["pattern"]',
            'kg.toml:2: unknown value "pattern" in extraction.methods. Did',
        ),
        ("kg.toml", 'sources = "docs"', "kg.toml:1: sources must be a list"),
        (
            "rules/a.rules",
            rule("ammount > 5"),
            'rules/a.rules:3: unknown field "ammount" in rule "limit". Did you mean "amount"?',
        ),
    ],
)
def test_bad_settings_or_rules_exit_2_with_the_line_and_change_nothing(workspace, file, text, message):
    workspace.write("a.md", NOTE)
    workspace.write(file, text)
    result = workspace.kg("run")
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
    assert not (workspace.path / ".kg").exists()


@pytest.mark.parametrize("command", ["decisions", "show x", "search x", "rebuild", "export --out out"])
def test_a_workspace_that_was_never_run_says_what_to_do(workspace, command):
    result = workspace.kg(*command.split())
    assert result.exit_code == 2 and "`kg run`" in result.stderr


@pytest.mark.parametrize(("command", "message"), [("run nowhere", "does not exist"), ("status", "not in a workspace")])
def test_a_wrong_folder_is_named(tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2 and message in result.stderr


def test_init_writes_files_that_work_as_they_are_and_uncommented_and_overwrites_nothing(tmp_path):
    def kg(*arguments):
        return CliRunner().invoke(main, ["-w", str(tmp_path / "new"), *arguments, "--json"])

    assert json.loads(kg("init").stdout) == {"written": ["kg.toml", ".kgignore", "rules/example.rules"]}
    assert kg("status").exit_code == 0
    settings, rules = tmp_path / "new/kg.toml", tmp_path / "new/rules/example.rules"
    lines = settings.read_text().splitlines()
    settings.write_text(edited := "\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    rules.write_text("\n".join(line.removeprefix("# ") for line in rules.read_text().splitlines()[1:]))
    assert kg("status").exit_code == 0
    assert json.loads(kg("init").stdout) == {"written": []} and settings.read_text() == edited


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("percent > 15", "write 0.15"),
        ('approved_via == "Slack"', '"slack"'),
        ('relation_type in ["approved"]', "APPROVES"),
    ],
)
def test_old_verdicts_and_a_rule_that_cannot_fire_are_pointed_out(workspace, condition, advice):
    workspace.write("a.md", NOTE)
    workspace.run()
    assert workspace.kg("decisions").stderr == ""
    workspace.write("rules/a.rules", rule(condition))
    assert "have changed" in workspace.kg("decisions").stderr
    assert advice in workspace.kg("run").stdout
