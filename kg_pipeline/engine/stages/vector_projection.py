"""`vector_projection`: a vector for each passage, entity and decision.

With many workers, each turns a file of texts into a file of vectors, which the stage then stores.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from kg_pipeline.config.settings import NO_MODEL
from kg_pipeline.deferred import pl
from kg_pipeline.engine.batches import MOST_BATCHES
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, state_of
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.graph_projection import agreeing
from kg_pipeline.engine.unattended import holds_vectors
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.models.loading import model_revision
from kg_pipeline.publish import keywords
from kg_pipeline.publish.stores.choice import open_vector_store, whereabouts
from kg_pipeline.publish.stores.ports import VectorStore, bring_in_step, embed_all
from kg_pipeline.schema.errors import KgError, ModelUnavailableError, StoreError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.files import remove_own, replacing
from kg_pipeline.store.locks import run_lock

if TYPE_CHECKING:
    import numpy as np

    from kg_pipeline.publish.keywords import Kind


def _share_out(project: Project, wanted: Mapping[str, pl.DataFrame], characters: int) -> list[str]:
    """`wanted` has the `key` and `words` that each space lacks. Gives the batches' names. Needs the run lock."""
    size = pl.col("words").str.len_chars().cast(pl.Int64)
    total = sum(texts.select(size.sum()).item() for texts in wanted.values())
    characters, names = max(characters, total // MOST_BATCHES + 1), []
    for space, texts in wanted.items():
        (folder := project.paths.embedded / space).mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob("*.texts"):
            abandoned.unlink(missing_ok=True)
        done = {key for keys, _ in _embedded(project, space) for key in keys}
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
        vectors = embed_all(embedder, texts["words"].to_list(), lambda _: None)
        with replacing(file.with_suffix(".vectors")) as result:
            texts.select("key", vector=vectors).write_parquet(result)
        file.unlink(missing_ok=True)
        return texts.height
    return 0


def _embedded(project: Project, space: str) -> Iterator[tuple[list[str], np.ndarray]]:
    for file in sorted((project.paths.embedded / space).glob("*.vectors")):
        batch = pl.read_parquet(file.read_bytes())
        yield batch["key"].to_list(), batch["vector"].to_numpy()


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
        state, wanted = agreeing(project), {}
        with closing(open_vector_store(name, project.paths)) as store:
            for kind, space in _spaces(project).items():
                texts = keywords.embeddable(kind, project.derived.read(state, kind)).select("key", "words")
                is_held = pl.col("key").is_in(list(store.keys(space)))
                wanted[space] = texts.filter(~is_held, pl.col("key").is_first_distinct())
        return _share_out(project, wanted, characters)
    return []


def _settings(project: Project) -> object:
    settings = project.settings
    return settings.embeddings.search, settings.embeddings.base_url, settings.stores.vectors


def _inputs(project: Project) -> str:
    store = _store_name(project)
    place = store and whereabouts(store, project.paths)
    return fingerprint(state_of(project, GATED_DECISIONS.name), _model(project), store, place)


def _build(project: Project) -> Receipt:
    state, name = agreeing(project), _store_name(project)
    last = project.derived.receipt(VECTOR_PROJECTION.name) or Receipt("")
    # A reader opens the store again when the details change, as they must after a rebuild from the same inputs.
    details: dict[str, Any] = {"store": name, "build": uuid4().hex}
    counts = {"embedded": 0}
    if name:
        try:
            with closing(open_vector_store(name, project.paths)) as store:
                details |= _fill(store, project, state, counts)
                details["purges"] = project.log.head("purges")
                for space in store.spaces() if details["purges"] != last.details.get("purges") else ():
                    store.scrub(space)
        except (ModelUnavailableError, StoreError, OSError) as error:
            # Searches go on with what is there.
            return Receipt("", notices={"failed": [("the search index", str(error))]}, details=last.details)
    former = last.details.get("store")
    warnings = _leave(former, project) if former and former != name else []
    return Receipt(_inputs(project), counts=counts, notices={"warnings": warnings}, details=details)


def _fill(store: VectorStore, project: Project, state: Receipt, counts: dict[str, int]) -> dict[str, Any]:
    search = project.settings.embeddings
    embedder = search_model(project.paths.root, search.search, search.base_url, project.progress)
    assert embedder
    spaces, versions, sizes = _spaces(project), {}, {}
    if project.afresh:
        discard(project)
    for kind, space in spaces.items():
        if project.afresh:
            store.drop(space)
        for keys, vectors in _embedded(project, space):
            store.put(space, keys, vectors)
            counts["embedded"] += len(keys)
        things = keywords.searchable(kind, table := project.derived.read(state, kind))
        texts = dict(
            (keywords.embeddable(kind, table) if kind == "entities" else things).select("key", "words").iter_rows()
        )
        tell = partial(project.progress.advance, f"Embedding {kind}")
        counts["embedded"] += bring_in_step(store, space, texts, embedder, tell)
        counts[kind], versions[kind], sizes[kind] = things.height, keywords.version_of(things), len(texts)
    discard(project)
    held = store.spaces()
    for space in held - set(spaces.values()):
        store.drop(space)
    filled = {kind: space for kind, space in spaces.items() if space in held}
    return {"model": search.search, "server": search.base_url, "spaces": filled, "versions": versions, "sizes": sizes}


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
)
