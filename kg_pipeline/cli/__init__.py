"""The command line: a thin layer over `Workspace`. It is imported only once Ctrl-C can end the process quietly.

A command is in the module that has the name of its section in `kg --help`: `kg backup` is in operate.py.
"""

import gc
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import TYPE_CHECKING, Any

__all__ = ["main", "script"]
_INTERRUPTED = 128 + signal.SIGINT


def _load() -> Any:
    """The `kg` group. Importing a section's module adds its commands."""
    app = import_module(f"{__name__}.app")
    for section in app.SECTIONS:
        import_module(f"{__name__}.{section}")
    return app.main


if TYPE_CHECKING:
    from kg_pipeline.cli.app import main
else:

    def __getattr__(name: str) -> object:
        if name != "main":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _load()


def script() -> None:
    """`kg` as a process of its own."""
    # A shell starts a background job with SIGINT ignored.
    is_heeded = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_heeded:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _unraisable
    # Imports make millions of objects that never die. Looking through them again and again, and once more on
    # the way out, takes a quarter of a short run.
    gc.set_threshold(200_000, 20, 100)
    try:
        _load().main()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        if is_heeded:
            # What is left is to wait for threads, where an exception would be printed.
            signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
        gc.freeze()


def _interrupt(_: int, frame: FrameType | None) -> None:
    """A library that is being imported would print the exception, swallow it or raise another. Writes are atomic."""
    while frame:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            os._exit(_INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def _unraisable(lost: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C in a finaliser would be printed and forgotten."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        os._exit(_INTERRUPTED)
    sys.__unraisablehook__(lost)
