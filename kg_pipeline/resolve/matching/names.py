"""A distinct name of the workspace, taken apart into its core and what people add to it or leave out."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kg_pipeline.resolve.matching import words as known
from kg_pipeline.schema.ids import short_id

PERSON, ORGANIZATION, LOCATION, OTHER = "person", "organization", "location", "other"
LITERAL_TYPES = ("code", "topic", "identifier")
"""Names of these types are not shortened or misspelt: a letter's difference is another thing."""
GUESSED, TOLD, GIVEN = range(3)
"""Who stands behind a type: a model of names or a pattern; a language model; the source itself."""
Words = tuple[str, ...]
PARTING = "\0"
"""Between the parts of a name's id. No key has it."""

_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_ORDINALS = known.ORDINALS | known.GENERATIONS
_CAPITALS = re.compile(r"(?<![^\W_])(?:[A-Z]\.? ?){2,}(?![^\W\d_])")
_DOTTED = re.compile(r"([^\W\d_]{2,})\.")
_NONE: frozenset[str] = frozenset()
_ANY_TITLE = known.TITLES | known.DOUBTFUL_TITLES

_AFTER_COMMA = re.compile(r"(?:jr|sr|ii|iii|iv|phd|md|esq|inc|corp|co|ltd|llc|llp|plc|gmbh)\W*")
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+[+#]*")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_APOSTROPHE = re.compile(r"\s?['’]s$|['’]|\s['’](?=s\b)")
_LETTERS = re.compile(r"(?<!\S)[a-z](?: [a-z])+(?!\S)")
_NAMELESS = "?"
"""The key of a name that is nothing but accents."""
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


class Use(NamedTuple):
    start: int | None
    end: int | None
    method: str


@dataclass(slots=True, eq=False)
class Name:
    key: str
    type: str
    identity: str = ""
    """The `id` among its supplied properties."""
    is_firm: bool = False
    """Its type was supplied or is beyond doubt."""
    uses: Mapping[str, Sequence[Use]] = field(default_factory=dict)
    """Its sightings in each document."""
    id: str = field(init=False)
    """The same in any workspace. Names sort by it as by their keys, types and identities."""
    authority: int = GUESSED
    kind: str = OTHER
    """Its type or, where that is `other`, what its words and their context suggest."""
    spellings: dict[str, int] = field(default_factory=dict)
    words: Words = ()
    core: Words = ()
    """The words without titles, an affiliation or a legal form."""
    titles: Words = ()
    suffix: Words = ()
    numbers: Words = ()
    capitals: frozenset[str] = _NONE
    """The words that were written as initials."""
    dotted: frozenset[str] = _NONE

    def __post_init__(self) -> None:
        self.id = f"{self.key}{PARTING}{self.type}{PARTING}{self.identity}"

    def __str__(self) -> str:
        return max(sorted(self.spellings), key=self.spellings.__getitem__)

    @property
    def fullness(self) -> tuple[int, int, int, str]:
        """Orders names so that a short form always comes before what it is short for."""
        return len(self.core), len("".join(self.core)), -len(self.titles), self.id

    @property
    def is_full_name(self) -> bool:
        return self.kind == PERSON and len(self.core) > 1

    @property
    def is_generic(self) -> bool:
        return known.GENERIC.issuperset(self.core)

    def take_apart(self, suggested: str | None) -> None:
        """`suggested` is the kind that the words around its mentions point to."""
        self.core = self.words = words = tuple(self.key.split())
        self.kind = self.type
        if not self.key.replace(" ", "").isalpha():
            self.numbers = tuple(_NUMBER.findall(self.key))
        if len(words) > 1 and not _ORDINALS.isdisjoint(words):
            self.numbers += tuple(word for word in words[1:] if word in _ORDINALS)
        if self.type in LITERAL_TYPES:
            return
        self._read_spellings()
        if self.type == OTHER:
            # "MS" and "DR" in capitals are no titles.
            plain = tuple(word.upper() if word in self.capitals and word in known.TITLES else word for word in words)
            self.kind = _kind_by_words(plain) or suggested or (PERSON if _has_given_name(words) else OTHER)
        if not self.key.isascii() and self._strip_cjk():
            return
        if self.kind == PERSON and not (words[-1] in known.SUFFIXES and not self.is_firm):
            self._strip_titles()
        else:
            self._strip_suffix()

    def _read_spellings(self) -> None:
        for spelling in self.spellings:
            if "." in spelling:
                self.dotted |= {word.casefold() for word in _DOTTED.findall(spelling)}
            # A headline is all in capitals too.
            if runs := _CAPITALS.findall(spelling):
                initials = {run.replace(".", "").replace(" ", "").lower() for run in runs}
                self.capitals |= initials.intersection(self.words)
                if len(self.words) == 1 and spelling.removesuffix("s").isupper():
                    self.capitals |= {self.key}

    def _strip_cjk(self) -> bool:
        letters = "".join(self.words)
        for form in known.CJK_SUFFIXES:
            if (rest := letters.removesuffix(form).removeprefix(form)) and rest != letters:
                self.core, self.suffix = (rest,), (form,)
                return True
        for title in known.CJK_TITLES:
            if len(rest := letters.removesuffix(title)) > 1 and rest != letters:
                self.core, self.titles = (rest,), (title,)
                return True
        return False

    def _strip_titles(self) -> None:
        core = self.words
        if "of" in core[2:] and _ANY_TITLE.isdisjoint(core[core.index("of") - 1 : core.index("of")]):
            core = core[: core.index("of", 2)]
        if not _ANY_TITLE.isdisjoint(core[:-1]) and known.LINKS.isdisjoint(core):
            last = max(n for n, word in enumerate(core[:-1]) if word in _ANY_TITLE)
            # "King Orrel" may be a whole name; "Judge Isbet Orrel" and "Chief Justice Orrel" are not.
            is_title = core[last] in known.TITLES or last == 0 < len(core) - 2 or core[last - 1] in _ANY_TITLE
            if (is_title or (last == 0 and core[0] not in known.formal_names())) and core[-1] not in known.TITLES:
                self.titles, core = core[: last + 1], core[last + 1 :]
        self.core = core[:-1] if len(core) > 1 and (core[-1] in known.GENERATIONS or core[1:] == ("i",)) else core

    def _strip_suffix(self) -> None:
        core = self.words
        if (
            core[-1] in known.DOUBTFUL_SUFFIXES
            and self.type != ORGANIZATION
            and not any("." in one for one in self.spellings)
        ):
            return
        while len(core) > 1 and (core[-1] in known.SUFFIXES or (self.suffix and core[-1] == "and")):
            self.suffix = (known.SUFFIXES[core[-1]], *self.suffix) if core[-1] != "and" else self.suffix
            core = core[:-1]
        self.core = core


def _kind_by_words(words: Words) -> str | None:
    if len(words) == 1:
        return None
    if words[-1] in known.SUFFIXES or words[-1] in known.DESCRIPTORS[ORGANIZATION]:
        return ORGANIZATION
    if words[-1] in known.DESCRIPTORS[LOCATION] or (words[1] == "of" and words[0] in known.DESCRIPTORS[LOCATION]):
        return LOCATION
    if not known.TITLES.isdisjoint(words[:-1]) and words[-1] not in known.GENERIC:
        return PERSON
    return OTHER if words[-1] in known.GENERIC or not known.LINKS.isdisjoint(words) else None


def _has_given_name(words: Words) -> bool:
    is_given = len(words[0]) == 1 or (words[0] in known.formal_names() and words[0] not in known.CONTRASTS)
    return is_given and 1 < len(words) < 5 and words[-1].isalpha()


def name_key(name: str, is_person: bool = False) -> str:
    """Lower-case words without accents, punctuation or "the". `+`, `#` and version dots stay."""
    text = name.lower() if name.isascii() else _folded(name)
    if text.replace(" ", "").isalpha():
        tokens = text.split()
    else:
        text = _APOSTROPHE.sub("", text).replace("&", " and ")
        surname, comma, given = text.partition(",")
        if is_person and comma and not _AFTER_COMMA.fullmatch(given.strip()):
            text = f"{given} {surname}"
        tokens = _TOKEN.findall(text) if text.isascii() else _with_marks(text)
    while len(tokens) > 1 and tokens[0] == "the":
        del tokens[0]
    key = " ".join(tokens)
    # "U.S.A.", "U. S. A." and "USA" are one word.
    return _LETTERS.sub(lambda run: run[0].replace(" ", ""), key) or " ".join(_folded(name).split()) or _NAMELESS


def name_ids(key: str, type: str, identity: str) -> tuple[str, str]:
    """A name's id, and the one that it has while a namesake exists. More evidence may change a type."""
    return short_id("e", key), short_id("e", key, type, identity)


def _folded(name: str) -> str:
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", text).casefold()).translate(_UNDECOMPOSED)


def _with_marks(text: str) -> list[str]:
    """Marks such as Devanagari's vowel signs are no word characters to `re`, yet tell names apart."""
    masked = "".join("a" if unicodedata.category(letter)[0] == "M" else letter for letter in text)
    return [text[token.start() : token.end()] for token in _TOKEN.finditer(masked)]
