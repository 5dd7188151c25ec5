import json

import pytest

from kg_pipeline_tests.folders import rule

TEXT = f"""\
# Zoë's rules, for the café in Genève: enabled false
{rule("True").replace("limit", "other")}
rule "limité" priority 3   # not "enabled true"
description "enabled false"
when src == "enabled true"
then flag("Déjà refusé")
end"""


@pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        ("", "utf-8", "\n"),
        ("\ufeff", "utf-8", "\r\n"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\r"),
        ("\ufeff", "utf-32-le", "\n"),
        ("", "cp1252", "\r\n"),
    ],
)
def test_a_switch_keeps_the_comments_the_encoding_the_line_ends_and_the_mode(workspace, mark, encoding, line_end):
    def saved(text):
        return (mark + text.replace("\n", line_end)).encode(encoding)

    workspace.write("rules/a.rules", saved(TEXT))
    file = workspace.path / "rules/a.rules"
    file.chmod(0o640)
    assert workspace.toggle_rule("limité", enabled=False)["changed"]
    assert file.read_bytes() == saved(TEXT.replace("priority 3", "priority 3 enabled false"))
    assert not workspace.toggle_rule("limité", enabled=False)["changed"]
    assert workspace.toggle_rule("limité", enabled=True)["enabled"]
    assert file.read_bytes() == saved(TEXT)
    assert file.stat().st_mode & 0o777 == 0o640 and list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("before", "enabled", "after"),
    [
        ("\n# why\n  enabled FALSE  # until March\n", True, "\n# why\n  enabled true  # until March\n"),
        (" enabled true\n", False, " enabled false\n"),
        (" enabled false priority 2 ", True, " priority 2 "),
        ("", False, " enabled false "),
    ],
)
def test_a_switch_is_set_wherever_the_header_has_it(workspace, before, enabled, after):
    text = 'rule "a"{}when True\nthen flag("b")\nend\n'
    workspace.write("rules/a.rules", text.format(before))
    workspace.toggle_rule("a", enabled=enabled)
    assert (workspace.path / "rules/a.rules").read_text() == text.format(after)


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_file_outside_the_workspace_is_not_edited(workspace, tmp_path, is_linked):
    workspace.write("../shared.rules", rule("True"))
    workspace.write("rules/z.rules", 'include "../../shared.rules"')
    if is_linked:
        (workspace.path / "rules/link.rules").symlink_to(tmp_path / "shared.rules")
    result = workspace.kg("rules", "disable", "limit")
    assert result.exit_code == 2 and "outside the workspace" in result.stderr
    assert (tmp_path / "shared.rules").read_text() == rule("True")


def test_the_commands_list_and_toggle_rules_by_name(workspace):
    assert "There are no rules" in workspace.kg("rules", "list").stdout
    workspace.write("rules/a.rules", rule("True"))
    assert 'Did you mean "limit"?' in workspace.kg("rules", "disable", "limt").stderr
    assert "is now off" in workspace.kg("rules", "disable", "limit").stdout
    assert workspace.kg("rules", "list").stdout.startswith("off     limit  rules/a.rules:1\n")
    assert json.loads(workspace.kg("rules", "enable", "limit", "--json").stdout)["enabled"]
