"""Which actions a rule is about, and which of them a command is, by nearness to anchor sentences.

And the texts of a memory that get a vector, for that and for recall.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.config.settings import Trigger
from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.schema.memories import PATH_SEPARATOR

Embed = Callable[[Sequence[str]], np.ndarray]

_MARGIN = 0.08
"""By which a rule must be nearer to an anchor than to any near miss."""
_BEHIND_THE_BEST = 0.1
"""A rule gets a second trigger only if that is almost as near as its first."""
_OF_THE_ACTION = 0.6
"""The share of the threshold that a rule must reach against the action itself."""

# What instruction files are full of, and what a sentence model finds close to any rule about git.
_CHORES = [
    "Run the tests.",
    "Run the linter and the formatter.",
    "Run the type checks.",
    "Run the checks before finishing a task.",
    "Use this command to check and verify the code.",
    "Add tests for new code.",
    "Update the documentation when behaviour changes.",
    # The anchors without their action, so that only the action can tip the balance.
    "Run the checks, and make sure that they pass.",
    "Never hardcode secrets.",
    "Update the files together with the change.",
    "Say what changed and why.",
    "Fix the reported issues.",
    "Do not change the remote server.",
    "Keep changes small and focused.",
    "Write clear code comments.",
    "This repository has several folders and packages.",
    "The tool calls the GitHub API with a token.",
    "The CI workflow builds the project and publishes a release.",
    "Create or switch to a git branch or worktree.",
    "Files that git ignores.",
    "Review the code and report your findings.",
    "Add an entry to the changelog.",
    "Read the comments on a GitHub issue.",
]
_OTHER_COMMANDS = [
    *(f"git {verb}" for verb in "status log diff show pull fetch add checkout branch stash clone merge".split()),  # noqa: SIM905
    "git pull origin main",
    *("git rebase", "git reset", "git tag", "git config", "git remote", "git init", "docker push", "docker commit"),
    *("gh pr view", "gh pr list", "gh pr checkout", "gh pr merge", "gh pr diff", "gh issue create", "gh repo create"),
]
BUILT_IN = {
    "git-commit": Trigger(
        anchors=[
            "Run the checks before committing.",
            "Format the code before you commit.",
            "Write commit messages in this style.",
            "Each commit should be small and atomic.",
            "Never commit secrets or generated files.",
            "Commit the updated files together with the change.",
        ],
        near_misses=[*_CHORES, "Database transactions commit or roll back.", "The bot can commit fixes by itself."],
        actions=["git commit", "commit the changes"],
    ),
    "git-push": Trigger(
        anchors=[
            "Never force push to the main branch.",
            "Run the checks before pushing to the remote.",
            "Do not push tags or branches without permission.",
        ],
        near_misses=[*_CHORES, "Workflows run on every push.", "Send a push notification.", "Main is the dev branch."],
        actions=["git push", "git push origin main", "push the branch"],
    ),
    "pr-create": Trigger(
        anchors=[
            "When opening a pull request, fill in the template.",
            "A pull request description should say what changed and why.",
            "PR titles must follow this format.",
            "Before opening a PR, make sure that the checks pass.",
            "PRs should include a summary and link the issue.",
        ],
        near_misses=[*_CHORES, "CI runs on every PR.", "The bot responds to comments on issues and pull requests."],
        actions=["gh pr create", "glab mr create", "open a pull request", "create a PR"],
    ),
}

_FENCE = re.compile(r"(?m)^(?:```|~~~).*$")


def sentences_of(triggers: Mapping[str, Trigger]) -> list[str]:
    """All that is compared with a rule or an action, to be embedded ahead of time."""
    own = (one.anchors + one.near_misses + _actions(name, one) for name, one in triggers.items())
    return [*_OTHER_COMMANDS, *(text for texts in own for text in texts)]


def with_open(triggers: Mapping[str, Trigger], names: Iterable[str]) -> dict[str, Trigger]:
    """Of a trigger that a language model named, nothing is known but the name."""
    return {name: Trigger(anchors=[name.replace("-", " ")]) for name in sorted(names)} | dict(triggers)


def triggers_of_rules(
    rules: Sequence[str], triggers: Mapping[str, Trigger], threshold: float, embed: Embed
) -> list[list[str]]:
    vectors = embed(rules)
    near = {name: _nearest(vectors, one.anchors, embed) for name, one in triggers.items()}
    least = np.maximum(np.max(list(near.values()), axis=0) - _BEHIND_THE_BEST, threshold)
    fired = {
        name: (near[name] >= least)
        & (near[name] > _nearest(vectors, one.near_misses, embed) + _MARGIN)
        # Anchors share words such as "run the checks" with rules that are about no action at all.
        & (_nearest(vectors, _actions(name, one), embed) >= _OF_THE_ACTION * threshold)
        for name, one in triggers.items()
    }
    return [[name for name in triggers if fired[name][at]] for at in range(len(rules))]


def triggers_of_actions(
    actions: Sequence[str], triggers: Mapping[str, Trigger], threshold: float, embed: Embed
) -> set[str]:
    """An action is one thing, so only its nearest trigger fires: `git push` is close to `git commit` too."""
    vectors = embed(actions)
    other = _nearest(vectors, _OTHER_COMMANDS, embed)
    near = {name: _nearest(vectors, _actions(name, one), embed) for name, one in triggers.items()}
    best = np.max([other, *near.values()], axis=0)
    return {
        name
        for name, one in triggers.items()
        if np.any(
            (near[name] >= np.maximum(best, threshold)) & (near[name] > _nearest(vectors, one.near_misses, embed))
        )
    }


def _actions(name: str, trigger: Trigger) -> list[str]:
    return [name.replace("-", " "), *(trigger.actions or trigger.anchors)]


def _nearest(vectors: np.ndarray, texts: Sequence[str], embed: Embed) -> np.ndarray:
    return np.asarray((vectors @ embed(texts).T).max(axis=1)) if texts else np.full(len(vectors), -1.0)


def headings_of(memory: Mapping[str, Any]) -> str:
    """The nearest two, without the file's title, which all of its memories share."""
    path = memory["section"].split(PATH_SEPARATOR)
    return ", ".join((path[1:] or path)[-2:])


def statement_of(memory: Mapping[str, Any]) -> str:
    """What is compared with a trigger's anchors: code would drown its caption."""
    return str(_FENCE.split(memory["text"])[0].strip() or memory["text"])


def facets_of(memory: Mapping[str, Any]) -> list[str]:
    """A request may be about any of these. One vector for a block of ten commands would be near none of them."""
    caption, *code = _FENCE.split(memory["text"])
    parts = re.split(r"(?<=[.;])\s+", caption.strip())
    for block in code:
        parts += block.split("\n\n") if "\n\n" in block.strip() else block.split("\n")
    parts = [" ".join(part.split()) for part in parts if len(part.split()) > 2]
    whole = f"{headings_of(memory)}: {memory['text']}"
    return list(dict.fromkeys([whole, statement_of(memory), *parts, *memory["examples"]]))


class Vectors:
    """Vectors by their text. The model is loaded only when a text is new."""

    def __init__(self, stored: pl.DataFrame | None, load: Callable[[], Embedder | None]) -> None:
        self._load = load
        self._known: dict[str, np.ndarray] = {}
        if stored is not None and stored.height:
            self._known = dict(zip(stored["text"], stored["vector"].to_numpy(), strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            embedder = self._load()
            assert embedder, "only for a workspace with a search model"
            self._known.update(zip(new, embedder.embed(new), strict=True))
        return np.array([self._known[text] for text in texts], dtype=np.float32)

    def kept(self, texts: Sequence[str]) -> pl.DataFrame:
        known = sorted(self._known.keys() & set(texts))
        return pl.DataFrame({"text": pl.Series(known, dtype=pl.String), "vector": pl.Series(self(known))})
