"""What keeps two names apart, whatever their score."""

from kg_pipeline.resolve.matching.names import OTHER, Name, Words
from kg_pipeline.resolve.matching.spelling import abbreviates, misspelt, share_a_formal_name
from kg_pipeline.resolve.matching.words import FEMALE, GENERATIONS, LINKS, MALE


def are_distinct(one: Name, other: Name, may_omit: bool = False) -> bool:
    """Their types, ids, numbers or forms of address differ. With `may_omit`, the first need not repeat a "Jr."."""
    if one.type != other.type and one.is_firm and other.is_firm and OTHER not in (one.type, other.type):
        return True
    if one.identity != other.identity and one.identity and other.identity:
        return True
    if one.numbers != other.numbers and not (may_omit and not one.numbers and GENERATIONS.issuperset(other.numbers)):
        return True
    return bool(one.titles and other.titles) and _sex(one.titles) * _sex(other.titles) < 0


def _sex(titles: Words) -> int:
    return (not MALE.isdisjoint(titles)) - (not FEMALE.isdisjoint(titles))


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


def _has_own_word(name: Name, other: Name) -> bool:
    initials = "".join(word[0] for word in other.core)
    return not all(
        word in other.core
        or word in LINKS
        or (word in name.capitals and word in initials)
        or any(_alike(word, name, its, other) for its in other.core if its not in name.core)
        for word in name.core
    )


def _alike(word: str, name: Name, its: str, other: Name) -> bool:
    return (
        share_a_formal_name(word, its)
        or word.removesuffix("s") == its.removesuffix("s")
        or (word in name.dotted and abbreviates(word, its))
        or (its in other.dotted and abbreviates(its, word))
        or misspelt(word, its) is not None
    )
