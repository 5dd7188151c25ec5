"""Tasks in speech: promised, asked for and accepted, or announced. Each is work that outlives the conversation."""

import re
from dataclasses import replace
from itertools import islice

from kg_pipeline.config.ontology import DONE
from kg_pipeline.extract.blocks import Block, Page, Sentence, is_own
from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.extract.talk.speech import Clause, add_record, clause_from, date_in, is_asserted, lead_in, title_of
from kg_pipeline.schema.findings import Findings, Mention
from kg_pipeline.text import english

_WORK = english.WORK_VERBS | english.words("buy chase circle dig double-check hire loop print rerun resend redo retest")
_WORK_IF_DATED = english.words("bring do get give have let meet pick pull read speak start tell")
_WORK_PHRASE = re.compile(r"(?i)get\s+back\s+to|let\s+\w+\s+know|take\s+care\s+of|look\s+into|sort\s+(?:\w+\s+)?out")
_ADVERBS = (
    r"(?:(?:also|then|just|definitely|certainly|actually|still|please|try\s+(?:to|and)"
    r"|go\s+ahead\s+and|make\s+sure\s+to),?\s+)*"
)
_PROMISE = re.compile(
    r"(?i)\b(?:(?:I|(?P<we>we))(?:['’]ll|\s+will|(?:['’]m|\s+am|['’]re|\s+are)\s+(?:going\s+to|gonna)|\s+promise\s+to"
    rf")|(?P<let>let\s+me)),?\s+{_ADVERBS}(?=\w)"
)
_REQUEST = re.compile(
    r"(?i)\b(?:(?:can|could|would|will)\s+(?:you|someone|somebody|anyone)(?:\s+be\s+able\s+to)?|I\s+need\s+you\s+to"
    rf"|please),?\s+{_ADVERBS}(?=\w)"
)
_ANNOUNCED = re.compile(
    r"(?i)\b(?:(?P<my>my)|the|our|another|one|an?)\s+(?:(?:next|first|second|third|last|final|other|new|more|main)\s+)?"
    r"(?:task|action\s+item|to-?do|next\s+step)(?:\s+for\s+(?P<owner>[\w.]+(?:\s\w+)??))?,?\s+(?:is|will\s+be)[,:]?\s+"
    r"(?:for\s+(?P<doer>[\w.]+(?:\s\w+)??)\s+(?=to\s))?(?P<to>to\s+)?(?=\w)"
)
_ACCEPTS = re.compile(
    r"(?i)\W*(?:oh\W+)?(?:sure|yes|yeah|yep|ok(?:ay)?|will\s+do|can\s+do|on\s+it|of\s+course|absolutely|happy\s+to"
    r"|no\s+problem|I(?:['’]ll|\s+will|\s+can)\s+(?:do|take)\s+(?:it|that)|I['’]m\s+on\s+it|I\s+(?:can|will)(?=[.!]|$))\b"
)
_REFUSES = re.compile(r"(?i)\b(?:no(?!\s+(?:problem|worries))|not|but|maybe|already|cannot|sorry|if)\b|n['’]t\b|\?")
_IN_THE_CALL = re.compile(
    r"(?i)\b(?:(?:my|your|the)\s+(?:screen|camera|mic|microphone|hand)|screen\s?shar\w+|(?:a|the)\s+(?:co-?)?host|(?:in|into|to)\s+(?:the\s+)?chat"
    r"|in\s+a\s+(?:sec|second|moment|minute|bit)|real\s+quick|quickly|briefly|now|here|next\s+(?:slide|topic|item)|the\s+floor)\b"
    r"|^(?:make\s+(?:it|this|that|a\s+point|sense)|take\s+(?:over|notes|\w*\s?questions?|a\s+(?:step|break|moment))|move\s+on"
    r"|(?:talk|comment)\s+(?:about|through|a\s|on)|(?:run|take)\s+(?:\w+\s+)?through|call\s+(?:it|this|that)|present\b"
    r"|(?:add|find|note)\s+that\s+(?:the|we|it|I)\b|(?:put|share)\s+(?:it|this|that)\s+(?:this|up)|open\s+(?:it|this|up)"
    r"|ask\s+(?:a|one|you|the\s+question)\b|share\s+(?:some|a\s+few|my\s+thoughts)|(?:clarify|summari[sz]e|confirm)\s+(?:what|that)"
    r"|add\s+(?:one|a\s+(?:couple|few))\s+more|work(?!\s+(?:on|with))|look(?!\s+(?:into|at|for))|have\s+(?:to|a|an|no|some|more)\b|\w+$)"
)
_AFTERWARDS = re.compile(r"(?i)\b(?:after\s+(?:the|this)\s+(?:call|meeting)|afterwards|offline)\b")
_TAKEN_BACK = re.compile(r"(?i)\b(?:scratch\s+that|never\s?mind(?=\W*$|[,.])|forget\s+that)")
_DID = re.compile(
    r"(?i)\bI(?:['’]ve|\s+have)?\s+(?:(?:already|just)\s+)?(?=(?:\w+ed(?!\s+to\b)|sent|wrote|written|paid|built)\s)"
)
_VAGUE = re.compile(r"(?i)\w+\s+(?:care\s+of\s+|a\s+look\b|(?:at|into|on)\s+)?(?:it|that|this|them|so|(?<=look))\b")
_ADDRESSED = re.compile(r"(?:^|\s)@?([^\W\d][\w.-]*\w)[,:]?\s*$")
_REPLIES = 3
"""How many blocks after a request may hold its answer."""


def find_promises(page: Page, said: str, found: Findings) -> None:
    """`said` is the page's fluent text. What is a task already is left alone."""
    known = [Clause(record.start, record.end) for record in found.records]
    # Minutes have speakers too, but mark their tasks; reading a scribe's paraphrase as speech adds only false ones.
    blocks = [block for block in page.blocks if block.in_turn and block.kind not in ("heading", "row")]
    for n, block in enumerate(blocks):
        first = len(found.records)
        for sentence in block.sentences:
            if not any(one.start < sentence.end and sentence.start < one.end for one in known):
                _promised(said, block, sentence, found)
                _announced(said, block, sentence, found)
                _requested(said, block, sentence, blocks[n + 1 : n + 1 + _REPLIES], found)
            _followed_up(said, block, sentence, found)
        found.records[first:] = [one for one in found.records[first:] if is_own(page, block, one.start)]


def _is_work(said: str, work: Clause, due: re.Match[str] | None) -> bool:
    words = " ".join(said[work.start : work.end].split())
    verb = words.partition(" ")[0].casefold()
    # "Today" is as often the call itself: "Today I'll present the roadmap".
    is_later = bool(due and due[0].casefold() != "today") or bool(_AFTERWARDS.search(words))
    if verb in _WORK or _WORK_PHRASE.match(words):
        return is_later or not _IN_THE_CALL.search(words)
    return is_later and verb in _WORK_IF_DATED and not re.match(r"(?i)have\s+(?:to|a|an|no|some|more|time)\b", words)


def _promised(said: str, block: Block, sentence: Sentence, found: Findings) -> None:
    for cue in _PROMISE.finditer(said, sentence.start, sentence.end):
        lead, work = lead_in(said, sentence.start, cue.start()), clause_from(said, cue.end(), sentence.end)
        due = date_in(said, work) or (date_in(said, lead) if len(said[slice(*lead)].split()) < 5 else None)
        # "Let me check" and "we'll add tests" promise nothing until they say when.
        needs_a_date = (cue["we"] or cue["let"]) and not _AFTERWARDS.search(said, *work)
        if not is_asserted(said, lead, work) or not _is_work(said, work, due) or (needs_a_date and not due):
            continue
        is_answer = any(one.start < cue.start() < one.end for one in found.records)
        if not (is_answer and _VAGUE.match(said, work.start)):
            evidence = Clause(due.start() if due and due.start() < cue.start() else cue.start(), work.end)
            owner = None if cue["we"] else block.speaker
            add_record(found, "Task", title_of(said, work), evidence, owner, status="open", due=due and due[0])


def _announced(said: str, block: Block, sentence: Sentence, found: Findings) -> None:
    for cue in _ANNOUNCED.finditer(said, sentence.start, sentence.end):
        work = clause_from(said, cue.end(), sentence.end)
        first, *rest = said[slice(*work)].casefold().split() or [""]
        is_named = cue["to"] or first.endswith("ing") or first in _WORK or first in ("the", "a", "an")
        if not (is_named and rest and is_asserted(said, lead_in(said, sentence.start, cue.start()), work)):
            continue
        group = "owner" if cue["owner"] else "doer"
        owner = block.speaker if cue["my"] or (cue[group] or "").casefold() == "me" else None
        if cue[group] and not any(map(english.is_common, cue[group].split())):
            owner = Mention(cue[group], "person", *cue.span(group), CONFIDENCE)
        due, evidence = date_in(said, work), Clause(cue.start(), work.end)
        add_record(found, "Task", title_of(said, work), evidence, owner, status="open", due=due and due[0])


def _requested(said: str, block: Block, sentence: Sentence, later: list[Block], found: Findings) -> None:
    for cue in islice(_REQUEST.finditer(said, sentence.start, sentence.end), 1):
        lead, work = lead_in(said, sentence.start, cue.start()), clause_from(said, cue.end(), sentence.end)
        if english.DOUBT.search(said, *lead) or not (reply := _reply(said[slice(*lead)], block, later)):
            continue
        # A bare "Sure." may leave the date, or the refusal, to the next sentence.
        answer = Clause(reply.start, min(reply.sentences[:2][-1].end, reply.start + 120))
        if not _ACCEPTS.match(said, *answer) or _REFUSES.search(said, *answer):
            continue
        own = _PROMISE.search(said, *answer)
        offer = clause_from(said, own.end(), answer.end) if own else None
        if offer and not _VAGUE.match(said, offer.start):
            if (
                _is_work(said, offer, date_in(said, offer))
                and said[slice(*offer)].split()[0] == said[slice(*work)].split()[0]
            ):
                # They say the task again in words of their own, which are read in their turn.
                continue
            offer = None
        due = (date_in(said, offer) if offer else None) or date_in(said, work)
        if _is_work(said, work, due):
            evidence = Clause(lead.start, offer.end if offer else min(reply.sentences[0].end, answer.end))
            title = title_of(said, work)
            add_record(found, "Task", title, evidence, reply.speaker, status="open", due=due and due[0])


def _reply(lead: str, asking: Block, later: list[Block]) -> Block | None:
    """What the person addressed says next, or else whoever speaks next."""
    asker = asking.speaker and asking.speaker.name
    others = [(one, one.speaker.name) for one in later if one.speaker and one.speaker.name != asker and one.sentences]
    if (named := _ADDRESSED.search(lead)) and not english.is_common(named[1]):
        others = [(one, name) for one, name in others if named[1].casefold() in name.casefold()]
    return others[0][0] if others else None


def _followed_up(said: str, block: Block, sentence: Sentence, found: Findings) -> None:
    if not block.speaker:
        return
    if (cue := _TAKEN_BACK.search(said, sentence.start, sentence.end)) and found.records:
        earlier = [n for n, one in enumerate(found.records) if one.kind == "Task" and 0 <= cue.start() - one.end < 40]
        task = found.records[earlier[-1]] if earlier else None
        if task and task.owner is not None and found.mentions[task.owner].name == block.speaker.name:
            cancelled = task.fields.replace('"open"', '"cancelled"')
            found.records[earlier[-1]] = replace(task, fields=cancelled, end=cue.end())
    for cue in _DID.finditer(said, sentence.start, sentence.end):
        work = clause_from(said, cue.end(), sentence.end)
        if is_asserted(said, lead_in(said, sentence.start, cue.start()), work):
            add_record(found, DONE, title_of(said, work), Clause(cue.start(), work.end), block.speaker)
