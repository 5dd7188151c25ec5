"""How a run of Word's text looks, once its own formatting, its styles and the document's defaults are put together."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

from kg_pipeline.sources.marks import BOXES, with_boxes

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WHITE, UNKNOWN = "FFFFFF", "unknown"
QUOTE = re.compile(r"(?i)(?:intense |block ?)?quot(?:e|ations?)|block text")
"""The names of the styles of quotations."""
_HIGHLIGHTS = {"white": WHITE, "black": "000000"}


class Setting(NamedTuple):
    """What a run takes from the things that it lies in."""

    background: str
    table_style: str | None = None
    paragraph_style: str | None = None
    is_placeholder: bool = False


class Look(NamedTuple):
    is_hidden: bool
    is_struck: bool
    is_raised: bool
    font: str


def value(element: Element | None, path: str, attribute: str = "val") -> str | None:
    """The attribute of the descendant at a path such as "pPr/pStyle"."""
    found = child(element, path)
    return None if found is None else found.get(W + attribute)


def child(element: Element | None, path: str) -> Element | None:
    for name in path.split("/"):
        element = None if element is None else element.find(W + name)
    return element


def is_on(switch: Element | None) -> bool:
    return switch is not None and switch.get(W + "val") not in ("0", "false", "off")


def number(text: str | None, default: float = 0) -> float:
    """Sizes are in half points, unless they name their unit, as they may in Strict files."""
    found = re.fullmatch(r"(-?\d+(?:\.\d+)?)(pt)?", text or "")
    return float(found[1]) * (2 if found[2] else 1) if found else default


def shaded(shadings: Iterable[Element | None], behind: str) -> str:
    """The colour of the first shading that is given, or else what is behind it."""
    shading = next((one for one in shadings if one is not None), None)
    if shading is None or shading.get(W + "val") == "nil":
        return behind
    if shading.get(W + "val", "clear") != "clear":
        return UNKNOWN
    fill = shading.get(W + "fill", "auto")
    return fill if fill != "auto" else UNKNOWN if shading.get(W + "themeFill") else behind


class Styles:
    def __init__(self, styles: Element, numbering: Element) -> None:
        self._styles = {one.get(W + "styleId"): one for one in styles.findall(W + "style")}
        self._defaults = child(styles, "docDefaults/rPrDefault/rPr")
        self.usual = next(
            (
                name
                for name, one in self._styles.items()
                if one.get(W + "type") == "paragraph" and one.get(W + "default") in ("1", "true", "on")
            ),
            None,
        )
        """The style of a paragraph that names none."""
        self._inherited: dict[tuple[str | None, str], Element | None] = {}
        lists = {one.get(W + "abstractNumId"): one for one in numbering.findall(W + "abstractNum")}
        self._levels = {
            (one.get(W + "numId"), level.get(W + "ilvl")): level
            for one in numbering.findall(W + "num")
            for level in (*lists.get(value(one, "abstractNumId"), one).iter(W + "lvl"), *one.iter(W + "lvl"))
        }

    def lineage(self, name: str | None) -> list[Element]:
        """The style, and those that it is based on."""
        line: dict[str, Element] = {}
        while name is not None and name in self._styles and name not in line:
            line[name] = self._styles[name]
            name = value(line[name], "basedOn")
        return [*line.values()]

    def inherited(self, name: str | None, path: str) -> Element | None:
        if (name, path) not in self._inherited:
            given = (child(style, path) for style in self.lineage(name))
            self._inherited[name, path] = next((one for one in given if one is not None), None)
        return self._inherited[name, path]

    def look(self, own: Element | None, setting: Setting) -> Look:
        """`own` is the run's direct formatting."""
        names = value(own, "rStyle"), setting.paragraph_style, setting.table_style

        def levels(name: str) -> list[Element | None]:
            return [
                child(own, name),
                *(self.inherited(one, f"rPr/{name}") for one in names),
                child(self._defaults, name),
            ]

        def nearest(name: str) -> Element | None:
            return next((one for one in levels(name) if one is not None), None)

        def given(name: str, attribute: str = "val") -> str:
            return "" if (found := nearest(name)) is None else found.get(W + attribute, "")

        def toggled(name: str) -> bool:
            # Styles of different kinds undo each other (ECMA-376, 17.7.3).
            direct, *styles, default = levels(name)
            return is_on(direct) if direct is not None else is_on(default) or sum(map(is_on, styles)) % 2 == 1

        background, ink = shaded(levels("shd"), setting.background), given("color")
        if (highlight := given("highlight")) not in ("", "none"):
            background = _HIGHLIGHTS.get(highlight, UNKNOWN)
            # The automatic colour turns white on dark shading, but not under a highlight.
            ink = "000000" if ink in ("", "auto") else ink
        is_unseen = _is_alike(ink, background) or number(given("sz"), 20) <= 2
        return Look(
            is_hidden=setting.is_placeholder or is_unseen or toggled("vanish") or is_on(nearest("specVanish")),
            is_struck=toggled("strike") or is_on(nearest("dstrike")),
            is_raised=given("vertAlign") == "superscript" or number(given("position")) >= 6,
            font=given("rFonts", "ascii"),
        )

    def box(self, paragraph: Element, style: str | None) -> str | None:
        """The check box that the paragraph has for a bullet."""
        listed = child(paragraph, "pPr/numPr")
        listed = self.inherited(style, "pPr/numPr") if listed is None else listed
        level = self._levels.get((value(listed, "numId"), value(listed, "ilvl") or "0"))
        bullet = value(level, "lvlText") or ""
        drawn = with_boxes(bullet, value(level, "rPr/rFonts", "ascii") or "", is_bullet=True)
        return drawn if drawn in BOXES else None


def _is_alike(ink: str, background: str) -> bool:
    if not re.fullmatch(r"[0-9A-Fa-f]{6} [0-9A-Fa-f]{6}", f"{ink} {background}"):
        return False
    return all(abs(a - b) <= 8 for a, b in zip(bytes.fromhex(ink), bytes.fromhex(background), strict=True))
