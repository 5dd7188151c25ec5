"""Decisions and tasks that nobody marked, by the model of talk. Each has a score, which is cut downstream."""

import re
from dataclasses import replace

from kg_pipeline.config.ontology import DONE
from kg_pipeline.extract.blocks import Page, shared_page, with_markup
from kg_pipeline.extract.extractor import View
from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.extract.talk import readings, speech
from kg_pipeline.extract.talk.acts import target_in
from kg_pipeline.extract.talk.decisions import terms_after
from kg_pipeline.extract.talk.markers import marked_entries
from kg_pipeline.extract.talk.readings import Find, part_of
from kg_pipeline.extract.terms import context_of
from kg_pipeline.models.talk import TalkModel
from kg_pipeline.schema.findings import Decision, Findings, Mention, Polarity
from kg_pipeline.text import english
from kg_pipeline.text.markdown import readable

_MYSELF = re.compile(r"(?i)\b(?:i|me|my|will\s+do|on\s+it)\b")
_YOU = re.compile(r"(?i)\b(?:you|u)\b(?!\s+know)")
_HIGHEST = 0.999
"""So that a threshold of 1 lets nothing through."""


def find_in(view: View, model: TalkModel) -> Findings:
    text, lead, turns, setting, status = view
    talk = _Talk(shared_page(text, lead, status or None, turns), model, is_spoken=bool(setting))
    for find in talk.finds("decision"):
        talk.add_decision(find)
    for find in talk.finds("proposal"):
        talk.add_decision(find._replace(about=find.at), "proposed")
    for act, kind in (("task", "Task"), ("completion", DONE)):
        for find in talk.finds(act):
            talk.add_record(find, kind)
    return talk.found


class _Talk:
    def __init__(self, page: Page, model: TalkModel, is_spoken: bool) -> None:
        self.found = Findings()
        self._page, self._is_spoken = page, is_spoken
        self._said = speech.fluent(page.plain)
        self._sentences = readings.sentences_of(page)
        self._readings = model.read(page.plain, readings.utterances_of(self._sentences), is_spoken)
        self._marked = [one for one in marked_entries(page) if not (one.listed and one.block.status)]

    def finds(self, act: str) -> list[Find]:
        """An author's marker says what a sentence is, whatever it sounds like."""
        found = readings.finds_of(act, self._page, self._sentences, self._readings, self._is_spoken)
        return [
            find._replace(score=min(round(find.score, 3), _HIGHEST))
            for find in found
            if not any(one.start < self._sentences[find.at][1].end <= one.end + 1 for one in self._marked)
            # So does a title, though what is pending may be a task.
            and self._sentences[find.at][0].status in ((None, "proposed") if act == "task" else (None,))
        ]

    def add_decision(self, find: Find, polarity: Polarity = "affirmed") -> None:
        (block, sentence), (asking, about) = self._sentences[find.at], self._sentences[find.about]
        acts, kind = self._readings[find.at].scores, "DECIDES"
        if polarity == "affirmed" and max(acts["denied"], acts["deferred"]) > 0.5:
            kind, polarity = ("DEFERS", polarity) if acts["deferred"] > acts["denied"] else (kind, "denied")
        speaker = block.speaker and block.speaker.name
        # In a meeting, whoever says so speaks for the group.
        if kind == "DECIDES" and not self._is_spoken and speaker != (asking.speaker and asking.speaker.name):
            kind = "REJECTS" if polarity == "denied" else "APPROVES"
        actor = self._named(find) or block.speaker
        target = find.what and target_in(self._page.plain, about, *find.what, [], common=False)
        if target and actor and actor.start == target.start:
            target = None
        said = [(one.start, one.end) for one in (about, sentence)[find.about == find.at :]]
        said += terms_after(self._page, block, self._sentences[find.at + 1 :])
        spans = [with_markup(self._page, *span) for span in said]
        sentences = [readable(self._page.text[start:end]) for start, end in spans]
        self.found.decisions.append(
            Decision(
                src=self.found.mention(actor) if actor else None,
                tgt=self.found.mention(target.mention(self._page.plain, None)) if target else None,
                relation_type=kind,
                polarity=polarity,
                text=" ".join(sentences),
                start=spans[0][0],
                end=spans[-1][1],
                approved_by=actor.name if actor and kind == "APPROVES" else None,
                confidence_score=find.score,
                **context_of(sentences),
            )
        )

    def add_record(self, find: Find, kind: str) -> None:
        said, sentence, about = self._said, self._sentences[find.at][1], self._sentences[find.about][1]
        work = speech.Clause(*find.what) if find.what else speech.clause_from(said, sentence.start, sentence.end)
        # The model may stop short, as in "look into it a".
        if said[work.start : work.end].rpartition(" ")[2] in english.DETERMINERS | english.PREPOSITIONS:
            work = speech.clause_from(said, work.start, about.end)
        if not (title := speech.title_of(said, work)):
            return
        stretches = (part_of(self._readings[find.at], "when"), find.what, (sentence.start, sentence.end))
        due = next((date for span in stretches if span and (date := speech.date_in(said, speech.Clause(*span)))), None)
        fields = {"status": "open", "due": due and due[0]} if kind == "Task" else {}
        speech.add_record(
            self.found, kind, title, speech.Clause(about.start, sentence.end), self._owner(find), **fields
        )
        self.found.records[-1] = replace(self.found.records[-1], score=find.score)

    def _named(self, find: Find) -> Mention | None:
        span = part_of(self._readings[find.at], "who")
        words = self._page.plain[slice(*span)].split() if span else []
        if not span or len(words) > 3 or any(word.islower() and english.is_common(word) for word in words):
            return None
        return Mention(" ".join(words), "person", *span, CONFIDENCE) if words[0][0].isalpha() else None

    def _owner(self, find: Find) -> Mention | None:
        """Who is named, else who speaks of themselves, else who answers what is asked of "you"."""
        block, (start, end, _) = self._sentences[find.at]
        if (named := self._named(find)) or not block.speaker:
            return named
        if _YOU.search(self._said, start, end) and not re.search(r"(?i)\bi(?:['’]ll|\s+will)\b", self._said[start:end]):
            later = (other.speaker for other, _ in self._sentences[find.at + 1 : find.at + 4])
            return next((one for one in later if one and one.name != block.speaker.name), None)
        return block.speaker if _MYSELF.search(self._said, start, end) or find.about != find.at else None
