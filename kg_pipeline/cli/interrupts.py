"""Ctrl-C that is always heard. Dagster drops one as a run finishes, and some libraries do while they are imported."""

import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread, Timer, current_thread, main_thread

from kg_pipeline.cli.app import INTERRUPTED, STOPPED, Call

GRACE = 5
"""Seconds in which a run can still put its work away, and replies that are paid for can come in."""
_UNNOTICED = 0.5


@contextmanager
def ending_promptly(call: Call) -> Iterator[None]:
    """For work that survives a kill: the process ends some seconds after Ctrl-C, or at once after a second one."""

    def end() -> None:
        # Ctrl-C also ends a `tee` that the message would go to.
        try:
            call.say_error(STOPPED)
        finally:
            os._exit(INTERRUPTED)

    def heard() -> None:
        if timers:
            end()
        note = f"Stopping within {GRACE} s, to keep what is under way. Ctrl-C again stops at once."
        timers.extend([Timer(_UNNOTICED, call.bars.note, [note]), Timer(GRACE, end)])
        for timer in timers:
            timer.start()

    timers: list[Timer] = []
    try:
        with _hearing(heard):
            yield
    finally:
        for timer in timers:
            timer.cancel()


@contextmanager
def stopped_by_signals() -> Iterator[Event]:
    """Gives an event that Ctrl-C and SIGTERM set."""
    stop = Event()
    with _hearing(stop.set):
        # A shell starts a background job with SIGINT ignored.
        on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
        on_terminate = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        try:
            yield stop
        finally:
            signal.signal(signal.SIGINT, on_interrupt)
            signal.signal(signal.SIGTERM, on_terminate)


@contextmanager
def _hearing(heard: Callable[[], None]) -> Iterator[None]:
    """Through a wake-up socket, which hears a signal whoever handles it."""
    if current_thread() is not main_thread():
        yield
        return
    (hearing, telling), signalled = socket.socketpair(), Event()

    def listen() -> None:
        with hearing:
            while number := hearing.recv(1):
                if number[0] in (signal.SIGINT, signal.SIGTERM):
                    signalled.set()
                    heard()

    (listener := Thread(target=listen, daemon=True)).start()
    telling.setblocking(False)
    wakeup = signal.set_wakeup_fd(telling.fileno())
    try:
        try:
            yield
        finally:
            signal.set_wakeup_fd(wakeup)
            telling.shutdown(socket.SHUT_WR)
            listener.join()
            telling.close()
    except BaseException:
        # A library that is interrupted may raise anything in its place.
        if signalled.is_set():
            raise KeyboardInterrupt from None
        raise
