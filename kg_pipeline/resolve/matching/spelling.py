"""How two words, or two runs of words, can be spellings of each other."""

from rapidfuzz.distance import OSA

from kg_pipeline.resolve.matching import reasons
from kg_pipeline.resolve.matching.names import Name, Words
from kg_pipeline.resolve.matching.reasons import Reason
from kg_pipeline.resolve.matching.words import LINKS, PARTICLES, formal_names

_FIRST_SYLLABIC = "\u2e80"
"""From here on a character is a syllable or a word, so that changing one is no slip."""


def misspelt(one: str, other: str) -> Reason | None:
    """Short words and endings differ on purpose: John and Joan, Daniel and Daniela."""
    length = min(len(one), len(other))
    if length < 5 or one[0] != other[0] or one[0] >= _FIRST_SYLLABIC or not (one + other).isalpha():
        return None
    edits = OSA.distance(one, other, score_cutoff=2)
    if edits > (1 if length < 8 else 2) or (one in formal_names() and other in formal_names()):
        return None
    if one[-1] != other[-1]:
        return reasons.SIMILAR if length >= 8 and edits == 1 else None
    # One letter for another makes another name as often as a slip: Andersen and Anderson.
    is_substitution = len(one) == len(other) and sorted(one) != sorted(other)
    return reasons.TYPO if edits == 1 and length >= 6 and not is_substitution else reasons.SIMILAR


def abbreviates(short: str, long: str) -> bool:
    """ "Univ" and "Dept" keep the start of their word, or its outline."""
    if len(short) < 2 or len(short) >= len(long) - 1 or short[0] != long[0]:
        return False
    letters = iter(long)
    return long.startswith(short) or (short[-1] == long[-1] and all(letter in letters for letter in short))


def is_nickname(one: str, other: str) -> bool:
    return other in formal_names().get(one, ()) or one in formal_names().get(other, ())


def is_initial(one: str, other: str) -> bool:
    return one[0] == other[0] and 1 in (len(one), len(other))


def share_a_formal_name(one: str, other: str) -> bool:
    """Bob, Rob and R. can all be Robert."""
    ones, others = ({word, *formal_names().get(word, ())} for word in (one, other))
    return any(a == b or is_initial(a, b) for a in ones for b in others)


def initials_of(name: Name) -> set[str]:
    """With and without its small words and its legal form. A number stays whole."""
    if len(name.core) < 2:
        return set()
    major = [word for word in name.core if word not in LINKS and word not in PARTICLES]
    forms = {_initials(name.core), _initials(major)}
    if name.core[0] in LINKS:
        forms.add(_initials([name.core[0], *major]))
    if name.suffix:
        forms.add(_initials([*major, name.suffix[0]]))
    if name.kind == "person":
        forms.add(name.core[0][0] + name.core[-1][0])
    return {form for form in forms if len(form) > 1}


def _initials(words: Words | list[str]) -> str:
    return "".join([word if word.isdigit() else word[0] for word in words])


def _is_coined(word: str, name: Name) -> bool:
    written = (part for spelling in name.spellings for part in spelling.split() if part.casefold() == word)
    return any(not part.isupper() and not part[1:].islower() for part in written)


def word_by_word(one: Name, other: Name, is_person: bool) -> Reason | None:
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
        elif (a in one.dotted and abbreviates(a, b)) or (b in other.dotted and abbreviates(b, a)):
            found.append(reasons.ABBREVIATION)
        elif not is_person and len(a) + len(b) > 6 and (a == b + "s" or b == a + "s"):
            found.append(reasons.PLURAL)
        elif reason := misspelt(a, b):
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
