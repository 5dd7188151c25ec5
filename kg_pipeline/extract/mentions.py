"""Mentions that need no model: speakers, the people that minutes list, and identifiers."""

import re
from collections.abc import Iterator

from kg_pipeline.extract.blocks import Block, Page
from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.schema.findings import Findings, Mention, Relation
from kg_pipeline.text import english
from kg_pipeline.text.blocks import Span, trimmed
from kg_pipeline.text.identifiers import IDENTIFIER, identifiers_in
from kg_pipeline.text.markers import Role, role_of

_RELATIONS: dict[Role | None, str | None] = {"attended": "ATTENDED", "chaired": "CHAIRED", "absent": None}
_ROLL = re.compile(r"([^\W\d][\w ()-]{2,24}?)\s*(?::|\+)\s+|[#!](chair)s?\s+")
_WORD = r"[^\W\d_][\w'’\u0300-\u036f-]*\.?"
_PERSON = re.compile(rf"[\s@]*(?:(?:Dr|Mr|Mrs|Ms|Prof)\.? )?({_WORD}(?: {_WORD}){{0,4}})\s*(?=$|[-–—(\[<@:/|])")
_INITIALS = re.compile(r"\s*\(([A-Z]{2,4})\)")
_SEPARATOR = re.compile(r"\([^()]*\)|([,;\n]|\sand\s|\s&\s)")

_IDENTIFIER = re.compile(
    r"`(?P<quoted>[@$.]{0,2}[A-Za-z_][\w./:-]{1,78}\w)(?:\(\))?`|`[^`\n]*`"
    r"|(?<![\w./@#:=-])(?:(?P<bare>[A-Za-z]\w*(?:\.\w+)*(?=\(\))|[A-Za-z][A-Za-z0-9]+(?:_[A-Za-z0-9]+)+)"
    r"|(?P<camel>[a-z]{3,}(?:[A-Z][a-z]{2,})+|(?:[A-Z][a-z]{2,}){2,}))(?![\w@/]|\.\w)"
)
# Quoted as code, but a language's words and not the name of anything.
_KEYWORDS = english.words(
    """true false null none nil undefined nan this self new var let const def class function return import export
    async await for while else try catch finally throw yield static void int str string bool and not with super"""
)


def find_people(page: Page, found: Findings) -> None:
    for block in page.blocks:
        roll = _ROLL.match(page.plain, block.start, block.end)
        if roll and (role := role_of(roll[1] or roll[2])) in _RELATIONS:
            entries = _entries(page.plain, roll.end(), block.end, by_space=bool(roll[2]))
        elif block.role in _RELATIONS and block.kind in ("item", "text") and not block.named:
            role, entries = block.role, _entries(page.plain, block.start, block.end)
            # After the name on an item come the person's post and employer.
            entries = entries[:1] if block.kind == "item" and len(entries) < 4 else entries
        else:
            role, entries = None, _with_initials(page.plain, block)
        for start, end in entries:
            for person in _person(page.plain, start, end, found):
                if relation := _RELATIONS.get(role):
                    found.relations.append(Relation(person, relation, None, start, end, CONFIDENCE))
        if block.speaker and (block.in_turn or block.role != "tasks"):
            found.mention(block.speaker)


def find_attendance(page: Page, found: Findings) -> None:
    """Whoever speaks in a meeting was at it."""
    placed = [block.speaker for block in page.blocks if block.speaker and block.speaker.start is not None]
    for speaker in reversed({one.name: one for one in reversed(placed)}.values()):
        relation = Relation(found.mention(speaker), "ATTENDED", None, speaker.start, speaker.end, speaker.confidence)
        found.relations.append(relation)


def _entries(plain: str, start: int, end: int, by_space: bool = False) -> list[Span]:
    if by_space:
        return [word.span() for word in re.compile(r"[^\s,]+").finditer(plain, start, end)]
    # Where commas part the entries, a line break is only a wrap.
    breaks = "," not in plain[start:end]
    gaps = [gap for gap in _SEPARATOR.finditer(plain, start, end) if gap[1] and (breaks or gap[1] != "\n")]
    spans = zip([start, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), end], strict=True)
    return [trimmed(plain, left, right) for left, right in spans if plain[left:right].strip()]


def _with_initials(plain: str, block: Block) -> list[Span]:
    """A line of nothing but "Isbet Marlune (IM), Tavi Orrel (TO)" introduces the initials that minutes go on to use."""
    if block.kind != "text" or block.named or len(_INITIALS.findall(plain, block.start, block.end)) < 3:
        return []
    entries = _entries(plain, block.start, block.end)
    return entries if sum(plain[end - 1] == ")" for _, end in entries) >= 0.8 * len(entries) else []


def _person(plain: str, start: int, end: int, found: Findings) -> Iterator[int]:
    match = _PERSON.match(plain[:end].replace("\n", " "), start)
    if not match:
        return
    name = match[1].rstrip(".")
    words = name.split()
    if english.is_common(words[-1]) or (
        len(words) > 1 and (words[-1].islower() or words[0].casefold() in english.DETERMINERS)
    ):
        return
    yield found.mention(Mention(name, "person", match.start(1), match.start(1) + len(name), 0.99))
    initials = _INITIALS.match(plain, match.end(1), end)
    if initials and _are_initials_of(initials[1], name):
        found.mention(Mention(initials[1], "person", *initials.span(1), 0.99, same_as=name))


def _are_initials_of(initials: str, name: str) -> bool:
    """Brackets also hold affiliations and roles, so the letters have to come from the name."""
    later_words = {word[0] for word in re.split(r"[ -]+", name.upper())[1:] if word}
    letters = iter(name.upper())
    return initials[0] == name[0].upper() and (
        not later_words.isdisjoint(initials[1:]) or all(one in letters for one in initials)
    )


def find_identifiers(page: Page, found: Findings) -> None:
    for block in page.blocks:
        # In the text as written, since a link's address may be all that names an issue.
        for name, start, end in identifiers_in(page.text, block.start, block.end):
            found.mention(Mention(name, IDENTIFIER, start, end, 0.9))
        for match in _IDENTIFIER.finditer(page.plain, block.start, block.end):
            if (form := match.lastgroup) and match[form].casefold() not in _KEYWORDS:
                # CamelCase is as often a brand, which NER may know better.
                confidence = 0.2 if form == "camel" else CONFIDENCE
                found.mention(Mention(match[form], "code", *match.span(form), confidence))
