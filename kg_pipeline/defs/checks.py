"""The asset checks, each with a result for each workspace. `query/verify.py` says what they check."""

import warnings

import dagster as dg

from kg_pipeline.defs.assets import as_table
from kg_pipeline.defs.resources import HOME, as_failure, open_project, workspaces
from kg_pipeline.query.verify import CHECKS, Check


def asset_checks() -> list[dg.AssetChecksDefinition]:
    with warnings.catch_warnings():
        # Partitioned checks are a preview. Without them, one workspace's result would hide another's.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return [_wired(check) for check in CHECKS]


def _wired(check: Check) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=check.stage,
        name=check.name,
        description=check.find.__doc__,
        partitions_def=workspaces,
        required_resource_keys={HOME},
    )
    def wired(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        with as_failure():
            faults, examples = check.run(open_project(context))
        return dg.AssetCheckResult(
            passed=not faults,
            severity=dg.AssetCheckSeverity.ERROR if check.is_damage else dg.AssetCheckSeverity.WARN,
            metadata={"faults": faults} | ({"examples": as_table(examples)} if faults else {}),
        )

    return wired
