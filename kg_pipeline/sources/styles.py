"""What an HTML element's tag and style do to its words."""

import re
from collections.abc import Mapping

from kg_pipeline.sources.marks import Mark

Style = dict[str, str]
"""CSS declarations in lower case, by property."""

_TAGS: dict[str, Mark] = {"s": "struck", "strike": "struck", "del": "struck", "sup": "raised"}
_NOTE_LINK = re.compile(r"(?i)(?:foot|end)note-?(?:ref|anchor)|noteref")
_LENGTH = re.compile(r"-?(?:\d+\.?\d*|\.\d+)")
_COLOURS = {"white": "#ffffff", "black": "#000000", "window": "#ffffff"}


def style_of(declarations: str) -> Style:
    pairs = (one.partition(":") for one in re.sub(r"(?s)/\*.*?(?:\*/|$)", "", declarations.lower()).split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, colon, value in pairs if colon}


def mark_of(tag: str, attributes: Mapping[str, str | None], style: Style) -> Mark | None:
    """One that holds for all that is inside the element."""
    if _is_hidden(style) or ("hidden" in attributes and attributes["hidden"] != "until-found"):
        return "hidden"
    if "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", ""):
        return "struck"
    is_note_link = tag in ("a", "span") and _NOTE_LINK.search(f"{attributes.get('class')} {attributes.get('role')}")
    return _TAGS.get(tag) or ("raised" if is_note_link or style.get("vertical-align") == "super" else None)


def is_legible(style: Style, background: str | None) -> bool:
    """By the properties that an inner element may set again. `background` is None where it is not known."""
    ink = colour(style.get("color", ""))
    if ink == "transparent" or (ink and ink == background) or style.get("visibility") in ("hidden", "collapse"):
        return False
    size = style.get("font-size", "")
    return _length(size) != 0 and not (size.endswith(("px", "pt")) and _length(size) < 2)


def colour(written: str) -> str:
    """In one spelling, for comparing."""
    written = written.strip().lower()
    if channels := re.fullmatch(r"rgba?\((\d{1,3})\W+(\d{1,3})\W+(\d{1,3})(?:[\s,/]+([\d.]+)%?)?\s*\)", written):
        if channels[4] and _length(channels[4]) == 0:
            return "transparent"
        return "#" + "".join(f"{int(one):02x}" for one in channels.groups()[:3])
    if re.fullmatch(r"#[0-9a-f]{3}", written):
        return "#" + "".join(digit * 2 for digit in written[1:])
    return _COLOURS.get(written, written)


def _is_hidden(style: Style) -> bool:
    if not style:
        return False
    if style.get("display") == "none" or style.get("mso-hide") == "all" or _length(style.get("opacity", "")) == 0:
        return True
    sizes = (_length(style.get(name, "")) for name in ("height", "max-height", "width", "max-width"))
    offsets = (_length(style.get(name, "")) for name in ("left", "top", "text-indent", "margin-left"))
    return (style.get("overflow") == "hidden" and 0 in sizes) or any(offset <= -999 for offset in offsets)


def _length(value: str) -> float:
    """Without its unit. Not a number if there is none, so that it meets no condition."""
    number = _LENGTH.match(value)
    return float(number[0] if number else "nan")
