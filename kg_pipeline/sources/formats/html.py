"""HTML as light Markdown, with only what a reader would take as said. Pages, mail and Word all come this way."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kg_pipeline.sources.formats.html_marks import RAISED, apply_marks, box_of, remove
from kg_pipeline.sources.marks import Run, said
from kg_pipeline.sources.tables import Cell, table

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


def _keep_what_is_said(root: LexborNode) -> None:
    apply_marks(root)
    remove(root.css(_NO_TEXT))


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
            return (
                words if (words := node.text_content or "") == RAISED else re.sub(r"\s+", " ", _DROPPED.sub("", words))
            )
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
    if node.is_element_node and (is_ticked := box_of(node)) is not None and not text.lstrip().startswith(tuple(_BOXES)):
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
                )
                for cell in row.iter()
                if cell.tag in ("td", "th")
            ]
            rows.append(cells)
    return "".join(_rendered(one, walk.deeper()) for one in node.iter() if one.tag == "caption") + table(rows)


def _one_line(text: str) -> str:
    return " ".join(_tidy(text).replace(_INDENT, " ").split())


def _tidy(text: str) -> str:
    if RAISED in text:
        text = said(Run(words, "raised" if n % 2 else None) for n, words in enumerate(text.split(RAISED)))
    if _EDGE in text:
        text = re.sub(rf"\n?(?: *+{_EDGE})+", "\n", text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.split("\n"))).strip()
