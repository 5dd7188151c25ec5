"""The text of one condition or action: its comments, its slips of spelling, and the line of each part."""

import ast
import keyword
import re
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.limits import DEEPEST

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_CODE = re.compile(rf"""(?:{_STRING}|[^#"'])*""")
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})"
    r"|(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"|(?P<percent>(?:[0-9]*+\.)?[0-9]++\s*%(?!\s*[0-9]))"
    r"|(?P<grouped>[0-9]{1,3}(?:,0[0-9]{2})(?:,[0-9]{3})*\b)"
    r"|(?P<number>\.?[0-9][\w.]*)|(?P<word>\w+)|[=!<>]=|=[<>]|<>|&&|\|\||\S"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SPELLINGS = {
    **{"=": "==", "=>": ">=", "=<": "<=", "<>": "!=", "≥": ">=", "≤": "<=", "≠": "!="},
    **{"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not"},
    **{word.upper(): word for word in ("and", "or", "not", "in", "is")},
    **{"true": "True", "false": "False", "none": "None", "null": "None"},
}


class Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class Place:
    path: str
    line: int
    rule: str = ""

    def at(self, line: int) -> "Place":
        return replace(self, line=line)

    def error(self, problem: str, hint: str = "") -> KgError:
        """`hint` is a sentence with its leading space, as `did_you_mean` gives."""
        within = f' in rule "{self.rule}"' if self.rule else ""
        return KgError(f"{self.path}:{self.line}: {problem}{within}.{hint}")


def without_comment(line: str, place: Place) -> str:
    code = _CODE.match(line)
    assert code  # The pattern matches the empty string.
    if line[code.end() :].startswith(("'", '"')):
        raise place.error("a quote that is never closed", " Text ends on the line where it starts.")
    if unprintable := _UNPRINTABLE.search(code[0].strip()):
        raise place.error(f"an unprintable character (U+{ord(unprintable[0]):04X})", " Remove it.")
    return code[0].strip()


def bracket_depth(text: str) -> int:
    """How many more brackets the text opens than it closes."""
    return sum((token[0] in _CLOSERS) - (token[0] in _CLOSERS.values()) for token in _TOKEN.finditer(text))


class Clause:
    """Lines joined into one expression. The brackets around it stop the engine from reading `end_date` as `end`."""

    def __init__(self, place: Place, lines: Sequence[Line]) -> None:
        self.text = f"({' '.join(line.text for line in lines)})"
        self._place = place
        self._lines = lines
        self._starts = list(accumulate((len(line.text) + 1 for line in lines[:-1]), initial=1))

    def parse(self, text: str) -> ast.expr:
        """The syntax tree of this clause's `text`, as the engine handed it back."""
        self._check_brackets()
        self._check_tokens()
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text, mode="eval").body
        except SyntaxError as error:
            offset = (error.offset or 1) - 1
            where = f'at "{rest[:30]}"' if (rest := text[offset:-1].strip()) else "at the end of the line"
            raise self._at(offset).error(f"a syntax error {where}") from None
        except (RecursionError, MemoryError, ValueError):
            raise self._at(0).error("an expression too large to read", " Split it into several rules.") from None

    def error(self, node: ast.expr, problem: str, hint: str = "") -> KgError:
        # The syntax tree counts UTF-8 bytes.
        return self._at(len(self.text.encode()[: node.col_offset].decode())).error(problem, hint)

    def written(self, node: ast.expr) -> str:
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def _at(self, offset: int) -> Place:
        return self._place.at(self._lines[max(bisect_right(self._starts, offset) - 1, 0)].number)

    def _tokens(self) -> list[re.Match[str]]:
        return list(_TOKEN.finditer(self.text, 1, len(self.text) - 1))

    def _check_brackets(self) -> None:
        opened: list[re.Match[str]] = []
        for token in self._tokens():
            if token[0] in _CLOSERS:
                opened.append(token)
                if len(opened) > DEEPEST:
                    raise self._at(token.start()).error(f"brackets nested more than {DEEPEST} deep", " Use fewer.")
            elif token[0] in _CLOSERS.values() and not (opened and _CLOSERS[opened.pop()[0]] == token[0]):
                raise self._at(token.start()).error(f'a "{token[0]}" that closes nothing')
        if opened:
            raise self._at(opened[-1].start()).error(f'a "{opened[-1][0]}" that is never closed')

    def _check_tokens(self) -> None:
        after_value = False
        for token in self._tokens():
            place = self._at(token.start())
            if slip := _slip(token):
                raise place.error(*slip)
            is_value = token.lastgroup is not None and not keyword.iskeyword(token[0])
            # Python would join two strings with no comma between them into one.
            if is_value and after_value:
                raise place.error(
                    f"something is missing before {token[0]}", ' Add "and", "or", an operator or a comma.'
                )
            after_value = is_value or token[0] in _CLOSERS.values()


def _slip(token: re.Match[str]) -> tuple[str, str] | None:
    """A spelling that people bring from prose or from other languages, and its fix."""
    text = token[0]
    problem = f'cannot read "{text}"'
    if text in _SPELLINGS:
        return problem, f' Write "{_SPELLINGS[text]}".'
    if token.lastgroup == "percent":
        return problem, f" A percentage is a fraction: write {Decimal(text[:-1].strip()) / 100:f}."
    if token.lastgroup == "date":
        return "a date without quotes", f' Write "{text}".'
    if token.lastgroup == "grouped":
        return problem, f" Write {text.replace(',', '')}."
    if text in ("$", "€", "£", "¥"):
        return problem, ' Write the bare number, and test the currency apart: currency == "USD".'
    if text in ("“", "”", "‘", "’"):
        return problem, " Use straight quotes."
    return None
