"""`consolidated_entities`: a pure function of the log and the settings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from kg_pipeline import schema
from kg_pipeline.config.settings import Consolidation
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, with_late_input
from kg_pipeline.resolve import consolidate
from kg_pipeline.schema import judgements
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.patches import Patched
from kg_pipeline.store import damage, replay
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.files import digest_file
from kg_pipeline.store.paths import ONTOLOGY_FILE

if TYPE_CHECKING:
    from kg_pipeline.resolve.consolidate import Last, Scored
    from kg_pipeline.schema.judgements import Judgement
    from kg_pipeline.schema.tables import Tables
    from kg_pipeline.store.derived import Shelf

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
_WORKINGS = (
    "documents sightings votes lookups relations statements figures doubtful names blocks introductions company judged"
)
_KEPT = (
    *("documents", "passages", "mentions", "names", "scores", "entities", "merges", "doubts", "relations"),
    *("statements", "doubtful", "figures", "records", "memories"),
    *(f"kept_{name}" for name in _WORKINGS.split()),
    *("recalled_emits", "recalled_links", "recalled_periods"),
)
_UNCOUNTED = "names", "scores", "doubtful", "figures", "kept_", "recalled_"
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


@cache
def _code() -> str:
    """Between releases too, what one version of the code has kept must not be mixed with what another reads."""
    return digest(list(map(digest_file, sorted(Path(schema.__file__).parents[1].rglob("*.py")))))


def _terms(project: Project) -> str:
    """All that every document's reading goes by."""
    settings, log = project.settings.model_dump(include={"talk", "wordings"}), project.log
    return fingerprint(_code(), settings, project.ontology.model_dump(), log.identity(), log.head("purges"))


def _last(project: Project) -> Last:
    for derived, last in project.results_under(CONSOLIDATED_ENTITIES.name, _terms(project)):
        # It may be damaged, or replaced by a run just now. It only saves time.
        with suppress(KgError, OSError):
            kept = {name: derived.open(last, name) for name in _KEPT}
            return consolidate.Last(kept, Consolidation(**last.details["settings"]))
    return consolidate.Last({name: Patched.new(schema.tables.table(name)) for name in _KEPT}, Consolidation())


def _scored(project: Project, standing: list[Judgement]) -> Scored:
    return consolidate.score(replay.Active(project.log), _last(project), standing, project.settings, project.ontology)


@contextmanager
def for_trials(project: Project, shelf: Shelf) -> Iterator[Scored]:
    """The log's present, kept from one trial of a threshold to the next. Trials write on it, so they take turns."""
    standing = _standing(project)
    state = _sifted(project, standing), project.ontology, project.log.head("emits")
    # A later result is a nearer start.
    start = project.derived.stamp(CONSOLIDATED_ENTITIES.name)
    with _ONE_AT_A_TIME:
        yield shelf.get("scored", (state, start), lambda: _scored(project, standing))


def consolidated_now(project: Project, *names: str) -> Tables:
    """Tables as the log and today's settings give them, whether or not a run has stored them. Writes nothing."""
    if not project.log.exists():
        return {name: schema.tables.table(name) for name in names}
    receipt = project.derived.receipt(CONSOLIDATED_ENTITIES.name)
    if receipt and receipt.inputs == CONSOLIDATED_ENTITIES.inputs(project):
        # A run may replace them meanwhile.
        with suppress(FileNotFoundError):
            return {name: project.derived.read(receipt, name) for name in names}
    scored = _scored(project, standing := _standing(project))
    tables = consolidate.consolidate(scored, standing, project.settings.consolidation).tables
    return {name: tables[name] for name in names}


def _build(project: Project) -> Receipt:
    length, inputs, terms = project.log.length(), _inputs(project), _terms(project)
    spares, details = ({}, {}) if project.paths.view else damage.make_spares(project.log)
    scored, settings = _scored(project, standing := _standing(project)), project.settings.consolidation
    kept, work = consolidate.consolidate(scored, standing, settings)
    counts = {name: one.rows.height for name, one in kept.items() if not name.startswith(_UNCOUNTED)}
    counts["stale_documents"] = int(kept["documents"].rows["stale"].sum())
    counts["emits"] = len(scored.corpus.active.emits)
    counts["tasks"] = int((kept["records"].rows["class"] == "Task").sum())
    lapsed = [
        (one.id, f"it is about {side}, which is gone. Judge the name again where it is now, and `kg undo` this.")
        for one in standing
        if not one.sentence
        for side in (one.left, one.right)
        if side
        and side.document
        and side.document not in scored.corpus.library
        and (side.document, "src") not in scored.parties
    ]
    # Writing needs room of its own.
    del scored
    notices = {"warnings": lapsed + _unread_classes(project)}
    written = project.derived.write(kept | spares, project.last(CONSOLIDATED_ENTITIES.name))
    details |= {"terms": terms, "settings": settings.model_dump(), **work, "log": length}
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
    tables=(*_KEPT, "spare_judgements", "spare_emits"),
)
