"""Whether the log is whole, and what is published is what the log gives.

A check names its faults by ids and spans, never by their text.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.config.settings import overridden
from kg_pipeline.engine.plan import DERIVING, stale_stages
from kg_pipeline.engine.polls import Polls
from kg_pipeline.engine.project import Project
from kg_pipeline.publish.keywords import KINDS, embeddable, index, index_tables, searchable, stored
from kg_pipeline.publish.stores import choice
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError, NoGraphError
from kg_pipeline.schema.query_results import Verification
from kg_pipeline.schema.reports import Problem
from kg_pipeline.schema.results import Notice
from kg_pipeline.schema.tables import Tables
from kg_pipeline.store.backup import back_up
from kg_pipeline.store.damage import find_damage
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.files import SCRATCH
from kg_pipeline.store.locks import run_lock_to_read
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import STRAY, copies_within

Fault = dict[str, Any]
MOST_SPELLINGS = 20
_EXAMPLES = 10
_SPAN = ("document", "start", "end")
_ENDS = {
    "edges": ("src", "tgt"),
    "relations": ("src", "tgt"),
    "mentions": ("entity",),
    "records": ("owner", "topic"),
}
_REBUILD = "Run `kg rebuild`."


class Result(NamedTuple):
    faults: int
    examples: list[Fault]


class Check(NamedTuple):
    stage: str
    """The one whose result it is about."""
    find: Callable[[Project, Receipt], Iterator[Fault]]
    is_damage: bool
    """Whether a fault means that the stored data is wrong, rather than that somebody should have a look."""

    @property
    def name(self) -> str:
        return self.find.__name__

    def run(self, project: Project) -> Result:
        with run_lock_to_read(project.paths, project.progress):
            if not (receipt := project.derived.receipt(self.stage)):
                raise NoGraphError(f"{self.stage} has not been built. Materialise it, or run `kg run`.")
            faults = self.find(project, receipt)
            examples = list(islice(faults, _EXAMPLES))
            return Result(len(examples) + sum(1 for _ in faults), examples)


def sources_answer(project: Project, read: Receipt) -> Iterator[Fault]:
    """The last poll of each remote source went through."""
    for one in Polls(project.paths.root, project.settings).freshness():
        if one.failure:
            yield {"source": one.source, "failure": one.failure, "last answered": one.polled_at}


def no_failed_chunks(project: Project, extracted: Receipt) -> Iterator[Fault]:
    """Every document has been read, and every chunk extracted or put off."""
    for receipt in (project.last("source_documents"), extracted):
        yield from ({"place": place} for place, _ in receipt.notices.get("failed", ()))


def no_oversized_cluster(project: Project, consolidated: Receipt) -> Iterator[Fault]:
    """No entity has so many spellings that several things have probably been merged into it."""
    sizes = _read(project, consolidated, "entities", "id", spellings=pl.col("aliases").list.len())
    yield from sizes.filter(pl.col("spellings") > MOST_SPELLINGS).sort("spellings", descending=True).to_dicts()


def no_uncovered_figures(project: Project, gated: Receipt) -> Iterator[Fault]:
    """No amount or percentage that a rule would stop waits outside any decision. `kg review` lists those that do."""
    waiting = _read(project, gated, "possibles", "id", *_SPAN, "rules")
    yield from waiting.filter(pl.col("rules").list.len() > 0).drop("rules").iter_rows(named=True)


def spans_are_true(project: Project, graph: Receipt) -> Iterator[Fault]:
    """Every span lies within its document, and a mention or a passage is the very text at its span."""
    texts = dict(_read(project, graph, "documents", "id", "text").iter_rows())
    for name in ("mentions", "passages", "relations", "decisions", "records", "memories"):
        quote = pl.col("text") if name in ("mentions", "passages") else pl.lit(None)
        spans = _read(project, graph, name, *_SPAN, quote=quote).drop_nulls("document")
        for document, start, end, quoted in spans.iter_rows():
            if (text := texts.get(document)) is None:
                is_true = False
            elif start is None or end is None:
                is_true = start is end
            else:
                is_true = 0 <= start < end <= len(text) and quoted in (None, text[start:end])
            if not is_true:
                yield {"table": name, "document": document, "start": start, "end": end}


def no_edge_dangles(project: Project, graph: Receipt) -> Iterator[Fault]:
    """Every edge, relation, mention and record points at entities that exist."""
    known = _read(project, graph, "entities", "id")["id"].implode()
    for name, ends in _ENDS.items():
        rows = _read(project, graph, name, *ends, *_SPAN)
        for end in ends:
            lost = rows.filter(~pl.col(end).is_in(known)).select(*_SPAN, missing=end)
            yield from ({"table": name, **row} for row in lost.iter_rows(named=True))


def projections_match_log(project: Project, graph: Receipt) -> Iterator[Fault]:
    """The log is intact, the graph has its documents and emits, and the edges, store and keywords follow the graph."""
    log, until = project.log, graph.details["log"]
    if damaged := log.damaged():
        yield from ({"damaged": file.relative_to(log.folder).as_posix()} for file in damaged)
        return
    # As of the commit that the graph was built from: being behind is no fault.
    active = log.current("activations", until)
    in_use = pl.col("version").is_in(active["version"].implode())
    logged = log.read("documents", in_use, columns=["id", "text"])
    yield from _differences("documents", logged, _read(project, graph, "documents", "id", "text"), "id")
    chunks = active.select("document", "chunks").explode("chunks").unnest("chunks").drop_nulls("start")
    yield from _differences("passages", chunks.select(_SPAN), _read(project, graph, "passages", *_SPAN), *_SPAN)

    decisions = _read(project, graph, "decisions", "id", "outcome")
    emitted = log.read("emits", columns=["id"], until=until)
    yield from _differences("decisions", emitted, decisions.join(emitted, on="id", how="semi").select("id"), "id")
    edges = _read(project, graph, "edges", "id", "kind", "src", "tgt")
    admitted = decisions.filter(pl.col("outcome") != REJECT).select("id")
    yield from _differences("edges", admitted, edges.filter(kind="decision").select("id"), "id")
    stated, held = _read(project, graph, "relations", "id", "src", "tgt"), edges.filter(kind="relation").drop("kind")
    withheld = _read(project, graph, "violations", id=pl.col("subject")).join(held, on="id", how="anti")
    yield from _differences("edges", stated.join(withheld, on="id", how="anti"), held, "id")

    nodes = choice.open_graph_store(choice.store_of(graph), project.derived).read(graph, Shelf()).nodes
    yield from _differences("nodes", _read(project, graph, "entities", "id"), nodes.select("id"), "id")
    for kind in KINDS:
        for part, (keys, _) in zip(project.derived.parts(graph, kind), index_tables(kind), strict=False):
            wanted = searchable(kind, part.read(None)).select("row", "key")
            yield from _differences(keys, wanted, _read(project, graph, keys, "row", "key"), "row")


def ontology_holds(project: Project, graph: Receipt) -> Iterator[Fault]:
    """Nothing in the graph violates the ontology. `kg ontology check` explains what does."""
    yield from _read(project, graph, "violations", "kind", "subject", *_SPAN).iter_rows(named=True)


def vectors_match_graph(project: Project, vectors: Receipt) -> Iterator[Fault]:
    """The store has a vector for each passage, entity and decision, and for nothing else."""
    if not (name := vectors.details.get("store")):
        return
    state = project.last("consolidated_entities").tables | project.last("gated_decisions").tables
    with closing(choice.open_vector_store(name, project.paths)) as store:
        for kind in (kind for kind in KINDS if kind in state):
            # Vectors may lag, and then there is nothing to hold them against.
            if not vectors.inputs or state[kind] != vectors.details["sources"][kind]:
                continue
            space, table = vectors.details["spaces"].get(kind), project.derived.read(Receipt("", state), kind)
            held = pl.DataFrame({"key": sorted(store.keys(space) if space else ())}, {"key": pl.String})
            yield from _differences(kind, embeddable(kind, table).select("key"), held, "key")


def _read(project: Project, receipt: Receipt, name: str, *columns: str, **made: pl.Expr) -> pl.DataFrame:
    return project.derived.read(receipt, name, lambda table: table.with_columns(**made).select(*columns, *made))


def _differences(name: str, wanted: pl.DataFrame, held: pl.DataFrame, *shown: str) -> Iterator[Fault]:
    for problem, rows, others in (("lacks", wanted, held), ("should not have", held, wanted)):
        odd = rows.join(others, on=wanted.columns, how="anti", nulls_equal=True, maintain_order="left")
        yield from ({"table": name, "problem": problem, **row} for row in odd.select(shown).iter_rows(named=True))


CHECKS = (
    Check("source_documents", sources_answer, is_damage=False),
    Check("extracted_events", no_failed_chunks, is_damage=False),
    Check("consolidated_entities", no_oversized_cluster, is_damage=False),
    Check("gated_decisions", no_uncovered_figures, is_damage=False),
    Check("graph_projection", spans_are_true, is_damage=True),
    Check("graph_projection", no_edge_dangles, is_damage=True),
    Check("graph_projection", projections_match_log, is_damage=True),
    Check("graph_projection", ontology_holds, is_damage=False),
    Check("vector_projection", vectors_match_graph, is_damage=True),
)


def verify(project: Project) -> Verification:
    with run_lock_to_read(project.paths, project.progress) as can_write:
        if problems := list(_of_the_log(project.paths)):
            return damaged(problems)
        if not (manifest := project.derived.receipt("graph_projection")):
            return _found([], "nothing is published. `kg run` builds the graph.")
        try:
            problems += _of_the_checks(project)
            differences = _of_a_replay(project, manifest, project.paths.state if can_write else None)
        except KgError as error:
            differences = [Problem(".kg/derived", str(error))]
    if differences is None:
        return _found(problems, "the graph is behind the log or the settings. `kg run` brings it up to date.")
    return _found(problems + differences, None)


def damaged(problems: list[Problem]) -> Verification:
    return _found(problems, "the log is damaged.")


def _found(problems: list[Problem], not_replayed: str | None) -> Verification:
    notices = [Notice(place=one.place, reason=one.reason) for one in problems]
    return {"ok": not problems, "problems": notices, "not_replayed": not_replayed}


def _of_the_log(paths: Paths) -> Iterator[Problem]:
    for folder in copies_within(paths.log, paths.batches):
        yield Problem(folder.relative_to(paths.root).as_posix(), f"it is no part of the log. {STRAY}")
    yield from find_damage(paths)


def _of_the_checks(project: Project) -> Iterator[Problem]:
    for check in (one for one in CHECKS if one.is_damage and project.derived.receipt(one.stage)):
        if (result := check.run(project)).faults:
            first = ", ".join(f"{name} {value}" for name, value in result.examples[0].items())
            yield Problem(check.name, f"it fails {result.faults:,} times, first with: {first}. {_REBUILD}")


def _of_a_replay(project: Project, manifest: Receipt, room: Path | None) -> list[Problem] | None:
    """On a copy of the log, since emits go on meanwhile. None if that is not what the graph was built from."""
    with tempfile.TemporaryDirectory(dir=room, prefix=SCRATCH) as scratch:
        back_up(project.log, (paths := Paths(Path(scratch))).log)
        if stale_stages(project, DERIVING[:-1]):
            return None
        replay = copy(project)
        replay.log, replay.derived = Log(paths), Derived(paths)
        replay.settings = overridden(project.settings, {"stores.graph": "embedded"})
        for stage in DERIVING[:-1]:
            replay.derived.save(stage.name, receipt := stage.build(replay))
        folded = _folded_indexes(project.derived, manifest)
        return [
            Problem(name, f"this table differs from a replay of the log. {_REBUILD}")
            # A vector's last digits depend on the texts that it was embedded with.
            for name in sorted((receipt.tables.keys() & manifest.tables.keys()) - {"memory_vectors"})
            # Fingerprints depend on the release of Polars, and what is recalled by them shows in the other tables.
            if not name.startswith("recalled_")
            and not replay.derived.read(receipt, name).equals(
                folded[name] if name in folded else project.derived.read(manifest, name)
            )
        ]


def _folded_indexes(derived: Derived, manifest: Receipt) -> Tables:
    """The keywords of patched tables, as a replay has them."""
    folded: Tables = {}
    for kind in KINDS:
        if len(parts := stored(derived, kind, manifest)) > 1:
            whole = index(searchable(kind, derived.read(manifest, kind)), parts)
            folded |= dict(zip(index_tables(kind)[0], whole, strict=True))
    return folded
