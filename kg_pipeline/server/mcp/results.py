"""Results as an agent reads them: names for ids, a citation for offsets, and nothing empty or without bound."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Row = dict[str, Any]
Result = Mapping[str, Any]
"""Of a method of `Workspace`."""

MOST = 5
_LONGEST_QUOTE, _LONGEST_TEXT, _LONGEST_LIST = 400, 3000, 100
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_MEANINGS = {
    "FLAG": "A person must review it. Do not treat it as approved until then.",
    "REJECT": "It was refused and is not in force. Do not act on it or cite it as a fact.",
}
_PROPOSED = "It was only asked for or proposed, and is not a decision in force."
_SUPERSEDED = "A later decision has replaced or settled it: see `superseded_by`."
_TERMS = ("amount", "currency", "percent", "decided_at", "approved_via", "valid_from", "valid_until", "policy_ref")


def compact(reply: Row) -> Row:
    """An empty list of `results` stays, since it is the answer."""
    return dict(_pruned(reply)) | ({"results": []} if reply.get("results") == [] else {})


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        fields: Row = {}
        for name, one in value.items():
            fields |= some(name, one, most=_LONGEST_LIST) if isinstance(one, list) else {name: one}
        return {name: kept for name, one in fields.items() if (kept := _pruned(one)) not in _EMPTY}
    if isinstance(value, list):
        return [kept for one in value if (kept := _pruned(one)) not in _EMPTY]
    return _cut(value, _LONGEST_TEXT) if isinstance(value, str) else value


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… [{len(text) - longest} more characters]"


def pick(row: Result, *names: str) -> Row:
    return {name: row.get(name) for name in names}


def some(
    name: str, items: Sequence[Any], shape: Callable[[Any], Any] | None = None, most: int = MOST, total: int = 0
) -> Row:
    """The start of a list, and how much of it, or of a `total` beyond it, is left out."""
    shown = [shape(one) if shape else one for one in items[:most]]
    omitted = max(total, len(items)) - len(shown)
    return {name: shown} | ({f"{name}_omitted": omitted} if omitted else {})


def place(row: Result) -> Row:
    link = row.get("link") if row.get("link") != row.get("document") else None
    return pick(row, "document", "line", "page", "speaker", "at") | {"link": link}


def cited(row: Result) -> Row:
    return place(row) | {"quote": _cut(row.get("quote") or "", _LONGEST_QUOTE)}


def entity(row: Result) -> Row:
    return pick(row, "id", "name", "type", "properties") | some("aliases", row["aliases"] or [], most=10)


def fact(row: Result) -> Row:
    told = {"id": row["id"], "fact": f"{row['src_name']} {row['type']} {row['tgt_name']}"}
    when = pick(row, "period") if "period" in row else pick(row, "stated_at", "valid_from", "valid_until")
    return told | when | {"ended": row.get("ended") or None, "inferred": bool(row.get("premises")) or None} | cited(row)


def record(row: Result) -> Row:
    fields = {name: value for name, value in row["fields"].items() if not name.endswith("_as_written")}
    return pick(row, "id", "title") | {"fields": fields} | cited(row)


def decision(row: Result) -> Row:
    """The verdict comes first, so that the parties are not read without it."""
    src, tgt = (row[f"{end}_name"] or row[f"{end}_given"] for end in ("src", "tgt"))
    # For an emit with no sentence, `text` is made up from its parties, and nobody said it.
    quote = row.get("quote") or " ".join(row["supporting_sentences"] or ())
    caution = _SUPERSEDED if row["superseded_by"] else _PROPOSED if row["polarity"] == "proposed" else None
    return (
        pick(row, "id", "outcome", "review")
        | {"warning": _MEANINGS.get(row["outcome"], caution)}
        | {"decision": f"{src} {row['relation_type']} {tgt}" if row["src_given"] and row["tgt_given"] else row["title"]}
        | {"topic": row["topic_name"] if row["topic_name"] != tgt else None, "why": row["decision_trace"]}
        | pick(row, "superseded_by", "reverses", "amends", "settles")
        | {"polarity": row["polarity"] if row["polarity"] != "affirmed" else None}
        | {"approved_by": row["approved_by"] if row["approved_by"] != src else None}
        | pick(row, *_TERMS, "is_active", "unreadable")
        | some("reasons", _spoken(row.get("audit", [])), _reason)
        | cited({**row, "quote": quote})
        | {"emitted": bool(row["answered"]) or None}
    )


def _spoken(audit: list[Row]) -> list[Row]:
    """The rules that fired or could not be evaluated, the most severe first."""
    spoken = (entry for entry in audit if entry["fired"] is not False)
    return sorted(spoken, key=lambda entry: (entry["outcome"] != "REJECT", entry["outcome"] != "FLAG"))


def _reason(entry: Result) -> Row:
    return pick(entry, "rule", "outcome", "reason")


def passage(hit: Result, part: Result) -> Row:
    """With what the rules stopped in that `part` of its document, so that a refused decision passes for no fact."""

    def stopped(one: Result) -> Row:
        words = part["text"][max(one["start"] - part["start"], 0) : one["end"] - part["start"]]
        return pick(one, "id", "outcome") | {"warning": _MEANINGS[one["outcome"]], "quote": _cut(words, _LONGEST_QUOTE)}

    held = [one for one in part["decisions"] if one["outcome"] in _MEANINGS]
    return place(hit) | {"date": part["published_at"], "quote": hit["text"]} | some("not_in_force", held, stopped, 10)


def verdict(answer: Result, meaning: str, untested: list[Row]) -> Row:
    if untested and answer["outcome"] == "PASS":
        meaning += " But the rules in `untested` lacked a value: if you know it, `check` with it before you act."
    return (
        {"outcome": answer["outcome"], "meaning": meaning, "id": answer.get("id"), "repeat": answer["repeat"] or None}
        | some("reasons", _spoken(answer["audit"]), _reason, 20)
        | some("untested", untested, lambda entry: pick(entry, "rule", "reason"))
    )


def rule(row: Result) -> Row:
    return pick(row, "name", "outcome", "meaning", "description", "fields") | {
        "actions": [f"{action['verb']}: {action['message']}" for action in row["actions"]],
        "source": f"{row['file']}:{row['line']}",
    }


def grounds(found: Result) -> Row:
    """Of `Workspace.why`."""
    evidence, own = found["evidence"], pick(found, "id")
    match found["kind"]:
        case "entity":
            own = entity(found) | some("evidence", evidence, cited, total=found["mentions"])
            own |= some("merges", found["merges"], _merge, 10, found["merge_count"])
            own |= some("named_by", found["named_by"])
        case "decision":
            own = decision(found) | pick(found, "key", "review_note")
            own["provenance"] = found["provenance"] if found["provenance"] != found["document"] else None
            tried = sorted(found["rules"], key=lambda one: one["result"] not in ("fired", "not_evaluated"))
            own |= some("rules", tried, _tried, 10)
        case "fact":
            own = fact(found) | pick(found, "method") | some("inferred_from", found["inferred_from"], fact)
            own |= some("also_stated", found["also"], cited, total=found["also_count"])
            own["ended_by"] = found["ending"] and fact(found["ending"])
            own["follows_from"] = found["decision"] and decision(found["decision"])
        case "record":
            own = pick(found, "class") | record({**found, **next(iter(evidence), {})})
        case "memory":
            own |= pick(found, "type", "section", "triggers") | cited(next(iter(evidence), found))
        case "doubt":
            own |= pick(found, "name", "other", "document", "score", "reason")
        case _:
            own = _judgement(found) | pick(found, "subject") | some("evidence", evidence, cited)
    return {"kind": found["kind"]} | own | some("judgements", found["judgements"][::-1], _judgement)


def _merge(row: Result) -> Row:
    return pick(row, "name", "into", "reason")


def _tried(row: Result) -> Row:
    has_spoken = row["result"] in ("fired", "not_evaluated")
    return pick(row, "rule", "result", "reason", *(("outcome", "meaning", "values") if has_spoken else ()))


def _judgement(row: Result) -> Row:
    return pick(row, "id", "summary", "note", "at", "undone_by")
