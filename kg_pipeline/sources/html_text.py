"""HTML as light Markdown: headings, paragraphs, lists, tables and code, and only what a reader would see."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

_NO_TEXT = "script,style,noscript,template,svg,canvas,iframe,object,audio,video,button,select,textarea,dialog,del,s,rt"
_HIDDEN = "[hidden]:not([hidden=until-found]),[aria-hidden=true],.sr-only,.visually-hidden,.screen-reader-text"
_FURNITURE = (
    "nav,[role=navigation],[role=banner],[role=contentinfo],[role=search],[role=dialog],[role=complementary],"
    ".navbar,.navbox,.breadcrumb,.breadcrumbs,.skip-link,.cookie-banner,#cookie-banner,.noprint,"
    ".headerlink,.mw-editsection,sup.reference,li.interlanguage-link,.catlinks,header ul,header label"
)
_MARGINS = "header,footer,aside,#header,#footer,#sidebar,.sidebar,.footer,.nav,#nav,.menu,#menu"
_INVISIBLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0(?![.\d])")
_BLOCK = re.compile(
    r"p|div|section|article|main|header|footer|aside|blockquote|figure|figcaption|address|details|summary|form"
    r"|fieldset|center|hr|dl|dt|dd|li|caption|table|tr|td|th"
)
_LAID_OUT = "td :is(table,h1,h2),:is(th,caption) table"
_DEEPEST = 120
_INDENT = "\0"
"""Stands for indentation while other white space is collapsed. The parser lets no such character through."""


def main_text(page: LexborHTMLParser) -> str:
    """The page's own text. This takes the rest out of `page`."""
    if (body := page.body) is None:
        return ""
    hidden = ",".join([_NO_TEXT, _HIDDEN, _FURNITURE])
    styled = [node for node in body.css("[style]") if _INVISIBLE.search(node.attributes.get("style") or "")]
    # Not as selectors, each of which would be tried on every element.
    if names := set(_hidden_by_stylesheet(page)):
        # With no doctype, a browser ignores the case of classes and ids.
        document = page.root and page.root.parent
        fold = str if document and any(node.tag == "-doctype" for node in document.iter()) else str.lower
        names = set(map(fold, names))
        styled += [node for node in body.css("[class],[id]") if not names.isdisjoint(map(fold, _selectors_of(node)))]
    _remove([*body.css(hidden), *styled])
    # Inside an article, a header holds its title and its byline.
    kept = {node.mem_id for node in body.css(":is(article,main,[role=main],section) :is(header,footer)")}
    _remove([node for node in body.css(_MARGINS) if node.mem_id not in kept and not node.css_first("main,article,h1")])
    articles = body.css("article")
    roots = [body.css_first("main,[role=main]"), articles[0] if len(articles) == 1 else None]
    # A lone article may be a mere teaser beside the real text.
    least = len("".join(body.text().split())) / 4
    return markdown(next((root for root in roots if root and len("".join(root.text().split())) > least), body))


def markdown(root: LexborNode) -> str:
    text = _tidy(_inside(root, 0)).replace(_INDENT, " ")
    return text + "\n" if text else ""


def _hidden_by_stylesheet(page: LexborHTMLParser) -> Iterator[str]:
    """Single classes and ids that the page's own styles hide on every medium, and never show again."""
    verdicts: dict[str, bool] = {}
    for sheet in page.css("style:not([media])"):
        depth, selectors = 0, ""
        for piece, brace in re.findall(r"([^{}]*)([{}]|$)", sheet.text()):
            if brace == "{":
                depth, selectors = depth + 1, piece.rpartition("*/")[2]
            elif brace:
                hides = bool(_INVISIBLE.search(piece))
                for selector in map(str.strip, selectors.split(",")):
                    for name in re.findall(r"[.#][A-Za-z_][A-Za-z0-9_-]*", selector):
                        if hides and depth == 1 and name == selector:
                            verdicts.setdefault(name, True)
                        elif not hides and "display" in piece:
                            verdicts[name] = False
                depth, selectors = max(depth - 1, 0), ""
    return (name for name, is_hidden in verdicts.items() if is_hidden)


def _selectors_of(node: LexborNode) -> list[str]:
    given = node.attributes
    return [f"#{given.get('id') or ''}", *(f".{name}" for name in (given.get("class") or "").split())]


def _remove(nodes: list[LexborNode]) -> None:
    # Only unlinked, since a later node of the list may be inside an earlier one.
    for node in {node.mem_id: node for node in nodes if node.tag != "body"}.values():
        node.decompose(recursive=False)


def _inside(node: LexborNode, depth: int) -> str:
    if depth > _DEEPEST:
        return " ".join(node.text(separator=" ").split())
    return "".join([_rendered(child, depth + 1) for child in node.iter(include_text=True)])


def _rendered(node: LexborNode, depth: int) -> str:
    match tag := node.tag or "":
        case "-text":
            return re.sub(r"\s+", " ", re.sub("[\xad\u200b\ufeff]", "", node.text_content or ""))
        case "br":
            return "\n"
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            title = _one_line(_inside(node, depth))
            return f"\n\n{'#' * int(tag[1])} {title}\n\n" if title else ""
        case "ul" | "ol":
            return f"\n\n{_list(node, depth)}\n\n"
        case "pre":
            return f"\n\n```\n{node.text().strip().replace(' ', _INDENT)}\n```\n\n"
        # Old pages and mail lay themselves out with tables.
        case "table" if node.attributes.get("role") != "presentation" and not node.css_first(_LAID_OUT):
            return f"\n\n{_table(node, depth)}\n\n"
        case "input" if node.attributes.get("type") == "checkbox" and node.parent and node.parent.tag == "li":
            return "[x] " if "checked" in node.attributes else "[ ] "
    text = _inside(node, depth)
    return f"\n\n{text}\n\n" if _BLOCK.fullmatch(tag) else text


def _list(node: LexborNode, depth: int) -> str:
    lines: list[str] = []
    number = 0
    for item in node.iter(include_text=True):
        parts = [line for line in _tidy(_rendered(item, depth + 1)).split("\n") if line]
        if parts and item.tag == "li":
            number += 1
            lines.append((f"{number}. " if node.tag == "ol" else "- ") + parts.pop(0))
        lines += [_INDENT * 2 + part for part in parts]
    return "\n".join(lines)


def _table(node: LexborNode, depth: int) -> str:
    rows = []
    for row in node.css("tr"):
        cells = []
        for cell in row.iter():
            span = cell.attributes.get("colspan") or ""
            cells.append(_inside(cell, depth + 1))
            cells += [""] * (int(span) - 1 if re.fullmatch(r"[0-9]{1,2}", span) else 0)
        if any(map(str.strip, cells)):
            rows.append(cells)
    caption = "".join(_rendered(one, depth + 1) for one in node.iter() if one.tag == "caption")
    if all(len(cells) == 1 for cells in rows):
        return caption + "\n\n".join(cells[0] for cells in rows)
    lines = ["| " + " | ".join(_one_line(cell).replace("|", "/") for cell in cells) + " |" for cells in rows]
    return caption + "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]])


def _one_line(text: str) -> str:
    return " ".join(text.replace(_INDENT, " ").split())


def _tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.split("\n"))).strip()
