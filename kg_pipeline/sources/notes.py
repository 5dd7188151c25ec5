"""Markdown and plain text: one document a file, whose text is the whole file."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import yaml

from kg_pipeline.model.dates import find_day
from kg_pipeline.model.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.decoding import UnreadableError, decode
from kg_pipeline.sources.formats import Source
from kg_pipeline.sources.layout import lines_of
from kg_pipeline.sources.markup import readable

_FRONT_MATTER = re.compile(r"\s*?^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIRST_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*[\"']?\w[\w .-]*[\"']?[ \t]*:")
_DATE_LINE = re.compile(r"^[\W_]{0,8}(?:meeting )?(?:date|when|held on)\b[ *_]*[:|](.+)", re.IGNORECASE | re.MULTILINE)
_HEAD = 2000


class _TextLoader(yaml.BaseLoader):
    """Every scalar stays text, so that `no` is no boolean and an impossible date no crash."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        # Aliases let a few lines expand to gigabytes.
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="a value starts with *", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> str:
        # JSON writers escape an emoji as two halves, which YAML leaves apart.
        return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if (text := decode(source.content)).strip():
        yield source.name, read_note(source.name, source.format, text, source.warnings)


def read_note(name: str, format: str, text: str, warnings: list[Notice]) -> Document:
    front, body_start = _front_matter(text)
    lines = [line for line in lines_of(text[body_start : body_start + _HEAD]) if line.kind != "blank"]
    heading = next((readable(line.title) for line in lines if line.kind == "heading" and line.level == 1), "")
    title = properties.declared_text(front, "title") or heading or PurePosixPath(name).stem
    head = text[body_start : body_start + _HEAD]
    first_line = lines[0].text if lines and (lines[0].kind == "heading" or _is_caption(lines[0].text)) else ""
    return Document(
        id=name,
        source=name,
        format=format,
        title=title,
        text=text,
        body_start=body_start,
        published_at=_date(name, front, head, f"{title} {first_line}", warnings),
        uri=properties.declared_text(front, "uri", "url"),
        via=properties.declared_channel(front) or ("meeting" if re.search(r"[#!]startmeeting", head) else None),
        tags=properties.declared_tags(front),
        metadata=json.dumps(front, ensure_ascii=False, sort_keys=True),
    )


def _is_caption(line: str) -> bool:
    """A date in an opening sentence is what the note is about, not when it was written."""
    return len(line) < 80 and not line.rstrip().endswith((".", '"', "!", "?"))


def _front_matter(text: str) -> tuple[dict[str, Any], int]:
    block = _FRONT_MATTER.match(text)
    if not block or not _FIRST_KEY.match(block[1]):
        return {}, 0
    first_line = text.count("\n", 0, block.start(1)) + 1
    try:
        # `tags: #plan` would be a YAML comment, which is never what its author meant.
        front = yaml.load(re.sub(r"(?im)^(tags?:[ \t]+)(#\w[^'\n]*)$", r"\1'\2'", block[1].expandtabs(2)), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it has a control character, or is nested too deeply"
        raise UnreadableError(
            f"the front matter is not valid YAML ({cause}). Put values that contain : # [ or * in quotes.",
            first_line + (mark.line if mark else 0),
        ) from None
    if not isinstance(front, dict):
        raise UnreadableError("the front matter is not `key: value` lines. Put a space after each colon.", first_line)
    return front, block.end()


def _date(name: str, front: dict[str, Any], head: str, title: str, warnings: list[Notice]) -> str | None:
    line = _DATE_LINE.search(head)
    written = properties.declared_text(front, "date", "published_at", "published", "created")
    for candidate in filter(None, (written, line and line[1].strip(" *_|"))):
        if day := properties.iso_date(candidate):
            return day
        warnings.append(Notice(name, properties.unreadable_date(candidate)))
    found = find_day(title) or find_day(name)
    return found.isoformat() if found else None
