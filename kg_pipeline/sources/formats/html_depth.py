"""How deeply HTML nests, told before it is parsed, since the parser's time grows with the square of that."""

import re
from collections import defaultdict

from kg_pipeline.schema import limits

_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/<>]*+)[^<>]*+>",
    re.IGNORECASE | re.DOTALL,
)
_EMPTY = re.compile(r"area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr")
_ENDED_BY_THE_NEXT = frozenset({"a", "dd", "dt", "li", "option", "p", "td", "th", "tr"})
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")
_LISTS = ("dl", "ol", "table", "ul")


def line_too_deep(markup: str) -> int | None:
    """The line on which more elements are open than the limit allows. An estimate, exact for well-formed pages."""
    if markup.count("<") <= limits.DEEPEST_HTML:
        return None
    opened: list[str] = []
    depths: dict[str, list[int]] = defaultdict(lambda: [-1])
    for tag in _TAG.finditer(markup):
        if not tag[3] or _EMPTY.fullmatch(name := tag[3].lower()):
            continue
        # Any heading's end tag ends any heading.
        name = "h1" if name in _HEADINGS else name
        last = depths[name][-1]
        if tag[2] or (name in _ENDED_BY_THE_NEXT and last > max(depths[one][-1] for one in _LISTS)):
            while 0 <= last < len(opened):
                depths[opened.pop()].pop()
        # Only in a drawing or a formula does /> close an element.
        if not tag[2] and not (tag[0].endswith("/>") and max(depths["svg"][-1], depths["math"][-1]) >= 0):
            depths[name].append(len(opened))
            opened.append(name)
        if len(opened) > limits.DEEPEST_HTML:
            return markup.count("\n", 0, tag.start()) + 1
    return None
