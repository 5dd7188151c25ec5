"""Transcripts that grow, and watchers that a test can step through."""

import json
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Event, Thread

PATIENCE = 120
LINES = {
    "call.txt": lambda speaker, text: f"{speaker}: {text}\n",
    "call.jsonl": lambda speaker, text: json.dumps({"speaker": speaker, "text": text}) + "\n",
}
TRANSCRIPTS = ["call.jsonl"]
"""The tests run on each of these."""


def say(workspace, name, numbers):
    with (workspace.path / name).open("a", encoding="utf-8") as file:
        for n in numbers:
            text = f"Point {n} is next. Kestrow ships to Port{n}. Tavi will send quote {n}. " + "It went well. " * 20
            file.write(LINES[name](("Isbet", "Oren")[n % 2], text.strip()))


def one_pass(workspace, file=None, silence=1000):
    stop, passes = Event(), []
    workspace.watch(
        file, debounce=0, silence=silence, stop=stop, on_pass=lambda made: (passes.append(made), stop.set())
    )
    return passes[0]


@contextmanager
def watching(workspace, file=None, **options):
    """Gives a function that waits for the next pass, or the next of which a condition holds."""
    stop, passes = Event(), SimpleQueue()
    options = {"debounce": 0.02, "stop": stop, "on_pass": passes.put} | options
    thread = Thread(target=workspace.watch, args=(file,), kwargs=options, daemon=True)
    thread.start()
    try:
        yield lambda condition=bool: next(filter(condition, iter(lambda: passes.get(timeout=PATIENCE), None)))
    finally:
        stop.set()
        thread.join()
