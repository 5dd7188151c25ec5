"""What `kg why` prints."""

from collections.abc import Iterable, Iterator

from kg_pipeline.cli.listings import (
    COLOURS,
    Row,
    arrow,
    decision_lines,
    entity_line,
    faint_id,
    link_line,
    merge_line,
    place,
    rule_reason,
    said_by,
)
from kg_pipeline.cli.terminal import counted, json_text, quoted, styled

_RESULTS = {
    "fired": "fired",
    "not_evaluated": "could not be evaluated",
    "nothing_to_test": "had nothing to test",
    "not_fired": "did not fire",
}


def explanation_lines(found: Row) -> Iterator[str]:
    kinds = {"entity": _entity, "decision": _decision, "fact": _fact, "record": _record, "memory": _memory}
    yield from (kinds | {"judgement": _judgement, "doubt": _doubt})[found["kind"]](found)
    yield from _section("Judgements", (line for one in found["judgements"] for line in _judged(one)))


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if listed := list(lines):
        yield from ("", styled(heading, underline=True), *listed)


def _some_of(heading: str, shown: int, total: int) -> str:
    return f"{heading} ({shown:,} of {total:,})" if shown < total else heading


def _finder(row: Row) -> str:
    return styled(f"method {row['method']}" + (f", model {row['model']}" if row["model"] else ""), dim=True)


def _evidence(found: Row, heading: str = "Evidence") -> Iterator[str]:
    def lines(piece: Row) -> Iterator[str]:
        # Without its method, since a rule's edge cites a sentence too, and this is the place to say where.
        spelling = f"  as {styled(piece['text'])}" if piece.get("text") else ""
        yield f"{place({**piece, 'method': None})}{spelling}  {_finder(piece)}"
        if piece["quote"]:
            yield quoted(piece["quote"])
        yield from link_line(piece)

    return _section(heading, (line for piece in found["evidence"] for line in lines(piece)))


def _entity(entity: Row) -> Iterator[str]:
    yield entity_line(entity)
    merges = entity["merges"]
    yield from _section(_some_of("Merges", len(merges), entity["merge_count"]), map(merge_line, merges))
    yield from _evidence(entity, _some_of("Mentions", len(entity["evidence"]), entity["mentions"]))
    yield from _section("Mentioned nowhere, but a party to", entity["named_by"])


def _decision(decision: Row) -> Iterator[str]:
    yield from filter(None, decision_lines([{**decision, "link": None}]))
    if decision["decision_trace"]:
        yield quoted(f"reason given: {decision['decision_trace']}")
    yield from _evidence(decision)
    rules = sorted(decision["rules"], key=lambda rule: list(_RESULTS).index(rule["result"]))
    lines = [line for rule in rules for line in _rule(rule)]
    if decision["parties_may_differ"]:
        lines.append("The parties' values are today's. The graph has changed since this verdict.")
    heading = f"Rules (version {decision['policy'][:12]})" if rules else "Rules"
    yield from _section(heading, lines or ["None were in force."])
    yield from _section("Answers to its caller", _answers(decision))


def _rule(rule: Row) -> Iterator[str]:
    speaks = rule["result"] in ("fired", "not_evaluated")
    result = _RESULTS[rule["result"]] + (f": {rule['outcome']}" if speaks else "")
    colour = COLOURS[rule["outcome"]] if speaks else None
    yield f"{styled(json_text(rule['rule']), bold=True)} {styled(result, fg=colour)}"
    if rule["reason"]:
        yield quoted(rule["reason"])
    yield quoted(rule["meaning"] or "This release cannot read the rule as it was written then.", longest=2000)
    if rule["values"]:
        yield quoted("saw " + ", ".join(_value(rule, name) for name in rule["values"]), longest=2000)
    if (sim := rule["sim"]) and sim["score"] is not None:
        against = "" if sim["threshold"] is None else f", threshold {sim['threshold']:g}"
        score = f"sim to {sim['concept']} = {sim['score']:g} by {sim['matched_by']}"
        yield quoted(f"{score}{against}, model {sim['model']}")


def _value(rule: Row, name: str) -> str:
    for state in ("absent", "unreadable"):
        if name in rule[state]:
            return f"{name} {state}"
    return f"{name} = {json_text(rule['values'][name]).removesuffix('.0')}"


def _answers(decision: Row) -> Iterator[str]:
    for answer in decision["answers"]:
        outcome = styled(answer["outcome"], fg=COLOURS[answer["outcome"]])
        when = answer["at"][:16].replace("T", " ") + said_by(answer["by"])
        yield f"{when}  {outcome} by rules {answer['policy'][:12]}"
        yield from (quoted(rule_reason(one)) for one in answer["reasons"])
    if decision["key"]:
        yield styled(f"Its key is {decision['key']}.")
    if decision["answered"] == "REJECT":
        yield "A refusal stands, whatever the rules say later."
    elif decision["answered"] and any(rule["outcome"] == "REJECT" for rule in decision["rules"]):
        yield "Its caller was let through, so a rule that rejects it now can only flag it."
    if decision["pending"] and decision["answered"] != "REJECT":
        yield "The next `kg run` adds it to the graph."


def _stated(facts: Iterable[Row]) -> Iterator[str]:
    for fact in facts:
        yield f"{arrow(fact, fact['type'])}  {place(fact)}  {_finder(fact)}  {faint_id(fact)}"
        if fact["quote"]:
            yield quoted(fact["quote"])
        yield from link_line(fact)


def _fact(fact: Row) -> Iterator[str]:
    yield f"{arrow(fact, fact['type'])}  {faint_id(fact)}"
    days = {"stated": "stated_at", "from": "valid_from", "until": "valid_until"}
    terms = [f"{word} {fact[name]}" for word, name in days.items() if fact[name]]
    terms += [] if fact["confidence"] is None else [f"confidence {fact['confidence']:g}"]
    terms += [f"found as {fact['label']}"] if fact["label"] else []
    yield "    " + " · ".join([place(fact), *(styled(term, dim=True) for term in terms)])
    yield from _evidence(fact)
    yield from _section("Inferred from", _stated(fact["inferred_from"]))
    if fact["ended_by"] == fact["id"]:
        yield from _section("Ended by", ["Its own words."])
    elif fact["ended_by"]:
        yield from _section("Ended by", _stated([fact["ending"]]) if fact["ending"] else [fact["ended_by"]])
    yield from _section(_some_of("Also stated", len(fact["also"]), fact["also_count"]), _stated(fact["also"]))
    if decision := fact["decision"]:
        own = (line for rule in decision["rules"] if rule["rule"] == fact["model"] for line in _rule(rule))
        yield from _section("Added for this decision", [*filter(None, decision_lines([decision])), *own])


def _record(record: Row) -> Iterator[str]:
    yield f"{styled(record['class'], bold=True)} {styled(record['title'])}  {faint_id(record)}"
    yield from (quoted(f"{name}: {value}") for name, value in record["fields"].items() if value is not None)
    yield from _evidence(record)


def _memory(memory: Row) -> Iterator[str]:
    yield f"{styled('Memory', bold=True)} ({styled(memory['type'])})  {faint_id(memory)}"
    yield quoted(memory["text"])
    if triggers := memory["triggers"]:
        yield quoted(f"{counted(len(triggers), 'trigger')}: {', '.join(triggers)}")
    yield from _evidence(memory)


def _doubt(doubt: Row) -> Iterator[str]:
    yield f"Is {styled(doubt['name'], bold=True)} the same as {styled(doubt['other'], bold=True)}?  {faint_id(doubt)}"
    yield quoted(f"Left apart, and awaits review: {doubt['reason']} ({doubt['score']:g})")
    yield quoted(f"The entities are {doubt['entity']} and {doubt['other_entity']}.")


def _judged(one: Row) -> Iterator[str]:
    undone = f"  (undone by {one['undone_by']})" if one["undone_by"] else ""
    yield f"{styled(one['summary'], dim=bool(undone))}{said_by(one['by'])}  {one['at'][:10]}  {faint_id(one)}{undone}"
    if one["note"]:
        yield quoted(one["note"])


def _judgement(judgement: Row) -> Iterator[str]:
    yield from _judged(judgement)
    if judgement["subject"]:
        yield quoted(f"See also kg why {judgement['subject']}")
    yield from _evidence(judgement)
