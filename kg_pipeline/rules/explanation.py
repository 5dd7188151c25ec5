"""A rule in plain words. They come from its checked terms, so they say what it does, whatever its comments claim."""

import json
from decimal import Decimal

from kg_pipeline.rules.rule import (
    FIELDS,
    FLAG,
    FOLLOW_UP,
    PASS,
    TOTAL,
    VERBS,
    Action,
    Constant,
    Field,
    Kind,
    Operation,
    Rule,
    Sim,
    Term,
    fields_in,
    terms,
)

_NOUNS = {
    "src": "source",
    "tgt": "target",
    "src_type": "source's type",
    "tgt_type": "target's type",
    "relation_type": "type",
    "approved_by": "approver",
    "approved_via": "channel",
    "policy_ref": "policy reference",
    "decided_at": "date",
    "valid_from": "start date",
    "valid_until": "end date",
    **{link: f"link to a decision that it {link}" for link in ("restates", "amends", "reverses", "settles")},
    "superseded_by": "successor",
    "evidence_count": "number of supporting sentences",
}
_NEVER_ABSENT = {"src", "tgt", "src_type", "tgt_type", "relation_type", "polarity", "text"}
_NEVER_ABSENT |= {"is_active", "evidence_count"}
_ARITHMETIC = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}
_NUMBER_ORDER = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}
_DATE_ORDER = {"<": "before", "<=": "on or before", ">": "after", ">=": "on or after"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_DEEDS = {"notify": "sends the notice", "open_ticket": "opens the ticket"}
_NONE = Constant(None)


def explain(rule: Rule) -> str:
    is_always = rule.condition == Constant(True)
    which = "every decision" if is_always else f"a decision when {_test(rule.condition)}"
    deeds = _listed([_deed(action) for action in rule.actions if VERBS[action.verb] == PASS], "and")
    if rule.outcome == PASS:
        sentences = [f"{deeds[0].upper()}{deeds[1:]} for {which}."]
    else:
        sentences = [f"{'Flags' if rule.outcome == FLAG else 'Rejects'} {which}."]
        sentences += [f"It also {deeds}."] if deeds else []
    # That a limit lets through what states no number surprises people; that "slack" is not nothing does not.
    limits = (term for term in terms(rule.condition) if isinstance(term, Operation) and term.operator in _NUMBER_ORDER)
    limited = dict.fromkeys(name for limit in limits for name in _optional_fields(limit))
    if excusing := [f"no {_noun(name)}" for name in limited if _truth_without(name, rule.condition) is False]:
        sentences.append(f"A decision with {_listed(excusing, 'or')} passes.")
    if rule.outcome != FLAG and rule.fields:
        sentences.append("If the result hangs on a value that cannot be read, the decision is flagged instead.")
    return " ".join(sentences)


def _deed(action: Action) -> str:
    if action.verb == FOLLOW_UP:
        return f"adds a {action.message} edge to the graph"
    return f"{_DEEDS.get(action.verb, action.verb)} {_quoted(action.message)}"


def _test(term: Term, *, is_denied: bool = False, is_nested: bool = False) -> str:
    match term:
        case Operation("not", (inner,)):
            return _test(inner, is_denied=not is_denied, is_nested=is_nested)
        case Operation("and" | "or" as joiner, parts):
            joined = f" {joiner} ".join(_test(part, is_nested=True) for part in parts)
            return f"it is not so that ({joined})" if is_denied else f"({joined})" if is_nested else joined
        case Constant(value):
            return "anything at all holds" if bool(value) != is_denied else "the impossible holds"
        case Operation("==", (Field("is_active") as active, Constant(bool(truth)))):
            return _test(active, is_denied=is_denied == truth)
        case Operation("==", (Field(name), Constant(None)) | (Constant(None), Field(name))):
            return f"its {_noun(name)} is stated" if is_denied else f"it has no {_noun(name)}"
    words = _comparison(term, " not" if is_denied else "")
    lacking = [f"no {_noun(name)}" for name in _optional_fields(term) if _truth_without(name, term) is False]
    return f"{words} (or it has {_listed(lacking, 'or')})" if is_denied and lacking else words


def _comparison(term: Term, no: str) -> str:
    match term:
        case Field("is_active"):
            return f"it is{no} active on its own date"
        case Operation("in", (needle, haystack)):
            return f"{_value(haystack)} {'does not contain' if no else 'contains'} {_value(needle)}"
        case Operation("among", (left, *choices)):
            return f"{_value(left)} is{no} one of {', '.join(_value(choice, left) for choice in choices)}"
        case Operation(operator, (Constant() as left, right)) if not isinstance(right, Constant):
            return _comparison(Operation(_MIRRORED[operator], (right, left)), no)
        case Operation("==", (Field("approved_via" | "approved_by" as name), Constant(str(text)))):
            return f"it was{no} {name.replace('_', ' ')} {_quoted(text)}"
        case Operation("==", (left, right)):
            return f"{_value(left)} is{no} {_value(right, left)}"
        case Operation(operator, (left, right)) if _is_date(left) or _is_date(right):
            day = right.value if isinstance(right, Constant) and right.value else _value(right)
            return f"{_value(left)} is{no} {_DATE_ORDER[operator]} {day}"
        case Operation(operator, (left, right)):
            return f"{_value(left)} is{no} {_NUMBER_ORDER[operator]} {_value(right, left)}"
    return f"{_value(term)} is{no} true"


def _value(term: Term, beside: Term | None = None) -> str:
    match term:
        case Constant(float(number)):
            # As a decimal, so that nothing is rounded and 0.07 is 7%.
            exact = Decimal(repr(number)).normalize()
            return f"{exact.scaleb(2):,f}%" if beside == Field("percent") else f"{exact:,f}"
        case Constant(str(text)):
            return _quoted(text)
        case Constant(value):
            return "absent" if value is None else str(value).lower()
        case Field(name):
            return f"its {_noun(name)}"
        case Sim(name, concept):
            return f"the similarity of its {_noun(name)} to {concept}"
        case Operation(operator, parts) if operator in _ARITHMETIC:
            sides = (f"({_value(part)})" if isinstance(part, Operation) else _value(part) for part in parts)
            return f" {_ARITHMETIC[operator]} ".join(sides)
    return f"the truth of ({_test(term)})"


def _noun(name: str) -> str:
    if total := TOTAL.fullmatch(name):
        return f"total for the same {_noun(total['of'])} over {total['days']} days"
    end, _, own = name.partition(".")
    return f"{_NOUNS[end]}'s {own}" if own else _NOUNS.get(name, name.replace("_", " "))


def _is_date(term: Term) -> bool:
    """Of a term that is ordered, where text can only be a date."""
    if isinstance(term, Field):
        return FIELDS.get(term.name) == Kind.DATE
    return isinstance(term, Constant) and isinstance(term.value, str)


def _optional_fields(term: Term) -> list[str]:
    return [name for name in fields_in(term) if name not in _NEVER_ABSENT]


def _truth_without(name: str, term: Term) -> bool | None:
    """What a test gives when one field is absent, whatever the others hold; None if that depends on them."""
    match term:
        case Operation("not", (inner,)):
            truth = _truth_without(name, inner)
            return None if truth is None else not truth
        case Operation("and" | "or" as joiner, parts):
            truths, settling = {_truth_without(name, part) for part in parts}, joiner == "or"
            return settling if settling in truths else None if None in truths else not settling
        case Operation("among", (left, *choices)):
            return _truth_without(name, Operation("or", tuple(Operation("==", (left, one)) for one in choices)))
        case Operation("==", (left, right)):
            for one, other in ((left, right), (right, left)):
                if _is_absent(name, one) and isinstance(other, Constant):
                    return other == _NONE
        case Operation(_, parts) if any(_is_absent(name, part) for part in parts):
            return False
    return None


def _is_absent(name: str, term: Term) -> bool:
    match term:
        case Field(read) | Sim(read):
            return read == name
        case Operation(operator, parts) if operator in _ARITHMETIC:
            return any(_is_absent(name, part) for part in parts)
    return False


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _listed(items: list[str], joiner: str) -> str:
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)
