"""A rule file cut into its rules and their sections, with the line of every part.

business-rule-engine reads a malformed file without complaint and keeps no line numbers, so it only ever sees
`Block.canonical()`, which it cannot misread.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kg_pipeline.rules.clauses import Clause, Line, Place, bracket_depth, without_comment
from kg_pipeline.schema.errors import KgError, did_you_mean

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
        line = Line(number, without_comment(written, place))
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
        if _INCLUDE.match(written.strip()) and (found := _INCLUDE.fullmatch(without_comment(written, place))):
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
        depth += bracket_depth(line.text)
        if depth <= 0:
            yield statement
            statement, depth = [], 0
    if statement:
        yield statement
