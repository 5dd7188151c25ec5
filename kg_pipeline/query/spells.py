"""The statements of a fact, gathered into the unbroken spells in which it held."""

from collections import defaultdict
from dataclasses import dataclass

from kg_pipeline.query.listings import Row
from kg_pipeline.resolve.endings import begins, ends
from kg_pipeline.resolve.relations import type_key
from kg_pipeline.text.precision import at_precision


@dataclass
class Spell:
    rows: list[Row]
    opening: Row | None
    """The statement that gives its first day, if any does."""
    closing: Row
    """The statement that holds longest."""

    @property
    def is_overruled(self) -> bool:
        last = self.closing
        return not self.opening and last["ended_by"] not in (None, last["id"]) and ends(last) < begins(last)

    def has_ended(self, today: str) -> bool:
        last = self.closing["valid_until"]
        if self.closing["ended_by"]:
            return not last or last <= today or self.is_overruled
        return bool(last) and last < today

    def __str__(self) -> str:
        if self.is_overruled:
            return "overruled"
        parts = []
        if first := self.opening:
            # That a note says so on some day does not mean that it began then.
            word = "from" if first["valid_from"] else "stated"
            parts.append(f"{word} {at_precision(begins(first), first['valid_from_precision'])}")
        if last := self.closing["valid_until"]:
            parts.append(f"until {at_precision(last, self.closing['valid_until_precision'])}")
        return ", ".join(parts)


def spells_of(relations: list[Row]) -> list[Spell]:
    facts = defaultdict(list)
    for row in relations:
        facts[row["src"], type_key(row["type"]), row["tgt"]].append(row)
    return [spell for statements in facts.values() for spell in _spells(statements)]


def _gives_a_start(row: Row) -> bool:
    is_only_an_ending = row["ended_by"] == row["id"] and not row["valid_from"]
    return "" < begins(row) <= ends(row) and not is_only_an_ending


def _spells(statements: list[Row]) -> list[Spell]:
    statements = sorted(statements, key=lambda row: (begins(row), not row["valid_from"]))
    spells: list[Spell] = []
    for row in filter(_gives_a_start, statements):
        if not spells or ends(spells[-1].closing) < begins(row):
            spells.append(Spell([], row, row))
        spells[-1].rows.append(row)
        spells[-1].closing = max(spells[-1].closing, row, key=ends)
    # The others join the spell that ends as they do.
    by_end = {_end(spell.closing): spell for spell in spells}
    others = [row for row in statements if not _gives_a_start(row)]
    for row in sorted(others, key=lambda row: row["ended_by"] not in (None, row["id"])):
        if _end(row) not in by_end:
            # An ending that an assertion outlasts is evidence about that spell, and no spell of its own.
            around = (one for one in spells if one.opening and begins(one.opening) <= ends(row) < ends(one.closing))
            if not (home := next(around, None)):
                spells.append(home := Spell([], None, row))
            by_end[_end(row)] = home
        by_end[_end(row)].rows.append(row)
    return spells


def _end(row: Row) -> str:
    return "unknown" if row["ended_by"] and not row["valid_until"] else ends(row)
