"""The sensor that polls remote sources into their mirrors, and the asset on which it shows how each stands."""

import json
import time
from contextlib import suppress
from typing import Any

import dagster as dg

from kg_pipeline.defs.instance import busy
from kg_pipeline.defs.resources import REMOTE_SOURCES, AssetJob, DataFolder
from kg_pipeline.engine.polls import Polls
from kg_pipeline.engine.project import settings_in
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.ticks import turns
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Freshness, Progress

POLL_SECONDS = 15.0
"""For each poll, and for a tick to start them in. Dagster gives up on a tick after a minute."""
_SHOWN_EVERY = 600


def polling_sensor(folder: DataFolder, build: AssetJob, seconds: int) -> dg.SensorDefinition:
    @dg.sensor(job=build, minimum_interval_seconds=seconds, default_status=dg.DefaultSensorStatus.RUNNING)
    def poll_sources(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Polls the remote sources that are due. One that takes too long, as a first load may, is left to a run."""
        last, shown = json.loads(context.cursor or '["", {}]')
        names, working = folder.partitions(context.instance), busy(context.instance)
        deadline, requests, events = time.monotonic() + POLL_SECONDS, [], []
        for last in turns(names, last, POLL_SECONDS):  # noqa: B020
            # `stale_assets` reports a mistake in the settings.
            with suppress(KgError, OSError):
                polls = Polls(root := folder.root / last, settings_in(root))
                if last not in working and (due := polls.due()):
                    polls.take((one for one in due if time.monotonic() < deadline), Progress(), seconds=POLL_SECONDS)
                    if not set(due).isdisjoint(polls.unfinished()):
                        assets = [dg.AssetKey(SOURCE_DOCUMENTS.name)]
                        requests.append(dg.RunRequest(partition_key=last, asset_selection=assets))
                if (sources := polls.freshness()) and shown.get(last) != (state := _state(sources)):
                    shown[last] = state
                    events.append(_observation(last, sources))
        return dg.SensorResult(
            run_requests=requests,
            asset_events=events,
            skip_reason=None if requests else "No poll needs a run.",
            cursor=json.dumps([last, {name: shown[name] for name in names if name in shown}]),
        )

    return poll_sources


def _state(sources: list[Freshness]) -> str:
    """An observation for each idle poll would fill Dagster's storage."""
    return digest([(one.source, one.changed_at, one.failure) for one in sources], time.time() // _SHOWN_EVERY)[:8]


def _observation(workspace: str, sources: list[Freshness]) -> dg.AssetObservation:
    """A line for each source, since the UI has no room for a table."""
    metadata: dict[str, Any] = {"failing": sum(bool(one.failure) for one in sources)}
    for one in sources:
        polled = f"Files: {one.files:,} as of {one.polled_at}." if one.polled_at else "Not fetched yet."
        parts = one.failure and f"Failing: {one.failure}", polled, one.changed_at and f"Last change: {one.changed_at}."
        metadata[one.source] = " ".join(filter(None, parts))
    return dg.AssetObservation(REMOTE_SOURCES, partition=workspace, metadata=metadata)
