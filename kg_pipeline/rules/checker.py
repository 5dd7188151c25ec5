"""A clause's syntax tree checked and turned into terms. Whatever is not named here is refused."""

import ast
import re
import sys
from collections.abc import Collection, Mapping
from datetime import date
from itertools import pairwise
from typing import NamedTuple, get_args

from kg_pipeline.config.ontology import Property
from kg_pipeline.rules.parser import Clause
from kg_pipeline.rules.rule import (
    ALIASES,
    FIELDS,
    FOLLOW_UP,
    TOTALLED,
    VERBS,
    Action,
    Constant,
    Field,
    Kind,
    Operation,
    Sim,
    Term,
    kind_of,
)
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.schema.limits import DEEPEST_CONDITION, MOST_TERMS
from kg_pipeline.text.unicode import storable

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ORDERINGS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_POLARITIES = get_args(Polarity)
_ARGUMENTS = {"notify": ("message", "text"), "open_ticket": ("title", "title")}
_DOTTED = {"src.name": "src", "tgt.name": "tgt", "src.type": "src_type", "tgt.type": "tgt_type"}
_LANGUAGE = " A condition has comparisons, and, or, not, + - * /, in, is None, sim() and total()."
_LONGEST_PERIOD = 36_500


class _Checked(NamedTuple):
    term: Term
    kind: Kind
    node: ast.expr


def check_condition(
    clause: Clause, tree: ast.expr, concepts: Collection[str], properties: Mapping[str, Property]
) -> Term:
    return _Checker(clause, concepts, properties).expect(Kind.TRUTH, tree, 0)


def check_action(clause: Clause, tree: ast.expr) -> Action:
    usage = ' Write flag("why") or reject("why"), one a line.'
    verb = tree.func if isinstance(tree, ast.Call) else tree
    if not isinstance(verb, ast.Name):
        raise clause.error(tree, "this is not an action", usage)
    if verb.id not in VERBS:
        raise clause.error(
            verb, f'unknown verb "{verb.id}"', did_you_mean(verb.id, VERBS) or f" The verbs are {', '.join(VERBS)}."
        )
    match tree:
        case ast.Call(args=[ast.Constant(value=str(message)) as node], keywords=[]) if message.strip():
            if verb.id != FOLLOW_UP or re.fullmatch(r"[^\W\d]\w*", message):
                return Action(verb.id, _text(clause, node, message))
    if verb.id == FOLLOW_UP:
        raise clause.error(
            tree, f"{FOLLOW_UP} takes a type of relation", f' Write it as in: {FOLLOW_UP}("NEEDS_AUDIT")'
        )
    noun, sample = _ARGUMENTS.get(verb.id, ("reason", "why"))
    raise clause.error(tree, f"{verb.id} takes one {noun} in quotes", f' Write {verb.id}("{sample}"), one a line.')


def _text(clause: Clause, node: ast.expr, text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise clause.error(node, "an escape that is not a character", " Write the character itself.") from None
    return text


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


class _Checker:
    def __init__(self, clause: Clause, concepts: Collection[str], properties: Mapping[str, Property]) -> None:
        self._properties = properties
        self._clause = clause
        self._error = clause.error
        self._concepts = concepts
        self._terms = 0

    def expect(self, kind: Kind, node: ast.expr, depth: int) -> Term:
        checked = self._check(node, depth)
        if checked.kind != kind:
            hint = ' Compare it with something, or add "is not None".' if kind == Kind.TRUTH else ""
            raise self._error(node, f"expected {kind} but found {self._describe(checked)}", hint)
        return checked.term

    def _check(self, node: ast.expr, depth: int) -> _Checked:
        if (depth := depth + 1) > DEEPEST_CONDITION:
            way_out = f" The limit is {DEEPEST_CONDITION} levels. Split it into several rules."
            raise self._error(node, "a condition nested too deeply", way_out)
        # Counted here and not in the tree: `a < b < c` reads b twice, so nested chains double at every level.
        self._terms += 1
        if self._terms > MOST_TERMS:
            problem = f"a condition of more than {MOST_TERMS:,} fields, values and operations"
            raise self._error(node, problem, " Split it into several rules.")
        match node:
            case ast.Constant():
                return self._constant(node)
            case ast.Name():
                return self._field(node)
            case ast.Attribute(value=ast.Name(id=end), attr=name) if not name.startswith("__"):
                return self._property(f"{end}.{name}", node)
            case ast.Call(func=ast.Name(id="total")):
                return _Checked(self._total(node), Kind.NUMBER, node)
            case ast.Call(func=ast.Name(id=function)):
                return _Checked(self._sim(function, node), Kind.NUMBER, node)
            case ast.BoolOp(op=joiner, values=values):
                tests = tuple(self.expect(Kind.TRUTH, value, depth) for value in values)
                return _Checked(Operation("and" if isinstance(joiner, ast.And) else "or", tests), Kind.TRUTH, node)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _Checked(Operation("not", (self.expect(Kind.TRUTH, operand, depth),)), Kind.TRUTH, node)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                number = self.expect(Kind.NUMBER, operand, depth)
                return _Checked(_negated(number) if isinstance(sign, ast.USub) else number, Kind.NUMBER, node)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                numbers = (self.expect(Kind.NUMBER, left, depth), self.expect(Kind.NUMBER, right, depth))
                return _Checked(Operation(_ARITHMETIC[type(op)], numbers), Kind.NUMBER, node)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                links = zip(ops, pairwise([left, *rest]), strict=True)
                tests = tuple(self._compare(op, *pair, depth) for op, pair in links)
                return _Checked(tests[0] if len(tests) == 1 else Operation("and", tests), Kind.TRUTH, node)
            case ast.List() | ast.Tuple(elts=[]) | ast.Set():
                raise self._error(node, 'a list can only follow "in"')
            case ast.Tuple(elts=[*_, last]):
                hint = ' Join tests with "and", write numbers without separators, and put a list after "in".'
                raise self._error(last, "a stray comma", hint)
        raise self._error(node, f"{self._clause.written(node)} is not allowed", _LANGUAGE)

    def _constant(self, node: ast.Constant) -> _Checked:
        match node.value:
            case None:
                return _Checked(Constant(None), Kind.NONE, node)
            case bool(truth):
                return _Checked(Constant(truth), Kind.TRUTH, node)
            case str(text):
                return _Checked(Constant(_text(self._clause, node, text)), Kind.TEXT, node)
            case int(number) | float(number):
                if number > sys.float_info.max:
                    raise self._error(node, "a number too large to compare")
                return _Checked(Constant(float(number)), Kind.NUMBER, node)
        raise self._error(node, f"{self._clause.written(node)} is not allowed", _LANGUAGE)

    def _field(self, node: ast.Name) -> _Checked:
        name = ALIASES.get(node.id, node.id)
        if name not in FIELDS:
            hint = (
                did_you_mean(name, [*FIELDS, *ALIASES])
                or self._nearest_property(name)
                or f" Text needs quotes. The fields are {', '.join(FIELDS)}."
            )
            raise self._error(node, f'unknown field "{name}"', hint)
        return _Checked(Field(name), FIELDS[name], node)

    def _property(self, name: str, node: ast.expr) -> _Checked:
        if name not in self._properties:
            end, _, own = name.partition(".")
            if (meant := _DOTTED.get(name, f"{end}_{own}")) in FIELDS:
                hint = f' Did you mean "{meant}"?'
            elif end in ("src", "tgt"):
                hint = self._nearest_property(own, end) or " Declare it under a type in ontology.toml."
            else:
                hint = self._nearest_property(own) or " Only src and tgt have properties."
            raise self._error(node, f'unknown property "{name}"', hint)
        return _Checked(Field(name), kind_of(self._properties[name]), node)

    def _nearest_property(self, word: str, end: str = "tgt") -> str:
        # With their shared "tgt." any two short names would look alike.
        names = {name.partition(".")[2] for name in self._properties}
        return did_you_mean(word, sorted(names)).replace('"', f'"{end}.', 1)

    def _total(self, node: ast.Call) -> Field:
        match node:
            case ast.Call(args=[ast.Name(id=party), ast.Constant(value=days)], keywords=[]):
                if party in TOTALLED and type(days) is int and 0 < days <= _LONGEST_PERIOD:
                    return Field(f"total({party}, {days})")
        problem = f"total takes one of {', '.join(TOTALLED)}, and a number of days"
        raise self._error(node, problem, " Write it as in: total(tgt, 30)")

    def _sim(self, function: str, node: ast.Call) -> Sim:
        if function in VERBS:
            raise self._error(node, f"{function}() inside a condition", ' Put it after "then".')
        if function != "sim":
            hint = did_you_mean(function, ["sim", "total"]) or " The only functions are sim() and total()."
            raise self._error(node, f'unknown function "{function}"', hint)
        match node:
            case ast.Call(
                args=[ast.Name() | ast.Attribute() as field, ast.Name(id=concept) | ast.Constant(value=str(concept))],
                keywords=[],
            ):
                self.expect(Kind.TEXT, field, 0)
                if concept not in self._concepts:
                    hint = did_you_mean(concept, self._concepts) or " Define it under [concepts] in kg.toml."
                    raise self._error(node.args[1], f"unknown concept {_quoted(concept)}", hint)
                return Sim(ast.unparse(field), concept)
        raise self._error(node, "sim takes a field and a concept", " Write it as in: sim(relation_type, APPROVAL)")

    def _compare(self, op: ast.cmpop, left_node: ast.expr, right_node: ast.expr, depth: int) -> Term:
        left = self._check(left_node, depth)
        if isinstance(op, ast.In | ast.NotIn):
            test = self._membership(left, right_node, depth)
        elif type(op) in _ORDERINGS:
            test = self._ordering(_ORDERINGS[type(op)], left, self._check(right_node, depth))
        else:
            right = self._check(right_node, depth)
            is_singleton = isinstance(right.term, Constant) and right.kind in (Kind.NONE, Kind.TRUTH)
            if isinstance(op, ast.Is | ast.IsNot) and not is_singleton:
                raise self._error(right_node, '"is" only goes with None, True or False', ' Write "==" or "!=".')
            self._shared_kind(left, right)
            test = Operation("==", (left.term, right.term))
        return Operation("not", (test,)) if isinstance(op, ast.NotIn | ast.NotEq | ast.IsNot) else test

    def _ordering(self, operator: str, left: _Checked, right: _Checked) -> Term:
        if (kind := self._shared_kind(left, right)) not in (Kind.NUMBER, Kind.DATE):
            raise self._error(left.node, f'"{operator}" compares numbers or dates, not {kind}')
        for one, other in ((left, right), (right, left)):
            match one.term, other.term:
                case Sim(), Constant(value=float(threshold)) if not 0 <= threshold <= 1:
                    raise self._error(other.node, f"a threshold of {threshold:g}", " sim() gives 0 to 1.")
        return Operation(operator, (left.term, right.term))

    def _membership(self, needle: _Checked, node: ast.expr, depth: int) -> Term:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            choices = [self._check(choice, depth) for choice in node.elts]
            if not choices:
                raise self._error(node, "an empty list", " Nothing is ever in it.")
            for choice in choices:
                self._shared_kind(needle, choice)
            return Operation("among", (needle.term, *(choice.term for choice in choices)))
        haystack = self._check(node, depth)
        for side in (needle, haystack):
            if side.kind != Kind.TEXT:
                problem = f'"in" looks for text in text, but found {self._describe(side)}'
                raise self._error(side.node, problem, " For a choice of values, write a list: in [a, b].")
        return Operation("in", (needle.term, haystack.term))

    def _shared_kind(self, left: _Checked, right: _Checked) -> Kind:
        if Kind.NONE in (left.kind, right.kind):
            return Kind.NONE
        for one, other in ((left, right), (right, left)):
            match one.term, other.term:
                case Field(name), Constant(value=str(text)) if name in self._properties:
                    if (values := self._properties[name].values) and text not in values:
                        hint = did_you_mean(text, values) or f" It is one of {', '.join(values)}."
                        raise self._error(other.node, f"{name} is never {_quoted(text)}", hint)
        if left.kind == right.kind:
            return left.kind
        for one, other in ((left, right), (right, left)):
            match one.kind, other.term:
                case Kind.DATE, Constant(value=str(text)):
                    if not _is_date(text):
                        raise self._error(other.node, f"{_quoted(text)} is not a date", ' Write it as "2026-09-30".')
                    return Kind.DATE
                case Kind.POLARITY, Constant(value=str(text)):
                    if text not in _POLARITIES:
                        hint = did_you_mean(text, _POLARITIES) or f" It is one of {', '.join(_POLARITIES)}."
                        raise self._error(other.node, f"polarity is never {_quoted(text)}", hint)
                    return Kind.POLARITY
        raise self._error(right.node, f"cannot compare {self._describe(left)} with {self._describe(right)}")

    def _describe(self, checked: _Checked) -> str:
        return f"{self._clause.written(checked.node)} ({checked.kind})"


def _negated(number: Term) -> Term:
    if isinstance(number, Constant) and isinstance(number.value, float):
        return Constant(-number.value)
    return Operation("-", (Constant(0.0), number))


def _quoted(text: str) -> str:
    return f'"{storable(text)}"'
