"""The edges that inverse, symmetric and transitive links imply, each with the stated rows that it follows from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kg_pipeline.config.ontology import LinkType
from kg_pipeline.resolve.endings import begins, ends, ever_holds
from kg_pipeline.resolve.findings import Row
from kg_pipeline.schema.ids import short_id

INFERRED = "inferred"
MOST_CHAINS, LONGEST_CHAIN = 100_000, 32
"""For one transitive link. Its closure can grow with the square of its facts, and the premises with the cube."""


class _Chain(NamedTuple):
    """Stated rows that lead from `src` to `tgt`, and the days on which all of them hold."""

    src: str
    tgt: str
    first: str
    last: str
    premises: tuple[Row, ...]


class _Known:
    """The days on which each pair is known to be linked."""

    def __init__(self) -> None:
        self._periods: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def learn(self, src: str, tgt: str, first: str, last: str) -> bool:
        """Whether this adds a day. It is what ends the walk round a cycle."""
        periods = self._periods[src, tgt]
        for start, end in periods:
            if start <= first and last <= end:
                return False
        for start, end in [one for one in periods if one[0] <= last and first <= one[1]]:
            periods.remove((start, end))
            first, last = min(first, start), max(last, end)
        periods.append((first, last))
        return True


def infer(name: str, link: LinkType, stated: Iterable[Row]) -> tuple[list[Row], bool]:
    """The rows that follow from the statements of one link, and whether a cap left some out."""
    known = _Known()
    # The longest first, so that a restatement within its period is no premise of its own.
    rows = sorted(filter(ever_holds, stated), key=lambda row: row["id"])
    rows = sorted(sorted(rows, key=ends, reverse=True), key=begins)
    direct = [_Chain(row["src"], row["tgt"], begins(row), ends(row), (row,)) for row in rows]
    direct = [one for one in direct if known.learn(*one[:4])]
    mirrored = [one for one in map(_turned, direct) if known.learn(*one[:4])] if link.symmetric else []
    longer: list[_Chain] = []
    is_capped = False
    for chain in _closure([*direct, *mirrored], known) if link.transitive else ():
        if is_capped := len(longer) == MOST_CHAINS or len(chain.premises) > LONGEST_CHAIN:
            break
        longer.append(chain)
    inferred = [_row(one, name, "symmetric") for one in mirrored] + [_row(one, name, "transitive") for one in longer]
    if link.inverse:
        inferred += [_row(_turned(one), link.inverse, "inverse") for one in (*direct, *longer)]
    return inferred, is_capped


def _turned(chain: _Chain) -> _Chain:
    return chain._replace(src=chain.tgt, tgt=chain.src)


def _closure(steps: list[_Chain], known: _Known) -> Iterator[_Chain]:
    """The shortest chains first, so that a cap costs only the most remote."""
    onward = defaultdict(list)
    for step in steps:
        onward[step.src].append(step)
    chains = steps
    while chains:
        shorter, chains = chains, []
        for chain in shorter:
            for step in onward.get(chain.tgt, ()):
                first, last = max(chain.first, step.first), min(chain.last, step.last)
                if first <= last and chain.src != step.tgt and known.learn(chain.src, step.tgt, first, last):
                    chains.append(_Chain(chain.src, step.tgt, first, last, chain.premises + step.premises))
                    yield chains[-1]


def _row(chain: _Chain, name: str, kind: str) -> Row:
    premises = [row["id"] for row in chain.premises]
    opening = max(chain.premises, key=lambda row: (begins(row), bool(row["valid_from"])))
    closing = min(chain.premises, key=ends)
    return {
        "id": short_id("r", INFERRED, kind, name, premises),
        "src": chain.src,
        "type": name,
        "tgt": chain.tgt,
        "method": INFERRED,
        "model": kind,
        "evidence": [],
        "confidence": min(row["confidence"] for row in chain.premises),
        "premises": premises,
        **{column: opening[column] for column in ("stated_at", "valid_from", "valid_from_precision")},
        **{column: closing[column] for column in ("valid_until", "valid_until_precision", "ended_by")},
    }
