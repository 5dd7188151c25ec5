import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from kg_pipeline.schema.errors import ModelUnavailableError

RULES = """\
# Guide
## Git
- Squash before you commit.
- Never force push a shared branch.
## Shop
- TODO: ask Ilse before any refund.
- We decided to keep prices in cents.
"""


class Topics:
    """A search model that knows four words."""

    id = "topics"

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return np.array([[word in text for word in ("commit", "push", "refund", "cents")] for text in texts], "float32")


@pytest.fixture
def model(workspace, monkeypatch):
    topics = Topics()
    monkeypatch.setattr("kg_pipeline.models.embeddings.load_embedder", lambda *_: topics)
    monkeypatch.setattr("kg_pipeline.publish.triggers._OTHER_COMMANDS", ["git status"])
    workspace.write("AGENTS.md", RULES)
    workspace.configure("[memories.triggers.order-refund]\nanchors = ['Check each refund.']", search="topics")
    return topics


def recalled(workspace, *arguments):
    return [one["text"] for one in json.loads(workspace.kg("recall", *arguments, "--json").stdout)]


def test_agent_files_are_found_though_hidden_and_give_only_memories(workspace):
    names = ["CLAUDE.md", "app/.cursorrules", ".cursor/rules/a.mdc", ".github/copilot-instructions.md", ".bot/a.rst"]
    for name in [*names, ".github/notes.md", ".venv/AGENTS.md", ".claude/worktrees/a/CLAUDE.md"]:
        workspace.write(name, f"---\nglobs: *.ts\n---\n{RULES}")
    workspace.configure("[memories]\npaths = ['.bot/*']")
    report = workspace.run()
    assert report.ok and not report.skipped and report.memories["count"] == 20
    assert {row["id"] for row in workspace.rows("documents")} == set(names)
    assert not workspace.rows("decisions") and not workspace.rows("records")
    text = workspace.rows("documents")[0]["text"]
    assert all(text[row["start"] : row["end"]] == row["text"] for row in workspace.rows("memories"))
    assert recalled(workspace, "prices") == ["We decided to keep prices in cents."]


def test_an_edit_replaces_only_the_rule_that_changed(workspace):
    workspace.write("AGENTS.md", RULES)
    workspace.run()
    before = {row["id"] for row in workspace.rows("memories")}
    workspace.write("AGENTS.md", RULES.replace("- Squash before you commit.", "Sign each of your commits.\n"))
    assert workspace.run().chunks.extracted == 1
    assert [row["text"] for row in workspace.rows("memories") if row["id"] not in before] == [
        "Sign each of your commits."
    ]
    assert not recalled(workspace, "squash") and workspace.exported() == workspace.exported_afresh()


def test_without_a_search_model_recall_says_so_and_keeps_to_scope_and_budget(workspace):
    workspace.write("AGENTS.md", RULES)
    workspace.write("CLAUDE.md", "Show prices with two decimals.")
    workspace.configure("[[memories.scopes]]\npaths = ['CLAUDE.md']\nagent = 'claude'")
    assert "keywords" in workspace.kg("run").stdout and "keywords" in workspace.kg("recall", "prices").stderr
    assert len(recalled(workspace, "prices")) == len(recalled(workspace, "prices", "--agent", "other")) == 1
    assert len(recalled(workspace, "prices", "--agent", "claude")) == 2
    assert len(recalled(workspace, "prices", "--agent", "claude", "--budget", "12")) == 1
    assert workspace.kg("recall", "--action", "ls").stdout == ""
    code = "import sys, kg_pipeline as kg; kg.Workspace(sys.argv[1]).recall('a'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, workspace.path], text=True).split()
    assert not {"dagster", "lancedb"} & set(modules)


def test_an_action_recalls_the_rules_of_its_trigger_whatever_its_message_says(workspace, model):
    assert workspace.run().memories["triggers"]["order-refund"] == 1
    assert recalled(workspace, "--action", "refund order 7") == ["TODO: ask Ilse before any refund."]
    assert recalled(workspace, "--action", 'cd a && git commit -m "refund; push"') == ["Squash before you commit."]
    assert recalled(workspace, "--action", "git status") == []
    assert recalled(workspace, "--action", "git status --refund") == []


def test_new_triggers_extract_nothing_and_embed_only_their_anchors(workspace, model):
    workspace.run()
    model.seen.clear()
    workspace.configure("[memories.triggers.pricing]\nanchors = ['In cents.']", search="topics")
    report = workspace.run()
    assert report.chunks.extracted == 0 and sorted(model.seen) == ["In cents.", "pricing"]
    assert "pricing" in report.memories["triggers"] and "order-refund" not in report.memories["triggers"]
    before = workspace.exported()
    shutil.rmtree(workspace.path / ".kg/derived")
    assert workspace.rebuild().ok and workspace.exported() == before


def test_a_missing_model_is_reported_and_the_graph_is_published(workspace, model, monkeypatch):
    def refuse(*_):
        raise ModelUnavailableError("It is gone.")

    with monkeypatch.context() as patch:
        patch.setattr("kg_pipeline.models.embeddings.load_embedder", refuse)
        assert "the memories' triggers" in [failure.place for failure in workspace.run().failures]
        assert recalled(workspace, "squash") == ["Squash before you commit."]
    assert workspace.run().memories["triggers"]


def test_a_dry_run_shows_the_atoms(workspace):
    workspace.write("AGENTS.md", RULES)
    assert "[anti_pattern] Never force push a shared branch." in workspace.kg("run", "--dry-run").stdout


def test_mistakes_get_a_message(workspace):
    assert workspace.kg("recall").exit_code == workspace.kg("recall", "no graph yet").exit_code == 2
    workspace.configure("[memories.triggers.always]\nanchors = ['Be kind.']")
    assert 'never "always"' in workspace.kg("run").stderr


@pytest.mark.parametrize(
    "action",
    [
        'git -C "$REPO" push origin main',
        "HUSKY=0 git -C repo push",
        "cat <<'END' > notes.txt && git push\nsquash and commit\nEND",
        "bash -c 'git push origin main'",
    ],
)
def test_a_command_is_known_however_the_shell_line_wraps_it(workspace, model, action):
    workspace.run()
    assert recalled(workspace, "--action", action) == ["Never force push a shared branch."]
    assert not [text for text in model.seen if " -C" in text]
