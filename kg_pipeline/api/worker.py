"""The process behind `Background`: a pass for each line on stdin, and a line of JSON in reply."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from kg_pipeline.engine.plan import catch_up
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.run import run_unattended
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress


def make_pass(root: Path, is_full: bool) -> dict[str, Any]:
    try:
        if not is_full and not catch_up(Project(root, Progress())):
            return {"error": None, "was_full": False}
        failures = run_unattended(root, Progress()).failures
        more = f" (and {len(failures) - 1:,} more)" if len(failures) > 1 else ""
        error = f"{failures[0].place}: {failures[0].reason}{more}" if failures else None
    except Exception as cause:
        error = str(cause) if isinstance(cause, KgError) else f"{type(cause).__name__}: {cause}"
        return {"error": error, "was_full": True, "was_cut_short": True}
    return {"error": error, "was_full": True}


def _listen(requests: SimpleQueue[str]) -> None:
    """Stdin ends when the parent does, even by a kill. A pass must not go on without it, holding locks and spending."""
    with os.fdopen(os.dup(0)) as lines:
        for line in lines:
            requests.put(line.strip())
    os._exit(0)


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    # Whatever a library prints must not pass for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    requests: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    while kind := requests.get():
        print(json.dumps(make_pass(Path(sys.argv[1]), kind == "full")), file=replies, flush=True)


if __name__ == "__main__":
    # A service manager sends SIGTERM to every process, which a run turns into the first. The parent may be gone.
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main()
    os._exit(0)
