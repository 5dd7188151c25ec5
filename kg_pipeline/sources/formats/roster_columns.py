"""What the columns of a roster mean."""

import keyword
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

PEOPLE = "person|employee|staff|member|contact|attendee|approver"
FIRMS = "company|organi[sz]ation|org|account|customer|client|vendor|supplier"
# The earlier of two columns that could give the name does.
_NAMES = ("full_?name", "name", rf"(?:{PEOPLE}|display|entity)_?name")
_FIRST, _LAST = "(?:first|given|fore)_?name|first", "(?:last|family|sur)_?name|last"
_MEANINGS = {
    "type": ("entity_type", "type", "kind"),
    "id": ("id", rf"(?:{PEOPLE}|entity|user)_?(?:id|number|no)"),
    "aliases": ("alias(?:es)?|aka|also_known_as|nick_?names?|other_names",),
    "role": ("role", "job_?title|job_role", "position|designation", "title"),
    "email": ("e_?mail(?:_address)?|work_email",),
}
MANAGER = r"(?:(?:line_)?manager|reports_?to|supervisor)(?:_name|_id|_email)?"
_RELATIONS = {
    MANAGER: ("REPORTS_TO", "person"),
    r"(?:company|employer|organi[sz]ation|org)(?:_name)?|works_(?:at|for)": ("WORKS_AT", "organization"),
    r"parent_(?:company|organi[sz]ation)": ("PART_OF", "organization"),
}


@dataclass(frozen=True)
class Columns:
    keys: list[str]
    """Each column's property name."""
    name: list[str]
    """The keys whose values make up the name."""
    usual_type: str
    given: list[str]
    """The keys as the header has them, before any was renamed for its meaning."""


def identifier(header: str) -> str:
    """ "Cost Centre" and "costCentre" as `cost_centre`, which a rule can name."""
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", header))
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", plain)))
    key = "_".join(words).lower()
    return f"column_{key}" if key[:1].isdigit() else f"{key}_" if keyword.iskeyword(key) else key


def columns_of(header: list[str]) -> Columns | None:
    """None if no column gives a name."""
    keys = [identifier(cell) or f"column_{n}" for n, cell in enumerate(header, 1)]
    seen: Counter[str] = Counter()
    for n, key in enumerate(keys):
        seen[key] += 1
        keys[n] = key if seen[key] == 1 else f"{key}_{seen[key]}"

    def find(*patterns: str) -> str | None:
        return next((key for pattern in patterns for key in keys if re.fullmatch(pattern, key)), None)

    first, last, whole = find(_FIRST), find(_LAST), find(*_NAMES)
    if last and not first and whole == "name":
        first, whole = whole, None
    firm = find(rf"(?:{FIRMS})_?name")
    # A bare "customer" or "employee" further right is a column of a ledger, not the subject of its rows.
    leading = next((key for key in keys if not re.fullmatch(r"column_\d+|(?:\w+_)?id", key)), "")
    if whole:
        name = [whole]
    elif first and last:
        name = [first, last]
    elif bare := (leading if re.fullmatch(f"{PEOPLE}|{FIRMS}|entity", leading) else firm):
        name = [bare]
    else:
        return None
    is_firm = bool(re.match(FIRMS, name[0]))
    of_people = last or re.match(f"full|{PEOPLE}", name[0]) or find(*_MEANINGS["role"], MANAGER, *_MEANINGS["email"])
    given = list(keys)
    for meaning, patterns in _MEANINGS.items():
        if found := find(*patterns):
            # As a statement's own "type" beside an "entity type".
            if found != meaning and meaning in keys:
                keys[keys.index(meaning)] = f"{meaning}_2"
            keys[keys.index(found)] = meaning
    return Columns(keys, name, "organization" if is_firm else "person" if of_people else "other", given)


def relation_of(key: str) -> tuple[str, str] | None:
    """The relation that a column gives, and the type of what it names."""
    return next((meaning for pattern, meaning in _RELATIONS.items() if re.fullmatch(pattern, key)), None)
