"""The answers to queries, for people."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kg_pipeline.cli.terminal import counted, quoted, styled

Row = Mapping[str, Any]
REVIEWS = {
    "accepted": "accepted on review",
    "declined": "declined on review",
    "outdated": "declined before its evidence changed",
}
COLOURS = {"PASS": "green", "FLAG": "yellow", "REJECT": "red"}
_MOST_MENTIONS = 5
_ACTIVITY = {True: "active", False: "not active", None: "may be active"}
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


def arrow(row: Row, label: str) -> str:
    return f"{styled(row['src_name'], bold=True)} {styled(label)} {styled(row['tgt_name'], bold=True)}"


def decision_lines(decisions: Sequence[Row]) -> Iterator[str]:
    for row in decisions:
        verdict = styled(row["outcome"], fg=COLOURS[row["outcome"]], bold=True)
        is_plain = row["polarity"] == "affirmed" or (row["polarity"], row["relation_type"]) == ("denied", "REJECTS")
        label = row["relation_type"] + ("" if is_plain else f" ({row['polarity']})")
        yield f"{verdict}  {arrow(row, label)}"
        yield quoted(row["text"])
        terms = (
            row["decided_at"],
            row["percent"] is not None and f"{row['percent'] * 100:g}%",
            row["amount"] is not None and f"{row['amount']:,.2f}".removesuffix(".00") + f" {row['currency'] or ''}",
            row["approved_via"] and f"via {row['approved_via']}",
            row["valid_from"] and f"from {row['valid_from']}",
            row["valid_until"] and f"until {row['valid_until']}",
            "is_active" in row and _ACTIVITY[row["is_active"]],
            row["unreadable"] and f"could not read {', '.join(row['unreadable'])}",
            row["model"] != "emitted" and row["id"],
        )
        yield "    " + " · ".join([place(row), *(styled(term, dim=True) for term in terms if term)])
        for entry in row.get("audit", ()):
            if entry["outcome"] != "PASS":
                why = f'rule "{entry["rule"]}": {entry["reason"]}'
                yield f"    {styled(why, fg=COLOURS[entry['outcome']])}"
        if row.get("review"):
            yield quoted(REVIEWS[row["review"]] + (f": {row['review_note']}" if row["review_note"] else ""))
        yield ""


def task_lines(tasks: Sequence[Row]) -> Iterator[str]:
    for row in tasks:
        fields = row["fields"]
        due = fields["due"] or fields.get("due_as_written")
        box = {"done": "[x]", "cancelled": "[-]"}.get(fields["status"], "[ ]")
        owner = styled(fields["owner"], bold=True) if fields["owner"] else styled("(no owner)", dim=True)
        yield f"{box} {owner}: {styled(row['title'])}" + (f" {styled(f'(due {due})', fg='yellow')}" if due else "")
        yield quoted(row["quote"])
        yield f"    {place(row)}  {styled(row['id'], dim=True)}\n"


def entity_line(entity: Row) -> str:
    also = f"  also {styled(', '.join(entity['aliases']))}" if entity["aliases"] else ""
    return f"{styled(entity['name'], bold=True)} ({styled(entity['type'])}){also}  {styled(entity['id'], dim=True)}"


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
    sections = (
        ("Relations", _relation_lines(entity["relations"])),
        ("Decisions", decision_lines(entity["decisions"])),
        ("Tasks", task_lines(entity["tasks"])),
        ("Mentions", _mention_lines(entity["mentions"], entity["totals"]["documents"])),
    )
    for heading, lines in sections:
        shown, total = len(entity[heading.lower()]), entity["totals"][heading.lower()]
        if total:
            cut = f"{shown:,} of {total:,}; --limit shows more" if shown < total and heading != "Mentions" else ""
            yield styled(f"{heading} ({cut or f'{total:,}'})", underline=True)
            yield from lines


def _relation_lines(relations: Sequence[Row]) -> Iterator[str]:
    evidence = defaultdict(list)
    for row in sorted(relations, key=lambda row: row["valid_from"] or row["stated_at"] or "~"):
        evidence[bool(row.get("premises")), row["type"], row["ended"], row["src"], row["tgt"], row["period"]].append(
            row
        )
    for _, rows in sorted(evidence.items(), key=lambda item: item[0][:3]):
        # An ending is poor evidence that something held.
        first, *others = sorted(rows, key=lambda row: (row["document"] is not None, row["ended_by"] == row["id"]))
        more = f" and {counted(len(others), 'more place')}" if others and not first.get("premises") else ""
        period = first["period"] and styled(f"({first['period']})", dim=True)
        parts = arrow(first, first["type"]), period, first["ended"] and styled("ended", fg="yellow"), place(first)
        yield "  ".join(filter(None, parts)) + f"{more}  {styled(first['id'], dim=True)}"
        if first["quote"] and first["type"] not in _LISTED:
            yield quoted(first["quote"])
        premises = {one["id"]: one for row in rows for one in row.get("inferred_from", ())}
        for n, one in enumerate(premises.values()):
            said = styled(f"{one['src_name']} {one['type']} {one['tgt_name']}")
            yield f"    {' and' if n else 'from'} {said}  {place(one)}"
    yield ""


def timeline_lines(events: Sequence[Row]) -> Iterator[str]:
    for event in events:
        when = event["date"] or "undated"
        # Padded outside the style, which joins runs of blanks.
        lead = styled(when, bold=True) + " " * (12 - len(when)) + f"{event['kind']:<9}"
        yield f"{lead}{styled(event['what'])}  {place(event)}"
        if event["quote"]:
            yield quoted(event["quote"], indent=21)


def _mention_lines(mentions: Sequence[Row], documents: int) -> Iterator[str]:
    firsts: dict[str, Row] = {}
    for row in mentions:
        firsts.setdefault(row["document"], row)
    for row in list(firsts.values())[:_MOST_MENTIONS]:
        yield place(row)
        yield quoted(row["quote"])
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
        yield f"    {place(row)}  {styled(row['id'], dim=True)}\n"
