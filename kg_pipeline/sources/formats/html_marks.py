"""The marks of a parsed page: what is hidden, struck or raised, and the state of each box."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kg_pipeline.sources.styles import Style, colour, is_legible, mark_of, style_of

RAISED = "\x02"
"""Stands on both sides of raised words until their neighbours are known."""

_MAY_BE_MARKED = "[style],[class],[id],[hidden],[role],s,strike,del,sup,font[color]"
_SIMPLE_SELECTOR = re.compile(r"([a-z][a-z0-9]*)?([.#][A-Za-z_][\w-]*)")
_INHERITED = ("color", "font-size", "visibility")
_TICKED = re.compile(r"(?:^| )(?:(?:is-|task-)?(?:checked|done|completed?)|checkbox-on|to-do-children-checked)(?: |$)")
_UNTICKED = re.compile(r"(?:^| )(?:unchecked|checkbox-off)(?: |$)")
_TASK_LIST = re.compile(r"(?i)task-?list|to-?do|check-?list")


def apply_marks(root: LexborNode) -> None:
    """Takes out what nobody would read as said, and puts `RAISED` around what is raised."""
    sheet = _Sheet(root.parser)
    gone: list[LexborNode] = []
    lifted: list[LexborNode] = []
    for node in {node.mem_id: node for node in root.css(_MAY_BE_MARKED)}.values():
        style = sheet.style_of(node)
        mark = mark_of(node.tag or "", node.attributes, style)
        if mark == "hidden" or (mark == "struck" and not _is_ticked_off(node)):
            # A cell stays, empty, so that those after it keep their headings.
            cells = [*node.iter()] if node.tag == "tr" else [node] if node.tag in ("td", "th") else []
            gone += [part for cell in cells for part in cell.iter(include_text=True)] if cells else [node]
        elif mark == "raised":
            lifted.append(node)
        elif not style.keys().isdisjoint(_INHERITED):
            gone += sheet.illegible(node, style)
    inner = {one.mem_id for node in lifted for one in node.css("*") if one.mem_id != node.mem_id}
    for node in lifted:
        if node.mem_id not in inner:
            node.insert_before(RAISED)
            node.insert_after(RAISED)
    remove(gone)


def remove(nodes: list[LexborNode]) -> None:
    # Only unlinked, since a later node of the list may be inside an earlier one.
    for node in {node.mem_id: node for node in nodes if node.tag != "body"}.values():
        node.decompose(recursive=False)


def box_of(node: LexborNode) -> bool | None:
    """Whether the element is a ticked box, or an item that has one. None if it is neither."""
    given = node.attributes
    if node.tag == "input":
        return "checked" in given if (given.get("type") or "").lower() == "checkbox" else None
    if state := given.get("data-checked") or given.get("aria-checked") or given.get("data-task-state"):
        return state.lower() in ("true", "done")
    names = f"{given.get('class') or ''} {given.get('data-list') or ''}"
    if node.tag != "li" and "checkbox-o" not in names:
        return None
    if _TICKED.search(names):
        return True
    around = node.parent.attributes.get("class") or "" if node.parent else ""
    return False if _UNTICKED.search(names) or "data-inline-task-id" in given or _TASK_LIST.search(around) else None


def _is_ticked_off(node: LexborNode) -> bool:
    """Checklists strike out the whole of an item that is done."""
    for outer in _outward(node, 4):
        if outer.tag == "li":
            boxes = [outer, *outer.css("input,[class*=checkbox-o]")[:1]]
            lists = "".join(one.text() for one in outer.iter() if one.tag in ("ul", "ol"))
            is_whole = "".join(outer.text().split()) in ("".join((node.text() + more).split()) for more in ("", lists))
            return is_whole and any(map(box_of, boxes))
    return False


def _outward(node: LexborNode | None, most: int) -> Iterator[LexborNode]:
    while node is not None and node.is_element_node and (most := most - 1) >= 0:
        yield node
        node = node.parent


class _Sheet:
    """The page's own rules for single classes and ids, on every medium. What another rule may undo is left out."""

    def __init__(self, page: LexborHTMLParser) -> None:
        # With no doctype, a browser ignores the case of classes and ids.
        document = page.root and page.root.parent
        self._fold = str if document and any(node.tag == "-doctype" for node in document.iter()) else str.lower
        self._rules: dict[str, Style] = {}
        self._knows_backgrounds = page.css_first("link[rel~=stylesheet i]") is None
        undone: dict[str, set[str]] = {}
        for selector, style, is_always in _rules_of(page):
            if simple := is_always and _SIMPLE_SELECTOR.fullmatch(selector):
                self._rules.setdefault((simple[1] or "") + self._fold(simple[2]), {}).update(style)
                continue
            self._knows_backgrounds &= not any(name.startswith("background") for name in style)
            for name in re.findall(r"[.#][A-Za-z_][\w-]*", selector):
                if not mark_of("", {}, style):
                    undone.setdefault(self._fold(name), set()).update(style)
        for selector, style in self._rules.items():
            for name in undone.get(selector.lstrip("abcdefghijklmnopqrstuvwxyz0123456789"), ()):
                style.pop(name, None)

    def style_of(self, node: LexborNode) -> Style:
        given = node.attributes
        style = {"color": ink} if node.tag == "font" and (ink := given.get("color")) else {}
        if paper := given.get("bgcolor") or given.get("background"):
            style["background"] = paper
        if self._rules:
            for name in [*(f".{one}" for one in (given.get("class") or "").split()), f"#{given.get('id') or ''}"]:
                for selector in (self._fold(name), f"{node.tag}{self._fold(name)}"):
                    style |= self._rules.get(selector, {})
        return style | style_of(own) if (own := given.get("style")) else style

    def illegible(self, top: LexborNode, style: Style) -> Iterator[LexborNode]:
        """The texts that are too small or too faint to read. Mail is often laid out in cells of font size 0."""
        background = self._background(top) if "color" in style else None
        pending = [] if is_legible(style, background) else [(top, style, background)]
        while pending:
            node, style, background = pending.pop()
            for child in node.iter(include_text=True):
                if child.is_text_node and (child.text_content or "").strip():
                    yield child
                elif child.is_element_node:
                    own = self.style_of(child)
                    inner = style | own, _paper(own) or background
                    pending += [] if is_legible(*inner) else [(child, *inner)]

    def _background(self, node: LexborNode) -> str | None:
        papers = (_paper(self.style_of(outer)) for outer in _outward(node, 40))
        return next(filter(None, papers), "#ffffff" if self._knows_backgrounds else None)


def _paper(style: Style) -> str | None:
    paper = colour(style.get("background-image") or style.get("background-color") or style.get("background", ""))
    return None if paper in ("", "none", "transparent") else paper


def _rules_of(page: LexborHTMLParser) -> Iterator[tuple[str, Style, bool]]:
    """Each selector with its style, and whether that holds on every medium."""
    for sheet in page.css("style"):
        depth, selectors = 0, ""
        is_always = (sheet.attributes.get("media") or "all").lower() in ("all", "screen")
        for piece, brace in re.findall(r"([^{}]*)([{}]|$)", sheet.text().replace("<!--", "")):
            if brace == "{":
                depth, selectors = depth + 1, piece.rpartition("*/")[2].rpartition(";")[2]
            elif brace:
                style = style_of(piece)
                yield from ((one.strip(), style, is_always and depth == 1) for one in selectors.split(",")[:200])
                depth, selectors = max(depth - 1, 0), ""
