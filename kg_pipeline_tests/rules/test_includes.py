import pytest

from kg_pipeline import KgError
from kg_pipeline.rules.policy import with_draft
from kg_pipeline_tests.folders import QuickFolder, rule

NOTE = "Isbet approved a 25% discount for Quorvane.\n"
SHARED = 'include "../../shared/finance.rules"  # for all teams\n'


def named(name, condition="True"):
    return rule(condition).replace("limit", name)


def names(workspace):
    return [one["name"] for one in workspace.rules()]


def test_a_file_counts_once_however_often_it_is_included_even_in_a_cycle(workspace):
    workspace.write("rules/a.rules", SHARED + SHARED + 'include "a.rules"\ninclude "./b.rules"\n' + named("a"))
    workspace.write("rules/b.rules", SHARED.replace("/", "\\") + named("b"))
    workspace.write("../shared/finance.rules", 'include "../notes/rules/a.rules"\n' + named("shared"))
    (workspace.path / "rules/link.rules").symlink_to("b.rules")
    assert names(workspace) == ["a", "b", "shared"]


def test_a_linked_file_includes_from_the_folder_where_it_really_is(workspace, tmp_path):
    workspace.write("../shared/finance.rules", 'include "base.rules"\n')
    workspace.write("../shared/base.rules", named("base"))
    workspace.write("rules/own.rules", "")
    (workspace.path / "rules/finance.rules").symlink_to(tmp_path / "shared/finance.rules")
    assert [one["file"] for one in workspace.rules()] == ["../shared/base.rules"]


def test_an_edit_to_a_shared_file_judges_both_workspaces_again(workspace, tmp_path):
    both = workspace, QuickFolder(tmp_path / "other")
    for one in both:
        one.write("a.md", NOTE)
        one.write("rules/a.rules", SHARED)
    for limit, outcome in ((0.2, "FLAG"), (0.3, "PASS")):
        workspace.write("../shared/finance.rules", rule(f"percent > {limit}"))
        for one in both:
            assert "gated_decisions" in one.run().materialized
            assert one.decisions()[0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("../../shared/finanse.rules", 'rules/a.rules:2: there is no file .* Did you mean "finance.rules"'),
        ("nowhere/x.rules", "rules/a.rules:2: there is no file"),
        ("../kg.toml", "rules/a.rules:2: .* is not a rule file"),
        ("../settings.rules", "rules/a.rules:2: .* is not a rule file"),
        ("../loop.rules", "rules/a.rules:2: "),
        pytest.param("x" * 300 + ".rules", "rules/a.rules:2: ", id="too long"),
        ("../../shared/finance.rules", '^../shared/finance.rules:3: unknown field "ammount"'),
    ],
)
def test_a_bad_include_is_refused_at_its_line(workspace, path, said):
    workspace.write("../shared/finance.rules", rule("ammount > 5"))
    workspace.write("rules/a.rules", f'# Ours\ninclude "{path}"\n')
    (workspace.path / "settings.rules").symlink_to("kg.toml")
    (workspace.path / "loop.rules").symlink_to("loop.rules")
    with pytest.raises(KgError, match=said):
        workspace.rules()


@pytest.mark.parametrize(
    ("draft", "text", "files"),
    [
        ("a.rules", "", {"rules/a.rules": ""}),
        ("a.rules", SHARED * 2, {"rules/a.rules": SHARED * 2, "../shared/finance.rules": "# old"}),
        ("finance.rules", "# new", {"rules/a.rules": SHARED, "../shared/finance.rules": "# new"}),
        ("b.rules", "", {"rules/a.rules": SHARED, "../shared/finance.rules": "# old", "../b.rules": ""}),
    ],
)
def test_a_draft_is_read_as_if_it_were_saved_over_its_namesake(workspace, tmp_path, draft, text, files):
    def read(name):
        return (workspace.path / name).read_text()

    workspace.write("rules/a.rules", SHARED)
    workspace.write("../shared/finance.rules", "# old")
    workspace.write(f"../{draft}", text)
    assert with_draft({"rules/a.rules": SHARED}, tmp_path / draft, workspace.path, read) == files


@pytest.mark.parametrize(("draft", "text"), [("a.rules", "# No include"), ("finance.rules", rule("percent > 0.3"))])
def test_diff_follows_a_draft_that_drops_an_include_or_replaces_the_included_file(workspace, tmp_path, draft, text):
    workspace.write("a.md", NOTE)
    workspace.write("rules/a.rules", SHARED)
    workspace.write("rules/a.examples.toml", "")
    workspace.write("../shared/finance.rules", rule("percent > 0.2"))
    assert workspace.run().skipped == []
    workspace.write(f"../{draft}", text)
    assert [flip["after"] for flip in workspace.diff(rules=tmp_path / draft)["verdicts"]] == ["PASS"]
