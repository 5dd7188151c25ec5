"""Whether a table lists people or organisations. Passwords, products and payments have names too."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from kg_pipeline.sources.formats.roster_columns import FIRMS, MANAGER, PEOPLE, Columns, identifier
from kg_pipeline.sources.formats.secret_cells import is_password_column

NO_NAMES = 'no roster, as it has no name column. Call one "name", or two "first name" and "last name".'
_PASSWORDS = 'a table of passwords, which is never read. If it lists people, add a "role" column.'
_WAY_IN = 'To have it read, add a column "entity type" with each row\'s, such as "person".'

_PARTIES = (
    f"(?:{PEOPLE}|{FIRMS}|contractor|individual|partner|volunteer|candidate|participant|team)s?|people|companies"
    "|personnel|roster"
)
_POST = rf"role|job_?title|job_role|designation|{MANAGER}|department|dept|employer|(?:employee|staff)_?(?:id|number|no)"
_OF_A_PARTY = (
    r"(?:\w+_)?(?:e_?mail|(?:tele)?phone|mobile)(?:_?address|_number|_no)?(?:_\d)?(?:_value)?|tel|position|team"
    r"|company|organi[sz]ation|org|works_(?:at|for)|parent_(?:company|organi[sz]ation)|industry|vat(?:_\w+)?"
    r"|alias(?:es)?|aka|also_known_as|nick_?names?|other_names|pronouns|birthday|date_of_birth|dob|hire_date|salary"
    rf"|cost_cent(?:re|er)|(?:{PEOPLE})_?(?:id|number|no)"
)
_OF_A_LOGIN = r"(?:\w+_)?(?:url|uri|web_?site|site|host_?name|user_?name|user|login)(?:_name)?"
_OF_GOODS = r"sku|isbn|upc|ean|gtin|barcode|(?:\w+_)?(?:price|stock|quantity|qty)(?:_\w+)?|product(?:_\w+)?"
_A_SUM = r"(?:\w+_)?(?:amount|debit|credit)(?:_[a-z]{3})?|total|gross|(?:paid|money)_(?:in|out)|withdrawals?|deposits?"
_AN_ENTRY = r"(?:(?:transaction|posting|posted|booking|value|payment|order|invoice)_)?date|(?:transaction|invoice)\w*"


def why_no_roster(file: str, columns: Columns, rows: Iterable[list[str]]) -> str | None:
    """`rows` need only be the first."""

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, key) for key in columns.given)

    at = columns.keys.index("type") if "type" in columns.keys else len(columns.keys)
    types = {identifier(cell) for cells in rows for cell in cells[at : at + 1]}
    is_typed = any(re.fullmatch(_PARTIES, one) for one in types - {"account"})
    has_password, has_both_names = any(map(is_password_column, columns.given)), len(columns.name) == 2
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
    is_named_so = not named_by.startswith("account") and re.match(f"full|{PEOPLE}|{FIRMS}|entity", named_by)
    is_filed_so = re.search(rf"(?:^|_)(?:{_PARTIES})(?<!account)(?<!accounts)(?:_list)?[\d_]*$", _stem(file))
    says_only_what_it_is = not has_password and set(columns.keys) - {"id", *columns.name} in ({"type"}, {"role"})
    if is_named_so or is_filed_so or says_only_what_it_is or has(_POST) or has(_OF_A_PARTY):
        return None
    return f"no roster, as nothing says that it lists people or organisations. {_WAY_IN}"


def _stem(file: str) -> str:
    return identifier(PurePosixPath(file).stem)
