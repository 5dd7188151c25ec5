"""`consolidated_entities`: a pure function of the log and the settings."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from kg_pipeline import schema
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, with_late_input
from kg_pipeline.resolve import consolidate, deltas, readings
from kg_pipeline.schema import judgements
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store import damage, replay
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.files import digest_file
from kg_pipeline.store.paths import ONTOLOGY_FILE

if TYPE_CHECKING:
    from kg_pipeline.resolve.consolidate import Scored
    from kg_pipeline.resolve.readings import Corpus
    from kg_pipeline.schema.judgements import Judgement
    from kg_pipeline.schema.tables import Tables
    from kg_pipeline.store.derived import Shelf
    from kg_pipeline.store.replay import Active

_SETTINGS = (
    Setting(
        "consolidation_settings",
        "The thresholds, the strategies and the wordings.",
        lambda one: one.settings.model_dump(include={"consolidation", "talk", "wordings"}),
    ),
    Setting(
        "ontology", "The types and links of ontology.toml.", lambda one: one.ontology.model_dump(exclude_unset=True)
    ),
)
_UNCOUNTED = "names", "scores", "doubtful", "figures", "kept_"
_ONE_AT_A_TIME = Lock()


def _findings(project: Project) -> str:
    """A redo may change what an activation's keys stand for."""
    log = project.log
    return fingerprint(log.head("activations"), log.head("redos") and log.head("extractions"))


def _sifted(project: Project, standing: list[Judgement]) -> str:
    """All that decides which findings stand."""
    answers = [(one.id, str(one)) for one in standing if one.sentence]
    return fingerprint(_findings(project), project.settings.model_dump(include={"talk", "wordings"}), answers)


def _standing(project: Project) -> list[Judgement]:
    return judgements.in_force(replay.judgements(project.log))


def _inputs(project: Project) -> str:
    settled = fingerprint(_findings(project), *(one.content(project) for one in _SETTINGS))
    return with_late_input(settled, project.log.head("judgements"), project.log.head("emits"))


def _corpus(project: Project, active: Active, standing: list[Judgement]) -> Corpus:
    return readings.corpus_of(active, standing, project.settings, project.ontology)


@cache
def _code() -> str:
    """Between releases too, what one version of the code has kept must not be mixed with what another reads."""
    return digest(list(map(digest_file, sorted(Path(schema.__file__).parents[1].rglob("*.py")))))


def _terms(project: Project, corpus: Corpus) -> str:
    """All that every document's reading goes by."""
    settings = project.settings.model_dump(include={"talk", "wordings"})
    return fingerprint(
        _code(),
        settings,
        project.ontology.model_dump(),
        corpus.examples,
        project.log.identity(),
        project.log.head("purges"),
    )


def _scored(project: Project, corpus: Corpus) -> Scored:
    """Starting from the last result. A reader's first view starts from the workspace's own."""
    terms = _terms(project, corpus)
    for derived in (
        () if project.afresh else (project.derived, *[Derived(project.paths.whole)] * bool(project.paths.view))
    ):
        if (last := derived.receipt(CONSOLIDATED_ENTITIES.name)) and last.details["terms"] == terms:
            try:
                kept = {name: derived.read(last, name) for name in deltas.KEPT}
                scores = derived.read(last, "scores") if last.details["emits"] == project.log.head("emits") else None
            except (KgError, OSError):
                # Damaged, or replaced by a run just now. It only saves time.
                continue
            return consolidate.score(corpus, kept, scores)
    return consolidate.score(corpus, deltas.nothing_kept())


@contextmanager
def for_trials(project: Project, shelf: Shelf) -> Iterator[Scored]:
    """The log's present, kept from one trial of a threshold to the next. Trials write on it, so they take turns."""

    def make() -> Scored:
        return _scored(project, _corpus(project, replay.replay(project.log), standing))

    standing = _standing(project)
    state = _sifted(project, standing), project.ontology, project.log.head("emits")
    with _ONE_AT_A_TIME:
        yield shelf.get("scored", state, make)


def consolidated_now(project: Project, *names: str) -> Tables:
    """Tables as the log and today's settings give them, whether or not a run has stored them. Writes nothing."""
    if not project.log.exists():
        return {name: schema.tables.table(name) for name in names}
    receipt = project.derived.receipt(CONSOLIDATED_ENTITIES.name)
    if receipt and receipt.inputs == CONSOLIDATED_ENTITIES.inputs(project):
        # A run may replace them meanwhile.
        with suppress(FileNotFoundError):
            return {name: project.derived.read(receipt, name) for name in names}
    corpus = _corpus(project, active := replay.replay(project.log), standing := _standing(project))
    tables = consolidate.consolidate(_scored(project, corpus), standing, project.settings.consolidation).tables
    return {name: active.documents if name == "documents" else tables[name] for name in names}


def _build(project: Project) -> Receipt:
    length, inputs, emits = project.log.length(), _inputs(project), project.log.head("emits")
    spares, details = ({}, {}) if project.paths.view else damage.make_spares(project.log)
    active, last = replay.replay(project.log), project.last(CONSOLIDATED_ENTITIES.name)
    texts = {"documents": active.documents, "passages": active.passages}
    # Comparing names keeps only one core busy.
    with ThreadPoolExecutor(1) as beside:
        writing = beside.submit(project.derived.write, {name: frame.clone() for name, frame in texts.items()}, last)
        names = _scored(project, corpus := _corpus(project, active, standing := _standing(project)))
        tables, read = consolidate.consolidate(names, standing, project.settings.consolidation)
    counts = {name: frame.height for name, frame in (texts | tables).items() if not name.startswith(_UNCOUNTED)}
    counts["stale_documents"] = int(active.documents["stale"].sum())
    counts["emits"] = len(active.emits)
    counts["tasks"] = tables["records"]["class"].to_list().count("Task")
    lapsed = [
        (one.id, f"it is about {side}, which is gone. Judge the name again where it is now, and `kg undo` this.")
        for one in standing
        if not one.sentence
        for side in (one.left, one.right)
        if side
        and side.document
        and side.document not in corpus.documents
        and (side.document, "src") not in names.parties
    ]
    notices = {"warnings": lapsed + _unread_classes(project)}
    written = writing.result() | project.derived.write(tables | spares, last)
    details |= {"terms": _terms(project, corpus), "emits": emits, "read": read, "log": length}
    return Receipt(inputs, written, counts, {**notices}, details)


def _unread_classes(project: Project) -> list[tuple[str, str]]:
    if not project.ontology.records or "llm" in project.settings.extraction.methods:
        return []
    names = ", ".join(sorted(project.ontology.records))
    return [(ONTOLOGY_FILE, f'only an LLM finds records of {names}. Add "llm" to extraction.methods in kg.toml.')]


CONSOLIDATED_ENTITIES = Stage(
    name="consolidated_entities",
    description="Mentions grouped into entities, with the reason for each merge.",
    after="extracted_events",
    settings=_SETTINGS,
    inputs=_inputs,
    build=_build,
    tables=(
        *("documents", "passages", "mentions", "names", "scores", "entities", "merges", "doubts", "relations"),
        *("statements", "doubtful", "figures", "records", "memories", "spare_judgements", "spare_emits"),
        *(
            f"kept_{name}"
            for name in ("documents", "sightings", "votes", "lookups", "relations", "statements", "figures")
        ),
    ),
)
