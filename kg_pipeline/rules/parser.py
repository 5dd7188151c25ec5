"""A rule file cut into its rules and their sections, with the line of every part.

business-rule-engine reads a malformed file without complaint and keeps no line numbers, so it only ever sees
`Block.canonical()`, which it cannot misread.
"""

import ast
import keyword
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from kg_pipeline.schema.errors import KgError, did_you_mean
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

_RULE = re.compile(r"rule\b", re.IGNORECASE)
_HEADER = re.compile(r'rule\s+"(\s*[^"\s][^"]*)"\s*(.*)', re.IGNORECASE)
_PRIORITY = re.compile(r"priority\s+-?[0-9]{1,9}", re.IGNORECASE)
_DESCRIPTION = re.compile(r'description\s+"[^"]*"', re.IGNORECASE)
_ENABLED = re.compile(r"enabled\s+(?a:true|false)", re.IGNORECASE)
_SETTING_AND_MORE = re.compile(
    rf"({_PRIORITY.pattern}|{_DESCRIPTION.pattern}|{_ENABLED.pattern})\s+(?=(?:priority|description|enabled|when)\b)",
    re.IGNORECASE,
)
_INCLUDE = re.compile(r'include\s+"([^"]+)"', re.IGNORECASE)
_KEYWORD = re.compile(r"(when|then|end)\b\s*(.*)", re.IGNORECASE | re.ASCII)
_NEXT = {"rule": "when", "when": "then", "then": "end"}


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


def _without_comment(line: str, place: Place) -> str:
    code = _CODE.match(line)
    assert code  # The pattern matches the empty string.
    if line[code.end() :].startswith(("'", '"')):
        raise place.error("a quote that is never closed", " Text ends on the line where it starts.")
    if unprintable := _UNPRINTABLE.search(code[0].strip()):
        raise place.error(f"an unprintable character (U+{ord(unprintable[0]):04X})", " Remove it.")
    return code[0].strip()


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


@dataclass(frozen=True)
class Block:
    place: Place
    settings: tuple[str, ...]
    condition: Clause
    actions: tuple[Clause, ...]
    is_enabled: bool

    def canonical(self) -> str:
        actions = [action.text for action in self.actions]
        return "\n".join(
            [f'rule "{self.place.rule}"', *self.settings, "when", self.condition.text, "then", *actions, "end"]
        )


@dataclass
class _OpenRule:
    place: Place
    section: str = "rule"
    settings: dict[str, str] = field(default_factory=dict)
    bodies: dict[str, list[Line]] = field(default_factory=lambda: {"when": [], "then": []})

    def read(self, line: Line) -> None:
        while self.section == "rule" and (setting := _SETTING_AND_MORE.match(line.text)):
            self._set(setting[1], self.place.at(line.number))
            line = Line(line.number, line.text[setting.end() :])
        if keyword := _KEYWORD.fullmatch(line.text):
            self._enter(keyword[1].lower(), self.place.at(line.number))
            if not keyword[2]:
                return
            line = Line(line.number, keyword[2])
        place = self.place.at(line.number)
        if self.section == "rule":
            self._set(line.text, place)
        elif self.section == "end":
            raise place.error('stray text after "end"', " Start a comment with #.")
        elif line.text == ":":
            raise place.error(f'a colon after "{self.section}"', " Remove it.")
        else:
            self.bodies[self.section].append(line)

    def _enter(self, keyword: str, place: Place) -> None:
        if keyword != (expected := _NEXT[self.section]):
            raise place.error(f'expected "{expected}" but found "{keyword}"', ' The order is "when", "then", "end".')
        if keyword == "then" and not self.bodies["when"]:
            raise place.error('no condition between "when" and "then"', " To match every decision, write True.")
        if keyword == "end" and not self.bodies["then"]:
            raise place.error('no action between "then" and "end"', ' Write flag("why") or reject("why").')
        self.section = keyword

    def _set(self, text: str, place: Place) -> None:
        word = re.split(r"\W", text.lower())[0]
        if word == "priority" and not _PRIORITY.fullmatch(text):
            raise place.error("a malformed priority", " Write a whole number, as in: priority 10")
        if word == "description" and not _DESCRIPTION.fullmatch(text):
            raise place.error("a malformed description", ' Write it on one line, as in: description "What it is for"')
        if word in ("enabled", "disabled") and not _ENABLED.fullmatch(text):
            raise place.error("a malformed switch", " To turn the rule off, write: enabled false")
        if word not in ("priority", "description", "enabled"):
            hint = did_you_mean(word, ["when", "priority", "description", "enabled"])
            raise place.error(f'expected "when" but found "{text}"', hint)
        if word in self.settings:
            raise place.error(f"a second {'switch' if word == 'enabled' else word}", " Keep one.")
        self.settings[word] = text

    def unfinished(self) -> KgError:
        return self.place.error(f'missing "{_NEXT[self.section]}"', " Each keyword starts a line of its own.")

    def close(self) -> Block:
        actions = tuple(Clause(self.place, lines) for lines in _statements(self.bodies["then"]))
        is_enabled = not self.settings.pop("enabled", "").lower().endswith("false")
        return Block(
            self.place, tuple(self.settings.values()), Clause(self.place, self.bodies["when"]), actions, is_enabled
        )


def blocks(path: str, text: str) -> Iterator[Block]:
    rule: _OpenRule | None = None
    for number, written in enumerate(text.removeprefix("\ufeff").split("\n"), start=1):
        place = rule.place.at(number) if rule else Place(path, number)
        line = Line(number, _without_comment(written, place))
        if not line.text or (rule is None and _INCLUDE.fullmatch(line.text)):
            continue
        if _INCLUDE.fullmatch(line.text):
            raise place.error("an include", " Put it outside any rule.")
        if rule is None and line.text.lower().startswith("include"):
            raise place.error("a malformed include", ' Write it as in: include "../../shared/finance.rules"')
        if _RULE.match(line.text):
            if rule:
                raise rule.unfinished()
            rule = _open(line, place)
        elif rule is None:
            raise place.error(
                f'stray text "{line.text}"', ' A rule starts with: rule "its name". A comment starts with #.'
            )
        else:
            rule.read(line)
        if rule.section == "end":
            yield rule.close()
            rule = None
    if rule:
        raise rule.unfinished()


def includes(path: str, text: str) -> Iterator[tuple[Place, str]]:
    for number, written in enumerate(text.removeprefix("\ufeff").split("\n"), start=1):
        place = Place(path, number)
        if _INCLUDE.match(written.strip()) and (found := _INCLUDE.fullmatch(_without_comment(written, place))):
            yield place, found[1]


def _open(line: Line, place: Place) -> _OpenRule:
    header = _HEADER.fullmatch(line.text)
    if not header:
        name = re.split(r"\spriority\b", line.text[len("rule") :])[0].rstrip().strip(" \t:\"'“”") or "its name"
        raise place.error("a rule needs a name in double quotes", f' Write: rule "{name}"')
    rule = _OpenRule(Place(place.path, line.number, header[1]))
    if header[2]:
        rule.read(Line(line.number, header[2]))
    return rule


def _statements(lines: list[Line]) -> Iterator[list[Line]]:
    """One action a line, unless a bracket is still open."""
    statement: list[Line] = []
    depth = 0
    for line in lines:
        statement.append(line)
        depth += sum((token[0] in _CLOSERS) - (token[0] in _CLOSERS.values()) for token in _TOKEN.finditer(line.text))
        if depth <= 0:
            yield statement
            statement, depth = [], 0
    if statement:
        yield statement
