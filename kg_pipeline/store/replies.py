"""A language model's replies, each made durable the moment that it arrives."""

import json
import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

from kg_pipeline.deferred import pl
from kg_pipeline.schema.chat import Reply
from kg_pipeline.store.files import sync_folder
from kg_pipeline.store.log import Log
from kg_pipeline.store.redos import still_good

_FIELDS = tuple(Reply.__annotations__)
_LINE = dict.fromkeys(("chunk", "question", "model"), "") | vars(Reply())


class Replies:
    """A segment for each reply would swamp the log, so they gather in a journal until `settle`. Needs the run lock."""

    def __init__(self, log: Log, beside: "Replies | None" = None) -> None:
        """The replies that are `beside` these are known too."""
        self._log, self._beside = log, beside
        self._journal = log.paths.journal
        self._writing = Lock()
        self._file: BinaryIO | None = None

    def to(self, chunks: Collection[str]) -> dict[str, list[Reply]]:
        """The replies that were given about these chunks, oldest first, by the question that they answer."""
        logged = still_good(
            self._log, "replies", pl.col("chunk").is_in(list(chunks)), ["question", *_FIELDS]
        ).to_dicts()
        by_question = defaultdict(list, self._beside.to(chunks) if self._beside else {})
        for row in (*logged, *(row for row in self._pending() if row["chunk"] in chunks)):
            by_question[row["question"]].append(Reply(**{name: row[name] for name in _FIELDS}))
        return by_question

    def add(self, chunk: str, question: str, model: str, reply: Reply) -> None:
        """Once this returns, the reply survives the process; after `sync`, a power cut too."""
        # The line break comes first, so that a line cut short by a crash spoils no later one.
        line = "\n" + json.dumps({"chunk": chunk, "question": question, "model": model, **vars(reply)})
        with self._writing:
            if not self._file:
                self._file = self._journal.open("ab")
                sync_folder(self._journal.parent)
            self._file.write(line.encode())
            self._file.flush()

    def sync(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())

    def settle(self) -> None:
        """Move the journal into a segment. A crash in between leaves replies twice, which does no harm."""
        if self._file:
            self._file.close()
            self._file = None
        if self._journal.exists():
            self._log.commit(replies=self._pending())
            self._journal.unlink()

    def _pending(self) -> list[dict[str, Any]]:
        return read_journal(self._journal)[0]


def read_journal(journal: Path) -> tuple[list[dict[str, Any]], int]:
    """Its replies, and the number of its lines that a crash or damage has spoilt."""
    replies, spoilt = [], 0
    with suppress(FileNotFoundError), journal.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                row = json.loads(line)
                is_whole = all(isinstance(row[name], type(like)) for name, like in _LINE.items())
            except (ValueError, TypeError, KeyError):
                is_whole = False
            if is_whole:
                replies.append(row)
            spoilt += not is_whole
    return replies, spoilt
