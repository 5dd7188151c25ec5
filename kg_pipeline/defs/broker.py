"""Celery on Redis: the executor that sends steps there, and the worker that takes them."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import dagster as dg

from kg_pipeline.defs.instance import postgres_url, whole_number
from kg_pipeline.defs.resources import BROKER, POSTGRES, DataFolder
from kg_pipeline.schema.errors import KgError


def broker_url() -> str | None:
    if not (url := os.environ.get(BROKER, "").strip()):
        return None
    if not url.startswith(("redis://", "rediss://")):
        raise KgError(f"${BROKER} must look like redis://:password@host:6379/0.")
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise KgError(f"${BROKER} needs the extra \"celery\". In the repository: pip install '.[celery]'")
    return url


def batch_characters() -> int:
    return whole_number("KG_BATCH_CHARACTERS", 100_000)


def celery_executor() -> dg.ExecutorDefinition:
    from dagster_celery import celery_executor

    # By the variable's name, so that no password is kept with a run.
    address = {"env": BROKER}
    configured: dg.ExecutorDefinition = celery_executor.configured(
        {"broker": address, "backend": address, "config_source": _settings()}
    )
    return configured


def require_sharing() -> None:
    """What Dagster and its workers must have in common, beside the folder of workspaces."""
    if not (postgres_url() and os.environ.get("DAGSTER_HOME")):
        raise KgError(f"With ${BROKER}, set ${POSTGRES} too, and $DAGSTER_HOME to a folder that all machines share.")
    from redis import Redis, RedisError

    try:
        with Redis.from_url(os.environ[BROKER].strip(), socket_connect_timeout=10) as redis:
            redis.ping()
    except (RedisError, ValueError) as error:
        raise KgError(f"Redis at ${BROKER}: {error} Check that it runs, its address and the password.") from None
    batch_characters(), _settings()


def work(data: str | None, name: str, on_start: Callable[[], None]) -> None:
    """Take one step after another, until stopped. Each uses every core by itself."""
    if not (url := broker_url()):
        raise KgError(f"A worker needs ${BROKER}, the address of Redis, such as redis://localhost:6379/0.")
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    require_sharing()
    root = (folder := DataFolder(data)).checked_root()
    folder.require_announced()
    os.environ |= {"KG_DATA": str(root), POSTGRES: postgres_url() or "", "DAGSTER_DISABLE_TELEMETRY": "1"}
    app = make_app({"broker": url, "backend": url})  # type: ignore[no-untyped-call]
    app.conf.update(_settings())
    create_task(app)  # type: ignore[no-untyped-call]
    # Dagster's own lines would otherwise be repeated as warnings.
    app.conf.worker_redirect_stdouts = False
    # With no child process, a worker that is killed leaves nothing behind that holds a lock.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    on_start()
    app.worker_main(["--quiet", "worker", f"--hostname={name}", *options])


def _settings() -> dict[str, Any]:
    """A step is acknowledged when it is done, so that one whose worker has died goes to another."""
    return {
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"visibility_timeout": whole_number("KG_STEP_SECONDS", 900), "max_retries": 3},
    }
