"""Every document that an inventory's files hold."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.sources.files import VANISHED, TooLargeError, UnreadableError, folders_of, read_whole
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats import roster
from kg_pipeline.sources.formats.slack_export import is_list
from kg_pipeline.sources.readers import EMPTY, Lines, Source, largest_file, reader_of


@dataclass
class Reading:
    skipped: list[Notice]
    failed: list[Notice]
    warnings: list[Notice] = field(default_factory=list)
    withheld: list[Notice] = field(default_factory=list)
    documents: dict[str, Document] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    """Of the very bytes that were read, in case a file changes meanwhile."""
    broken: set[str] = field(default_factory=set)
    """Files and folders that did not read whole, so that a document's absence from them proves nothing."""

    def is_broken(self, source: str) -> bool:
        return source in self.broken or not self.broken.isdisjoint(["./", *folders_of(source)])


def read_documents(
    inventory: Inventory,
    skip_tags: list[str],
    homes: Mapping[str, str],
    shared: dict[tuple[str, str], Any],
    lines: Lines | None = None,
) -> Reading:
    """`homes` has the file that each known document came from, which keeps it if another claims its id.

    `shared` is what readers keep for later files, as a Slack export's lists are for its days. `lines` goes with an
    inventory of one file.
    """
    reading = Reading(list(inventory.skipped), list(inventory.failed), broken={place for place, _ in inventory.failed})
    reading.withheld += inventory.withheld
    reading.broken |= inventory.unfetched
    unwanted = {tag.casefold().lstrip("#") for tag in skip_tags}
    places: dict[str, str] = {}
    for name in sorted(inventory.files, key=lambda name: not is_list(name)):
        for place, document in _read_file(name, inventory, reading, shared, lines):
            if tag := next((tag for tag in document.tags if tag.casefold() in unwanted), None):
                reading.skipped.append(Notice(place, f'tagged "{tag.casefold()}" (extraction.skip_tags)'))
                continue
            if rival := reading.documents.get(document.id):
                reason = f'the id "{document.id}" is also used at {places[document.id]}. Give each its own id.'
                reading.failed.append(Notice(place, reason))
                if rival.source == name or homes.get(document.id) != name:
                    continue
            reading.documents[document.id], places[document.id] = document, place
    return reading


def _read_file(
    name: str, inventory: Inventory, reading: Reading, shared: dict[tuple[str, str], Any], lines: Lines | None
) -> Iterator[tuple[str, Document]]:
    path, format = Path(inventory.files[name]), inventory.formats[name]
    failed: list[Notice] = []
    try:
        content = read_whole(path, largest_file(name, format))
        reading.digests[name] = digest_bytes(content)
        skipped = len(reading.skipped)
        notices = failed, reading.warnings, reading.skipped
        source = Source(name, format, path, content, *notices, shared, lines, reading.withheld)
        documents = list(_within_limits(reader_of(format)(source), failed)) if content or format == "slack" else []
        # Slack's lists hold no documents, and nor does a day on which people only joined.
        has_content = documents or failed or (lines and lines.passed) or len(reading.skipped) > skipped
        if not has_content and format != "slack":
            reading.skipped.append(Notice(name, EMPTY))
        yield from documents
    except FileNotFoundError:
        failed.append(Notice(name, VANISHED))
    except TooLargeError as error:
        if format == "roster" and (reason := _why_no_roster(name, path)):
            reading.skipped.append(Notice(name, reason))
            reading.withheld.append(Notice(name, reason))
        else:
            failed.append(Notice(name, f"{error} Split it, or list it in .kgignore."))
    except MemoryError:
        failed.append(Notice(name, "there is not enough memory to read it. Split it, or list it in .kgignore."))
    except OSError as error:
        failed.append(Notice(name, f"{error.strerror}. Make the file readable, or list it in .kgignore."))
    except UnreadableError as error:
        failed.append(error.notice(name))
    # Parsers of other people's formats fail in many ways, and one file must stop nothing else.
    except Exception as error:
        reason = f"it could not be read as {format} ({type(error).__name__}). Save it again, or list it in .kgignore."
        failed.append(Notice(name, reason))
    if failed:
        reading.failed += failed
        reading.broken.add(name)


def _within_limits(documents: Iterable[tuple[str, Document]], failed: list[Notice]) -> Iterator[tuple[str, Document]]:
    for place, document in documents:
        if len(document.text) > limits.LONGEST_TEXT:
            cause = limits.too_long("its text", len(document.text), limits.LONGEST_TEXT)
            failed.append(Notice(place, f"{cause} Split it into smaller documents."))
        elif len(document.title) > limits.LONGEST_TITLE:
            yield place, replace(document, title=document.title[: limits.LONGEST_TITLE])
        else:
            yield place, document


def _why_no_roster(name: str, path: Path) -> str | None:
    """A huge table is most often plain data, which is skipped at any size."""
    with suppress(OSError), path.open("rb") as file:
        return roster.why_skipped_at_any_size(name, file.read(roster.HEAD))
    return None
