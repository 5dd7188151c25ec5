"""What stands in a text and is not said: struck and hidden words, comments and note marks.

Markdown and plain text are stored as they were written, so these are blanked, and every other word keeps its offset.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from kg_pipeline.sources.marks import raised
from kg_pipeline.sources.styles import is_legible, mark_of, style_of
from kg_pipeline.text.markdown import lines_of, without_code
from kg_pipeline.text.markup import CODE_SPAN, STRUCK

Span = tuple[int, int]

_MAY_HAVE_ANY = re.compile(r"~|<[A-Za-z!]|\^|\u0336|ed to [\"“]|ing to [\"“]")
_UNSAID = re.compile(
    r"(?:[^\n\u0336]\u0336 ?)+|\[\^[^\]\s]{1,40}\](?!:)|(?<=[\d%])\^\d{1,3}\^"
    # Zoom repeats the message that is answered.
    r"|\b(?:Replying|Reacted) to [\"“][^\n]{0,300}[\"”](?: with \S+)?(?=[ \t]*(?:\n|$))"
)
_TICKED = re.compile(r"(?:\[[xX]\]|[☑☒])[ \t]+$")
_TAG = re.compile(r"(?s)<!--(?:(?!<!--).)*?-->|<(/?)([A-Za-z][A-Za-z0-9]*)((?:\s[^<>]{0,1000})?)>")
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")


def without_asides(text: str) -> str:
    if not _MAY_HAVE_ANY.search(text):
        return text
    prose = without_code(lines_of(text)) if "```" in text or "~~~" in text else text
    prose = CODE_SPAN.sub(lambda code: "x" * len(code[0]), prose)
    return blanked(text, [*_struck(prose), *(found.span() for found in _UNSAID.finditer(prose)), *_tagged(prose)])


def blanked(text: str, spans: list[Span], kept: str = "\n") -> str:
    """With a space for each letter in the spans, but for those in `kept`."""
    pieces, at = [], 0
    for start, end in sorted(spans):
        if end > at:
            start = max(start, at)
            pieces += [text[at:start], "".join(one if one in kept else " " for one in text[start:end])]
            at = end
    return "".join(pieces) + text[at:]


def _struck(prose: str) -> Iterator[Span]:
    for found in STRUCK.finditer(prose):
        start, end = found.span()
        # Checklists strike out the whole of an item that is done.
        if _TICKED.search(prose[max(start - 8, 0) : start]) and prose[end : end + 80].partition("\n")[0].strip() == "":
            yield from ((start + one.start(), start + one.end()) for one in re.finditer("^~+|~+$", found[0]))
        else:
            yield start, end


def _tagged(prose: str) -> Iterator[Span]:
    """HTML in Markdown. A tag that is never closed is more often talk of that tag."""
    opened: dict[str, list[re.Match[str]]] = defaultdict(list)
    for tag in _TAG.finditer(prose):
        if not tag[2]:
            yield tag.span()
        elif not tag[1]:
            opened[tag[2].lower()].append(tag)
        elif opened[name := tag[2].lower()]:
            first = opened[name].pop()
            given = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(first[3])}
            style = style_of(given.get("style", ""))
            mark = mark_of(name, given, style)
            if mark == "raised":
                words = _TAG.sub("", prose[first.end() : min(tag.start(), first.end() + 500)])
                before, after = prose[max(first.start() - 24, 0) : first.start()], prose[tag.end() : tag.end() + 1]
                # Digits that stayed, behind the spaces left for the tags, would read as another number.
                is_unsaid = words.strip().isdigit() or not raised(before, words, after).strip()
            else:
                is_unsaid = bool(mark) or name in ("script", "style") or not is_legible(style, None)
            if is_unsaid:
                yield first.start(), tag.end()
