"""What a decision claims, as words, and how two claims bear on each other.

A wrong link hides a decision that still stands, so two are linked only where their words leave little doubt.
"""

import re
from typing import NamedTuple

from kg_pipeline.extract.phrases import names_in
from kg_pipeline.resolve.findings import REQUEST, Row, is_settled
from kg_pipeline.sources.supplied import GITHUB
from kg_pipeline.text import english
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.identifiers import identifiers_in, small_numbers_in
from kg_pipeline.text.quantities import read_quantities
from kg_pipeline.text.statements import stems, unmarked_statement

_UNDOES = (
    r"drop(?:s|ped|ping)?|remov(?:e[sd]?|ing)|cancel\w*|revert\w*|revok\w+|scrap\w*|stop(?:s|ped|ping)?|exclud\w+|abandon\w*"
    r"|withdraw\w*|rescind\w*|against|discontinu\w+|retir\w+|lift(?:s|ed)?|end(?:s|ed)?(?!\s+of)(?<!the\send)|ditch\w*|kill\w*|ax(?:e|ed)"
    r"|(?:call|turn|switch)(?:s|ed|ing)?\s+off|pull(?:s|ed|ing)?\s+out|disabl\w+|undo|shelv\w+|ban(?:s|ned)?|no\s+more"
)
_AGAINST = re.compile(rf"(?i)\b(?:{_UNDOES})\b")
_CHOOSES = re.compile(
    r"(?i)\b(?:us(?:e|es|ing)|cho+sen?|pick(?:ed)?|adopt\w*|(?:go|goes|going|went)\s+with|stays?\s+on|runs?\s+on)\b"
)
_SWITCHES = re.compile(r"(?i)\b(?:(?:mov|switch|migrat|chang)\w*(?=\s+(?:[\w-]+\s+){0,5}?to\b)|instead|after\s+all)\b")
_REPLACED = re.compile(
    r"(?i)(?:\b(?:instead\s+of|rather\s+than|in\s+place\s+of|replac(?:e|es|ing)|from(?=(?:\s+\S+){1,3}\s+to\b))|,\s*not)"
    r"\s+(.+?)(?=\s+(?:with|to|for|as|on|in)\b|[,;.]|$)"
)
_REPLACED_SUM = re.compile(r"(?i)(?:\b(?:instead\s+of|rather\s+than)|,\s*not)\s+(\S*\d\w*)")
_ADJUSTS = re.compile(
    r"(?i)\b(?:(?:rais|increas|lower|reduc|bump|extend|push|postpon|amend|revis|chang|mov|correct|shorten|relax|tighten"
    r"|slip)(?:e|es|ed|ing|s)?|cut|instead|(?:is|are)\s+now|going\s+forward|from\s+now\s+on|(?:up|down)\s+to|make\s+it)\b"
)
_ADDS = re.compile(
    r"(?i)\b(?:also|another|additional|extra|second|too|as\s+well|alongside|on\s+top|except|only\s+(?:for|if|when))\b"
)
_ASIDE = re.compile(r"(?i)[,;]?\s+(?:because|since|as\s+(?:it|we|they)|due\s+to|given\s+that|so\s+that)\b.*")
_CLAUSE_END = re.compile(r"(?i);|,\s|\s(?:but|if|unless|until|which|and\s+(?:keep|leave|use|go|the|we))\b")
_NUMBER = re.compile(r"(?i)(?<![\w-])(?:\d[\d:,.]*\d|\d|two|three|four|five|six|seven|eight|nine|ten|twelve)\b")
_RECORDED = re.compile(r"(?:Approved|Merged|Closed) \S+#\d+(?: as not planned)?\.?")
_CLOSES = re.compile(r"(?i)\bclos|wontfix")
_LONGEST = 40
"""Words. Longer talk shares some with anything."""


class Claim(NamedTuple):
    row: Row
    words: frozenset[str]
    main: frozenset[str]
    """Those of its first clause."""
    replaced: frozenset[str]
    is_for: bool
    money: tuple[float | None, float | None]
    replaced_sum: float | None
    """The $500 of "make it $600, not $500"."""
    numbers: frozenset[str]
    """And dates, as written."""
    identifiers: frozenset[str]
    choice: frozenset[str]
    """All that it says besides its topic, if that is one name, as of a tool or a vendor."""
    said: str


def read_claim(row: Row) -> Row:
    """What its own words say, as a value of the column `claim`."""
    # The second sentence of GitHub's record is a title, whose "drop" or "not" is no stance on the issue.
    sentences = row["supporting_sentences"][: 1 if row["model"] == GITHUB else 2]
    said = _ASIDE.sub("", " ".join(map(unmarked_statement, sentences)) or row["text"])
    said = said if len(said.split()) <= _LONGEST else ""
    topic = row["topic_name"] or ""
    for small in reversed([one for one in small_numbers_in(said) if topic.endswith(one.name)]):
        said = re.sub(r"(?i)pull request $", "PR ", said[: small.start]) + f"#{said[small.start :]}"
    identifiers, dates = list(identifiers_in(said)), [date[0] for date in dates_in(said)]
    rest = said
    for written in (*(said[one.start : one.end] for one in identifiers), *dates):
        rest = rest.replace(written, " ")
    numbers = frozenset(one.casefold() for one in (*dates, *_NUMBER.findall(rest)))
    replaced_sum = next((read_quantities(one).amount for one in _REPLACED_SUM.findall(said)), None)
    replaced, rest = stems(" ".join(_REPLACED.findall(rest))), _NUMBER.sub(" ", _REPLACED.sub(" ", rest))
    clause = _CLAUSE_END.split(rest, maxsplit=1)[0]
    # "#57" may have turned out to be owner/repo#57.
    named = frozenset(topic if one.name[0] == "#" and topic.endswith(one.name) else one.name for one in identifiers)
    is_negated = bool(english.NEGATION.search(clause)) and not row.get(REQUEST)
    # "We will not drop it" is for it, and "we drop it", which may be logged as denied, against.
    is_for = is_negated if _AGAINST.search(clause) else not is_negated and row["polarity"] != "denied"

    def telling(text: str) -> frozenset[str]:
        bare = _SWITCHES.sub(" ", _ADJUSTS.sub(" ", _AGAINST.sub(" ", text)))
        return stems(bare) - stems(row["src_given"] or "") | named

    words, names = telling(rest), [rest[one.start : one.end] for one in names_in(rest, 0, len(rest))]
    choice = words - stems(topic) - named
    choice = choice if len(choice) == 1 or any(choice == stems(name) for name in names) else frozenset()
    sets = {
        "words": words,
        "main": words if clause == rest else telling(clause),
        "replaced": replaced,
        "numbers": numbers,
        "identifiers": named,
    }
    listed = {name: sorted(some) for name, some in (sets | {"choice": choice}).items()}
    return listed | {"names": names, "is_for": is_for, "replaced_sum": replaced_sum, "said": said}


def claim_of(row: Row) -> Claim:
    """A row that `is_placed` names a location, which is no choice of a tool or a vendor."""
    read = row["claim"]
    words, main, replaced = (frozenset(read[name]) for name in ("words", "main", "replaced"))
    numbers, named, money = frozenset(read["numbers"]), frozenset(read["identifiers"]), (row["amount"], row["percent"])
    choice = frozenset(() if row["is_placed"] else read["choice"])
    return Claim(
        row, words, main, replaced, read["is_for"], money, read["replaced_sum"], numbers, named, choice, read["said"]
    )


def link_of(earlier: Claim, later: Claim) -> str | None:
    is_of_another = earlier.identifiers and later.identifiers and earlier.identifiers.isdisjoint(later.identifiers)
    if not earlier.words or not later.words or is_of_another:
        return None
    is_same_sum = all(not new or new == old for old, new in zip(earlier.money, later.money, strict=True))
    is_same_count = not (earlier.numbers and later.numbers) or later.numbers <= earlier.numbers
    if not is_settled(earlier.row):
        is_alike = len(earlier.words & later.words) >= 0.6 * len(earlier.words | later.words)
        return "settles" if is_alike and is_same_sum and is_same_count else None
    if later.replaced_sum and later.replaced_sum == earlier.money[0] and earlier.is_for and later.money[0]:
        return "amends"
    if "DEFERS" in (earlier.row["relation_type"], later.row["relation_type"]) or _ADDS.search(later.said):
        return None
    if earlier.is_for != later.is_for:
        # "We will not ship #57" holds whatever figure its title has.
        is_same_sum |= bool(_RECORDED.fullmatch(later.said)) and not any(earlier.money)
        return "reverses" if is_same_sum and is_same_count and _is_opposite(earlier, later) else None
    if earlier.is_for and _replaces(earlier, later):
        return "reverses"
    if is_same_sum and is_same_count:
        return "restates" if earlier.words == later.words and not any(earlier.money) else None
    is_same_kind = all(bool(old) == bool(new) for old, new in zip(earlier.money, later.money, strict=True))
    is_adjusted = later.is_for and is_same_kind and _ADJUSTS.search(later.said)
    return "amends" if is_adjusted and _is_within(later.main, earlier) else None


def _is_within(words: frozenset[str], other: Claim) -> bool:
    """They bring nothing new, and are a good part of the other claim. Or they have all of it."""
    return bool(words) and ((words <= other.words and 2 * len(words) >= len(other.main)) or other.main <= words)


def _is_opposite(earlier: Claim, later: Claim) -> bool:
    if _RECORDED.fullmatch(later.said):
        # Only a brief yes or no is about the issue as a whole, and "we close #57" is neither.
        is_brief = earlier.identifiers == later.identifiers and len(earlier.words) <= 3
        return is_brief and not _CLOSES.search(earlier.said)
    # Refusing a purchase or a request does not undo another.
    is_undoing = bool(_AGAINST.search(later.said))
    if (
        not is_undoing
        and not any(later.money)
        and (any(earlier.money) or later.row["is_answer"] or earlier.row["is_answer"])
    ):
        return False
    if later.main == later.identifiers and later.main <= earlier.identifiers:
        return bool(later.main)
    # "Not for analytics" narrows a decision, and leaves the rest of it standing.
    return _is_within(later.main, earlier) and len(later.main - earlier.words) <= 1


def _replaces(earlier: Claim, later: Claim) -> bool:
    kept = earlier.words - later.replaced
    if later.replaced and later.replaced <= earlier.words:
        return 2 * len(kept & later.words) > len(kept) or earlier.row["topic"] == later.row["topic"]
    if not _SWITCHES.search(later.said) or later.numbers or later.replaced:
        return False
    is_other_choice = earlier.choice and later.choice and earlier.choice.isdisjoint(later.choice)
    was_chosen = _CHOOSES.search(earlier.said) or _SWITCHES.search(earlier.said)
    return bool(is_other_choice and was_chosen and earlier.row["topic"] == later.row["topic"])
