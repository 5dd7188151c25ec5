"""How well a language model on your own endpoint extracts names and relations, beside the keyless methods.

python benchmarks/quality.py GOLD.jsonl --base-url URL --model NAME [--documents N]

Each line of GOLD is {id, text, entities: [{id, type, mentions: [{start, end}]}], relations: [{head, tail}]}.
Names count by exact span, without times and numbers. A relation counts by its two entities, whatever its type and
direction, and only where the gold names both. The key is read from $KG_LLM_API_KEY. Calls are paid for: one a chunk.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from kg_pipeline import KgError, Workspace

SETTINGS = """
[extraction]
methods = {methods}
[llm]
model = {model}
max_calls = {calls}
max_reply_tokens = {reply_tokens}
timeout = 600
[embeddings]
search = "none"
"""


def scores(found: set, gold: set) -> str:
    right = len(found & gold)
    return f"{right / max(len(found), 1):.2f} | {right / max(len(gold), 1):.2f}"


def score(workspace: Workspace, documents: list[dict]) -> str:
    gold_at = {
        (document["id"], mention["start"], mention["end"]): entity["id"]
        for document in documents
        for entity in document["entities"]
        if entity["type"].lower() not in ("time", "number")
        for mention in entity["mentions"]
    }
    named = {(document, entity) for (document, _, _), entity in gold_at.items()}
    gold_pairs = {
        frozenset(ends)
        for document in documents
        for relation in document["relations"]
        if (ends := {(document["id"], relation["head"]), (document["id"], relation["tail"])}) <= named
    }
    mentions = [row for row in workspace.table("mentions").to_dicts() if row["type"] not in ("topic", "code", "tag")]
    spans = {(row["document"], row["start"], row["end"]): row["entity"] for row in mentions}
    as_gold = {(span[0], entity): (span[0], gold_at[span]) for span, entity in spans.items() if span in gold_at}
    pairs = {
        frozenset((as_gold[document, src], as_gold[document, tgt]))
        for document, src, tgt in workspace.table("relations").select("document", "src", "tgt").iter_rows()
        if (document, src) in as_gold and (document, tgt) in as_gold
    }
    return f"{scores(set(spans), set(gold_at))} | {scores(pairs, gold_pairs)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gold", type=Path)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--documents", type=int, default=50)
    parser.add_argument("--reply-tokens", type=int, default=4096)
    options = parser.parse_args()
    os.environ["KG_LLM_BASE_URL"] = options.base_url
    lines = options.gold.read_text(encoding="utf-8").strip().split("\n")[: options.documents]
    documents = [document | {"id": str(document["id"])} for document in map(json.loads, lines)]

    print("| methods | names: precision | recall | pairs: precision | recall | calls | failed chunks | dropped |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        texts = (json.dumps({"id": document["id"], "text": document["text"]}) for document in documents)
        Path(folder, "documents.jsonl").write_text("\n".join(texts))
        # The LLM goes first, so that a document that it fails on has no earlier results to fall back on.
        for methods in (["llm"], ["patterns", "ner"]):
            values = {"methods": methods, "model": options.model, "calls": 5 * len(documents)}
            values["reply_tokens"] = options.reply_tokens
            Path(folder, "kg.toml").write_text(SETTINGS.format(**{key: json.dumps(one) for key, one in values.items()}))
            report = Workspace(folder).run()
            counts = f"{report.llm_calls} | {report.chunks.failed} | {report.dropped}"
            print(f"| {', '.join(methods)} | {score(Workspace(folder), documents)} | {counts} |", flush=True)
            sys.stderr.writelines({f"{failure.reason}\n" for failure in report.failures})


if __name__ == "__main__":
    try:
        main()
    except (KgError, OSError) as error:
        sys.exit(str(error))
