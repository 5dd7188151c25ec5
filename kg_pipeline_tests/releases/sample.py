"""A small workspace with every kind of event, kept as the first release of a log format wrote it.

python -m kg_pipeline_tests.releases.sample    writes format-N for a new format; one that exists is never rewritten
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from kg_pipeline.store.log import FORMAT
from kg_pipeline_tests.extract.llm.scripted import Server, facts, supplies
from kg_pipeline_tests.folders import QuickFolder, marked

HERE = Path(__file__).parent
REFUND = {"src": "Tavi Orrel", "tgt": "Marrowgate", "relation_type": "REFUNDS", "amount": 700, "key": "refund"}
_SETTINGS = """\
[extraction]
methods = ["patterns", "llm"]

[llm]
model = "scripted"

[embeddings]
search = "none"

[[access]]
paths = ["kin.jsonl"]
readers = ["family"]
"""
_RULES = """\
rule "large approvals"
when
    sim(relation_type, APPROVAL) > 0.4 and amount > 500
then
    flag("Over 500")
    notify("A large approval")
end

rule "huge"
when
    amount > 5000
then
    reject("Over 5,000")
end
"""
_MINUTES = """\
---
date: 2026-05-12
tags: [board]
---
# Board

Isbet Marlune approved $900 for Quorvane.

Tavi Orrel approved $800 for Hallowick.

Tavi Orrel approved $600 for Essary.

Kestrow uses Redfinch. Kestrow ships to Portmeer.

ACTION: Tavi Orrel to send the contract by Friday.
"""
_CALL = "WEBVTT\n\n00:01.000 --> 00:04.000\n<v Isbet Marlune>I'll book the hall tomorrow.\n"
_THREAD = [
    {"username": "Tavi Orrel", "ts": "1778578200.1", "text": "Lunch?", "reactions": [{"name": "+1", "users": ["Bob"]}]},
    {"username": "Isbet Marlune", "ts": "1778578260.1", "thread_ts": "1778578200.1", "text": "Yes."},
]
_RULE_OF_THUMB = "Always run the tests before you commit."
_FILES = {
    "kg.toml": _SETTINGS,
    "ontology.toml": '[links.SHIPS_TO]\nhint = "sends goods to"\n',
    "rules/money.rules": _RULES,
    "minutes.md": _MINUTES,
    "call.vtt": _CALL,
    "slack/channels.json": json.dumps([{"id": "C1", "name": "general"}]),
    "slack/general/2026-05-12.json": json.dumps(_THREAD),
    "AGENTS.md": f"# Git\n\n- {_RULE_OF_THUMB}\n",
    "crew.jsonl": json.dumps({"id": "crew"} | marked("[Skipper|person] met [I. Marlune|person].")) + "\n",
    "kin.jsonl": json.dumps({"id": "kin"} | marked("[Bob Tarn|person] met [Bob Tiller|person].")) + "\n",
    "bob.jsonl": json.dumps({"id": "bob"} | marked("[Bob|person] sails.")) + "\n",
    "deleted.md": "Essary ships to Tarnhold.",
    "purged.md": "Hallowick ships to Nowhere.",
}


def _answer(call):
    memory = {"text": _RULE_OF_THUMB, "quote": _RULE_OF_THUMB, "type": "procedural", "triggers": ["git-commit"]}
    return facts(memories=[memory | {"examples": ["Commit this"]}]) if _RULE_OF_THUMB in call.text else supplies(call)


def _live(folder):
    for name, text in _FILES.items():
        folder.write(name, text)
    assert folder.run().ok
    for name in ("deleted.md", "purged.md"):
        folder.delete(name)
    folder.purge("purged.md")
    folder.compact()
    assert folder.run(redo="patterns").ok
    accepted, declined, _ = (item["id"] for item in folder.review_queue("decision"))
    folder.review({accepted: True, declined: False}, note="Checked with finance")
    folder.review({folder.review_queue("merge")[0]["id"]: False})
    folder.merge("Skipper", "Tavi Orrel")
    folder.separate("I. Marlune", "Isbet Marlune")
    folder.assert_fact("Tavi Orrel", "WORKS_AT", "Kestrow", valid_from="March 2026")
    folder.retract_fact("Kestrow", "USES", "Redfinch")
    folder.undo(folder.merge("Quorvane", "Hallowick")["id"])
    folder.mark("minutes.md", at := _MINUTES.index("Kestrow ships"), at + 7)
    folder.emit(REFUND)
    folder.emit(REFUND | {"amount": 9000, "key": "refused"})
    folder.review(
        {folder.emit(REFUND | {"relation_type": "APPROVES", "approved_by": "Skipper", "key": "flagged"})["id"]: True}
    )
    folder.acknowledge([folder.outbox()[0]["key"]])
    folder.save_rule('rule "new"\nwhen\n    amount == 600\nthen\n    open_ticket("Old news")\nend\n')
    assert folder.run().ok


def held_by(folder):
    """What every later release must find too. It may find more."""

    def lines(rows, *names):
        return sorted(json.dumps([row[name] for name in names]) for row in rows)

    return {
        "documents": lines(folder.rows("documents"), "id", "text", "published_at", "tags"),
        "decisions": lines(folder.decisions(), "id", "src_name", "tgt_name", "amount", "outcome", "review", "policy"),
        "relations": sorted(map(" ".join, folder.triples())),
        "names": sorted(
            f"{row['id']} {name}" for row in folder.rows("entities") for name in (row["name"], *row["aliases"])
        ),
        "records": lines(folder.rows("records"), "id", "class", "title"),
        "memories": lines(folder.rows("memories"), "id", "text", "triggers", "examples"),
        "judgements": lines(folder.judgements(), "id", "summary", "note", "at", "undone_by"),
        "messages": lines(folder.outbox(state=None), "key", "rule", "state"),
        "open": lines(folder.reading_as().documents(), "id"),
        "rules": lines(folder.rule_history(), "version"),
    }


def main():
    if (kept := HERE / f"format-{FORMAT}").exists():
        sys.exit(f"{kept} exists, and stands for what users have stored.")
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        server.script, os.environ["KG_LLM_BASE_URL"] = _answer, server.url
        _live(folder := QuickFolder(Path(scratch)).acting_as("Oda Brenlow"))
        shutil.copytree(scratch, kept / "files", ignore=shutil.ignore_patterns(".kg"))
        folder.backup(kept / "log")
        (kept / "held.json").write_text(json.dumps(held_by(folder), indent=1) + "\n")


if __name__ == "__main__":
    main()
