"""Whether the log is whole, and what is published is what the log gives."""

import tempfile
from collections.abc import Iterator
from copy import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kg_pipeline.config.overrides import overridden
from kg_pipeline.engine.plan import DERIVING, stale_stages
from kg_pipeline.engine.project import Project
from kg_pipeline.query.checks import CHECKS
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Problem
from kg_pipeline.store.backup import back_up
from kg_pipeline.store.damage import find_damage
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.files import SCRATCH
from kg_pipeline.store.locks import run_lock_to_read
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import STRAY, copies_within

_REBUILD = "Run `kg rebuild`."


def verify(project: Project) -> dict[str, Any]:
    with run_lock_to_read(project.paths, project.progress) as can_write:
        return _verify(project, project.paths.state if can_write else None)


def damaged(problems: list[Problem]) -> dict[str, Any]:
    return {"ok": False, "problems": list(map(asdict, problems)), "not_replayed": "the log is damaged."}


def _verify(project: Project, room: Path | None) -> dict[str, Any]:
    manifest = project.derived.receipt("graph_projection")
    skipped = None
    if problems := list(_of_the_log(project.paths)):
        return damaged(problems)
    if not manifest:
        skipped = "nothing is published. `kg run` builds the graph."
    else:
        try:
            problems += _of_the_checks(project)
            if (differences := _of_a_replay(project, manifest, room)) is None:
                skipped = "the graph is behind the log or the settings. `kg run` brings it up to date."
            problems += differences or []
        except KgError as error:
            problems.append(Problem(".kg/derived", str(error)))
    return {"ok": not problems, "problems": list(map(asdict, problems)), "not_replayed": skipped}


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
    """On a copy of the log, since the gate writes to it. None if that is not what the graph was built from."""
    with tempfile.TemporaryDirectory(dir=room, prefix=SCRATCH) as scratch:
        back_up(project.log, (paths := Paths(Path(scratch))).log)
        if stale_stages(project, DERIVING[:-1]):
            return None
        replay = copy(project)
        replay.log, replay.derived = Log(paths), Derived(paths)
        replay.settings = overridden(project.settings, {"stores.graph": "embedded"})
        for stage in DERIVING[:-1]:
            replay.derived.save(stage.name, receipt := stage.build(replay))
        return [
            Problem(name, f"this table differs from a replay of the log. {_REBUILD}")
            # A vector's last digits depend on the texts that it was embedded with.
            for name in sorted((receipt.tables.keys() & manifest.tables.keys()) - {"memory_vectors"})
            if not replay.derived.read(receipt, name).equals(project.derived.read(manifest, name))
        ]
