"""OpenDocument text, as it reads with every tracked change accepted. It gives what the same document gives in Word."""

import re
from collections.abc import Iterator
from html import escape

import odfdo
from odfdo import Element
from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import office
from kg_pipeline.sources.formats.html import markdown
from kg_pipeline.sources.formats.word_styles import QUOTE
from kg_pipeline.sources.marks import BOXES, with_boxes
from kg_pipeline.sources.readers import Source

_KIND = office.Kind("Word", "document", ".odt")
_UNSAID = re.compile(
    r"office:(?:annotation|forms|binary-data)|svg:(?:title|desc)|draw:(?:image|object)|table:table-columns?"
    r"|text:(?:tracked-changes|table-of-content|.*-decls|.*-source|placeholder|ruby-text|number|script|hidden-paragraph)"
)
_GAPS = {"text:s": " ", "text:tab": " ", "text:line-break": "<br>"}
_TAGS = {"table:table": "table", "table:table-row": "tr", "text:list-item": "li"}
_SHAPES = re.compile(r"draw:(?:frame|custom-shape|rect|ellipse|caption|g)")
_HEADING = re.compile(r"Title|Heading (\d)")
_UNKNOWN = "unknown"
_MOST_REPEATS = 100_000
"""Of cells, in all of a document. A writer repeats only a few, and those are empty."""

_Look = dict[str, str]
"""Properties of text, by their names in a style."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if office.is_skipped(source, _KIND):
        return
    with office.unpacked(source.content, _KIND) as parts:
        if b"encryption-data" in parts.get("META-INF/manifest.xml", b""):
            raise _KIND.locked
        page = LexborHTMLParser(_Converter(odfdo.Document(office.packed(parts))).html())
    if page.body and (text := markdown(page.body)):
        yield source.name, with_turns(office.document(source, text, office.declared(parts)), source.warnings)


def _given(element: Element, name: str) -> str:
    return element.get_attribute_string(name) or ""


class _Styles:
    def __init__(self, *roots: Element) -> None:
        self._styles = {
            (_given(one, "style:family") or "list", _given(one, "style:name")): one
            for root in roots
            for one in root.get_elements("//style:style|//style:default-style|//text:list-style")
        }
        self._looks: dict[tuple[str, str], _Look] = {}

    def _lineage(self, family: str, name: str) -> dict[str, Element]:
        line: dict[str, Element] = {}
        while (family, name) in self._styles and name not in line:
            line[name] = self._styles[family, name]
            name = _given(line[name], "style:parent-style-name")
        return line

    def look(self, family: str, name: str) -> _Look:
        """With the names of the style and its parents as `names`."""
        if (family, name) not in self._looks:
            line = self._lineage(family, name)
            look = {"names": "\n".join(line).replace("_20_", " ")} if family == "paragraph" else {}
            for group in (group for style in reversed(line.values()) for group in style.children):
                look |= {key: str(value) for key, value in group.attributes.items() if value != "transparent"}
            self._looks[family, name] = look
        return self._looks[family, name]

    def level(self, name: str, depth: int) -> Element | None:
        """How a list marks its items at this depth."""
        levels = self._styles["list", name].children if ("list", name) in self._styles else []
        return next((one for one in levels if _given(one, "text:level") == str(depth)), None)


class _Converter:
    def __init__(self, document: odfdo.Document) -> None:
        content, styles = document.content.root, document.styles.root
        [self._body] = content.get_elements("office:body/office:text")
        self._styles = _Styles(styles, content)
        self._notes: list[str] = []
        self._boxes = {
            _given(one, name): _given(one, "form:current-state") == "checked"
            for one in self._body.get_elements("office:forms//form:checkbox")
            for name in ("form:id", "xml:id")
        }
        deletions = self._body.get_elements("text:tracked-changes/text:changed-region[text:deletion]")
        self._deletions = {_given(one, name) for one in deletions for name in ("text:id", "xml:id")}
        self._repeats_left = _MOST_REPEATS
        self._deleting: set[str] = set()
        # A cover's drawing may lie behind white text.
        is_covered = any(root.get_elements("//*[@style:run-through='background']") for root in (content, styles))
        pages = styles.get_elements("//style:page-layout-properties[@fo:background-color!='transparent']")
        self._paper = _UNKNOWN if is_covered else _given(pages[0], "fo:background-color") if pages else "#ffffff"

    def html(self) -> str:
        body = self._inside(self._body, {"fo:background-color": self._paper})
        # Notes come last, but are no part of the last section, which may be "Decisions".
        heading = "<h2>Notes</h2>" if self._notes and re.search(r"<h\d>", body) else ""
        return f"{body}{heading}<ol>{''.join(f'<li>{note}</li>' for note in self._notes)}</ol>"

    def _inside(self, element: Element, look: _Look) -> str:
        pieces = [self._words(element.text, look)]
        for inner in element.children:
            pieces += self._html(inner, look), self._words(inner.tail, look)
        return "".join(pieces)

    def _words(self, text: str | None, look: _Look) -> str:
        if not text or self._deleting or look.get("text:display") == "none":
            return ""
        text = escape(with_boxes(text, look.get("style:font-name", "")))
        if not text.strip():
            return text
        css = f"color:{look.get('fo:color', '')};background:{look['fo:background-color']}"
        text = f'<span style="{escape(css)};font-size:{escape(look.get("fo:font-size", ""))}">{text}</span>'
        is_raised = re.match(r"super|[1-9]\d", look.get("style:text-position", ""))
        return f"<s>{text}</s>" if _is_struck(look) else f"<sup>{text}</sup>" if is_raised else text

    def _html(self, element: Element, look: _Look) -> str:
        match tag := element.tag:
            case "text:p" | "text:h":
                return self._paragraph(element, look)
            case "text:span":
                own = self._styles.look("text", _given(element, "text:style-name"))
                # As in Word, a black highlight blacks out words that have no colour of their own.
                return self._inside(
                    element, ({"fo:color": "#000000"} if "fo:background-color" in own else {}) | look | own
                )
            case "text:list":
                return self._list(element, look)
            case "table:table-cell":
                return self._cell(element, look)
            case "table:table-header-rows":
                return self._inside(element, look | {"cell": "th"})
            case "text:note":
                if self._words("said", look).startswith(("<span", "<sup")):
                    plain = {"fo:background-color": self._paper}
                    self._notes += [self._inside(body, plain) for body in element.get_elements("text:note-body")]
                return ""
            case "text:change-start":
                self._deleting |= self._deletions & {_given(element, "text:change-id")}
            case "text:change-end":
                self._deleting.discard(_given(element, "text:change-id"))
            case "draw:control" if (name := _given(element, "draw:control")) in self._boxes:
                return self._words("☒" if self._boxes[name] else "☐", look)
            case "field:fieldmark" if _given(element, "field:type").endswith("FORMCHECKBOX"):
                is_ticked = element.get_elements("*[@field:name='Checkbox_Checked'][@field:value='true']")
                return self._words("☒" if is_ticked else "☐", look)
        if _UNSAID.fullmatch(tag) or tag == "table:covered-table-cell" or _is_hidden(element):
            return ""
        if _SHAPES.fullmatch(tag):
            is_hidden = look.get("text:display") == "none"
            return "" if is_hidden else self._inside(element, {"fo:background-color": _UNKNOWN})
        if tag in ("table:table", "table:table-row", "text:section"):
            name = _given(element, tag.partition(":")[0] + ":style-name")
            look = look | self._styles.look(tag.partition(":")[2], name)
        inner = _GAPS.get(tag) or self._inside(element, look)
        if tag == "text:list-item" and look.get("box"):
            inner = _checked(inner, look["box"])
        return f"<{_TAGS[tag]}>{inner}</{_TAGS[tag]}>" if tag in _TAGS else inner

    def _paragraph(self, element: Element, look: _Look) -> str:
        if element.get_elements(".//text:hidden-paragraph[@text:is-hidden='true']"):
            return ""
        look = look | self._styles.look("paragraph", _given(element, "text:style-name"))
        inner, names = self._inside(element, look), look["names"].split("\n")
        styled = next(filter(None, map(_HEADING.fullmatch, names[:2])), None)
        if element.tag == "text:h" or styled:
            level = min(max(int(_given(element, "text:outline-level") or (styled and styled[1]) or 1), 1), 6)
            return f"<h{level}>{inner}</h{level}>"
        return f"<blockquote><p>{inner}</p></blockquote>" if any(map(QUOTE.fullmatch, names)) else f"<p>{inner}</p>"

    def _list(self, element: Element, look: _Look) -> str:
        name, depth = _given(element, "text:style-name") or look.get("list", ""), int(look.get("depth", 0)) + 1
        level = self._styles.level(name, depth)
        tag = "ol" if level is not None and level.tag.endswith("number") else "ul"
        box = ""
        if level is not None:
            fonts = (_given(one, key) for one in level.children for key in ("style:font-name", "fo:font-family"))
            box = with_boxes(_given(level, "text:bullet-char"), " ".join(fonts), is_bullet=True)
        inner = self._inside(element, look | {"list": name, "depth": str(depth), "box": box if box in BOXES else ""})
        # Numbered headings are stored as a list.
        return re.sub("</?li>", "", inner) if re.match(r"\s*<li>\s*<h\d", inner) else f"<{tag}>{inner}</{tag}>"

    def _cell(self, element: Element, look: _Look) -> str:
        inner = self._inside(element, look | self._styles.look("table-cell", _given(element, "table:style-name")))
        columns, rows, repeats = (
            int(_given(element, f"table:number-{name}") or 1)
            for name in ("columns-spanned", "rows-spanned", "columns-repeated")
        )
        tag = look.get("cell", "td")
        # Only what is short is repeated, since repeats within repeats would multiply the text.
        self._repeats_left -= (more := max(min(repeats - 1, limits.WIDEST_SHEET), 0))
        if self._repeats_left < 0:
            raise UnreadableError(f"its tables repeat more than the limit of {_MOST_REPEATS:,} cells. Split it.")
        again = f"<{tag}>{inner if len(inner) < 300 else ''}</{tag}>" * more
        return f"<{tag} colspan={columns} rowspan={rows}>{inner}</{tag}>{again}"


def _is_struck(look: _Look) -> bool:
    return look.get("style:text-line-through-style", "none") != "none"


def _is_hidden(element: Element) -> bool:
    given = {key: str(value).lower() for key, value in element.attributes.items()}
    is_on = given.get("text:is-hidden") == "true" or given.get("loext:showing-place-holder") == "true"
    return is_on or "none" in (given.get("text:display"), given.get("draw:display")) or "collapse" in given.values()


def _checked(item: str, box: str) -> str:
    """A checklist's item with its bullet written out. Such lists strike an item out to tick it."""
    own, *below = re.split("(?=<[uo]l>)", item, maxsplit=1)
    if "<s>" in own and "<span" not in re.sub("<s>.*?</s>", "", own):
        own, box = re.sub("</?s>", "", own), "☑"
    return f"{box} {own}{''.join(below)}" if "<span" in own else item
