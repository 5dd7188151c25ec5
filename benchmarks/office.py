"""A large invented workspace of plain notes and chat, a file each, whose findings are the default extractors'.

A document has about 170 words. Its mentions, relations, decisions and tasks are about as dense as in public minutes and
calls. Half of its names belong to its topic; the others are drawn from all, a few of them very often.

Extracting 100,000 would take two CPU hours. So each follows one of a few hundred forms, the extractors read each form
once, and their findings are copied with each document's own names, sums and words.
"""

import random
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from datetime import date, timedelta
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any
from unittest.mock import patch

from consolidation import Inventor
from team import RULES, STATIC_MODEL, english, limit_rule

from kg_pipeline import Workspace
from kg_pipeline.extract.amounts import Amounts
from kg_pipeline.extract.ner import Names
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.extract.talk_reader import TalkReader
from kg_pipeline.schema.findings import Findings
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.sources.formats.markdown import read_note

FORMS = 200
SAID = {
    1.4: ["{p0} asked whether {o0} had replied.", "{p1} showed the figures from {o1}.", "{p2} had seen it in {l0}."],
    0.8: ["There was some doubt about {o1}, which {p1} shared.", "{p0} and {p2} went through the open points."],
    0.3: ["{p0} works at {o0}.", "{p1} reports to {p0}.", "{o0} is based in {l0}.", "{p2} left {o1} in March."],
    0.27: [
        "{p0} approved {sum} for {o0}.",
        "DECISION: we will use {o1} for the {thing}.",
        "We agreed to drop the {thing}.",
        "RESOLVED: the {thing} moves to {l0}.",
    ],
    0.24: ["ACTION: {p1} to review the {thing} by Friday.", "{p2} will send the {thing} to {o0} tomorrow."],
    0.05: ["{o1} quoted {sum} for the {thing}."],
}
"""Sentences, by how many of them a document has."""
IN_THE_FORM = {
    **{"p0": "Isbet Marlune", "p1": "Tavi Orrel", "p2": "Oda Brenlow", "l0": "Portmeer", "sum": "$4,321"},
    **{"o0": "Quorvane Systems", "o1": "Kestrow Ltd", "thing": "billing export", "topic": "Storage review"},
}
FILLERS = [
    "The first part of it took rather longer than anyone in the room had thought at the outset of the year.",
    "Several of the older reports were hard to find, and a few of those had no date on their front page.",
    "Most people felt that the numbers were much the same as they had been for the last two quarters.",
    "It was not clear how the two lists differ, or which of them the other teams had been looking at.",
    "There was a long aside on the history of the matter, with little in it that was new to the group.",
    "The weather had kept a few away, and the line from the other office was poor for much of the hour.",
]
_SLOT = re.compile(r"\{(\w+)\}")


@cache
def form(number: int) -> str:
    """Every fifth is chat."""
    pick = random.Random(number)
    said = [pick.choice(some) for mean, some in SAID.items() for _ in range(int(mean + pick.random()))]
    said += [f"{{f{n}}}" for n in range(len(FILLERS))]
    pick.shuffle(said)
    if number % 5:
        return "# {topic}\n\n" + "\n\n".join(said)
    said += ["Can I order the {thing} from {o0} for {sum}?", "Yes, go ahead."] * (number % 25 == 0)
    return "\n".join(f"[09:{n:02}] {{p{n % 2}}}: {line}" for n, line in enumerate(said))


class Office:
    def __init__(self, size: int) -> None:
        """As many names as documents."""
        self.size, inventor = size, Inventor(0)
        makers = {"p": (inventor.person, 0.4), "o": (inventor.organization, 0.25), "l": (inventor.location, 0.1)}
        self._names = {
            kind: [make()[1] for _ in range(int(size * share) + 3)] for kind, (make, share) in makers.items()
        }
        self._topics = [inventor.pick.sample(english()[200:], 40) for _ in range(max(size // 50, 1))]

    def slots(self, number: int) -> dict[str, str]:
        pick = random.Random(number)
        words = self._topics[topic := pick.randrange(len(self._topics))]
        slots = {"sum": f"${pick.randrange(100, 100_000):,}", "thing": " ".join(pick.sample(words[:8], 2))}
        slots["topic"] = " ".join(pick.sample(words[:4], 2)).capitalize()
        for slot in ("p0", "p1", "p2", "o0", "o1", "l0"):
            names = self._names[slot[0]]
            near = (topic * len(names) // len(self._topics) + pick.randrange(20)) % len(names)
            full, *others = names[near if pick.random() < 0.5 else int(len(names) * pick.random() ** 5)]
            slots[slot] = pick.choice([one for one in others if "," not in one]) if pick.random() < 0.08 else full
        for n in range(len(FILLERS)):
            common = [english()[int(len(english()) ** pick.random()) - 1] for _ in range(15)]
            slots[f"f{n}"] = f"The {' '.join(pick.sample(common + pick.sample(words, 7), 22))}."
        return slots

    def text(self, number: int) -> str:
        return form(number % FORMS).format(**self.slots(number))

    def path(self, number: int) -> str:
        return f"part-{number // 1000}/{date(2022, 1, 1) + timedelta(number * 7919 % 1500)}-{number}.md"

    def write(self, folder: Path, number: int) -> None:
        (file := folder / self.path(number)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.text(number) + "\n", encoding="utf-8")

    def build(self, folder: Path) -> None:
        """A folder that has been built before is left as it is."""
        if (folder / ".kg/derived/vector_projection.json").exists():
            return
        (folder / "rules").mkdir(parents=True, exist_ok=True)
        (folder / "kg.toml").write_text(f'embeddings.search = "{STATIC_MODEL}"\n', encoding="utf-8")
        (folder / "rules/limits.rules").write_text("".join(map(limit_rule, range(RULES))), encoding="utf-8")
        for number in range(self.size):
            self.write(folder, number)
        with self._copying():
            assert Workspace(folder).run().ok

    @contextmanager
    def _copying(self) -> Iterator[None]:
        numbers = {self.text(number): number for number in range(self.size)}
        plain = IN_THE_FORM | {f"f{n}": filler for n, filler in enumerate(FILLERS)}

        def copier(extract: Any) -> Any:
            read: dict[int, Findings] = {}

            def copy(extractor: Any, view: tuple[str, ...]) -> Findings:
                if (number := numbers.get(view[0])) is None:
                    return extract(extractor, view)
                if (n := number % FORMS) not in read:
                    [chunk] = chunks_of(document := read_note("form.md", "markdown", form(n).format(**plain), []))
                    its = extractor.view(document, chunk)
                    read[n] = extract(extractor, its) if its else Findings()
                return _copied(read[n], form(n), plain, self.slots(number))

            return copy

        with ExitStack() as patches:
            for kind in (Patterns, Amounts, Names, TalkReader):
                patches.enter_context(patch.object(kind, "extract", copier(kind.extract)))
            yield


def _copied(found: Findings, written: str, old: dict[str, str], new: dict[str, str]) -> Findings:
    parts = _SLOT.split(written)
    before, after = (
        [0, *accumulate(len(slots[part] if n % 2 else part) for n, part in enumerate(parts))] for slots in (old, new)
    )
    words = {old[slot]: new[slot] for slot in old}
    pattern = re.compile("|".join(map(re.escape, old.values())))

    def moved(name: str, value: Any) -> Any:
        if name in ("start", "end") and value is not None:
            n = bisect_right(before, value) - 1
            return min(after[n] + value - before[n], after[min(n + 1, len(parts))])
        if isinstance(value, list):
            return [moved("", one) for one in value]
        return pattern.sub(lambda one: words[one[0]], value) if isinstance(value, str) else value

    def copies(items: list[Any]) -> list[Any]:
        return [replace(one, **{f.name: moved(f.name, getattr(one, f.name)) for f in fields(one)}) for one in items]

    return Findings(*map(copies, (found.mentions, found.relations, found.decisions, found.records)))
