"""A team's own words for an act, from `[wordings]` in kg.toml. They are looked up, so they cost no model."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from kg_pipeline.extract import blocks
from kg_pipeline.resolve.answers import Answers, answer_to
from kg_pipeline.resolve.decisions import new_decision
from kg_pipeline.resolve.findings import TALK, WORDING, Documents, Found, Placed, Sighting
from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.spoken import speech_of
from kg_pipeline.text import english
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.stance import stance_of

_UNSETTLED = re.compile(
    r"(?i)\b(?:should|could|might|may|would|want\w*|propos\w+|request\w*|ask\w*|before|once|until|means?|candidates?)\b"
)
_NAMES_IT = re.compile(r"(?i)\b(?:about|of|the|an?|between|what['’]?s|what\s+is)\W*$")
"""Before a word that is only spoken of: "the CFI list"."""


def with_wordings(
    found: Found, wordings: Mapping[str, Sequence[str]], documents: Documents, answers: Answers, has_memories: set[str]
) -> Found:
    """A sentence with such a word is a decision of that type, or a proposal if it only asks or supposes."""
    acts = {_spaced(phrase): act for act, phrases in wordings.items() for phrase in phrases}
    if not acts:
        return found
    choices = "|".join(re.escape(phrase).replace(r"\ ", r"\s+") for phrase in sorted(acts, key=len, reverse=True))
    pattern = re.compile(rf"(?i)(?<![\w-])({choices})(?:['’]?e?d)?(?![\w-])")
    first_words = [phrase.split()[0] for phrase in acts]
    having = documents.frame.filter(pl.col("text").str.to_lowercase().str.contains_any(first_words))
    decisions, sightings = Placed(found.decisions), list(found.sightings)
    for name, text, turns, via in having.select("id", "text", "turns", "via").iter_rows():
        if name in has_memories:
            continue
        speech = speech_of(Document(id=name, source=name, format="", title="", text=text, turns=turns or [], via=via))
        page = blocks.read_page(speech.text, turns=speech.turns)
        for block in (one for one in page.blocks if one.kind not in ("heading", "label")):
            for start, end, _ in block.sentences:
                said = {"document": name, "start": start, "end": end, "text": readable(page.text[start:end])}
                word = pattern.search(page.plain, start, end)
                if not word or _NAMES_IT.search(page.plain[start : word.start()]):
                    continue
                if answer_to(said, answers.get(name, ())) is False:
                    continue
                act = acts.get(_spaced(word[1]), "DECIDES")
                polarity = _polarity(act, page.plain[start : word.start()], said["text"])
                same = [one for one in decisions.overlapping(said) if one["method"] != "manual"]
                if not same:
                    same = [new_decision(said, documents, WORDING, "kg.toml", relation_type=act, polarity=polarity)]
                    decisions.add(same[0])
                    if block.speaker:
                        sightings.append(src := Sighting(name, block.speaker.name, "person", confidence=0.99))
                        same[0]["src"] = same[0]["known_as"]["src"] = src
                for one in same:
                    if one["relation_type"] == "DECIDES" or one["method"] == TALK:
                        is_kept = polarity == "proposed" or (one["method"] != TALK and one["polarity"] != "affirmed")
                        one |= {"relation_type": act} | ({} if is_kept else {"polarity": polarity})
    return found._replace(sightings=sightings, decisions=list(decisions))


def _spaced(phrase: str) -> str:
    return " ".join(phrase.lower().split())


def _polarity(act: str, before: str, sentence: str) -> str:
    if sentence.endswith("?") or english.DOUBT.search(before) or _UNSETTLED.search(before):
        return "proposed"
    if english.NEGATION.search(before.rpartition(",")[2]):
        # Not refusing a thing does not approve it.
        return "denied" if stance_of(act) == "affirmed" else "proposed"
    return stance_of(act)
