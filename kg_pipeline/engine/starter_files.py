"""The files that `kg init` writes."""

import json
from pathlib import Path

from kg_pipeline.config.settings import Settings
from kg_pipeline.store.paths import RULES_FOLDER, SETTINGS_FILE

_DEFAULTS = Settings()
_SETTINGS = f"""\
# Every key is optional, and shows its default where it has one.

# Files and folders to read, relative to this one, and addresses such as "s3://bucket/prefix".
# sources = ["."]

[extraction]
# methods = {json.dumps(_DEFAULTS.extraction.methods)}
# ner_model = "{_DEFAULTS.extraction.ner_model}"
# skip_tags = {json.dumps(_DEFAULTS.extraction.skip_tags)}

[llm]
# Used with "llm" among the methods. Any OpenAI-compatible server; its key goes in $KG_LLM_API_KEY.
# base_url = "http://localhost:11434/v1"
# model = "qwen3"
# max_calls = {_DEFAULTS.llm.max_calls}
# Whether `kg watch` may call it, and an embeddings server.
# unattended = false

[talk]
# From 0 to 1: the score at which an unmarked sentence is a decision, waits for review, or is a task.
# decision_threshold = {_DEFAULTS.talk.decision_threshold}
# queue_threshold = {_DEFAULTS.talk.queue_threshold}
# task_threshold = {_DEFAULTS.talk.task_threshold}

[consolidation]
# From 0 to 1; higher merges fewer names.
# threshold = {_DEFAULTS.consolidation.threshold}

[concepts]
# Your own concepts for sim(). APPROVAL, REFUND and ESCALATE are built in.
# WAIVER = ["waived", "wrote off"]

[embeddings]
# concepts = "{_DEFAULTS.embeddings.concepts}"
# "none" searches by keywords alone.
# search = "{_DEFAULTS.embeddings.search}"
"""

_RULES = """\
# Every decision is judged by every rule in this folder. Remove the # signs to try one.

# rule "deep discounts in chat go to finance" priority 10
# when
#     sim(relation_type, APPROVAL) > 0.4
#     and percent > 0.15
#     and approved_via == "slack"
# then
#     flag("Discount above 15% agreed in chat")
# end
"""

_IGNORE = "# Files and folders that kg should not read, as in .gitignore.\n"


def scaffold(root: Path) -> list[Path]:
    """Write the starter files that are missing, and return them."""
    files = {root / SETTINGS_FILE: _SETTINGS, root / ".kgignore": _IGNORE}
    if not any((root / RULES_FOLDER).glob("*.rules")):
        files[root / RULES_FOLDER / "example.rules"] = _RULES
    missing = [path for path in files if not path.exists()]
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[path], encoding="utf-8")
    return missing
