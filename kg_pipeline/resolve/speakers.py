"""People as calls label them: "Tavi Orrel | Quorvane", "Tavi Orrel @torrel", "Speaker 2" and "tavi"."""

import re
from collections.abc import Mapping
from dataclasses import replace

from kg_pipeline.extract.relations.posts import JOBS
from kg_pipeline.resolve.findings import FIRM, Found, Row, Sighting
from kg_pipeline.resolve.matching.words import DESCRIPTORS, SUFFIXES, formal_names
from kg_pipeline.resolve.tallies import Ask, Tallies
from kg_pipeline.text import english

_LABEL = re.compile(
    r"(?P<left>[^|(\[@]+?)(?:\s*(?P<bar>\|+|\s[-–—/]\s|\s@\s)\s*(?P<right>[^|]+?)(?:\s*\|.*)?"
    r"|\s*[(\[](?P<aside>[^()\[\]]+)[)\]]|\s+(?P<handle>@[\w.-]+))"
)
_NAMELESS = re.compile(
    r"(?i)(?:speaker|participant|person|guest|user|caller|voice)[ _-]?(?:\d{1,2}|[a-z])|unknown(?: speaker)?"
    r"|(?:zoom )?user|caller|iphone|ipad"
)
_FIRMS = {*DESCRIPTORS["organization"], *SUFFIXES, "labs", "laboratories"}
_NO_EMPLOYER = (
    english.TITLES
    | JOBS
    | english.words("host chair scribe phone mobile iphone ipad laptop remote away afk notes bot room")
)


def with_people(found: Found, texts: Mapping[str, str], tallies: Tallies) -> Found:
    """What a label adds to a name becomes an employer or a handle, so that it is never the person's alias."""
    people = [one for one in found.sightings if one.type == "person" and one.method != "manual"]
    labelled = [(one, label) for one in people if one.confidence >= FIRM and (label := _LABEL.fullmatch(one.name))]
    plain = (one for one in people if one.confidence >= FIRM and one.name.strip() and not _LABEL.fullmatch(one.name))
    is_given = tallies.gathered("given names", ((one.document, one.name.split()[0].casefold()) for one in plain))
    labels = tallies.name(
        "labels", ((one.document, side.casefold(), label[0]) for one, label in labelled for side in _sides(label))
    )
    is_shared = tallies.question("labels", lambda side: "yes" if len(labels[side]) > 1 else None, labels)
    sightings, relations, names = [], list[Row](), dict[tuple[str, str], str]()
    for decision in (one for one in found.decisions if one["known_as"]["src"]):
        # A review goes by the name as it was written.
        decision["known_as"]["src"] = replace(decision["known_as"]["src"])
    for one, label in labelled:
        name, other = _parted(label, one.document, is_given, is_shared)
        names[one.document, one.name] = name
        added = _sighting(one, other.lstrip("@"), texts[one.document])
        one.start, one.end = _span(one, name, texts[one.document])
        one.name = name
        if not any(map(str.isalpha, other)) or other.casefold().split()[-1] in _NO_EMPLOYER:
            continue
        if label["handle"] or other.startswith("@") or (label["aside"] and other.islower() and " " not in other):
            added.same_as = name
        elif len(other) > 1 and not _is_initials(other, name):
            added.type = "organization"
            if one.start is not None:
                relations.append(_employment(one, added))
        else:
            continue
        sightings.append(added)
    for one in people:
        if _NAMELESS.fullmatch(one.name):
            one.identity = one.document
    for decision in found.decisions:
        decision["approved_by"] = names.get((decision["document"], decision["approved_by"]), decision["approved_by"])
    first = {(one["document"], one["src"].name, one["tgt"].name): one for one in reversed(relations)}
    found = found._replace(
        sightings=[*found.sightings, *sightings], relations=[*found.relations, *reversed(first.values())]
    )
    return _with_lower_case(found, texts, tallies)


def _sides(label: re.Match[str]) -> tuple[str, str]:
    return label["left"].strip(), (label["right"] or label["aside"] or label["handle"]).strip()


def _parted(label: re.Match[str], document: str, is_given: Ask, is_shared: Ask) -> tuple[str, str]:
    """The person, and the rest. Either may come first."""

    def likeness(side: str) -> tuple[bool, ...]:
        first, *rest = side.casefold().split() or [""]
        is_plain = not side.isupper() and not any(english.is_common(word) or word in _FIRMS for word in rest)
        is_known = first in formal_names() or bool(is_given(document, first))
        return not is_shared(document, side.casefold()), is_known, is_plain, is_plain and bool(rest)

    left, right = _sides(label)
    if not label["bar"] or "@" in label["bar"]:
        return left, right
    return (
        (right, left)
        if likeness(right) > likeness(left) or (likeness(right) == likeness(left) and "|" not in label["bar"])
        else (left, right)
    )


def _is_initials(letters: str, name: str) -> bool:
    return letters.upper() == "".join(word[0] for word in name.upper().split())


def _span(label: Sighting, words: str, text: str) -> tuple[int | None, int | None]:
    at = -1 if label.start is None else text.find(words, label.start, label.end)
    return (at, at + len(words)) if at >= 0 else (None, None)


def _sighting(label: Sighting, words: str, text: str) -> Sighting:
    return Sighting(label.document, words, "person", *_span(label, words, text), 0.9, label.method, label.model)


def _employment(person: Sighting, employer: Sighting) -> Row:
    ends = [at for one in (person, employer) for at in (one.start, one.end) if at is not None]
    place = {"document": person.document, "start": min(ends), "end": max(ends), "date": None}
    period = {"valid_from": None, "valid_until": None, "ended": False}
    finder = {"method": person.method, "model": person.model, "confidence": 0.6}
    return {"src": person, "type": "WORKS_AT", "tgt": employer} | place | period | finder


def _with_lower_case(found: Found, texts: Mapping[str, str], tallies: Tallies) -> Found:
    """ "isbet signed off" is Isbet's decision, if the workspace knows an Isbet or the model takes it for a name."""
    people = [one for one in found.sightings if one.type == "person"]
    sure = (one for one in people if one.name.strip() and (one.confidence >= FIRM or one.name[0].isupper()))
    is_known = tallies.gathered("first names", ((one.document, one.name.split()[0].casefold()) for one in sure))
    seen = {(one.document, one.start) for one in people}
    for decision in found.decisions:
        if decision["method"] == "manual" or decision["start"] is None:
            continue
        text = texts[decision["document"]]
        if not (act := _BY_NAME.search(text, decision["start"], decision["end"])) or english.is_common(act[1]):
            continue
        if (decision["document"], act.start(1)) in seen or is_known(decision["document"], act[1]):
            src = Sighting(decision["document"], act[1], "person", *act.span(1), 0.97, "patterns", decision["model"])
            found.sightings.append(src)
            decision["src"] = src
            if decision["polarity"] == "affirmed" and act["approves"]:
                decision |= {"relation_type": "APPROVES", "approved_by": act[1]}
            if decision["tgt"] and decision["tgt"].start == src.start:
                decision["tgt"] = None
    return found


_BY_NAME = re.compile(
    r"(?<![\w'’-])([a-z]{3,20})\s+(?:(?:has|had|just|already|finally)\s+){0,2}"
    r"(?:(?P<approves>approved|signed\s+off|ok(?:ay)?['’]?e?d|authori[sz]ed|green-?lit)|rejected|declined|vetoed|decided)\b"
)
