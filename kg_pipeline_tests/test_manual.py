"""The manual's examples, run as they are printed."""

import re
from pathlib import Path

from kg_pipeline.cli import main
from kg_pipeline.model.settings import Settings, parse_settings
from kg_pipeline.model.tables import EXPORTED, SCHEMAS

CHECKOUT = Path(__file__).parents[1]


def page(name):
    return (CHECKOUT / name).read_text(encoding="utf-8")


def block(name, language):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page(name), re.DOTALL | re.MULTILINE)
    return next(text for tag, text in blocks if tag == language)


def test_the_readmes_note_and_rule_give_the_output_that_it_shows(workspace, monkeypatch, capsys):
    workspace.write("note.md", block("README.md", "markdown"))
    workspace.write("rules/finance.rules", block("README.md", ""))
    monkeypatch.chdir(workspace.path)
    monkeypatch.setenv("COLUMNS", "120")
    exec(block("README.md", "python"), {})
    assert "Isbet Marlune 0.25 Signed off" in capsys.readouterr().out
    assert workspace.kg("decisions").stdout == block("README.md", "text")


def test_the_settings_shown_are_the_defaults():
    assert (
        parse_settings(block("docs/reference.md", "toml"), "kg.toml").model_copy(update={"concepts": {}}) == Settings()
    )


def test_the_json_line_shown_is_read(workspace):
    workspace.write("a.jsonl", block("docs/sources.md", "json"))
    assert workspace.run().ok and workspace.triples() == {("Tavi", "MET", "Quorvane")}


def test_every_command_and_column_is_documented():
    assert all(f"`kg {command}" in page("docs/reference.md") for command in main.commands)
    documented = set(re.findall(r"\w+", page("docs/tables.md")))
    assert {column for table in EXPORTED for column in SCHEMAS[table]} <= documented
