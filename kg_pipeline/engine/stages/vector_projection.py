"""`vector_projection`: a vector for each passage, entity and decision.

With many workers, each turns a file of texts into a file of vectors, which the stage then stores.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from math import ceil
from time import monotonic
from typing import TYPE_CHECKING
from uuid import uuid4

from kg_pipeline.config.settings import NO_MODEL
from kg_pipeline.deferred import pl
from kg_pipeline.engine.batches import MOST_BATCHES
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, state_of
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION, agreeing
from kg_pipeline.engine.unattended import holds_vectors
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.models.loading import model_revision
from kg_pipeline.publish import keywords, vectors
from kg_pipeline.publish.stores.choice import open_vector_store, whereabouts
from kg_pipeline.publish.stores.ports import VectorStore, embed_all, fill, rounds_for
from kg_pipeline.schema.errors import KgError, ModelUnavailableError, StoreError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.files import remove_own, replacing
from kg_pipeline.store.locks import run_lock

if TYPE_CHECKING:
    from kg_pipeline.publish.keywords import Kind
    from kg_pipeline.publish.vectors import Change

_SETTLING = 15


def _share_out(project: Project, wanted: Mapping[str, pl.DataFrame], characters: int) -> list[str]:
    """`wanted` has the `key` and `words` that each space lacks. Gives the batches' names. Needs the run lock."""
    size = pl.col("words").str.len_chars().cast(pl.Int64)
    total = sum(texts.select(size.sum()).item() for texts in wanted.values())
    characters, names = max(characters, total // MOST_BATCHES + 1), []
    for space, texts in wanted.items():
        (folder := project.paths.embedded / space).mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob("*.texts"):
            abandoned.unlink(missing_ok=True)
        done = {key for batch in _embedded(project, space) for key in batch["key"]}
        left = texts.filter(~pl.col("key").is_in(list(done))).with_columns(batch=size.cum_sum() // characters)
        for batch in left.partition_by("batch", include_key=False):
            names.append(f"{space}/{uuid4().hex}")
            with replacing(project.paths.embedded / f"{names[-1]}.texts") as file:
                batch.write_parquet(file)
    return names


def embed(project: Project, name: str) -> int:
    """How many texts it embedded. What it cannot do is left to the stage, which reports why."""
    # The model may have been changed since the batch was planned.
    if name.split("/")[0] not in _spaces(project).values():
        return 0
    file, search = project.paths.embedded / f"{name}.texts", project.settings.embeddings
    with suppress(FileNotFoundError, ModelUnavailableError):
        texts = pl.read_parquet(file.read_bytes())
        embedder = search_model(project.paths.root, search.search, search.base_url, project.progress)
        assert embedder
        made = embed_all(embedder, texts["words"].to_list(), lambda _: None)
        with replacing(file.with_suffix(".vectors")) as result:
            texts.select("key", vector=made).write_parquet(result)
        file.unlink(missing_ok=True)
        return texts.height
    return 0


def _embedded(project: Project, space: str) -> Iterator[pl.DataFrame]:
    """Each `key` and its `vector`, a batch at a time."""
    for file in sorted((project.paths.embedded / space).glob("*.vectors")):
        yield pl.read_parquet(file.read_bytes())


def discard(project: Project) -> None:
    remove_own(project.paths.embedded, lambda name: name.endswith((".texts", ".vectors")))


def _store_name(project: Project) -> str | None:
    return None if project.settings.embeddings.search.casefold() == NO_MODEL else project.settings.stores.vectors


def _model(project: Project) -> str:
    """Names the model's spaces, so that the vectors of two models never meet."""
    search = project.settings.embeddings
    return digest(search.search, search.base_url or model_revision(project.paths.root, search.search))[:16]


def _spaces(project: Project) -> dict[Kind, str]:
    return {kind: f"{kind}_{_model(project)}" for kind in keywords.KINDS}


def plan_embedding(project: Project, characters: int) -> list[str]:
    """The names of batches of about so much text, for `embed`. If the store is down, the stage will say so."""
    if not (name := _store_name(project)) or holds_vectors(project):
        return []
    with run_lock(project.paths, project.progress), suppress(StoreError):
        with closing(open_vector_store(name, project.paths)) as store:
            changes = _changes(store, project, agreeing(project), _trusted(project))
        return _share_out(project, {space: change.new for space, change in changes.items()}, characters)
    return []


def _settings(project: Project) -> object:
    settings = project.settings
    return settings.embeddings.search, settings.embeddings.base_url, settings.stores.vectors


def _inputs(project: Project) -> str:
    store = _store_name(project)
    place = store and whereabouts(store, project.paths)
    return fingerprint(state_of(project, GATED_DECISIONS.name), _model(project), store, place)


def _place(project: Project) -> str:
    """Changes when the store may no longer hold what was put there, or must not."""
    name = _store_name(project)
    return fingerprint(_model(project), name, name and whereabouts(name, project.paths), project.log.head("purges"))


def _trusted(project: Project) -> Receipt:
    """The last receipt, if the store holds just what that says."""
    last = project.last(VECTOR_PROJECTION.name)
    return last if last.inputs and last.details.get("place") == _place(project) else Receipt("")


def _changes(store: VectorStore, project: Project, state: Receipt, last: Receipt) -> dict[str, Change]:
    held = store.spaces()
    return {
        space: vectors.change_of(project.derived, kind, state, last if space in held else Receipt(""), store, space)
        for kind, space in _spaces(project).items()
    }


def _build(project: Project) -> Receipt:
    state, name = agreeing(project), _store_name(project)
    last = project.derived.receipt(VECTOR_PROJECTION.name) or Receipt("")
    built = Receipt("", counts={"embedded": 0})
    if name:
        try:
            with closing(open_vector_store(name, project.paths)) as store:
                built = _fill(store, project, state, last)
        except (ModelUnavailableError, StoreError, OSError) as error:
            # Searches go on with what is there.
            return Receipt("", notices={"failed": [("the search index", str(error))]}, details=last.details)
    former = last.details.get("store")
    warnings = _leave(former, project) if former and former != name else []
    return Receipt(
        _inputs(project), built.tables, built.counts, {"warnings": warnings}, built.details | {"store": name}
    )


def _fill(store: VectorStore, project: Project, state: Receipt, last: Receipt) -> Receipt:
    search, spaces, trusted = project.settings.embeddings, _spaces(project), _trusted(project)
    embedder = search_model(project.paths.root, search.search, search.base_url, project.progress)
    assert embedder
    if project.afresh:
        discard(project)
        for space in spaces.values():
            store.drop(space)
    changes = _changes(store, project, state, trusted)
    if last.inputs and any(change.new.height or change.gone for change in changes.values()):
        # If this is cut short, the next run must ask the store what it holds.
        project.derived.save(VECTOR_PROJECTION.name, replace(last, inputs=""))
    left = {space: _store_embedded(store, project, space, change.new) for space, change in changes.items()}
    discard(project)
    fill(store, left, embedder, _Pace(project, sum(texts.height for texts in left.values())).advance)
    held, purges = store.spaces(), project.log.head("purges")
    for space in held - changes.keys():
        store.drop(space)
    for space in sorted(held & changes.keys()):
        if changes[space].gone:
            store.delete(space, changes[space].gone)
        if purges == last.details.get("purges"):
            store.tidy(space)
        else:
            store.scrub(space)
    details = {
        "model": search.search,
        "server": search.base_url,
        "spaces": {kind: space for kind, space in spaces.items() if space in held},
        "sources": {kind: state.tables[kind] for kind in spaces},
        "sizes": {kind: changes[space].size for kind, space in spaces.items()},
        "purges": purges,
        "place": _place(project),
        # A reader opens the store again when this changes, as it must after a rebuild from the same inputs.
        "build": trusted.details.get("build") or uuid4().hex,
    }
    counts = {"embedded": sum(change.new.height for change in changes.values())}
    counts |= {kind: state.counts[kind] for kind in spaces}
    tables = {name: rows for change in changes.values() for name, rows in change.tables.items()}
    return Receipt("", project.derived.write(tables, trusted), counts, details=details)


def _store_embedded(store: VectorStore, project: Project, space: str, texts: pl.DataFrame) -> pl.DataFrame:
    """Store what workers have done of these texts. Gives the others."""
    for batch in _embedded(project, space):
        if (batch := batch.filter(pl.col("key").is_in(texts["key"].implode()))).height:
            store.put(space, batch["key"].to_list(), batch["vector"].to_numpy())
            texts = texts.filter(~pl.col("key").is_in(batch["key"].implode()))
    return texts


class _Pace:
    """Shows how far embedding has come. If it will take long, says so once, and that nobody need wait for it."""

    def __init__(self, project: Project, total: int) -> None:
        self._project, self._total, self._done, self._began = project, total, 0, monotonic()
        # Only after a whole round is the pace that of all the texts.
        self._is_told = rounds_for(total) < 2
        if not self._is_told and not GRAPH_PROJECTION.is_stale(project):
            project.progress.note(
                "The graph is published, and can be asked now. New texts match by keywords alone until embedded."
            )
        self.advance(0)

    def advance(self, count: int) -> None:
        self._done += count
        self._project.progress.advance("Embedding", self._done, self._total)
        is_settled = not self._is_told and self._total > self._done >= self._total // rounds_for(self._total)
        # Opening the store takes seconds, which must not count for each round.
        if is_settled and (spent := monotonic() - self._began) > _SETTLING:
            self._is_told = True
            seconds = spent * (self._total - self._done) / self._done
            left = f"{seconds / 60:,.0f} minutes" if seconds > 100 else f"{ceil(seconds / 10) * 10} seconds"
            self._project.progress.note(f"Embedding {self._total:,} texts will take about {left} more.")


def _leave(name: str, project: Project) -> list[tuple[str, str]]:
    try:
        with closing(open_vector_store(name, project.paths)) as store:
            for space in store.spaces():
                store.drop(space)
    except (KgError, OSError) as error:
        return [("stores.vectors", f"the vectors in {name} are no longer used, and could not be removed. {error}")]
    return []


VECTOR_PROJECTION = Stage(
    name="vector_projection",
    description="A vector for each passage, entity and decision, for search by meaning.",
    after=GATED_DECISIONS.name,
    settings=(Setting("search_settings", "The search model and the vector store.", _settings),),
    inputs=_inputs,
    build=_build,
    tables=tuple(
        f"{kind}_{keys}" for kind in ("passages", "entities", "decisions") for keys in ("embedded", "embedded_since")
    ),
)
