"""Each section of the pages on rules is a workspace: its blocks are saved as files, and its examples checked."""

import re
from pathlib import Path

import pytest

from kg_pipeline.governance.examples import Example
from kg_pipeline.governance.fields import FIELDS

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {name: (DOCS / name).read_text(encoding="utf-8") for name in ("rules.md", "rule-commands.md")}


def files_of(section):
    """A block with no language holds rules, and one in TOML examples, unless its first line names its file."""
    files = {}
    for language, body in re.findall(r"^```(\w*)\n(.*?)^```$", section, re.MULTILINE | re.DOTALL):
        usual = {"": "rules/finance.rules", "toml": "rules/finance.examples.toml"}.get(language, language)
        name = named[1] if (named := re.match(r"# (\S+\.(?:rules|toml))\n", body)) else usual
        files[name] = files.get(name, "") + body
    return files


SECTIONS = {
    section.partition("\n")[0].strip("# "): files_of(section)
    for page in PAGES.values()
    for section in re.split(r"^(?=##+ )", page, flags=re.MULTILINE)
    if any(name.endswith((".rules", ".toml")) for name in files_of(section))
}


@pytest.mark.parametrize("section", SECTIONS)
def test_every_rule_in_the_manual_has_examples_that_pass(workspace, section):
    for name, text in SECTIONS[section].items():
        workspace.write(name, text)
    found = workspace.check_rules()
    assert found["examples"] and not found["warnings"]
    assert [rule["name"] for rule in found["rules"] if rule["enabled"] and not rule["examples"]] == []
    assert [example for example in found["examples"] if not example["ok"]] == []


def test_the_report_shown_is_what_check_prints(workspace, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    files = SECTIONS["Checking"]
    for name, text in files.items():
        workspace.write({"markdown": "note.md"}.get(name, name), text)
    workspace.run()
    assert workspace.kg("rules", "check").stdout == files["text"]


def test_every_field_and_every_key_of_an_example_is_documented():
    words = set(re.findall(r"`(\w+)`", "".join(PAGES.values())))
    assert {*FIELDS, *Example.model_fields} - words <= {"start", "end", "key"}
