"""Documents from programs. Each is in a file, and on the disk, when its method returns."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import ConflictError, KgError, NotFoundError
from kg_pipeline.schema.ids import short_id
from kg_pipeline.store.paths import Paths
from kg_pipeline.text.unicode import storable


class Receiving(Base):
    def add_documents(self, documents: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Add or replace documents, each as a line of JSON Lines has it. If one is refused, none is written.

        Gives the `ids`, those of them that `changed`, and `warnings`. The next run reads them.
        """
        from kg_pipeline.sources import inbox

        lines, warnings = inbox.as_lines(documents)
        for name, source in self._sources_of([*lines]).items():
            if source != inbox.file_of(name):
                raise ConflictError(f'The id "{name}" is that of a document from {source}. Give this one another.')
        changed = [name for name, line in lines.items() if inbox.put(self.path, inbox.file_of(name), line)]
        self._wrote(files=True)
        return {"ids": [*lines], "changed": changed, "warnings": [one._asdict() for one in warnings]}

    def remove_document(self, id: str) -> None:
        """Take back a document or a call that was handed in. The next run drops all that rests on it."""
        from kg_pipeline.sources import inbox

        if not inbox.remove(self.path, inbox.file_of(id)):
            source = self._sources_of([id]).get(id)
            if source and source != inbox.file_of(id):
                raise ConflictError(f'"{id}" comes from {source}, which is not ours to change. Remove it there.')
            raise NotFoundError(f'No document "{id}" has been handed in.')
        self._wrote(files=True)

    def append_turns(
        self, call: str, turns: Sequence[Mapping[str, Any]], *, after: int | None = None
    ) -> dict[str, Any]:
        """Add turns, each `{speaker, text, timestamp}`, to a call. Gives its `document` and its number of `turns`.

        `after` is the number of turns that come before these. With it, a retry adds nothing twice.
        """
        from kg_pipeline.sources import inbox
        from kg_pipeline.store.locks import commit_lock

        # Before the lock, for which every emit waits.
        lines = inbox.turn_lines(turns)
        with commit_lock(Paths(self.path)):
            document, count = inbox.append(self.path, call, lines, after)
        self._wrote(files=True)
        return {"document": document, "turns": count}

    def remember(self, text: str, *, title: str | None = None) -> dict[str, Any]:
        """Keep a note as a document dated today, and give its `id`. The same note on the same day is kept once."""
        if not text.strip():
            raise KgError("Give the note some text.")
        day = date.today().isoformat()
        note = {"title": title or f"Note of {day}", "text": text, "published_at": day, "metadata": {"via": "note"}}
        (name,) = self.add_documents([{"id": short_id("note", note), **note}])["ids"]
        return {"id": name}

    def _sources_of(self, ids: list[str]) -> dict[str, str]:
        """As the last run found them."""
        from kg_pipeline.query.snapshot import among

        is_one = among("id", (storable(one) for one in ids))
        found = self._ask(lambda state: state.rows("documents", is_one, columns=["id", "source"]), or_empty=True)
        return dict(found.iter_rows())
