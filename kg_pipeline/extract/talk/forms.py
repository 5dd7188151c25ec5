"""Forms: labelled fields that make one decision between them, in whatever order they stand."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg_pipeline.extract.blocks import Block, Page, cells
from kg_pipeline.extract.phrases import CONFIDENCE, Phrase, listed_from, names_in
from kg_pipeline.extract.talk.acts import acts_in
from kg_pipeline.extract.talk.rows import is_in_log
from kg_pipeline.extract.terms import context_of
from kg_pipeline.schema.findings import Decision, Findings, Polarity
from kg_pipeline.text.columns import with_unit
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.markers import marker_at
from kg_pipeline.text.quantities import read_quantities

_YES, _NO = r"approved?|authori[sz]ed|granted", r"reject(?:ed)?|declined?|denied|not approved"
_KINDS = {
    "approved_by": r"(?:approved|authori[sz]ed|signed off) by",
    "rejected_by": r"(?:rejected|declined|denied) by",
    "approver": r"approver(?:['’]s)?(?: name)?|approving (?:manager|officer)",
    "status": rf"(?:approval )?(?:status|decision|outcome)|approval|{_YES}|{_NO}",
    "granted": r"approved amount|amount approved",
    "total": r"(?:grand )?total(?: amount| cost| price| value)?",
    "amount": r"(?:\w+ )?amount(?: requested| due| in \w+)?|(?:estimated )?cost|price|value|sum",
    "percent": r"discount|percent(?:age)?",
    "currency": r"currency",
    "party": r"(?:vendor|supplier|customer|client|payee)(?: name)?",
    "date": r"date(?: approved| signed)?|approval date|approved on",
    "terms": r"reason|rationale|policy|valid (?:until|through)|expires|effective",
}
_KIND = re.compile(
    "(?i)(?:" + "|".join(f"(?P<{kind}>{label})" for kind, label in _KINDS.items()) + r")(?: ?\([^()]*\))?[\s:?]*"
)
_FIELD = re.compile(r"(?:[-*+•] |\d+\. )?\s*([^\W\d][^:|\n.!]{0,40}):(?:\s+|$)")
_BOX = r"(?:[☐☑☒]|\[[ xX]\])"
_OPTION = re.compile(rf"(?i)({_BOX})\s*(?:(?P<yes>{_YES}|yes)|(?P<no>{_NO}|no))(?=\s*(?:$|{_BOX}))")
_OPTIONS = re.compile(rf"[-*\s]*(?:{_BOX}[^☐☑☒\[]{{2,30}})+")
_ANSWER = re.compile(rf"(?i)(?P<yes>{_YES}|yes|[☑☒])|(?P<no>{_NO}|no)|(?P<open>pending|requested|submitted|draft)")
_BLANK = re.compile(r"(?i)[\W_]*(?:n/?a|none|nobody|tb[acd]|pending|not yet)?[\W_]*")
_NOT_YET = re.compile(r"(?i)(?:not yet|on hold|(?:a?wait|pend)ing|(?:in|under) review|withdrawn|cancell?ed|deferred)\b")
_BARE = re.compile(r"\d[\d,.' ]*")
_FURTHEST = 300
"""Characters of other text between two fields of one form."""


class _Field(NamedTuple):
    kind: str
    label: str
    value: str
    at: int
    """Where the value starts."""
    start: int
    end: int


def find_forms(page: Page, found: Findings) -> Page:
    """The page without the fields that this has read, of which "Approved by:" alone would pass for an approval."""
    read = [field for form in _forms(page) for field in _decide(page, form, found)]
    rest = [block for block in page.blocks if not any(one.start < block.end and block.start <= one.end for one in read)]
    return page._replace(blocks=rest)


def _forms(page: Page) -> Iterator[list[_Field]]:
    form: list[_Field] = []
    since: list[Block] = []
    for block, after in zip(page.blocks, [*page.blocks[1:], None], strict=False):
        fields = [*_fields(page, block, after)]
        for field in fields:
            is_repeated = field.kind not in ("", "date", "option") and any(one.label == field.label for one in form)
            if form and (is_repeated or _parts(page, since)):
                yield form
                form = []
            form, since = [*form, field], []
        since += [] if fields else [block]
    yield form


def _parts(page: Page, between: list[Block]) -> bool:
    if sum(block.end - block.start for block in between) > _FURTHEST:
        return True
    return any(one.kind == "heading" or any(acts_in(page.plain, said) for said in one.sentences) for one in between)


def _fields(page: Page, block: Block, after: Block | None) -> Iterator[_Field]:
    plain = page.plain

    def field(label: str, start: int, at: int, end: int) -> _Field:
        kind, value = _KIND.fullmatch(label.strip()), plain[at:end].rstrip()
        return _Field((kind and kind.lastgroup) or "", label.strip(" :"), value, at, start, at + len(value))

    if is_in_log(page, block):
        return
    if block.kind == "row":
        row = [span for span in cells(plain, block.start, block.end) if span[0] < block.end]
        for (start, end), beside in zip(row, [*row[1:], None], strict=False):
            if (own := _FIELD.match(plain, start, end)) and own.end() < end:
                yield field(own[1], start, own.end(), end)
            elif beside and len(row) in (2, 4) and row.index(beside) % 2:
                # A header has labels side by side.
                is_label = _KIND.fullmatch(plain, *beside) and not _ANSWER.fullmatch(plain, *beside)
                yield from [] if is_label else [field(plain[start:end], start, *beside)]
        return
    # A label may have been taken for a speaker, and a box is not part of its block.
    start = block.start if block.in_turn and not block.checkbox else plain.rfind("\n", 0, block.start) + 1
    if own := _FIELD.match(plain, start, block.end):
        is_below = own.end() == block.end and after and after.kind != "row" and not after.checkbox
        if is_below and after and not _FIELD.match(plain, plain.rfind("\n", 0, after.start) + 1, after.end):
            # A label over a list is read with its items.
            yield from [] if after.kind == "item" else [field(own[1], own.start(1), after.start, after.end)]
        else:
            yield field(own[1], own.start(1), own.end(), block.end)
    elif _OPTIONS.fullmatch(words := page.text[start : block.end]) and _OPTION.search(words):
        yield _Field("option", "", words, start, start, block.end)


def _answer(field: _Field) -> str | None:
    """ "yes", "no", "open", or "blank" if nothing is filled in or ticked. None if it says something else."""
    if options := [*_OPTION.finditer(field.value)]:
        ticked = [one.lastgroup for one in options if one[1] not in ("☐", "[ ]")]
        answer = "blank" if not ticked else ticked[0] if len(set(ticked)) == 1 else "open"
    elif given := _ANSWER.fullmatch(field.value.rstrip(".")):
        answer = given.lastgroup
    else:
        return "blank" if _BLANK.fullmatch(field.value) else "open" if _NOT_YET.match(field.value) else None
    if re.fullmatch(_NO, field.label, re.IGNORECASE):
        return "no" if answer == "yes" else "blank"
    return answer


def _decide(page: Page, form: list[_Field], found: Findings) -> list[_Field]:
    """Adds the form's decision, if it has one, and gives the fields that it has read."""
    kinds = {field.kind: field for field in reversed(form) if not _BLANK.fullmatch(field.value)}
    sums = ([one for one in form if one.kind == kind and _is_money(one)] for kind in ("granted", "total", "amount"))
    amounts = next(filter(None, sums), [])
    signatures = [field for field in form if field.kind in ("approved_by", "rejected_by", "approver")]
    verdicts = [field for field in form if field.kind in ("status", "option")]
    answers = {_answer(field) for field in verdicts}
    is_boxed = any(
        re.search(_BOX, field.value) and not re.match(r"\W*(?:yes|no)\b", field.value, re.I) for field in verdicts
    )
    # A decision in words of its own is read from those.
    is_worded = any(_answer(one) is None and marker_at(page.plain, one.start, one.end) for one in verdicts)
    is_worded |= any(len(one.value.split()) > 8 or read_quantities(one.value).written for one in signatures)
    if is_worded or not (signatures or is_boxed or (amounts and answers & {"yes", "no"})):
        return []
    signed = [field for field in signatures if not _BLANK.fullmatch(field.value)]
    read = [*signatures, *verdicts, *amounts]
    polarity: Polarity
    if "no" in answers or "rejected_by" in kinds:
        polarity = "denied"
    elif "yes" in answers or ("open" not in answers and ("approved_by" in kinds or "granted" in kinds)):
        polarity = "affirmed"
    elif amounts and signed:
        polarity = "proposed"
    else:
        return read
    signed = [one for one in signed if one.kind == "rejected_by"] or signed
    stated = [one for one in verdicts if _answer(one) not in ("blank", None)]
    terms = [*amounts, *(one for one in form if one.kind in ("percent", "terms") and not _BLANK.fullmatch(one.value))]
    used = sorted([*signed, *stated, *terms, *filter(None, [kinds.get("party")])], key=lambda field: field.start)
    sentences = [readable(page.text[one.start : one.end]).lstrip("- ") for one in used]
    actors = [name.mention(page.plain, "person") for one in signed for name in _names(page, one)]
    party = _names(page, kinds["party"])[0].mention(page.plain, "organization") if "party" in kinds else None
    dates = [one for one in form if one.kind == "date" and one.start > (signed or used)[0].start]
    day = next(iter(dates_in(dates[0].value)), None) if dates else None
    figures = "; ".join(_figure(one, kinds.get("currency")) for one in terms if one.kind != "terms")
    ends = [found.mention(actor) for actor in actors]
    context = context_of(sentences)
    context["quantitative_data"] = figures or None
    found.decisions.append(
        Decision(
            src=ends[0] if ends else None,
            tgt=found.mention(party) if party else None,
            relation_type="REJECTS" if polarity == "denied" else "APPROVES",
            polarity=polarity,
            text="; ".join(sentences),
            start=used[0].start,
            end=used[-1].end,
            decided_at=day[0] if day else None,
            approved_by=", ".join(actor.name for actor in actors) or None if polarity == "affirmed" else None,
            confidence_score=CONFIDENCE,
            **context,
        )
    )
    return read


def _is_money(field: _Field) -> bool:
    """As "Total: 12 laptops" and "Value: High" are not."""
    return bool(_BARE.fullmatch(field.value) or read_quantities(f"budget of {field.value}").written)


def _names(page: Page, field: _Field) -> list[Phrase]:
    names = names_in(page.plain, field.at, field.end)
    return listed_from(page.plain, names, 0) if names else [Phrase(field.at, field.end)]


def _figure(field: _Field, currency: _Field | None) -> str:
    """The value, with the unit that its label or another field gives to a bare number."""
    if not _BARE.fullmatch(field.value):
        return "; ".join(read_quantities(f"{field.label}: {field.value}").written) or field.value
    return with_unit(field.label, field.value, currency.value if currency and field.kind != "percent" else "")
