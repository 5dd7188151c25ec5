"""Events: occasions that lie ahead, with when and where. The conversation itself is none."""

import re

from kg_pipeline.extract.blocks import Page, Sentence
from kg_pipeline.extract.talk.speech import Clause, add_record, clause_from, date_in, is_asserted, lead_in, title_of
from kg_pipeline.schema.findings import Findings
from kg_pipeline.text import english

_CALLS = english.words("call meeting sync standup session")
_NOUNS = _CALLS | english.words(
    """ceremony conference convention demo dinner event exhibition expo fair festival forum gala hackathon interview
    kickoff launch lunch meetup offsite party retreat retro retrospective seminar summit training webinar workshop"""
)
_NOUN = re.compile(rf"(?i){english.any_of(_NOUNS)}")
_ANNOUNCED = re.compile(
    r"(?i)\b(?:upcoming|next|another)\s+(?:big\s+)?event(?:\s+(?:we\s+have|for\s+us))?(?:,?\s+(?:is|will\s+be)[,:]?|:)\s+"
    r"(?:(?:the|an?|our)\s+)?(?=\w)"
)
_PLANS = re.compile(
    r"(?i)(?:\b(?:I|we)(?:['’]ll|\s+will|\s+also)?\s+have|['’]ve\s+got|\bthere(?:['’]s|\s+is|\s+will\s+be)|\bsee\s+you\s+at"
    r"|(?:['’]re|['’]m|\bare|\bam|\bis|\bbe)\s+(?:hosting|holding|having|running|attending|going\s+to|(?:speaking\s+)?at))"
    r"\s+(?:(?:the|an?|our|another)\s+)?$"
)
_IS_HELD = re.compile(
    r"(?i)\s*(?::|is|will|['’]s|has\s+been|(?=takes|starts|begins|happens))\s*"
    r"(?:(?:be|going\s+to|gonna|held|scheduled|planned|set|happening|happens?|coming\s+up|takes?\s+place|starts?|begins?"
    r"|moved|now|still)\s+)*"
)
_JOINS = re.compile(r"(?i)[\s,]*(?:coming\s+up\s+)?(?:(?:on|in|for|to|from|at)\s+)?(?:the\s+)?")
_PLACE = re.compile(r"\b(?:in|at)\s+(?:the\s+)?([A-ZÀ-Þ][\w'’-]*(?: (?:[A-ZÀ-Þ][\w'’-]+|\d+\b))*)|\b(online)\b")
_HELD_IN = re.compile(r"([A-ZÀ-Þ][a-zß-ÿ]+) (?:fair|offsite|meetup|summit|conference|expo|festival|retreat)$")
_MODIFIER = re.compile(r"([\w'’-]+)[ ]+$")


def find_events(page: Page, said: str, found: Findings) -> None:
    """`said` is the page's fluent text."""
    for block in page.blocks:
        for sentence in block.sentences if block.kind not in ("heading", "row") else ():
            done = sentence.start
            for noun in _NOUN.finditer(said, sentence.start, sentence.end):
                if noun.start() >= done:
                    done = _announced(said, sentence, noun, found) or _planned(said, sentence, noun, found)


def _announced(said: str, sentence: Sentence, noun: re.Match[str], found: Findings) -> int:
    """Returns where the event's words end, or 0 if there is none."""
    cue = _ANNOUNCED.search(said, max(sentence.start, noun.start() - 16), sentence.end)
    if not cue or cue.start() > noun.start():
        return 0
    clause = clause_from(said, cue.end(), sentence.end)
    when, where = _when_and_where(said, clause)
    end = min([clause.end, *(one.start() for one in (when, where) if one)])
    name = re.sub(r"(?i)(?:(?:^|[\s,]+)(?:on|in|at|the|from|over|during))*[\s,]*$", "", said[clause.start : end])
    is_a_name = name[:1].isupper() or _NOUN.search(name) or (name and when)
    if not is_a_name or not is_asserted(said, lead_in(said, sentence.start, cue.start()), clause):
        return 0
    title = title_of(said, Clause(clause.start, clause.start + len(name)))
    return _add(title, name, Clause(cue.start(), clause.end), when, where, found)


def _planned(said: str, sentence: Sentence, noun: re.Match[str], found: Findings) -> int:
    name = Clause(_name_start(said, sentence.start, noun.start()), noun.end())
    lead, rest = lead_in(said, sentence.start, name.start), clause_from(said, noun.end(), sentence.end)
    before = said[slice(*lead)]
    link = _IS_HELD.match(said, *rest)
    is_subject = link and not english.PREPOSITIONS.intersection(before.casefold().split()[-2:])
    if not (is_subject or _PLANS.search(before)) or not is_asserted(said, lead, rest):
        return 0
    when, where = _when_and_where(said, rest)
    if not when:
        return 0
    # Only a place may stand between an event and its date: "the demo is broken since Monday" plans nothing.
    gap = _PLACE.sub("", said[link.end() if link else rest.start : when.start()])
    is_this_one = re.search(r"(?i)\b(?:this|today['’]s)\s", said[max(name.start - 5, 0) : name.end])
    is_today = when[0].casefold() == "today" and (noun[0].casefold() in _CALLS or name.start == noun.start())
    if not _JOINS.fullmatch(gap) or is_this_one or is_today:
        return 0
    return _add(title_of(said, name), said[slice(*name)], Clause(lead.start, rest.end), when, where, found)


def _name_start(said: str, limit: int, start: int) -> int:
    for _ in range(4):
        word = _MODIFIER.search(said, max(limit, start - 40), start)
        folded = word[1].casefold() if word else ""
        if (
            not word
            or (folded in english.FUNCTION_WORDS and folded != "next")
            or re.match(r"(?:we|there|i)['’]", folded)
        ):
            break
        start = word.start()
    return start


def _when_and_where(said: str, clause: Clause) -> tuple[re.Match[str] | None, re.Match[str] | None]:
    when = date_in(said, clause)
    stretches = [(clause.start, when.start()), (when.end(), clause.end)] if when else [clause]
    places = (place for stretch in stretches for place in _PLACE.finditer(said, *stretch))
    return when, next((one for one in places if not english.CALENDAR.fullmatch((one[1] or "").casefold())), None)


def _add(
    title: str, name: str, evidence: Clause, when: re.Match[str] | None, where: re.Match[str] | None, found: Findings
) -> int:
    """The word before "fair" or "summit" is offered as `named_after`: only consolidation knows if it is a place."""
    named = _HELD_IN.search(name)
    place = where and (where[1] or where[2])
    add_record(
        found, "Event", title, evidence, None, when=when and when[0], where=place, named_after=named and named[1]
    )
    return evidence.end
