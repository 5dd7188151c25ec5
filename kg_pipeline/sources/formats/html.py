"""HTML as light Markdown, with only what a reader would take as said. Pages, mail and Word all come this way."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kg_pipeline.schema import limits
from kg_pipeline.sources.marks import Cell, Run, Style, colour, is_legible, mark_of, said, style_of, table

_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/<>]*+)[^<>]*+>",
    re.IGNORECASE | re.DOTALL,
)
_EMPTY = re.compile(r"area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr")
_ENDED_BY_THE_NEXT = frozenset({"a", "dd", "dt", "li", "option", "p", "td", "th", "tr"})
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")
_LISTS = ("dl", "ol", "table", "ul")

_RAISED = "\x02"
"""Stands on both sides of raised words until their neighbours are known."""

_HAD_STRUCK = "data-kg-struck"
_MAY_BE_MARKED = "[style],[class],[id],[hidden],[role],s,strike,del,sup,font[color]"
_SIMPLE_SELECTOR = re.compile(r"([a-z][a-z0-9]*)?([.#][A-Za-z_][\w-]*)")
_INHERITED = ("color", "font-size", "visibility")
_TICKED = re.compile(r"(?:^| )(?:(?:is-|task-)?(?:checked|done|completed?)|checkbox-on|to-do-children-checked)(?: |$)")
_UNTICKED = re.compile(r"(?:^| )(?:unchecked|checkbox-off)(?: |$)")
_TASK_LIST = re.compile(r"(?i)task-?list|to-?do|check-?list")

_NO_TEXT = "script,style,noscript,template,svg,canvas,iframe,object,audio,video,button,select,textarea,dialog,rt"
_UNSEEN = "[aria-hidden=true],.sr-only,.visually-hidden,.screen-reader-text"
_FURNITURE = (
    "nav,[role=navigation],[role=banner],[role=contentinfo],[role=search],[role=dialog],[role=complementary],"
    ".navbar,.navbox,.breadcrumb,.breadcrumbs,.skip-link,.cookie-banner,#cookie-banner,.noprint,"
    ".headerlink,.mw-editsection,sup.reference,li.interlanguage-link,.catlinks,header ul,header label"
)
_MARGINS = "header,footer,aside,#header,#footer,#sidebar,.sidebar,.footer,.nav,#nav,.menu,#menu"
_BLOCK = re.compile(
    r"p|div|section|article|main|header|footer|aside|blockquote|figure|figcaption|address|details|summary|form"
    r"|fieldset|center|hr|dl|dt|dd|li|caption|table|tr|td|th"
)
_LAID_OUT = "td :is(table,h1,h2,blockquote),:is(th,caption) table"
# Gmail indents with a blockquote that has no bar.
_INDENTED = re.compile(r"(?i)(?<![\w-])border\s*:\s*none(?!.*border-left)")
_DEEPEST = 120
# These stand for indentation and for the edge of a line while other white space is collapsed.
_INDENT, _EDGE = "\0", "\x01"
_DROPPED = re.compile(r"[\0-\x08\xad\u200b\ufeff]")
_BOXES = {"☐": "[ ]", "☑": "[x]", "☒": "[x]"}
_BOX = re.compile(rf"(?m)^((?:> )*{_INDENT}*)(?:- |\d+\. )?(?:([☐☑☒])\ufe0f?\s*)+(?=\S)(?!.*[☐☑☒])")


def line_too_deep(markup: str) -> int | None:
    """The line on which more elements are open than the limit allows. An estimate, exact for well-formed pages.

    It is told before parsing, since the parser's time grows with the square of the depth.
    """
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


def _keep_what_is_said(root: LexborNode) -> None:
    """Takes out what nobody would read as said, and puts `_RAISED` around what is raised."""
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
            for outer in _outward(node, 8) if mark == "struck" else ():
                if outer.tag in ("td", "th"):
                    outer.attrs[_HAD_STRUCK] = ""
        elif mark == "raised":
            lifted.append(node)
        elif not style.keys().isdisjoint(_INHERITED):
            gone += sheet.illegible(node, style)
    inner = {one.mem_id for node in lifted for one in node.css("*") if one.mem_id != node.mem_id}
    for node in lifted:
        if node.mem_id not in inner:
            node.insert_before(_RAISED)
            node.insert_after(_RAISED)
    remove(gone)
    remove(root.css(_NO_TEXT))


def remove(nodes: list[LexborNode]) -> None:
    # Only unlinked, since a later node of the list may be inside an earlier one.
    for node in {node.mem_id: node for node in nodes if node.tag != "body"}.values():
        node.decompose(recursive=False)


def _box_of(node: LexborNode) -> bool | None:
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
            return is_whole and any(map(_box_of, boxes))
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


class _Walk(NamedTuple):
    is_mail: bool
    depth: int = 0

    def deeper(self) -> "_Walk":
        return _Walk(self.is_mail, self.depth + 1)


def main_text(page: LexborHTMLParser) -> str:
    """The page's own text. This takes the rest out of `page`."""
    if (body := page.body) is None:
        return ""
    remove(body.css(f"{_UNSEEN},{_FURNITURE}"))
    _keep_what_is_said(body)
    # Inside an article, a header holds its title and its byline.
    kept = {node.mem_id for node in body.css(":is(article,main,[role=main],section) :is(header,footer)")}
    remove([node for node in body.css(_MARGINS) if node.mem_id not in kept and not node.css_first("main,article,h1")])
    articles = body.css("article")
    roots = [body.css_first("main,[role=main]"), articles[0] if len(articles) == 1 else None]
    # A lone article may be a mere teaser beside the real text.
    least = len("".join(body.text().split())) / 4
    return _written(next((root for root in roots if root and len("".join(root.text().split())) > least), body), False)


def markdown(root: LexborNode, *, is_mail: bool = False) -> str:
    """In mail a `<div>` is a line and not a paragraph, and nothing is a heading or code."""
    _keep_what_is_said(root)
    return _written(root, is_mail)


def _written(root: LexborNode, is_mail: bool) -> str:
    text = with_items(_tidy(_inside(root, _Walk(is_mail)))).replace(_INDENT, " ")
    return text + "\n" if text else ""


def with_items(text: str) -> str:
    """Each line that starts with its only box as an item of a checklist."""
    return _BOX.sub(lambda box: f"{box[1]}- {_BOXES[box[2]]} ", text)


def _inside(node: LexborNode, walk: _Walk) -> str:
    if walk.depth > _DEEPEST:
        return " ".join(_DROPPED.sub("", node.text(separator=" ")).split())
    walk = walk.deeper()
    return "".join([_rendered(child, walk) for child in node.iter(include_text=True)])


def _rendered(node: LexborNode, walk: _Walk) -> str:
    match tag := node.tag or "":
        case "-text":
            words = node.text_content or ""
            return words if words == _RAISED else re.sub(r"\s+", " ", _DROPPED.sub("", words))
        case "br":
            return "\n"
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            title = _one_line(_inside(node, walk))
            mark = "" if walk.is_mail else "#" * int(tag[1])
            return f"\n\n{mark} {title}\n\n" if title else ""
        case "ul" | "ol":
            return f"\n\n{_list(node, walk)}\n\n"
        case "pre":
            code = _DROPPED.sub("", node.text()).strip().replace(" ", _INDENT)
            return f"\n\n{code}\n\n" if walk.is_mail else f"\n\n```\n{code}\n```\n\n"
        case "blockquote" if not _INDENTED.search(node.attributes.get("style") or ""):
            quoted = _tidy(_inside(node, walk))
            return "\n\n" + "\n".join(f"> {line}" for line in quoted.split("\n") if quoted) + "\n\n"
        # Old pages and mail lay themselves out with tables.
        case "table" if node.attributes.get("role") != "presentation" and not node.css_first(_LAID_OUT):
            return f"\n\n{_table(node, walk)}\n\n"
    text = _inside(node, walk)
    if (
        node.is_element_node
        and (is_ticked := _box_of(node)) is not None
        and not text.lstrip().startswith(tuple(_BOXES))
    ):
        text = f"{'☑' if is_ticked else '☐'} {text.lstrip()}"
    if tag == "div" and walk.is_mail:
        return f"{_EDGE}{text}{_EDGE}"
    return f"\n\n{text}\n\n" if _BLOCK.fullmatch(tag) else text


def _list(node: LexborNode, walk: _Walk) -> str:
    lines: list[str] = []
    number = 0
    for item in node.iter(include_text=True):
        parts = [line for line in _tidy(_rendered(item, walk.deeper())).split("\n") if line]
        if len(parts) > 1 and parts[0] in _BOXES:
            parts[:2] = [" ".join(parts[:2])]
        if parts and item.tag == "li":
            number += 1
            lines.append((f"{number}. " if node.tag == "ol" else "- ") + parts.pop(0))
        lines += [_INDENT * 2 + part for part in parts]
    return "\n".join(lines)


def _table(node: LexborNode, walk: _Walk) -> str:
    def span(cell: LexborNode, name: str) -> int:
        written = (cell.attributes.get(name) or "").strip()
        return int(written) if re.fullmatch(r"[0-9]{1,5}", written) else 1

    rows = []
    for group in (one for one in node.iter() if one.tag in ("thead", "tbody", "tfoot")):
        members = [one for one in group.iter() if one.tag == "tr"]
        for n, row in enumerate(members):
            # A span ends with its group of rows, and 0 means all of it.
            left = len(members) - n
            cells = [
                Cell(
                    _tidy(_inside(cell, walk.deeper())).replace(_INDENT, " "),
                    max(span(cell, "colspan"), 1),
                    min(span(cell, "rowspan") or left, left),
                    cell.tag == "th",
                    _HAD_STRUCK in cell.attributes and not cell.text().strip(),
                )
                for cell in row.iter()
                if cell.tag in ("td", "th")
            ]
            rows.append(cells)
    return "".join(_rendered(one, walk.deeper()) for one in node.iter() if one.tag == "caption") + table(rows)


def _one_line(text: str) -> str:
    return " ".join(_tidy(text).replace(_INDENT, " ").split())


def _tidy(text: str) -> str:
    if _RAISED in text:
        text = said(Run(words, "raised" if n % 2 else None) for n, words in enumerate(text.split(_RAISED)))
    if _EDGE in text:
        text = re.sub(rf"\n?(?: *+{_EDGE})+", "\n", text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.split("\n"))).strip()
