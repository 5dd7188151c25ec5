"""The Rich Text body of an Outlook mail, as HTML.

Outlook most often keeps a mail's HTML only inside this. The libraries that get it out are under the GPL or the LGPL,
and the others lose what is struck out or hidden.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kg_pipeline.schema import limits
from kg_pipeline.sources.files import UnreadableError

_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?:\\'[0-9a-fA-F]{2}|[^\\{}]+)++"
    r"|\\(?P<symbol>.)|(?P<brace>[{}])",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\'(..)")
_FONT = re.compile(r"\\f(\d{1,10})[^;{}]{0,80}?\\fcharset(\d{1,3})")
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CODE_PAGES |= {186: 1257, 204: 1251, 222: 874, 238: 1250}
"""By a font's character set."""
_CHARSETS = {65001: "utf-8", 20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 51932: "euc-jp", 51949: "euc-kr"}
_CHARSETS |= {50220: "iso-2022-jp", 54936: "gb18030", 10000: "mac-roman"}
_CHARSETS |= {28590 + n: f"iso-8859-{n}" for n in range(1, 16)}
_COLOURS = re.compile(r"\\colortbl([^{}]*)")
_CELL = "\x1f"
_NO_TEXT = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "object", "fldinst", "footnote", "annotation"}
_NO_TEXT |= {part + pages for part in ("header", "footer") for pages in ("", "l", "r", "f")}
_CHARACTERS = {"tab": "\t", "emdash": "—", "endash": "–", "bullet": "•", "lquote": "‘", "rquote": "’"}
_CHARACTERS |= {"ldblquote": "“", "rdblquote": "”", "~": "\xa0", "_": "-", "\\": "\\", "{": "{", "}": "}"}
_CHARACTERS |= {"par": "\n", "line": "\n", "row": "\n", "\n": "\n", "\r": "\n", "cell": _CELL}
_MARKS = {"strike": "s", "striked": "s", "deleted": "del", "v": "span hidden", "super": "sup"}


@dataclass
class _Group:
    code_page: int
    is_skipped: bool = False
    is_tag: bool = False
    """It holds a part of the original HTML."""
    is_rendering: bool = False
    """It only shows in Rich Text what the HTML says."""
    stand_ins: int = 1
    """How many characters follow one in Unicode, for programs that lack it."""
    marks: frozenset[str] = frozenset()
    is_in_table: bool = False
    is_white: bool = False
    is_highlighted: bool = False
    is_tiny: bool = False

    @property
    def is_unseen(self) -> bool:
        """A table's header may have a dark background."""
        return self.is_tiny or (self.is_white and not self.is_highlighted and not self.is_in_table)


def charset_of(code_page: int) -> str:
    return _CHARSETS.get(code_page, f"cp{code_page}")


def is_from_text(rtf: bytes) -> bool:
    """Then it says no more than the plain body does."""
    return b"\\fromtext" in rtf[:200]


def html_of(rtf: bytes) -> str:
    is_html, written = b"\\fromhtml1" in rtf[:200], []
    for text, group in _pieces(rtf.decode("latin-1")):
        if group.is_skipped or (group.is_rendering and not group.is_tag):
            continue
        markup = text if group.is_tag else html.escape(text, quote=False)
        if not is_html:
            for tag in sorted(group.marks | {_MARKS["v"]} if group.is_unseen else group.marks) if text.strip() else ():
                markup = f"<{tag}>{markup}</{tag.split()[0]}>"
            markup = markup.replace("\n", "<br>")
        written.append(markup)
    # Rich Text writes an emoji as two halves.
    whole = "".join(written).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole if is_html else "<br>".join(map(_as_row, whole.split("<br>"))).replace("</table><br><table>", "")


def _as_row(line: str) -> str:
    cells = "".join(f"<td>{cell}</td>" for cell in line.removesuffix(_CELL).split(_CELL))
    return f"<table><tr>{cells}</tr></table>" if _CELL in line else line


def _pieces(rtf: str) -> Iterator[tuple[str, _Group]]:
    declared = re.search(r"\\ansicpg(\d{3,5})", rtf[:200])
    usual = int(declared[1]) if declared else 1252
    fonts = {int(font): _CODE_PAGES.get(int(charset), usual) for font, charset in _FONT.findall(rtf)}
    colours = "".join(_COLOURS.findall(rtf)[:1]).split(";")
    whites = {n for n, colour in enumerate(colours) if colour.count("255") >= 3}
    groups, to_skip, at = [_Group(usual)], 0, 0
    while token := _TOKEN.search(rtf, at):
        group, word, at = groups[-1], token["word"] or token["symbol"], token.end()
        number = int(token["number"] or 1)
        if token["brace"] == "{":
            if len(groups) > limits.DEEPEST_HTML:
                raise UnreadableError(f"{limits.too_deep('its Rich Text', limits.DEEPEST_HTML)} Save the mail as .eml.")
            groups.append(replace(group))
        elif token["brace"]:
            del groups[max(1, len(groups) - 1) :]
            to_skip = 0
        elif word is None:
            # Together, since the second byte of a character may be written as a letter.
            content = _ESCAPE.sub(lambda byte: chr(int(byte[1], 16)), re.sub("[\r\n]", "", token[0])).encode("latin-1")
            yield content[to_skip:].decode(charset_of(group.code_page), "replace"), group
            to_skip = max(0, to_skip - len(content))
        elif word in _CHARACTERS:
            yield " " if group.is_in_table and word in ("par", "line") else _CHARACTERS[word], group
        elif word == "cf":
            group.is_white = number in whites
        elif word in ("highlight", "cb", "chcbpat", "cbpat"):
            group.is_highlighted = bool(number) and number not in whites
        elif word == "u":
            yield chr(number % 0x10000), group
            to_skip = group.stand_ins
        elif word == "bin":
            at += max(number, 0)
        elif word == "f":
            group.code_page = fonts.get(number, usual)
        elif word == "*" and rtf.startswith("\\htmltag", at):
            group.is_tag, group.code_page = True, usual
        else:
            _set(group, word, number)


def _set(group: _Group, word: str, number: int) -> None:
    if word == "*" or word in _NO_TEXT:
        group.is_skipped = True
    elif word == "htmlrtf":
        group.is_rendering = bool(number)
    elif word == "uc":
        group.stand_ins = max(number, 0)
    elif word in _MARKS:
        group.marks = group.marks | {_MARKS[word]} if number else group.marks - {_MARKS[word]}
    elif word in ("intbl", "pard"):
        group.is_in_table = word == "intbl"
    elif word == "fs":
        group.is_tiny = number <= 2
    elif word == "nosupersub":
        group.marks -= {"sup"}
    elif word == "plain":
        group.marks, group.is_white, group.is_tiny = frozenset(), False, False
