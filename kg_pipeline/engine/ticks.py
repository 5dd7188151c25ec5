"""What a sensor's tick decides: which workspaces to look at, and what each needs.

All of it follows from the workspace and the earlier requests, so a tick that is lost loses nothing.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.engine.outbox import WAITING, messages_of
from kg_pipeline.engine.plan import SETTINGS, STAGES, with_following
from kg_pipeline.engine.stage import state_of
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Progress

TICK_SECONDS = 1.0
FIRST_WAIT, DOUBLINGS = 30, 7


def turns(names: Sequence[str], last: str, seconds: float = TICK_SECONDS) -> Iterator[str]:
    """Each name once at most, from the one after `last`, for as long as there is time."""
    deadline = time.monotonic() + seconds
    for name in sorted(names, key=lambda name: (name <= last, name)):
        yield name
        if time.monotonic() >= deadline:
            return


class Earlier(NamedTuple):
    """A request that an earlier tick made."""

    state: str
    versions: dict[str, str]
    ended_at: float
    unrecorded: frozenset[str] = frozenset()
    """The stages that its run did not materialise, though it may have built one before it died."""


class Request(NamedTuple):
    stages: list[str]
    state: str
    """The same for as long as nothing that matters has changed."""
    versions: dict[str, str]
    """Of the settings."""
    edited: list[str]
    """The settings whose versions are new."""
    mistake: str | None = None
    """What keeps the workspace from being opened. Then there are no stages."""


def request_for(root: Path, earlier: Sequence[Earlier]) -> Request | None:
    """None if there is nothing to do, or not yet. `earlier` is newest first."""
    last = earlier[0] if earlier else Earlier("", {}, 0)
    try:
        request = _look(root, last)
    except Exception as error:
        # Whatever is wrong with one workspace must not end the tick for the others.
        mistake = str(error) if isinstance(error, KgError | OSError) else type(error).__name__
        request = Request([], digest(mistake), last.versions, [], mistake)
    if not request or not (repeats := len([*takewhile(lambda one: one.state == request.state, earlier)])):
        return request
    # A mistake is reported once. A run that changed nothing is tried again, ever more slowly.
    wait = FIRST_WAIT * 2 ** min(repeats - 1, DOUBLINGS)
    return None if request.mistake or time.time() < last.ended_at + wait else request


def _look(root: Path, last: Earlier) -> Request | None:
    project = Unattended(root, Progress())
    versions = {setting.name: setting.version(project) for _, setting in SETTINGS}
    edited = {
        setting.name: stage for stage, setting in SETTINGS if versions[setting.name] != last.versions.get(setting.name)
    }
    inputs = {stage.name: stage.inputs(project) for stage in STAGES}
    # Not `is_stale`: what has failed and not changed since is left to the schedule.
    changed = {name for name in inputs if state_of(project, name) != inputs[name]}
    # Dagster shows an edited setting's stage as stale until it is materialised, even if `kg run` has done the work.
    changed |= {*edited.values()} | last.unrecorded
    if not (stages := with_following(project, changed)):
        return None
    state = digest(stages, versions, inputs[SOURCE_DOCUMENTS.name], project.log.length())
    return Request(stages, state, versions, list(edited))


def stages_to_retry(project: Unattended) -> list[str]:
    receipts = {stage.name: project.last(stage.name) for stage in STAGES}
    failed = {name for name, receipt in receipts.items() if receipt.notices.get("failed")}
    # A file that cannot be read stays so until it changes, which the sensor sees.
    failed.discard(SOURCE_DOCUMENTS.name)
    if "llm" in project.settings.extraction.methods and not project.calls_left():
        failed.discard(EXTRACTED_EVENTS.name)
    verbs = set(project.settings.actions.addresses)
    if verbs and verbs & set(messages_of(project.log).filter(state=WAITING)["verb"]):
        failed.add(GRAPH_PROJECTION.name)
    return with_following(project, failed)
