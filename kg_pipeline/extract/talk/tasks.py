"""Tasks: those that their author marked, and plain commitments such as "Tavi will send the quote by Friday"."""

import json
import re

from kg_pipeline.extract.blocks import Block, Page, Sentence, with_markup
from kg_pipeline.extract.phrases import CONFIDENCE, listed_from, listed_up_to, names_in
from kg_pipeline.extract.talk.markers import Entry
from kg_pipeline.extract.terms import date_after
from kg_pipeline.schema.findings import Findings, Mention, Record
from kg_pipeline.text import english
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.markdown import readable

_DUE = re.compile(
    r"(?i)(?:\b(?:due(?:\s+(?:date|by|on))?|deadline|by|before|no\s+later\s+than)(?::+\s*|\s+)|📅\s*)(?:the\s+)?"
)
_SOON = re.compile(r"(?i)\b(?:today|tomorrow|now|next)\b|^(?:this|in)\s|\s(?:from|after|before)\s")
_WORK = english.any_of(english.WORK_VERBS)
_ADVERB = r"(?:(?:also|then|now|first|just|definitely|try\s+to|go\s+ahead\s+and)\s+)?"
_COMMITS = re.compile(
    r"(?:(?:\s+(?:will|(?:is|am|are)\s+going\s+to|(?:has\s+|have\s+)?(?:agreed|volunteered|offered|promised)\s+to)"
    rf"|['’]ll|['’]m\s+going\s+to|,?\s+please)|\s+(?P<to>to))\s+{_ADVERB}(?={_WORK})"
)
# Part of the conversation itself, or no promise at all.
_PASSING = re.compile(
    r"(?i)\b(?:my\s+screen|(?:the\s+)?(?:next\s+)?slides?\b(?!\s+(?:to|by))|in\s+a\s+(?:sec|second|moment|minute)"
    r"|right\s+now|about\s+(?:that|this|it)\s+later)|^(?:make\s+(?:it|a\s+point|sense)|take\s+(?:that|it|questions)"
    r"|talk\s+about|pay\s+attention|move\s+on|call\s+(?:it|this|that)|present\b|work(?!\s+(?:on|with))|look(?!\s+(?:into|at|for))"
    r"|run(?!\s+(?:the|a|an)\b)|lead\s+to|add\s+that|find\s+that|comment\s+that|\w+\W*$)"
)
# "Kestrow 4.4 to drop the flag" is news of a release, which promises nothing.
_VERSION = re.compile(r"\d\.\d{1,4}$")
_HANDLE = r"@?[^\W\d][\w.-]*\w"
_OWNER_FIRST = re.compile(
    r"\s*(?:,?\s*(?:to|will|should|shall|needs?\s+to|must|please|(?:is|are)\s+(?:going\s+)?to)\s"
    rf"|:\s|\s[-–—]\s|\s(?=volunteered|agreed|offered|{_WORK}\s))\s*"
)
_HANDLES = re.compile(
    rf"(?:then\s+)?({_HANDLE})(?:\s*(?:,|and|&|\+)\s*({_HANDLE}))?(?=,?\s+(?:to|will|please|should|volunteered)\s|:\s|\s+{_WORK}\s)"
    r"|(@\w[\w.-]*\w)"
)
_OWNER_LAST = re.compile(
    r"(?i)\s*(?:[(\[]|[-–—,;]?\s*\b(?:owner|assignee|assigned\s+to|who):?\s|\s[-–—]+\s|\s→)\s*(?:(?:owner|assignee):?\s*)?@?"
)
_CANCELLED = re.compile(r"(?i)\[-\]|cancell?ed|dropped")
_DONE = re.compile(r"(?i)\[x\]|[☑☒✅✓✔]\ufe0f?|done|complete(?:d)?|closed|finished|yes")


def find_tasks(page: Page, entries: list[Entry], found: Findings) -> None:
    tasks = [entry for entry in entries if entry.kind in ("task", "proposed")]
    for entry in tasks:
        if entry.kind == "task":
            _add_marked(page, entry, found)
    for block in page.blocks:
        for sentence in block.sentences:
            is_marked = any(entry.start < sentence.end and sentence.start < entry.end for entry in tasks)
            if block.kind not in ("heading", "row") and not is_marked:
                _add_promised(page, block, sentence, found)


def _add_marked(page: Page, entry: Entry, found: Findings) -> None:
    plain, block = page.plain, entry.block
    start, end = entry.words
    owners = _people(plain, *entry.cells["owner"]) if "owner" in entry.cells else []
    if not owners and block.named and start == block.start:
        owners = [block.named]
    if not owners:
        owners, start = _owners_first(plain, block, start, end)
    if not owners:
        owners, end = _owners_last(plain, start, end)
    if not owners and block.under and len(label := plain[block.under.start : block.under.end].strip(" :")) < 40:
        owners = [owner for owner in _people(plain, block.under.start, block.under.end) if owner.name == label]
    fields = {name: readable(page.text[slice(*span)]) for name, span in entry.cells.items() if name == "due"}
    status = plain[slice(*entry.cells["status"])] if "status" in entry.cells else block.checkbox or ""
    fields["status"] = "done" if _DONE.fullmatch(status) else "cancelled" if _CANCELLED.fullmatch(status) else "open"
    _add(page, (entry.start, entry.end), (start, end), owners, fields, True, found)


def _add_promised(page: Page, block: Block, sentence: Sentence, found: Findings) -> None:
    plain = page.plain
    words = plain[sentence.start : sentence.end]
    if words.endswith("?"):
        return
    for verb in _COMMITS.finditer(plain, sentence.start, sentence.end):
        before, work = plain[sentence.start : verb.start()], plain[verb.end() : sentence.end]
        if english.DOUBT.search(before) or english.NEGATION.search(before) or _PASSING.search(work):
            continue
        if _VERSION.search(before):
            continue
        named = [n for n, name in enumerate(sentence.names) if name.end == verb.start() and name.kind == "name"]
        if named:
            names = listed_up_to(plain, sentence.names, named[0])
            lead = plain[sentence.start : names[0].start].split()
            # "Tavi to send" is minute-takers' shorthand only at the start; "a call with Tavi will…" is not Tavi's.
            if lead and (verb["to"] or lead[-1].casefold() in english.PREPOSITIONS | english.DETERMINERS):
                continue
            if block.in_turn and "please" in verb[0]:
                # In a conversation, a request waits for its answer.
                continue
            # In prose, "PR to fix" is as likely as "Tavi to fix", so something else has to show that it is a person.
            hint = "person" if block.kind == "item" or not verb["to"] else None
            owners = [name.mention(plain, hint) for name in names]
        elif block.in_turn:
            # Left to `promises`, which knows speech better.
            continue
        elif re.search(r"\b[Ii]$", before) and not verb["to"] and (block.speaker or date_after(_DUE, work, short=True)):
            owners = [block.speaker] if block.speaker else []
        else:
            continue
        span = sentence.start, sentence.end
        _add(page, span, (verb.end(), sentence.end), owners, {"status": "open"}, not named, found)
        return


def _add(
    page: Page,
    evidence: Span,
    words: Span,
    owners: list[Mention],
    fields: dict[str, str],
    marked: bool,
    found: Findings,
) -> None:
    evidence, words = with_markup(page, *evidence), with_markup(page, *words)
    said = readable(page.text[slice(*evidence)])
    title = readable(page.text[slice(*words)]).rstrip(" .") or said
    if "due" not in fields and (due := _due(said, title)):
        fields["due"] = due
    indexes: list[int | None] = [found.mention(owner) for owner in owners]
    for owner in indexes or [None]:
        found.records.append(
            Record(
                kind="Task",
                title=title[0].upper() + title[1:] if title.split()[0].islower() else title,
                start=evidence[0],
                end=evidence[1],
                owner=owner,
                fields=json.dumps(fields, sort_keys=True),
                marked=marked,
            )
        )


def _due(said: str, title: str) -> str | None:
    bracketed = (
        date[0]
        for date in dates_in(said)
        if said.startswith(")", date.end()) and said[: date.start()].rstrip().endswith(",")
    )
    soon = (date[0] for date in dates_in(title) if _SOON.search(date[0]) or title.endswith(" on ", 0, date.start()))
    return date_after(_DUE, said, short=True) or next(bracketed, None) or next(soon, None)


def _people(plain: str, start: int, end: int) -> list[Mention]:
    """The names in a place where only people stand, so that a lower-case word is somebody's handle."""
    names = [_owner(plain, name.start, name.end) for name in names_in(plain, start, end)]
    handle = re.compile(rf"\s*({_HANDLE})\s*").fullmatch(plain, start, end)
    return names or ([_owner(plain, *handle.span(1))] if handle and not english.is_common(handle[1]) else [])


def _owner(plain: str, start: int, end: int) -> Mention:
    start += plain[start] == "@"
    return Mention(" ".join(plain[start:end].split()), "person", start, end, CONFIDENCE)


def _owners_first(plain: str, block: Block, start: int, end: int) -> tuple[list[Mention], int]:
    """The owners that a task opens with, and where the work itself begins."""
    names = names_in(plain, start, end)
    if names and plain[start : names[0].start] in ("", "@"):
        listed = listed_from(plain, names, 0)
        if link := _OWNER_FIRST.match(plain, listed[-1].end, end):
            return [_owner(plain, name.start, name.end) for name in listed], link.end()
    if handles := _HANDLES.match(plain, start, end):
        spans = [handles.span(n) for n in (1, 2, 3) if handles[n] and not english.is_common(handles[n])]
        if spans:
            link = _OWNER_FIRST.match(plain, handles.end(), end)
            return [_owner(plain, *span) for span in spans], link.end() if link else handles.end()
    if block.speaker and (own := re.compile(r"(?i)(?:I['’]ll|I\s+will|me\s+to)\s+").match(plain, start, end)):
        return [block.speaker], own.end()
    return [], start


def _owners_last(plain: str, start: int, end: int) -> tuple[list[Mention], int]:
    """The owners that a task closes with, as in "(Tavi Orrel)" or "- owner: Tavi", and where the work ends."""
    names = names_in(plain, start, end)
    for n, name in enumerate(names):
        listed = listed_from(plain, names, n)
        closes = re.compile(r"[)\]]?\.?\s*(?:$|[-–—,;(|]?\s*(?i:due|by|deadline)\b|,[^()]{1,30}\))").match(
            plain, listed[-1].end, end
        )
        opens = [link for link in _OWNER_LAST.finditer(plain, start, name.start) if link.end() == name.start]
        if closes and opens and opens[0].start() > start:
            return [_owner(plain, one.start, one.end) for one in listed], opens[0].start()
    handle = re.compile(r"(?<![\w`])@\w[\w.-]*\w(?=\W*$|\s+(?:by|due)\b)").search(plain, start, end)
    return ([_owner(plain, *handle.span())], end) if handle else ([], end)
