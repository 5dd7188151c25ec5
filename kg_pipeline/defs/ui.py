"""Dagster's UI and daemon for a folder of workspaces, with no file from the repository."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import dagster as dg
import yaml
from filelock import FileLock, Timeout

from kg_pipeline.defs.broker import broker_url, require_sharing
from kg_pipeline.defs.instance import LOCATION, alone_on_postgres, fail_abandoned, home_for, prepare
from kg_pipeline.defs.resources import DataFolder
from kg_pipeline.defs.sensors import interval
from kg_pipeline.schema.errors import KgError

_HOST = "127.0.0.1"
_SHUTDOWN_SECONDS = 15
_CODE = {"python_module": {"module_name": "kg_pipeline.defs.definitions", "location_name": LOCATION}}


def serve(data: str | PathLike[str] | None, port: int, on_start: Callable[[str, Path], None]) -> int:
    """Until it is stopped. `on_start` gets the address and the folder of the history. Gives Dagster's exit code."""
    if not find_spec("dagster_webserver"):
        raise KgError("Dagster's UI needs the extra \"ui\". In the repository: pip install '.[ui]'")
    root = (folder := DataFolder(data)).checked_root()
    if broker_url():
        require_sharing()
    interval()
    # Its history has the names of documents. Workers share a folder that the user has made.
    (home := home_for(root)).mkdir(0o700, parents=True, exist_ok=True)
    try:
        with FileLock(home / "kg-ui.lock", blocking=False):
            port = _free(port)
            os.environ |= prepare(home) | {"KG_DATA": str(root)}
            with alone_on_postgres():
                _recover()
                folder.announce(home)
                (locations := home / "kg-workspace.yaml").write_text(yaml.safe_dump({"load_from": [_CODE]}))
                on_start(f"http://{_HOST}:{port}", home)
                return _run(["dev", "--workspace", str(locations), "--host", _HOST, "--port", str(port)], home)
    except Timeout:
        raise KgError(f"Another `kg ui` is using {home}. Stop it, or open its page.") from None


def _free(port: int) -> int:
    try:
        with socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise KgError(f"Port {port}: {os.strerror(error.errno or 0)}. Choose another with --port.") from None


def _recover() -> None:
    try:
        with dg.DagsterInstance.get() as instance:
            fail_abandoned(instance)
    except dg.DagsterError as error:
        raise KgError(f"{os.environ['DAGSTER_HOME']}/dagster.yaml: {error}") from None


def _run(arguments: list[str], home: Path) -> int:
    command = [sys.executable, "-W", "ignore", "-m", "dagster", *arguments]
    # A script's background job ignores SIGINT. Dagster would inherit that, and then ignore SIGTERM too.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    # Dagster imports from its working folder, and reads a .env there.
    with subprocess.Popen(command, cwd=home, stdout=sys.stderr, start_new_session=True) as dagster:
        try:
            return dagster.wait()
        except KeyboardInterrupt:
            dagster.terminate()
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                dagster.wait(_SHUTDOWN_SECONDS)
            return 0
        finally:
            # A run that waits for a worker outlives Dagster's own shutdown. Killing a run loses nothing.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(dagster.pid, signal.SIGKILL) if os.name == "posix" else dagster.kill()
