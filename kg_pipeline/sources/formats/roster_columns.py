"""What a table's columns mean: whether it is a roster, which give what, and which hold secrets."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

_PEOPLE = "person|employee|staff|member|contact|attendee|approver"
_FIRMS = "company|organi[sz]ation|org|account|customer|client|vendor|supplier"
# The earlier of two columns that could give the name does.
_NAMES = ("full_?name", "name", rf"(?:{_PEOPLE}|display|entity)_?name")
_FIRST, _LAST = "(?:first|given|fore)_?name|first", "(?:last|family|sur)_?name|last"
_MEANINGS = {
    "type": ("entity_type", "type", "kind"),
    "id": ("id", rf"(?:{_PEOPLE}|entity|user)_?(?:id|number|no)"),
    "aliases": ("alias(?:es)?|aka|also_known_as|nick_?names?|other_names",),
    "role": ("role", "job_?title|job_role", "position|designation", "title"),
    "email": ("e_?mail(?:_address)?|work_email",),
}
_MANAGER = r"(?:(?:line_)?manager|reports_?to|supervisor)(?:_name|_id|_email)?"
_RELATIONS = {
    _MANAGER: ("REPORTS_TO", "person"),
    r"(?:company|employer|organi[sz]ation|org)(?:_name)?|works_(?:at|for)": ("WORKS_AT", "organization"),
    r"parent_(?:company|organi[sz]ation)": ("PART_OF", "organization"),
}

# These two match anywhere in a name without its gaps, as in "API-Key" or "userpassword2".
_PASSWORD = re.compile(
    "p[a4]?ssw[o0]?r?[dt]|passphrase|passcode|pwd|kennwort|motdepasse|contrasena|wachtwoord|losenord|passord"
    "|adgangskode|salasana|пароль|密码|密碼|パスワード"
)
_SECRET = re.compile(
    "secret(?!ar)|token|credential|mnemonic|(?:api|access|private|ssh|pgp|gpg|licen[cs]e|auth|pass|encryption)key"
    "|(?:recovery|backup|security|access|auth|door|alarm|sort|verification|unlock)(?:code|phrase|answer|question)"
    "|seedphrase|otpauth|twofactor|creditcard|debitcard|kreditkarte|bank(?:acc|detail)|passport|socialsec|socialins"
    "|national(?:id|ins)|drivers?licen|drivinglicen|sozialversicherung"
    "|(?:card|^cc|account|acct|routing|^ss|^ni)(?:num|no$|nr$)|^taxid|taxpayerid"
    "|(?:initial|temp|temporary|default)log[io]n"
)
# These are too short for that: "pin" is in "shipping", and a "key account" is none.
_PASSWORD_WORDS = re.compile(r"\b(?:pw|psw|senha|clave|haslo|hasło)\b|\bpass$")
_SECRET_WORDS = re.compile(
    r"\b(?:pins?|pincode|puk|ssns?|nino|itin|ibans?|cvv|cvc|[th]?otp|mfa|fa|jwt|bearer)\b"
    r"|\b(?:keys?|card|sin|tin|pan|ss|hash|salt)$"
)
_SHAPES = re.compile(
    r"(?<![\w-])(?:\d{3}-\d\d-\d{4}|[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}|3[47]\d\d[ -]\d{6}[ -]\d{5})(?![\w-])"
    r"|\b(?:[sr]k[-_](?=[\w-]*\d)[\w-]{20}|gh[pousr]_\w{20}|github_pat_|xox[abprs]-|AKIA[0-9A-Z]{16}|eyJ[\w-]{10,}\.eyJ)"
    r"|PRIVATE KEY-----|otpauth://|://[^\s/:@]+:[^\s/@]+@"
    r"|(?i:\b(?:passw(?:or)?d|passcode|passphrase|pwd?|pin|secret|token|api key)\b(?: is |\s*[:=]\s*)\S)"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}\b")

NO_NAMES = (
    'no roster, as it has no name column. Call one "name", or two "first name" and "last name". '
    'A decision log needs a column "decision", and an action list "action" with "owner".'
)
_PASSWORDS = 'a table of passwords, which is never read. If it lists people, add a "role" column.'
_WAY_IN = 'To have it read, add a column "entity type" with each row\'s, such as "person".'

_PARTIES = (
    f"(?:{_PEOPLE}|{_FIRMS}|contractor|individual|partner|volunteer|candidate|participant|team)s?|people|companies"
    "|personnel|roster"
)
_POST = (
    rf"role|job_?title|job_role|designation|{_MANAGER}|department|dept|employer|(?:employee|staff)_?(?:id|number|no)"
)
_OF_A_PARTY = (
    r"(?:\w+_)?(?:e_?mail|(?:tele)?phone|mobile)(?:_?address|_number|_no)?(?:_\d)?(?:_value)?|tel|position|team"
    r"|company|organi[sz]ation|org|works_(?:at|for)|parent_(?:company|organi[sz]ation)|industry|vat(?:_\w+)?"
    r"|alias(?:es)?|aka|also_known_as|nick_?names?|other_names|pronouns|birthday|date_of_birth|dob|hire_date|salary"
    rf"|cost_cent(?:re|er)|(?:{_PEOPLE})_?(?:id|number|no)"
)
_OF_A_LOGIN = r"(?:\w+_)?(?:url|uri|web_?site|site|host_?name|user_?name|user|login)(?:_name)?"
_OF_GOODS = r"sku|isbn|upc|ean|gtin|barcode|(?:\w+_)?(?:price|stock|quantity|qty)(?:_\w+)?|product(?:_\w+)?"
_A_SUM = r"(?:\w+_)?(?:amount|debit|credit)(?:_[a-z]{3})?|total|gross|(?:paid|money)_(?:in|out)|withdrawals?|deposits?"
_AN_ENTRY = r"(?:(?:transaction|posting|posted|booking|value|payment|order|invoice)_)?date|(?:transaction|invoice)\w*"
_OF_A_LEDGER = r"(?:transaction|invoice|payment|posting|booking)\w*|debit|credit|balance"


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
    firm = find(rf"(?:{_FIRMS})_?name")
    # A bare "customer" or "employee" further right is a column of a ledger, not the subject of its rows.
    leading = next((key for key in keys if not re.fullmatch(r"column_\d+|(?:\w+_)?id", key)), "")
    if whole:
        name = [whole]
    elif first and last:
        name = [first, last]
    elif bare := (leading if re.fullmatch(f"{_PEOPLE}|{_FIRMS}|entity", leading) else firm):
        name = [bare]
    else:
        return None
    is_firm = bool(re.match(_FIRMS, name[0]))
    of_people = last or re.match(f"full|{_PEOPLE}", name[0]) or find(*_MEANINGS["role"], _MANAGER, *_MEANINGS["email"])
    given = list(keys)
    for meaning, patterns in _MEANINGS.items():
        if found := find(*patterns):
            # As a statement's own "type" beside an "entity type".
            if found != meaning and meaning in keys:
                keys[keys.index(meaning)] = f"{meaning}_2"
            keys[keys.index(found)] = meaning
    return Columns(keys, name, "organization" if is_firm else "person" if of_people else "other", given)


@lru_cache(maxsize=1024)
def relation_of(key: str) -> tuple[str, str] | None:
    """The relation that a column gives, and the type of what it names."""
    return next((meaning for pattern, meaning in _RELATIONS.items() if re.fullmatch(pattern, key)), None)


def _is_password_column(key: str) -> bool:
    return _is_named(key, _PASSWORD, _PASSWORD_WORDS)


@lru_cache(maxsize=1024)
def is_secret_column(key: str) -> bool:
    """`key` is in lower case, with anything but letters between its words."""
    return _is_password_column(key) or _is_named(key, _SECRET, _SECRET_WORDS)


def is_secret(key: str, value: str) -> bool:
    return is_secret_column(key) or bool(_SHAPES.search(value)) or any(map(_is_iban, _IBAN.findall(value)))


def _is_named(key: str, anywhere: re.Pattern[str], as_word: re.Pattern[str]) -> bool:
    words = re.findall(r"[^\W\d_]+", key)
    # Letters alone are an abbreviation, as in "S.S.N.".
    return bool(anywhere.search("".join(words)) or any(as_word.search(gap.join(words)) for gap in (" ", "")))


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1


def why_no_roster(file: str, columns: Columns, rows: Iterable[list[str]]) -> str | None:
    """Passwords, products and payments have names too. `rows` need only be the first."""

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, key) for key in columns.given)

    at = columns.keys.index("type") if "type" in columns.keys else len(columns.keys)
    types = {identifier(cell) for cells in rows for cell in cells[at : at + 1]}
    is_typed = any(re.fullmatch(_PARTIES, one) for one in types - {"account"})
    has_password, has_both_names = any(map(_is_password_column, columns.given)), len(columns.name) == 2
    # Other columns of such an export hold secrets too, such as its notes.
    if has_password and has(_OF_A_LOGIN) and not (has(_POST) or has_both_names or types == {"person"}):
        return _PASSWORDS
    if has("entity_type"):
        return None
    if has(_A_SUM) and has(_AN_ENTRY):
        return f"no roster, as its rows look like payments. {_WAY_IN}"
    if is_typed or has("role|job_?title") or has_both_names:
        return None
    if has(_OF_GOODS):
        return f"no roster, as its rows look like goods. {_WAY_IN}"
    named_by = columns.name[0]
    is_named_so = not named_by.startswith("account") and re.match(f"full|{_PEOPLE}|{_FIRMS}|entity", named_by)
    stem = identifier(PurePosixPath(file).stem)
    is_filed_so = re.search(rf"(?:^|_)(?:{_PARTIES})(?<!account)(?<!accounts)(?:_list)?[\d_]*$", stem)
    says_only_what_it_is = not has_password and set(columns.keys) - {"id", *columns.name} in ({"type"}, {"role"})
    if is_named_so or is_filed_so or says_only_what_it_is or has(_POST) or has(_OF_A_PARTY):
        return None
    return f"no roster, as nothing says that it lists people or organisations. {_WAY_IN}"


def lists_no_decisions(keys: list[str], *, is_named: bool) -> bool:
    """Passwords, payments and people have a status or an approver too. `is_named`: it has a "decision" or the like."""

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, key) for key in keys)

    if has("entity_type") or (any(map(_is_password_column, keys)) and has(_OF_A_LOGIN)):
        return True
    return not is_named and (has("role|job_?title|sku") or has(_OF_A_LEDGER))
