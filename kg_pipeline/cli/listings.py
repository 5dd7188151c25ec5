"""What the commands that read the graph print, and the rows that other commands show too."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from kg_pipeline.cli.terminal import counted, quoted, safe, styled, table

Row = Mapping[str, Any]
_REVIEWS = {
    "accepted": "accepted on review{}",
    "declined": "declined on review{}",
    "outdated": "accepted{} before its terms or rules changed",
}
COLOURS = {"PASS": "green", "FLAG": "yellow", "REJECT": "red"}
_MOST_MENTIONS, _LONGEST_PASSAGE = 5, 600
_LINKS = "superseded_by", "reverses", "amends", "settles", "restates"
_ACTIVITY = {True: "active", False: "not active", None: "may be active"}
_VERDICTS = {"REJECT": "REJECTED, so it does not stand", "FLAG": "FLAGGED, and awaits review"}
_LISTED = ("ATTENDED", "CHAIRED", "TAGGED", "LINKS_TO")
"""Relations whose words are only an item in a list."""


def place(row: Row) -> str:
    if row.get("model") == "emitted":
        return styled(f"emitted {row.get('id', '')}", fg="cyan")
    if row.get("method") == "rule":
        return styled(f'added by the rule "{row["model"]}"', fg="cyan")
    if row.get("premises"):
        return styled(f"inferred ({row['model']})", fg="cyan")
    if row["document"] is None:
        return styled("asserted by hand", fg="cyan")
    if at := row.get("at"):
        return styled(f"{row['document']} {at[:16].replace('T', ' ')}", fg="cyan")
    if row.get("page"):
        return styled(f"{row['document']} p. {row['page']}", fg="cyan")
    return styled(f"{row['document']}:{row['line']}" if row["line"] else row["document"], fg="cyan")


def link_line(row: Row, indent: int = 4) -> list[str]:
    """Unwrapped, so that a terminal can open it. An object's is not repeated, since it is the document's name."""
    link = row.get("link")
    return [" " * indent + styled(link, fg="blue")] if link and link != row["document"] else []


def arrow(row: Row, label: str) -> str:
    return f"{styled(row['src_name'], bold=True)} {styled(label)} {styled(row['tgt_name'], bold=True)}"


def faint_id(row: Row) -> str:
    return styled(row["id"], dim=True)


def said_by(name: str | None) -> str:
    return styled(f", by {name}") if name else ""


def verdict(outcome: str) -> str:
    return styled(outcome, fg=COLOURS[outcome], bold=True)


def rule_reason(entry: Row) -> str:
    return f'rule "{entry["rule"]}": {entry["reason"]}'


def problem_line(problem: Row) -> str:
    return safe(f"{problem['place']}: {problem['reason']}")


def flip_line(flip: Row) -> str:
    where = styled(flip["document"] or flip["decision"], fg="cyan")
    return f"{verdict(flip['before'])} → {verdict(flip['after'])}  {where}"


def _is_plain(polarity: str, type: str) -> bool:
    return polarity == "affirmed" or (polarity, type) == ("denied", "REJECTS")


def figures_of(row: Row) -> tuple[str | bool, ...]:
    return (
        row["percent"] is not None and f"{row['percent'] * 100:g}%",
        row["amount"] is not None and f"{row['amount']:,.2f}".removesuffix(".00") + f" {row['currency'] or ''}",
    )


def _standing(row: Row) -> str:
    """That no rule objects to a proposal does not make it a decision."""
    if row["polarity"] == "proposed" and row["outcome"] == "PASS":
        return styled("SETTLED" if row["superseded_by"] else "OPEN", fg="blue", bold=True)
    return verdict(row["outcome"])


def _heading(row: Row) -> tuple[str, bool]:
    """Who did what to whom, if it says both and the act says something. Otherwise its title, which the flag tells."""
    is_plain = _is_plain(row["polarity"], row["relation_type"])
    if row["src_given"] and row["tgt_given"] and (row["relation_type"] != "DECIDES" or row["answered"]):
        return arrow(row, row["relation_type"] + ("" if is_plain else f" ({row['polarity']})")), False
    return styled(row["title"], bold=True) + (
        " (proposed)" if row["polarity"] == "proposed" and row["outcome"] != "PASS" else ""
    ), True


def decision_lines(decisions: Sequence[Row]) -> Iterator[str]:
    for row in decisions:
        heading, is_title = _heading(row)
        yield f"{_standing(row)}  {heading}"
        if (
            not is_title
            or row["title"].casefold() not in (said := row["text"].casefold())
            or len(said) > len(row["title"]) + 14
        ):
            yield quoted(row["text"])
        terms = (
            is_title and row["src_given"],
            row["decided_at"],
            *figures_of(row),
            row["topic_name"] not in (None, row["tgt_name"] if not is_title else None) and f"on {row['topic_name']}",
            row["approved_via"] and f"via {row['approved_via']}",
            row["valid_from"] and f"from {row['valid_from']}",
            row["valid_until"] and f"until {row['valid_until']}",
            "is_active" in row and _ACTIVITY[row["is_active"]],
            row["unreadable"] and f"could not read {', '.join(row['unreadable'])}",
            row["method"] == "talk" and f"score {row['confidence_score']:.2f}",
            row["model"] != "emitted" and row["id"],
        )
        yield "    " + " · ".join([place(row), *(styled(term, dim=True) for term in terms if term)])
        yield from link_line(row)
        if links := [f"{name.replace('_', ' ')} {row[name]}" for name in _LINKS if row[name]]:
            yield "    " + styled(" · ".join(links), fg="magenta")
        yield from _reason_lines((one for one in row.get("audit", ()) if one["outcome"] != "PASS"), 4)
        if row.get("review"):
            by = f" by {row['review_by']}" if row["review_by"] else ""
            yield quoted(_REVIEWS[row["review"]].format(by) + (f": {row['review_note']}" if row["review_note"] else ""))
        yield ""


def task_lines(tasks: Sequence[Row]) -> Iterator[str]:
    for row in tasks:
        fields = row["fields"]
        due = fields["due"] or fields.get("due_as_written")
        box = {"done": "[x]", "cancelled": "[-]"}.get(fields["status"], "[ ]")
        owner = styled(fields["owner"], bold=True) if fields["owner"] else styled("(no owner)", dim=True)
        yield f"{box} {owner}: {styled(row['title'])}" + (f" {styled(f'(due {due})', fg='yellow')}" if due else "")
        yield quoted(row["quote"].replace("**", ""))
        topic = "  " + styled(f"on {row['topic_name']}", dim=True) if row["topic_name"] else ""
        yield from (f"    {place(row)}{topic}  {faint_id(row)}", *link_line(row), "")


def entity_line(entity: Row) -> str:
    also = f"  also {styled(', '.join(entity['aliases']))}" if entity["aliases"] else ""
    return f"{styled(entity['name'], bold=True)} ({styled(entity['type'])}){also}  {faint_id(entity)}"


def merge_line(merge: Row) -> str:
    return "  " + styled(f'"{merge["name"]}" is "{merge["into"]}": {merge["reason"]} ({merge["score"]:g})')


def entity_lines(entity: Row) -> Iterator[str]:
    yield entity_line(entity)
    for name, value in (entity.get("properties") or {}).items():
        yield "  " + styled(f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}")
    yield from map(merge_line, entity["merges"])
    for other in entity["namesakes"]:
        yield "  " + styled(f"There is also a {other['type']} of this name: kg show {other['id']}")
    yield ""
    standing, totals = {row["id"] for row in entity["current"]}, entity["totals"]
    earlier = [row for row in entity["decisions"] if row["id"] not in standing]
    sections: list[tuple[str, Sequence[Row], int, Callable[[Sequence[Row]], Iterator[str]]]] = [
        ("Stands now", entity["current"], totals["current"], _with_reasons),
        (
            "How it got there" if standing else "Decisions",
            earlier,
            totals["decisions"] - totals["current"],
            _with_reasons,
        ),
        ("Tasks", entity["tasks"], totals["tasks"], task_lines),
        ("Relations", entity["relations"], totals["relations"], _relation_lines),
        ("Mentions", entity["mentions"], totals["mentions"], partial(_mention_lines, documents=totals["documents"])),
    ]
    for heading, rows, total, lines in sections:
        if total:
            shown = len(rows)
            cut = f"{shown:,} of {total:,}; --limit shows more" if shown < total and heading != "Mentions" else ""
            yield styled(f"{heading} ({cut or f'{total:,}'})", underline=True)
            yield from lines(rows)


def _with_reasons(decisions: Sequence[Row]) -> Iterator[str]:
    for row in decisions:
        yield from filter(None, decision_lines([row]))
        yield from [quoted(f"why: {row['decision_trace']}"), ""] if row["decision_trace"] else [""]


def _relation_lines(relations: Sequence[Row]) -> Iterator[str]:
    evidence = defaultdict(list)
    for row in sorted(relations, key=lambda row: row["valid_from"] or row["stated_at"] or "~"):
        fact = bool(row.get("premises")), row["type"], row["ended"], row["src"], row["tgt"], row["period"]
        evidence[fact].append(row)
    for _, rows in sorted(evidence.items(), key=lambda item: item[0][:3]):
        # An ending is poor evidence that something held.
        first, *others = sorted(rows, key=lambda row: (row["document"] is not None, row["ended_by"] == row["id"]))
        more = f" and {counted(len(others), 'more place')}" if others and not first.get("premises") else ""
        period = first["period"] and styled(f"({first['period']})", dim=True)
        parts = arrow(first, first["type"]), period, first["ended"] and styled("ended", fg="yellow"), place(first)
        yield "  ".join(filter(None, parts)) + f"{more}  {faint_id(first)}"
        if first["quote"] and first["type"] not in _LISTED:
            yield quoted(first["quote"])
        yield from link_line(first)
        premises = {one["id"]: one for row in rows for one in row.get("inferred_from", ())}
        for n, one in enumerate(premises.values()):
            said = styled(f"{one['src_name']} {one['type']} {one['tgt_name']}")
            yield f"    {' and' if n else 'from'} {said}  {place(one)}"
            yield from link_line(one, 9)
    yield ""


def timeline_lines(events: Sequence[Row]) -> Iterator[str]:
    for event in events:
        when = event["date"] or "undated"
        # Padded outside the style, which joins runs of blanks.
        lead = styled(when, bold=True) + " " * (12 - len(when)) + f"{event['kind']:<9}"
        yield f"{lead}{styled(event['what'])}  {place(event)}"
        if event["quote"]:
            yield quoted(event["quote"], indent=21)
        yield from link_line(event, 21)


def _mention_lines(mentions: Sequence[Row], documents: int) -> Iterator[str]:
    firsts: dict[str, Row] = {}
    for row in mentions:
        firsts.setdefault(row["document"], row)
    for row in list(firsts.values())[:_MOST_MENTIONS]:
        yield from (place(row), quoted(row["quote"]), *link_line(row))
    if more := documents - min(len(firsts), _MOST_MENTIONS):
        yield f"and in {counted(more, 'more document')}; --json lists them all."


def record_lines(records: Sequence[Row]) -> Iterator[str]:
    for row in records:
        fields = row["fields"]
        names = (name for name in fields if not name.endswith("_as_written"))
        values = ((name, fields.get(f"{name}_as_written") if fields[name] is None else fields[name]) for name in names)
        shown = ", ".join(f"{name}: {value}" for name, value in values if value is not None)
        yield f"{styled(row['class'], bold=True)} {styled(row['title'])}" + (f" ({styled(shown)})" if shown else "")
        yield quoted(row["quote"])
        yield from (f"    {place(row)}  {faint_id(row)}", *link_line(row), "")


def hit_lines(hits: Sequence[Row], among: str) -> Iterator[str]:
    # No cosine tells a paraphrase from nonsense, so the reader has to.
    if hits and not any("keywords" in hit["matched"] for hit in hits):
        yield styled("None of these has the words. They are the nearest in meaning, and may be unrelated.", dim=True)
    yield from _passage_lines(hits) if among == "passages" else _other_lines(hits, among)


def _other_lines(hits: Sequence[Row], among: str) -> Iterator[str]:
    for hit in hits:
        first, *rest = [entity_line(hit)] if among == "entities" else decision_lines([hit])
        ways = styled(f"({', '.join(hit['matched'])})", dim=True)
        yield from (f"{first}  {ways}", *rest)


def _passage_lines(hits: Sequence[Row]) -> Iterator[str]:
    for hit in hits:
        ways = [*hit["matched"]]
        if via := hit["via"]:
            ways.append(f"through {via['name']} in {via['document']}" if via["document"] else f"names {via['name']}")
        about = " ".join(filter(None, (hit["title"], f"({', '.join(ways or ['its title'])})")))
        sentence, text = hit["sentence"], hit["text"]
        if sentence and sentence["end"] - hit["start"] > _LONGEST_PASSAGE:
            text = "… " + text[sentence["start"] - hit["start"] :]
        yield f"{place(sentence or hit)}  {styled(about, dim=True)}"
        yield from (quoted(text, longest=_LONGEST_PASSAGE), *link_line(sentence or hit), "")


def precedent_lines(found: Sequence[Row]) -> Iterator[str]:
    for row in found:
        yield from filter(None, decision_lines([{**row, "audit": []}]))
        if row["outcome"] == "REJECT":
            yield "    " + styled(_VERDICTS["REJECT"], fg="red", bold=True)
        given = {"approved by": "approved_by", "under policy": "policy_ref", "reason:": "decision_trace"}
        if grounds := " · ".join(f"{words} {row[name]}" for words, name in given.items() if row[name]):
            yield quoted(grounds)
        yield from _reason_lines(row["reasons"], 4)
        likeness = (
            "" if row["similarity"] is None else f"similarity {row['similarity']:.2f}",
            row["shared_words"] and f"shares {', '.join(row['shared_words'])}",
        )
        yield f"    {styled(' · '.join(filter(None, likeness)), dim=True)}\n"


def _reason_lines(reasons: Iterable[Row], indent: int) -> Iterator[str]:
    for one in reasons:
        yield " " * indent + styled(rule_reason(one), fg=COLOURS[one["outcome"]])


def answer_lines(result: Row, no_llm: bool) -> Iterator[str]:
    if result["status"] == "answered":
        yield from _cited_lines(result)
    else:
        yield from _apology_lines(result, no_llm)
        yield ""
        for source in result["evidence"]:
            yield from (_origin(source), quoted(source["text"], longest=600), *link_line(source))
            yield from (*_verdict_lines(source["decisions"]), *_lapsed_lines(source["facts"]), "")
        if not result["evidence"]:
            yield "Nothing matches the question.\n"
    if dropped := result["dropped_citations"]:
        yield styled(f"Dropped {counted(dropped, 'citation')} that could not be found in the text.", fg="yellow")
    if result["model"]:
        tokens = f"{result['input_tokens']:,} tokens in, {result['output_tokens']:,} out"
        yield styled(f"{result['model']}: {counted(result['llm_calls'], 'call')}, {tokens}", dim=True)


def _cited_lines(result: Row) -> Iterator[str]:
    yield from (quoted(line, indent=0, longest=len(line)) for line in result["answer"].splitlines())
    yield ""
    for citation in result["citations"]:
        yield from (_origin(citation), quoted(citation["quote"]), *link_line(citation))
        yield from (*_verdict_lines(citation["decisions"]), "")
    # The model may lean on a refused decision and cite something else.
    cited = {one["id"] for citation in result["citations"] for one in citation["decisions"]}
    if others := [one for one in result["rejected"] if one["id"] not in cited]:
        yield from ("Also in what the model read:", *_verdict_lines(others), "")


def _apology_lines(result: Row, no_llm: bool) -> Iterator[str]:
    match result["status"]:
        case "unsupported":
            yield styled("UNSUPPORTED: no citation bears the model out, so do not rely on what it said:", fg="red")
            yield quoted(result["unsupported"])
        case "unanswered":
            yield "The model found no answer in this evidence."
        case "failed":
            yield styled(result["reason"], fg="red")
        case _ if no_llm:
            yield "No LLM was asked, so this is the evidence and not an answer."
        case _:
            yield "No LLM is set up, so this is the evidence and not an answer. Name one under [llm] in kg.toml."


def _origin(row: Row) -> str:
    return place(row) if row["document"] else styled(f"in no document; see kg why {row['id']}", fg="cyan")


def _verdict_lines(decisions: Sequence[Row]) -> Iterator[str]:
    for one in decisions:
        if words := _VERDICTS.get(one["outcome"]):
            said = styled(words, fg=COLOURS[one["outcome"]], bold=True)
            yield f"    {said}: {arrow(one, one['relation_type'])}  {faint_id(one)}"
            yield from _reason_lines(one["reasons"], 8)
            if one["review"]:
                yield quoted(_REVIEWS[one["review"]], indent=8)


def _lapsed_lines(facts: Sequence[Row]) -> Iterator[str]:
    for one in facts:
        if not one["holds_today"]:
            lapsed = styled("Does not hold today", fg="yellow")
            yield f"    {lapsed}: {arrow(one, one['type'])}  {faint_id(one)}"


def _node(node: Row) -> str:
    return f"{styled(node['name'], bold=True)} {styled('(' + node['type'] + ')', dim=True)}"


def _edge(edge: Row, is_forward: bool) -> str:
    is_plain = _is_plain(edge["polarity"], edge["type"])
    marks = filter(
        None, (not is_plain and edge["polarity"], edge["needs_review"] and "flagged", edge["ended"] and "ended")
    )
    label = styled(edge["type"]) + (f" ×{edge['statements']:,}" if edge["statements"] > 1 else "")
    if said := ", ".join(map(str, marks)):
        label += " " + styled(f"({said})", fg="yellow")
    return f"-{label}->" if is_forward else f"<-{label}-"


def path_lines(path: Row, depth: int, is_filtered: bool) -> Iterator[str]:
    if not path["found"]:
        ends = " and ".join(styled(path[end]["name"], bold=True) for end in ("from", "to"))
        yield f"No chain of up to {counted(depth, 'step')} joins {ends}{' by such edges' if is_filtered else ''}."
        return
    yield _node(path["from"])
    for step, node in zip(path["steps"], path["nodes"][1:], strict=True):
        others = f" and {counted(step['other_edges'], 'other edge')}" if step["other_edges"] else ""
        yield f"  {_edge(step, step['direction'] == 'forward')}  {place(step)}{others}"
        if step["quote"]:
            yield quoted(step["quote"])
        yield from link_line(step)
        yield _node(node)


def neighbour_lines(found: Row) -> Iterator[str]:
    """A tree, in which each entity is under the one that it was reached by."""
    children, edges = defaultdict(list), defaultdict(list)
    for node in found["nodes"]:
        children[node["via"]].append(node)
    for edge in found["edges"]:
        edges[frozenset((edge["src"], edge["tgt"]))].append(edge)
    pending = list(children[None])
    while pending:
        node = pending.pop()
        ties = [_edge(edge, edge["tgt"] == node["id"]) for edge in edges[frozenset((node["via"], node["id"]))]]
        yield "  " * node["depth"] + f"{' and '.join(ties)} {_node(node)}".lstrip()
        pending += reversed(children[node["id"]])
    if not found["total"]:
        yield "  No neighbours."
    if cut := found["cut"]["nodes"]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in [*found["cut"]["by_type"].items()][:6])
        yield styled(f"{cut:,} of {found['total']:,} not shown ({kinds}). See --limit, --offset and --entity-type.")


def central_lines(nodes: Sequence[Row]) -> Iterator[str]:
    if nodes:
        rows = [(f"{node['score']:.2f}", node["name"], node["type"], node["neighbours"]) for node in nodes]
        yield from table(("score", "name", "type", "neighbours"), rows)


def community_lines(communities: Sequence[Row]) -> Iterator[str]:
    for one in communities:
        yield f"{styled(one['name'], bold=True)}  {styled(counted(one['size'], 'member'), dim=True)}"
        names = ", ".join(f"{member['name']} ({member['type']})" for member in one["members"])
        more = one["size"] - len(one["members"])
        yield quoted(names + (f" and {more:,} more" if more else ""), longest=10**6) + "\n"


def result_lines(result: Row) -> Iterator[str]:
    yield from table(result["columns"], result["rows"])
    more = f", and {result['cut']:,} more; see --limit" if result["cut"] else ""
    yield styled(counted(len(result["rows"]), "row") + more, dim=True)
