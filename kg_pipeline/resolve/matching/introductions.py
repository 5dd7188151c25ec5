"""Where a document says outright that two names are one, or suggests it with brackets."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from operator import itemgetter

import polars as pl

from kg_pipeline.resolve.matching.names import LITERAL_TYPES, PARTING, name_key
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.tables import SCHEMAS

_CALLED = r"(?:known as|a\.?k\.?a\.?|formerly|hereafter|n[ée]e) "
_ALIAS = re.compile(rf"[\"”]?,? ?\(?(?:(?:also|better|commonly|now|formerly) )?{_CALLED}(?:the )?[\"“]?")
_MAY_INTRODUCE = rf"\(|{_CALLED}"
_BRACKET = re.compile(r" ?\( ?(?:the )?[\"“]?")
_CLOSED = re.compile(r"[\"”]? ?\)")
_LONGEST_GAP = 32


def introductions_in(sightings: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """As rows of `kept_introductions`, from all the sightings of some of the `documents`."""
    documents = rows_of(documents[["id", "text"]], "id", sightings["document"].unique())
    is_likely = pl.col("text").str.contains(_MAY_INTRODUCE) | pl.col("id").is_in(
        sightings.drop_nulls("same_as")["document"].implode()
    )
    texts, found = dict(documents.filter(is_likely).iter_rows()), list[tuple[str, str, str, bool]]()
    chosen = rows_of(sightings[["document", "start", "end", "named", "same_as"]], "document", texts)
    for document, group in groupby(chosen.drop_nulls("named").iter_rows(), itemgetter(0)):
        spoken = [row[1:] for row in group if row[3].split(PARTING)[1] not in LITERAL_TYPES]
        placed = sorted((row for row in spoken if row[0] is not None), key=itemgetter(0, 1, 2))
        by_key = {name.partition(PARTING)[0]: name for name in sorted(row[2] for row in spoken)}
        found += sorted((document, *pair) for pair in {*_adjacent(placed, texts[document]), *_declared(placed, by_key)})
    return pl.DataFrame(found, SCHEMAS["kept_introductions"], orient="row")


def _adjacent(placed: list[tuple[int, int, str, str | None]], text: str) -> Iterator[tuple[str, str, bool]]:
    """Neighbouring names, and whether words say that they are one, or only brackets suggest it."""
    for (_, start, first, _), (end, beyond, second, _) in pairwise(placed):
        if first == second or not 0 < end - start <= _LONGEST_GAP:
            continue
        if _ALIAS.fullmatch(text, start, end):
            yield first, second, True
        elif _BRACKET.fullmatch(text, start, end) and _CLOSED.match(text, beyond):
            yield first, second, False


def _declared(
    placed: list[tuple[int, int, str, str | None]], by_key: Mapping[str, str]
) -> Iterator[tuple[str, str, bool]]:
    for _, _, name, same_as in placed:
        if same_as and (key := name_key(same_as, True)) in by_key and key != name.partition(PARTING)[0]:
            yield name, by_key[key], True
