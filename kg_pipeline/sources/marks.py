"""Struck, hidden and raised text, boxes and tables, as any format marks them, and what they then say.

Every reader leaves that question to this module.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from kg_pipeline.text.columns import is_voided

Mark = Literal["struck", "hidden", "raised"]

_NOTE_MARK = re.compile(r"[\s,;–-]*(?:[\[(]?(?:\d{1,3}[a-z]?|[a-z]|[ivx]{1,4}|[*†‡§¶]{1,3})[\])]?(?:[\s,;–-]+|$))+")
_BRACKETED = re.compile(r"\s*(?:\[[^\[\]]{1,40}\]\s*)+")
_UNIT = re.compile(r"(?:(?<![\w$€£¥])|(?<=\d))(?:[kcm]?m|ft|yd)$")
_MONEY = re.compile(r"[$€£¥] ?\d[\d,]*(?:\.\d+)? ?[A-Za-z]?$")
_BASE = re.compile(r"(?:[×x*·] ?10|(?<![\w.,$€£¥])(?:10|2))$")
_CENTS = re.compile(r"0\d|[59]0|[479]9|[2-9]5")
_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")

Style = dict[str, str]
"""CSS declarations in lower case, by property."""

_TAGS: dict[str, Mark] = {"s": "struck", "strike": "struck", "del": "struck", "sup": "raised"}
_NOTE_LINK = re.compile(r"(?i)(?:foot|end)note-?(?:ref|anchor)|noteref")
_LENGTH = re.compile(r"-?(?:\d+\.?\d*|\.\d+)")
_COLOURS = {"white": "#ffffff", "black": "#000000", "window": "#ffffff"}

# The check boxes of the Wingdings fonts, which Word and its PDFs store under the codes of letters.
_WINGDINGS = {
    "wingdings": {**dict.fromkeys([0x6F, 0x70, 0x71, 0x72, 0xA8], "☐"), 0x78: "☒", 0xFD: "☒", 0xFE: "☑"},
    "wingdings2": {0x2A: "☐", 0xA3: "☐", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
}
BOXES = ("☐", "☑", "☒")

_WIDEST = 200
"""Columns that a span may reach into."""


class Run(NamedTuple):
    text: str
    mark: Mark | None = None


def said(runs: Iterable[Run]) -> str:
    """Without what is struck, hidden or a note mark."""
    shown = (run for run in runs if run.mark in (None, "raised"))
    joined = [Run("".join(run.text for run in group), mark) for mark, group in groupby(shown, lambda run: run.mark)]
    pieces = []
    for n, run in enumerate(joined):
        before, after = joined[n - 1].text if n else "", joined[n + 1].text if n + 1 < len(joined) else ""
        pieces.append(raised(before[-24:], run.text, after[:1]) if run.mark else run.text)
    return "".join(pieces)


def raised(before: str, words: str, after: str) -> str:
    """What raised words say between their neighbours. A note mark says nothing, and never lengthens a number."""
    mark, money = words.strip(), _MONEY.search(before)
    gap = " " if words[-1:].isspace() else ""
    if money and re.fullmatch(r"[^.]*\d", money[0]) and _CENTS.fullmatch(mark):
        return f".{mark}{gap}"
    is_power = _BASE.search(before) or (_UNIT.search(before) and mark in ("2", "3"))
    if is_power and not money and re.fullmatch(r"-?\d{1,3}", mark):
        return mark.translate(_SUPERSCRIPT) + gap
    if mark.isdigit() and after in ("/", "⁄"):
        return f" {mark}"
    if len(mark) < 60 and (_NOTE_MARK.fullmatch(mark) or _BRACKETED.fullmatch(mark)):
        return gap or " " * (before[-1:].isalnum() and after.isalnum())
    return f" {words}" if mark[:1].isdigit() else words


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


def with_boxes(text: str, font: str, *, is_bullet: bool = False) -> str:
    """The text with a box for each code that this font draws as one. A symbol font's codes may start at U+F000."""
    name = re.search(r"wingdings\d?", font.casefold().replace(" ", ""))
    boxes = _WINGDINGS.get(name[0], {}) if name else {}
    if is_bullet and 0x71 in boxes:
        # The shadowed squares are stock bullets, and make no checklist.
        boxes = boxes | {0x71: "•", 0x72: "•"}
    return text.translate(boxes | {0xF000 + code: box for code, box in boxes.items()})


class Cell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1
    is_heading: bool = False
    is_struck: bool = False
    """All that it held is struck out."""


def table(rows: Iterable[list[Cell]]) -> str:
    """A cell that spans rows stands in each of them. A title above the header goes above the table."""
    grid = [row for row in _placed(rows) if any(cell.text.strip() for cell in row)]
    titles = []
    while grid and (len(grid[0]) == 1 or grid[0][0].columns >= len(grid[0])):
        titles.append(grid.pop(0)[0].text)
    # Under a heading that spans columns, the next row names each of them.
    while len(grid) > 2 and _is_second_header(*grid[:2]):
        upper, lower = grid[:2]
        grid[:2] = [[below if below.text.strip() else above for above, below in zip(upper, lower, strict=True)]]
    header = [cell.text for row in grid[:1] for cell in row]
    grid[1:] = [row for row in grid[1:] if not is_voided(header, (n for n, cell in enumerate(row) if cell.is_struck))]
    lines = ["| " + " | ".join(" ".join(cell.text.split()).replace("|", "/") for cell in row) + " |" for row in grid]
    body = "\n".join([lines[0], "|" + " --- |" * len(grid[0]), *lines[1:]]) if grid else ""
    return "\n\n".join([*titles, body])


def _is_second_header(upper: list[Cell], lower: list[Cell]) -> bool:
    is_parted = any(cell.columns > 1 for cell in upper) and len(upper) == len(lower)
    return is_parted and (all(cell.is_heading for cell in lower if cell.text) or any(cell.rows > 1 for cell in upper))


def _placed(rows: Iterable[list[Cell]]) -> Iterable[list[Cell]]:
    above: dict[int, Cell] = {}
    for cells in rows:
        row, column = dict(above), 0
        for cell in cells:
            while column in row:
                column += 1
            row[column] = cell
            covered = range(column + 1, min(column + cell.columns, _WIDEST))
            row |= {at: cell._replace(text="", columns=1) for at in covered if at not in row}
        yield [row.get(at, Cell("")) for at in range(max(row, default=-1) + 1)]
        # What is repeated is cut, since a long cell over many rows would multiply the text.
        above = {at: one._replace(rows=one.rows - 1, text=one.text[:2000]) for at, one in row.items() if one.rows > 1}
