"""How long CocoIndex, following a folder live, takes to store one edit. It only splits the files and stores the parts.

PYTHON benchmarks/cocoindex_peer.py FOLDER FILE

PYTHON has cocoindex 1.0. FILE is one of FOLDER's notes: it is edited three times, and then put back.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

# Before the import, which may already report.
os.environ["COCOINDEX_DISABLE_USAGE_TRACKING"] = "1"

import cocoindex as coco
from cocoindex.connectors import localfs, sqlite
from cocoindex.ops.text import RecursiveSplitter
from cocoindex.resources.file import PatternFilePathMatcher

EDITS = 3
PATIENCE = 60
STORE = coco.ContextKey[sqlite.ManagedConnection]("store")
NOTES = PatternFilePathMatcher(["**/*.md"], ["**/.*", "**/.*/**"])
SPLITTER = RecursiveSplitter()


class Part(NamedTuple):
    file: str
    start: int
    text: str


@coco.fn(memo=True)
async def split(note: localfs.File, parts: sqlite.TableTarget[Part]) -> None:
    for chunk in SPLITTER.split(await note.read_text(), 2000, language="markdown"):
        parts.declare_row(row=Part(str(note.file_path.path), chunk.start.char_offset, chunk.text))


@coco.fn
async def follow(folder: Path) -> None:
    parts = await sqlite.mount_table_target(
        STORE, "parts", await sqlite.TableSchema.from_class(Part, ["file", "start"])
    )
    await coco.mount_each(split, localfs.walk_dir(folder, live=True, recursive=True, path_matcher=NOTES).items(), parts)


def edit(file: Path, store: sqlite3.Connection) -> float:
    # A single word is looked for, since a sentence may be split between two parts.
    word, started = uuid4().hex, time.perf_counter()
    with file.open("a", encoding="utf-8") as note:
        note.write(f"\nThe reference is {word}.\n")
    while not store.execute("SELECT 1 FROM parts WHERE file = ? AND instr(text, ?)", (str(file), word)).fetchall():
        if time.perf_counter() - started > PATIENCE:
            raise TimeoutError(f"CocoIndex did not store the edit of {file} within {PATIENCE} s.")
        time.sleep(0.001)
    return time.perf_counter() - started


async def measure(folder: Path, file: Path, state: Path) -> float:
    database, environment = state / "parts.sqlite", coco.Environment(coco.Settings(state / "cocoindex"))
    with closing(sqlite3.connect(database, check_same_thread=False)) as reader:
        # Or else looking for the edit would hold up the writing of it.
        reader.execute("PRAGMA journal_mode = WAL")
        environment.context_provider.provide(STORE, sqlite.connect(database, load_vec=False))
        async for progress in coco.App(coco.AppConfig("notes", environment), follow, folder).update(live=True).watch():
            if progress.status is coco.UpdateStatus.READY:
                break
        # In a thread, since CocoIndex works in this loop.
        return statistics.median([await asyncio.to_thread(edit, file, reader) for _ in range(EDITS)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("file", type=Path, metavar="FILE")
    options = parser.parse_args()
    folder, file = options.folder.resolve(), options.file.resolve()
    if not (file.is_file() and file.is_relative_to(folder) and NOTES.is_file_included(file.relative_to(folder))):
        parser.error(f"{file} is not indexed. Choose a *.md file under {folder}, outside hidden folders.")
    content = file.read_bytes()
    with tempfile.TemporaryDirectory() as state:
        try:
            print(json.dumps({"seconds": asyncio.run(measure(folder, file, Path(state)))}))
        finally:
            file.write_bytes(content)


if __name__ == "__main__":
    main()
