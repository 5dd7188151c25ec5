"""The extractor that needs no model: people, identifiers, relations, decisions, tasks and events by their wording.

Its modules are deferred: compiling their patterns takes a time that a run with nothing to do should not pay.
"""

from dataclasses import replace
from typing import TypeVar, cast

from kg_pipeline.extract import blocks, mentions
from kg_pipeline.extract.extractor import Extractor, View, heading_role, turns_shown
from kg_pipeline.extract.relations import clauses, constructions
from kg_pipeline.extract.talk import decisions, events, forms, markers, promises, speech, tasks
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Decision, Findings, Polarity, Record
from kg_pipeline.text.markers import Role, record_status

Fact = TypeVar("Fact", Decision, Record)


class Patterns(Extractor):
    method = "patterns"
    version = "7"
    model = f"kg-patterns-{version}"

    def view(self, document: Document, chunk: Chunk) -> View:
        role = heading_role(chunk)
        view = chunk.text, chunk.lead, role or "", record_status(document.text) if role == "decision" else "affirmed"
        if turns := turns_shown(chunk.turns):
            return *view, turns, "meeting" if document.via == "meeting" else ""
        return view

    def extract(self, view: View) -> Findings:
        text, lead, role, stance, turns, setting = (*view, "", "")[:6]
        page = blocks.shared_page(text, lead, cast(Role, role) if role else None, turns)
        found = Findings()
        page = forms.find_forms(page, found)
        marked, in_forms = markers.marked_entries(page), len(found.decisions)
        mentions.find_people(page, found)
        if setting == "meeting":
            mentions.find_attendance(page, found)
        mentions.find_identifiers(page, found)
        clauses.find_relations(page, found)
        constructions.find_constructions(page, found)
        decisions.find_decisions(page, marked, cast(Polarity, stance), found)
        tasks.find_tasks(page, marked, found)
        said = speech.fluent(page.plain)
        promises.find_promises(page, said, found)
        events.find_events(page, said, found)
        if setting == "meeting":
            found.records = [_overheard(one, marked) if one.kind == "Task" else one for one in found.records]
        # In chat and mail "approved" means it, but "agreed" and "decided" mostly recall the past.
        for n, one in enumerate(found.decisions):
            if n >= in_forms and (setting == "meeting" or (turns and one.relation_type == "DECIDES")):
                found.decisions[n] = _overheard(one, marked)
        return found


def _overheard(fact: Fact, marked: "list[markers.Entry]") -> Fact:
    is_marked = any(entry.start < (fact.end or 0) and (fact.start or 0) < entry.end for entry in marked)
    return replace(fact, overheard=not is_marked)
