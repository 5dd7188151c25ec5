"""The queue of what a person should look at, and their answers."""

import polars as pl

from kg_pipeline.consolidation.found import Row
from kg_pipeline.judging.ledger import Ledger
from kg_pipeline.judging.sides import side_in
from kg_pipeline.model.errors import KgError
from kg_pipeline.model.judgements import Judgement
from kg_pipeline.query.entities import in_their_lines
from kg_pipeline.query.snapshot import Snapshot


def queue(snapshot: Snapshot) -> list[Row]:
    """Doubtful merges, the likeliest first, each with a line that uses either name."""
    doubts = snapshot["doubts"]
    involved = pl.concat([doubts["entity"], doubts["other_entity"]]).implode()
    mentions = snapshot["mentions"].filter(pl.col("entity").is_in(involved))
    firsts = mentions.unique(["entity", "text", "document"], keep="first", maintain_order=True)
    examples: dict[tuple[str | None, ...], Row] = {}
    for row in in_their_lines(snapshot, firsts):
        place = {name: row[name] for name in ("document", "line", "quote")}
        name = " ".join(row["text"].split())
        for key in ((name, row["document"]), (name, None), (None, None)):
            examples.setdefault((row["entity"], *key), place)

    def example(entity: str, name: str, document: str | None) -> Row | None:
        keys = ((entity, name, document), (entity, name, None), (entity, None, None))
        return next((examples[key] for key in keys if key in examples), None)

    return [
        {"kind": "merge"}
        | row
        | {
            "example": example(row["entity"], row["name"], row["document"]),
            "other_example": example(row["other_entity"], row["other"], row["document"]),
        }
        for row in doubts.iter_rows(named=True)
    ]


def settle(ledger: Ledger, identifier: str, is_accepted: bool, note: str | None) -> Judgement:
    snapshot = ledger.snapshot
    if (found := snapshot["doubts"].filter(id=identifier)).is_empty():
        raise KgError(f'Nothing with the id "{identifier}" awaits review. `kg review` lists what does.')
    doubt = found.row(0, named=True)
    one, other = (snapshot["entities"].filter(id=doubt[end]).row(0, named=True) for end in ("entity", "other_entity"))
    left, right = side_in(snapshot, one, doubt["name"], doubt["document"]), side_in(snapshot, other, doubt["other"])
    return ledger.pair(Judgement(action="merge" if is_accepted else "separate", left=left, right=right, note=note))
