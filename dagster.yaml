# `make ui` copies this file into .dagster/, where Dagster keeps its history in SQLite.
telemetry:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: 2
