"""Training the model of names, on public labels, on a larger model's reading of prose, and on written samples."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from corpus import Labelled, rows
from encoder import IGNORED, padded
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from kg_pipeline.extract.ner import Names
from kg_pipeline.models import trained
from kg_pipeline.models.loading import on_all_cores
from kg_pipeline.schema.reports import Progress

TEACHER = "dslim/bert-base-NER"
WINDOW = 160
LABELS = ["O", *(f"{place}-{kind}" for kind in ("PER", "ORG", "LOC", "MISC") for place in "BI")]
KINDS = {
    **dict.fromkeys(("person", "User_Name", "p"), "PER"),
    **dict.fromkeys(("organization", "Organization", "group", "corporation", "o"), "ORG"),
    **dict.fromkeys(("location", "l"), "LOC"),
}


class Named(NamedTuple):
    text: str
    names: list[tuple[int, int, str]]
    lowered: float = 0.0
    """How often it is shown in lower case."""


@dataclass
class Window:
    ids: list[int]
    segments: list[int]
    labels: list[int]


def public(data: Path) -> list[Named]:
    labelled = [row for name in ("wnut", "tech") for row in rows(data / f"names/{name}.train.jsonl")]
    return [Named(row["text"], row["names"], 0.03) for row in labelled]


def taught(data: Path) -> list[Named]:
    """Encyclopaedic and other prose, with the names that the teacher finds. An article's title is one name."""
    teacher = Names(TEACHER, Path(), Progress())
    teacher.prepare()

    def read(row: dict[str, Any]) -> Named:
        text = row["text"]
        names = [(one.start, one.end, one.type) for one in teacher.extract((text, "", "")).mentions]
        title = re.sub(r" \(.*", "", row.get("title", ""))
        for found in re.finditer(rf"\b{re.escape(title)}\b", text) if " " in title and "," not in title else ():
            inside = [name for name in names if name[0] < found.end() and found.start() < name[1]]
            if inside and found.start() <= inside[0][0] and inside[-1][1] <= found.end():
                kind = Counter(name[2] for name in inside).most_common(1)[0][0]
                names = sorted([*(name for name in names if name not in inside), (*found.span(), kind)])
        return Named(text, names, 0.08)

    gum = [{"text": part} for row in rows(data / "aliases/gum.documents.jsonl") for part in row["text"].split("\n\n")]
    return on_all_cores(read, rows(data / "retrieval/corpus.jsonl") + gum)


def from_written(one: Labelled) -> Iterator[Named]:
    """Some by the line, since a document may be one sentence. The extractor shows each speaker's name once."""
    text, names, seen = one.document.text, list(one.names), set()
    for turn in one.document.turns:
        head = slice(turn["start"], turn["words"])
        if turn["speaker"] in seen or not turn["speaker"]:
            text = text[: head.start] + " " * len(text[head]) + text[head.stop :]
        else:
            names.append((head.start, head.start + len(turn["speaker"]), "p"))
        seen.add(turn["speaker"])
    for part in re.finditer(r".+" if random.random() < 0.3 else r"(?s).+", text):
        start, end = part.span()
        inside = [(left - start, right - start, kind) for left, right, kind in names if start <= left < end]
        yield Named(part[0], inside, 0.1)


def windows(tokenizer: Tokenizer, named: Named) -> Iterator[Window]:
    # As the extractor shows it, with a stop where a line has none.
    text = re.sub(r"(?<=[^.!?:,\s])\n", ";", trained.legible(named.text))
    pieces = tokenizer.encode(text, add_special_tokens=False)
    spans = trained.words_of(pieces)
    lowered = random.random() < named.lowered
    casings = trained.casings(["" if lowered else text[start:end] for start, end in spans])
    at = {n: (start, KINDS.get(kind, "MISC")) for start, end, kind in named.names for n in range(start, end)}
    labels = []
    for (start, _), (word, _) in zip(pieces.offsets, spans, strict=True):
        opens, kind = at.get(start, (0, ""))
        label = LABELS.index(f"{'B' if opens == start else 'I'}-{kind}") if kind else 0
        labels.append(label if start == word else IGNORED)
    opening, closing = tokenizer.encode("").ids
    ids, left = pieces.ids, 0
    while left < len(ids):
        right = left + WINDOW - 2
        if right < len(ids):
            right = random.randint(left + WINDOW // 2, right)
            while right > left + 20 and labels[right] != 0:
                right -= 1
        part = slice(left, right)
        yield Window([opening, *ids[part], closing], [0, *casings[part], 0], [IGNORED, *labels[part], IGNORED])
        left = right


def loss_of(logits: Tensor, batch: list[Window]) -> Tensor:
    labels = padded((one.labels for one in batch), IGNORED)
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORED)


def epochs(texts: list[Named], count: int) -> list[list[Window]]:
    tokenizer = trained.tokenizer(Progress())
    return [[window for text in texts for window in windows(tokenizer, text)] for _ in range(count)]
