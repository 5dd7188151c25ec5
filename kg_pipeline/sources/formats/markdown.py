"""Markdown and plain text: one document a file, whose text is the whole file."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns, without_direct_messages
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.sources.formats import captions
from kg_pipeline.sources.readers import Source, title_of
from kg_pipeline.sources.spoken import without_asides
from kg_pipeline.text.markdown import lines_of, plain_spaces, readable

_FRONT_MATTER = re.compile(r"\s*?^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIRST_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*[\"']?\w[\w .-]*[\"']?[ \t]*:")
_STRAY_READERS = re.compile(
    r"(?i)\s*(?:#.*\n\s*)?(?:readers[ \t]*:[ \t]*\[|[-–—]{2,}[ \t]*\n(?:[\w -]+:.*\n|[ \t-].*\n){0,50}?readers[ \t]*:)"
)
_READERS = re.compile(r"(?im)^readers?[ \t]*:.*\n(?:(?:[ \t]|- ).*\n)*")
_INLINE_FIELD = re.compile(r"(?:[-*] )?[*_]{0,2}(\w[\w -]{0,40}?)[*_]{0,2}:: +(\S.*)")
_TEMPLATES = re.compile(r"(?i)(?:^|/)[\W\d_]*templates?/")
_PLACEHOLDER = re.compile(r"\{\{ ?(?:date|time|title)\b[^{}\n]{0,60}\}\}|<%[^%]{1,500}%>")
_NULL = ("null", "Null", "NULL", "~")


class _TextLoader(yaml.BaseLoader):
    """Every scalar but a null stays text, so that `no` is no boolean and an impossible date no crash."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        # Aliases let a few lines expand to gigabytes.
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="a value starts with *, and aliases are not read", problem_mark=mark)
        if self._depth >= limits.DEEPEST and not self.check_event(yaml.ScalarEvent):
            raise UnreadableError(f"{limits.too_deep('the front matter')} Flatten it.", mark.line)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        is_null = isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULL
        return None if is_null else super().construct_object(node, deep)

    def construct_scalar(self, node: Any) -> str:
        # JSON writers escape an emoji as two halves, which YAML leaves apart.
        return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(source: Source) -> Iterator[tuple[str, Document]]:
    text, direct = without_direct_messages(decode(source.content))
    if direct:
        source.skipped.append(
            Notice(f"{source.name} ({direct:,})", "direct messages of a Zoom chat, which are private")
        )
    if _TEMPLATES.search(source.name) and _PLACEHOLDER.search(text):
        source.skipped.append(Notice(source.name, "a template"))
    elif captions.are_captions(text):
        yield from captions.read(source)
    elif text.strip():
        yield source.name, read_note(source.name, source.format, text, source.warnings)


def read_note(name: str, format: str, text: str, warnings: list[Notice]) -> Document:
    front, body_start = _front_matter(text)
    if format == "markdown" and ":: " in text:
        declared = {str(key).casefold() for key in front}
        front |= {key: value for key, value in _inline_fields(text, body_start) if key.casefold() not in declared}
    head = without_asides(text[body_start : body_start + properties.HEAD])
    lines = [line for line in lines_of(head) if line.kind != "blank"]
    heading = next((readable(line.title) for line in lines if line.kind == "heading" and line.level == 1), "")
    title = properties.declared_text(front, "title") or heading or title_of(name)
    first_line = lines[0].text if lines and (lines[0].kind == "heading" or _is_caption(lines[0].text)) else ""
    document = Document(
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
    return with_turns(document, warnings)


def readers_in(front_matter: str) -> str:
    """As a document's metadata, from front matter whose other keys may not be YAML."""
    return json.dumps(_front_matter(f"---\n{''.join(_READERS.findall(front_matter))}---\n")[0], ensure_ascii=False)


def _inline_fields(text: str, body_start: int) -> list[tuple[str, str]]:
    """Dataview's `key:: value` lines, last first, so that the first of a repeated key stands."""
    fields = (_INLINE_FIELD.fullmatch(line.text) for line in lines_of(text, body_start) if line.kind != "code")
    return [(field[1], field[2].strip()) for field in fields if field and field[2].strip() not in _NULL][::-1]


def _is_caption(line: str) -> bool:
    """A date in an opening sentence is what the note is about, not when it was written."""
    return len(line) < 80 and not line.rstrip().endswith((".", '"', "!", "?"))


def _front_matter(text: str) -> tuple[dict[str, Any], int]:
    block = _FRONT_MATTER.match(text)
    if not block or not _FIRST_KEY.match(written := plain_spaces(block[1])):
        if _STRAY_READERS.match(text, 0, properties.HEAD):
            raise UnreadableError(
                "this names readers, but is no front matter. Put it at the very top, between two lines of ---.", 1
            )
        return {}, 0
    first_line = text.count("\n", 0, block.start(1)) + 1
    if len(block[1]) > limits.LONGEST_FRONT_MATTER:
        cause = limits.too_long("the front matter", len(block[1]), limits.LONGEST_FRONT_MATTER)
        raise UnreadableError(f"{cause} Move its data to another file.", first_line)
    try:
        # `tags: #plan` would be a YAML comment, which is never what its author meant.
        front = yaml.load(
            re.sub(r"(?im)^((?:tags?|readers?):[ \t]+)(#\w[^'\n]*)$", r"\1'\2'", written.expandtabs(2)), _TextLoader
        )
    except UnreadableError as error:
        raise UnreadableError(str(error), first_line + (error.line or 0)) from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it has a control character"
        raise UnreadableError(
            f"the front matter is not valid YAML ({cause}). Put values that contain : # [ or * in quotes.",
            first_line + (mark.line if mark else 0),
        ) from None
    if not isinstance(front, dict):
        raise UnreadableError("the front matter is not `key: value` lines. Put a space after each colon.", first_line)
    return {"null" if key is None else key: value for key, value in front.items()}, block.end()


def _date(name: str, front: dict[str, Any], head: str, title: str, warnings: list[Notice]) -> str | None:
    written = properties.declared_text(front, "date", "published_at", "published", "created")
    day = properties.first_date(dict.fromkeys([written, properties.date_line(head)]), name, warnings)
    return day or properties.day_in(title, name)
