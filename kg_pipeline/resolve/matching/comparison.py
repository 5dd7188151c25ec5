"""The reason, if there is one, for which two names may be the same."""

import re

from kg_pipeline.resolve.matching import reasons
from kg_pipeline.resolve.matching import words as known
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, LOCATION, ORGANIZATION, OTHER, PERSON, TOLD, Name, Words
from kg_pipeline.resolve.matching.reasons import Reason
from kg_pipeline.resolve.matching.spelling import abbreviates, initials_of, is_initial, is_nickname, word_by_word
from kg_pipeline.resolve.matching.vetoes import are_distinct
from kg_pipeline.text.countries import COUNTRIES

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


def letters_of(words: Words, name: Name) -> str:
    """A person's handle may join its words with anything."""
    letters = "".join(words)
    return _JOINERS.sub("", letters) if name.type == PERSON and not letters.isalpha() else letters


def acronyms_of(name: Name) -> set[str]:
    if len(name.core) > 1:
        return initials_of(name)
    return {"".join(humps).lower() for spelling in name.spellings if len(humps := _HUMPS.findall(spelling)) > 1}


def _acronym(short: Name, long: Name) -> Reason | None:
    if (short.kind == PERSON and long.kind != PERSON) or short.key in long.core:
        return None
    if short.key in known.EVERYDAY_ACRONYMS and short.type != PERSON:
        return None
    # Two letters, or a person's initials, fit something in any workspace.
    is_telling = len(short.key) > 2 and long.kind != PERSON
    return reasons.ACRONYM if is_telling else reasons.ACRONYM._replace(across=0)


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
    reason = word_by_word(short, long, is_person)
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
        if is_initial(few[0], many[0]):
            return reasons.INITIAL
        if is_nickname(few[0], many[0]):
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
    return all(any(word == full or is_initial(word, full) for full in rest) for word in few)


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
    is_pet_name = many[0] in known.formal_names().get(word, ()) or (len(word) > 3 and abbreviates(word, many[0]))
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
