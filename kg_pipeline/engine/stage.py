"""A stage: one function, with what it reads and what it writes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from kg_pipeline.engine.project import Project
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.locks import run_lock


class Setting(NamedTuple):
    """What people edit. Dagster shows it as an asset, so that an edit points at the stage that it concerns."""

    name: str
    description: str
    content: Callable[[Project], object]

    def version(self, project: Project) -> str:
        return digest(self.content(project))[:8]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    description: str
    after: str | None
    settings: tuple[Setting, ...]
    """Those that no earlier stage reads."""
    inputs: Callable[[Project], str]
    """A fingerprint of all that its result depends on. Cheap: it reads no table."""
    build: Callable[[Project], Receipt]
    events: tuple[str, ...] = ()
    """The kinds that `build` adds to the log. A stage with none is a pure function of the log and the settings."""
    tables: tuple[str, ...] = ()
    """Those that `build` may write."""
    then: Callable[[Project, Receipt], Receipt] | None = None
    """What the engine logs about a result before that counts as built."""

    def is_stale(self, project: Project) -> bool:
        receipt = project.derived.receipt(self.name)
        # A failure is never cached: the next run tries again.
        return not receipt or bool(receipt.notices.get("failed")) or receipt.inputs != self.inputs(project)

    def is_settled(self, project: Project) -> bool:
        """Up to date, but perhaps for what commands have added to the log since."""
        receipt = project.derived.receipt(self.name)
        return receipt is not None and receipt.inputs.partition("+")[0] == self.inputs(project).partition("+")[0]

    def refresh(self, project: Project) -> Receipt:
        with run_lock(project.paths, project.progress):
            receipt = self.build(project)
            if self.then:
                receipt = replace(self.then(project, receipt), inputs=self.inputs(project))
            project.derived.save(self.name, receipt)
        return receipt


def fingerprint(*inputs: object) -> str:
    """A new release may derive better tables from the same log, so it counts as an input."""
    return digest(_release(), *inputs)


def with_late_input(settled: str, *heads: str | None) -> str:
    """Commands add judgements and decisions while a run is going. That makes its result stale, but does not stop it."""
    return f"{settled}+{digest(heads)}" if any(heads) else settled


@cache
def _release() -> str:
    return version("kg-pipeline")


def state_of(project: Project, stage: str) -> str | None:
    """What a stage was last built from, as an input to the stages after it."""
    receipt = project.derived.receipt(stage)
    return receipt.inputs if receipt else None


def require(project: Project, stage: Stage) -> Receipt:
    """An earlier stage's result, provided that it is the one that the log and the settings call for."""
    receipt = project.derived.receipt(stage.name)
    if not receipt or not stage.is_settled(project):
        raise KgError(f"{stage.name} is out of date. Materialise it and what follows it, or run `kg run`.")
    return receipt
