"""Two names compared: the reason for which they may be one, and what keeps them apart."""

import re

from rapidfuzz.distance import OSA

from kg_pipeline.resolve.matching import reasons
from kg_pipeline.resolve.matching import words as known
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, LOCATION, ORGANIZATION, OTHER, PERSON, TOLD, Name, Words
from kg_pipeline.resolve.matching.reasons import Reason
from kg_pipeline.text.english import COUNTRIES

_FIRST_SYLLABIC = "\u2e80"
"""From here on a character is a syllable or a word, so that changing one is no slip."""

_JOINERS = re.compile(r"[ _.-]")
_HUMPS = re.compile(r"[A-Z](?=[a-z])")


def compare(one: Name, other: Name) -> Reason | None:
    """The same whichever name comes first."""
    if one.identity and one.identity == other.identity and one.type == other.type:
        return reasons.SAME_ID
    short, long = (one, other) if one.fullness < other.fullness else (other, one)
    if are_distinct(short, long, may_omit=short.core[-1] == long.core[-1] and len(short.core) == 1):
        return None
    if short.key == long.key:
        is_retyped = TOLD in (short.authority, long.authority) and short.authority and long.authority
        return reasons.SAME_NAME if short.type == long.type else reasons.RETYPED if is_retyped else None
    if letters_of(short.words, short) == letters_of(long.words, long):
        return reasons.SPACING
    if short.type in LITERAL_TYPES or long.type in LITERAL_TYPES:
        return None
    if letters_of(short.core, short) == letters_of(long.core, long):
        return _same_core(short, long)
    if len(short.core) == 1 and short.capitals and short.core[0] in acronyms_of(long):
        return _acronym(short, long)
    if long.kind == PERSON or (short.kind == PERSON and len(short.core) > 1 and long.kind == OTHER):
        return _people(short, long)
    return _spelled_alike(short, long, False) or _reworded(short.core, long.core) or _part(short, long)


def are_distinct(one: Name, other: Name, may_omit: bool = False) -> bool:
    """Their types, ids, numbers or forms of address differ. With `may_omit`, the first need not repeat a "Jr."."""
    if one.type != other.type and one.is_firm and other.is_firm and OTHER not in (one.type, other.type):
        return True
    if one.identity != other.identity and one.identity and other.identity:
        return True
    if one.numbers != other.numbers and not (
        may_omit and not one.numbers and known.GENERATIONS.issuperset(other.numbers)
    ):
        return True
    return bool(one.titles and other.titles) and _sex(one.titles) * _sex(other.titles) < 0


def conflict(one: Name, other: Name) -> bool:
    """They cannot both be names of one thing: each has a word that the other does not account for."""
    if one.identity and one.identity == other.identity:
        return False
    plain, numbered = (other, one) if one.numbers else (one, other)
    if are_distinct(plain, numbered, may_omit=len(plain.core) == 1):
        return True
    if set(one.suffix).difference(other.suffix) and set(other.suffix).difference(one.suffix):
        return True
    if 1 in (len(one.core), len(other.core)) or "".join(one.core) == "".join(other.core):
        return False
    return _has_own_word(one, other) and _has_own_word(other, one)


def letters_of(words: Words, name: Name) -> str:
    """A person's handle may join its words with anything."""
    letters = "".join(words)
    return _JOINERS.sub("", letters) if name.type == PERSON and not letters.isalpha() else letters


def acronyms_of(name: Name) -> set[str]:
    """A word's humps, or several words' initials with and without the small ones and the legal form."""
    if len(name.core) == 1:
        return {"".join(humps).lower() for spelling in name.spellings if len(humps := _HUMPS.findall(spelling)) > 1}
    major = [word for word in name.core if word not in known.LINKS and word not in known.PARTICLES]
    forms = {_initials(major)} if len(major) == len(name.core) else {_initials(name.core), _initials(major)}
    if name.core[0] in known.LINKS:
        forms.add(_initials([name.core[0], *major]))
    if name.suffix:
        forms.add(_initials([*major, name.suffix[0]]))
    if name.kind == PERSON:
        forms.add(name.core[0][0] + name.core[-1][0])
    return {form for form in forms if len(form) > 1}


def _misspelt(one: str, other: str) -> Reason | None:
    """Short words and endings differ on purpose: John and Joan, Daniel and Daniela."""
    length = min(len(one), len(other))
    if length < 5 or one[0] != other[0] or one[0] >= _FIRST_SYLLABIC or not (one + other).isalpha():
        return None
    edits = OSA.distance(one, other, score_cutoff=2)
    if edits > (1 if length < 8 else 2) or (one in known.formal_names() and other in known.formal_names()):
        return None
    if one[-1] != other[-1]:
        return reasons.SIMILAR if length >= 8 and edits == 1 else None
    # One letter for another makes another name as often as a slip: Andersen and Anderson.
    is_substitution = len(one) == len(other) and sorted(one) != sorted(other)
    return reasons.TYPO if edits == 1 and length >= 6 and not is_substitution else reasons.SIMILAR


def _abbreviates(short: str, long: str) -> bool:
    """ "Univ" and "Dept" keep the start of their word, or its outline."""
    if len(short) < 2 or len(short) >= len(long) - 1 or short[0] != long[0]:
        return False
    letters = iter(long)
    return long.startswith(short) or (short[-1] == long[-1] and all(letter in letters for letter in short))


def _is_nickname(one: str, other: str) -> bool:
    return other in known.formal_names().get(one, ()) or one in known.formal_names().get(other, ())


def _is_initial(one: str, other: str) -> bool:
    return one[0] == other[0] and 1 in (len(one), len(other))


def _share_a_formal_name(one: str, other: str) -> bool:
    """Bob, Rob and R. can all be Robert."""
    ones, others = ({word, *known.formal_names().get(word, ())} for word in (one, other))
    return any(a == b or _is_initial(a, b) for a in ones for b in others)


def _initials(words: Words | list[str]) -> str:
    """A number stays whole."""
    return "".join([word if word.isdigit() else word[0] for word in words])


def _is_coined(word: str, name: Name) -> bool:
    written = (part for spelling in name.spellings for part in spelling.split() if part.casefold() == word)
    return any(not part.isupper() and not part[1:].islower() for part in written)


def _word_by_word(one: Name, other: Name, is_person: bool) -> Reason | None:
    """The weakest of the ways in which their words differ, if every word answers to one of the other's, in order."""
    left, right = one.core, other.core
    found: list[Reason] = []
    while left and right:
        a, b = left[0], right[0]
        taken = 1, 1
        if a == b:
            pass
        elif a in one.capitals and len(right) >= len(a) and _initials(right[: len(a)]) == a:
            found, taken = [*found, reasons.ABBREVIATION], (1, len(a))
        elif b in other.capitals and len(left) >= len(b) and _initials(left[: len(b)]) == b:
            found, taken = [*found, reasons.ABBREVIATION], (len(b), 1)
        elif (a in one.dotted and _abbreviates(a, b)) or (b in other.dotted and _abbreviates(b, a)):
            found.append(reasons.ABBREVIATION)
        elif not is_person and len(a) + len(b) > 6 and (a == b + "s" or b == a + "s"):
            found.append(reasons.PLURAL)
        elif reason := _misspelt(a, b):
            # Given names lie close together (Kristen and Kirsten), and so do coined ones (OpenAI and OpenAPI).
            is_crowded = (is_person and left is one.core) or _is_coined(a, one) or _is_coined(b, other)
            found.append(reasons.SIMILAR if is_crowded else reason)
        else:
            return None
        left, right = left[taken[0] :], right[taken[1] :]
    if left or right or not found:
        return None
    weakest = min(found, key=lambda reason: reason.across)
    slips = sum(reason is not reasons.ABBREVIATION for reason in found)
    return weakest if slips < 2 else reasons.SIMILAR


def _sex(titles: Words) -> int:
    return (not known.MALE.isdisjoint(titles)) - (not known.FEMALE.isdisjoint(titles))


def _has_own_word(name: Name, other: Name) -> bool:
    initials = "".join(word[0] for word in other.core)
    return not all(
        word in other.core
        or word in known.LINKS
        or (word in name.capitals and word in initials)
        or any(_alike(word, name, its, other) for its in other.core if its not in name.core)
        for word in name.core
    )


def _alike(word: str, name: Name, its: str, other: Name) -> bool:
    return (
        _share_a_formal_name(word, its)
        or word.removesuffix("s") == its.removesuffix("s")
        or (word in name.dotted and _abbreviates(word, its))
        or (its in other.dotted and _abbreviates(its, word))
        or _misspelt(word, its) is not None
    )


def _acronym(short: Name, long: Name) -> Reason | None:
    if (short.kind == PERSON and long.kind != PERSON) or short.key in long.core:
        return None
    if short.key in known.EVERYDAY_ACRONYMS and short.type != PERSON:
        return None
    # Two letters, or a person's initials, fit something in any workspace.
    is_telling = len(short.key) > 2 and long.kind != PERSON
    return reasons.ACRONYM._replace(across=reasons.ELSEWHERE) if is_telling else reasons.ACRONYM._replace(across=0)


def _same_core(short: Name, long: Name) -> Reason | None:
    if short.suffix != long.suffix:
        bare = long if short.suffix else short
        if bare.kind in (PERSON, LOCATION) and bare.is_firm and bare.type != OTHER:
            return None
        fewer, more = sorted((set(short.suffix), set(long.suffix)), key=len)
        return reasons.SUFFIX if fewer <= more else reasons.OTHER_SUFFIX
    if short.suffix:
        return reasons.SPACING if short.words[-1] == long.words[-1] else reasons.ABBREVIATION._replace(is_partial=False)
    return reasons.TITLE if max(len(short.core), len(long.core)) > 1 else reasons.TITLED


def _spelled_alike(short: Name, long: Name, is_person: bool) -> Reason | None:
    if short.suffix and long.suffix and short.suffix != long.suffix:
        return None
    reason = _word_by_word(short, long, is_person)
    if reason and len(long.core) == 1:
        if reason is reasons.ABBREVIATION:
            return reasons.TRUNCATION
        if reason is reasons.SIMILAR:
            return reason if len(short.key) > 6 else None
        return reasons.SHORT_TYPO if len(short.key) > 4 else None
    # A slip is not made again and again.
    if reason is reasons.TYPO and min(len(short.uses), len(long.uses)) > 2:
        return reasons.SIMILAR
    return reason


def _people(short: Name, long: Name) -> Reason | None:
    few, many = short.core, long.core
    if len(few) == 1 and len(many) > 1:
        return _persons_word(short, long)
    if len(few) == 1:
        is_post = few[0] in long.titles
        return reasons.BEGINNING._replace(across=0) if is_post else _spelled_alike(short, long, True)
    if sorted(few) == sorted(many):
        return reasons.ORDER
    if few[-1] == many[-1] and _middles_fit(few[1:-1], many[1:-1]):
        if few[0] == many[0]:
            return reasons.MIDDLE_NAME
        if _is_initial(few[0], many[0]):
            return reasons.INITIAL
        if _is_nickname(few[0], many[0]):
            return reasons.NICKNAME
    if reason := _spelled_alike(short, long, True):
        return reason
    if len(few) < len(many) and known.LINKS.isdisjoint(many):
        if many[-len(few) :] == few:
            return reasons.PERSONS_PART if few[0] in known.PARTICLES else reasons.ENDING
        if many[: len(few)] == few:
            return reasons.BEGINNING
    return None


def _middles_fit(few: Words, many: Words) -> bool:
    rest = iter(many)
    return all(any(word == full or _is_initial(word, full) for full in rest) for word in few)


def _persons_word(short: Name, long: Name) -> Reason | None:
    (word,), many = short.core, long.core
    if len(word) < 2 or short.suffix or not _is_phrase(long) or any(map(str.isdigit, long.key)):
        return None
    if word in long.titles or (word == many[0] and word in known.TITLES):
        return reasons.BEGINNING._replace(across=0)
    if not known.LINKS.isdisjoint(many):
        return reasons.BEGINNING if word == many[0] and many[1] in known.LINKS else None
    if short.kind != PERSON and short.is_firm and short.type != OTHER:
        return None
    if word in (many[0], many[-1]):
        # Towns and firms are named after surnames, so between documents a surname has to be a person's already.
        is_sure = len(word) > 2 and long.type == PERSON and (short.kind == PERSON or word == many[0])
        across = 0 if short.is_generic else reasons.ENDING.across
        return reasons.PERSONS_PART if is_sure and across else reasons.PERSONS_PART._replace(across=across)
    is_pet_name = many[0] in known.formal_names().get(word, ()) or (len(word) > 3 and _abbreviates(word, many[0]))
    return reasons.NICKNAME._replace(across=0, within=reasons.NICKNAME.across) if is_pet_name else None


def _is_phrase(name: Name) -> bool:
    """ "Pierre-Antoine Sool" has parts; the handle "build-bot" has none."""
    return any(" " in spelling for spelling in name.spellings)


def _reworded(few: Words, many: Words) -> Reason | None:
    if known.LINKS.isdisjoint(few) and known.LINKS.isdisjoint(many):
        return None
    one, other = ([word for word in words if word not in ("of", "and", "the", "for")] for words in (few, many))
    if one == other:
        return reasons.LINKS
    return reasons.REWORDED if sorted(one) == sorted(other) and ("of" in few) != ("of" in many) else None


def _part(short: Name, long: Name) -> Reason | None:
    few, many = short.core, long.core
    if not COUNTRIES.isdisjoint(short.spellings) and long.kind != LOCATION:
        return None
    if len(few) == len(many) or not _is_phrase(long) or len(short.key) < 3:
        return None
    if many[: len(few)] == few:
        reason = _beginning(short, long, many[len(few) :])
    elif many[-len(few) :] == few:
        reason = _ending(short, long, many[: -len(few)])
    else:
        return None
    # "Quorvane Corp" is the parent of "Quorvane Financial Inc".
    if reason and short.suffix:
        return reasons.LOOSE_PART
    return reason._replace(across=0) if reason and short.is_generic else reason


def _beginning(short: Name, long: Name, rest: Words) -> Reason | None:
    # "Essary Valves" is named after a place or a person, and is neither.
    if short.kind in (PERSON, LOCATION) and short.kind != long.kind:
        return None
    descriptors = known.DESCRIPTORS.get(long.kind, known.DESCRIPTORS[OTHER])
    if descriptors.issuperset(rest) or known.DESCRIPTORS[OTHER].issuperset(rest):
        # A state and its capital often share a name.
        is_sure = len(short.core) > 1 or short.type == long.type not in (OTHER, LOCATION)
        return reasons.DESCRIBED if is_sure else reasons.DESCRIBED._replace(across=reasons.ACRONYM.across)
    if long.suffix or (rest[0] == "of" and short.core[-1] in known.GENERIC):
        return reasons.BEGINNING
    return reasons.LOOSE_PART if short.capitals else reasons.FIRST_WORDS


def _ending(short: Name, long: Name, front: Words) -> Reason | None:
    if front[-1] in known.LINKS:
        is_kind = len(front) == 2 and front[1] == "of" and front[0] in known.DESCRIPTORS[LOCATION]
        is_named = is_kind and short.kind in (long.kind, OTHER)
        return reasons.DESCRIBED._replace(across=reasons.ACRONYM.across) if is_named else None
    if front[-1] in known.CONTRASTS or (short.kind == LOCATION and len(short.core) == 1 and not short.is_generic):
        return None
    if (short.kind, long.kind) == (ORGANIZATION, LOCATION) or (short.type == PERSON and short.is_firm):
        return None
    return reasons.ENDING if known.LINKS.isdisjoint(front) else reasons.LOOSE_PART
