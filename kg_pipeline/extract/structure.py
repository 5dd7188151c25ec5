"""Findings that need no extractor: a document's tags, folder and links, and the annotations that it brought."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from kg_pipeline.extract.extractor import Extractor, View
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Decision, Findings, Mention, Record, Relation
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.supplied import Annotations, ReaderAnnotations, StatedFacts, SuppliedDecision, SuppliedMention
from kg_pipeline.text.blocks import blanked
from kg_pipeline.text.markdown import CODE_SPAN, COMMENT, EMBED, LINK, WIKILINK, lines_of, unmarked, without_code
from kg_pipeline.text.stance import label_words, stance_of

_HASHTAG = re.compile(r"(?<![^\s(,])#([^\W\d_][\w/-]*\w)(?![\w/-]*\.\w)")
# In a chat log, #word is a channel or a command to the bot.
_CHAT_LINE = re.compile(r"^[^<\n]{0,30}<[^\s<>]+> .*", re.MULTILINE)
_BOT_COMMAND = re.compile(
    r"(?i)(?:start|end)(?:meeting|vote)|topic|agreed|action|info|(?:un)?chair|undo|include|define|ifn?def|endif|pragma"
)
_COLOUR = re.compile(r"(?i)(?=.*\d|(.)\1\1)(?:[0-9a-f]{3}){1,2}")
_ELSEWHERE = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_ATTACHMENT = re.compile(
    r"(?i).*\.(?:png|jpe?g|gif|svg|webp|avif|bmp|mp[34]|m4a|wav|mov|webm|pdf|docx|html?|csv|canvas|base|excalidraw)"
)
METHOD, MODEL, VERSION = "manual", "supplied", 1


class Structure(Extractor):
    method = "structure"
    version = "2"
    model = f"kg-structure-{version}"

    def view(self, document: Document, chunk: Chunk) -> View | None:
        return (chunk.text, chunk.lead) if re.search(r"#\w|\[\[|\]\(", chunk.text) else None

    def extract(self, view: View) -> Findings:
        text, lead = view
        prose = without_code(lines_of(f"{lead}\n{text}")[1:])
        prose = blanked(COMMENT, blanked(CODE_SPAN, prose))
        found = Findings()

        def relate(relation: str, mention: Mention, match: re.Match[str]) -> None:
            found.relations.append(Relation(None, relation, found.mention(mention), *match.span()))

        for tag in _HASHTAG.finditer(blanked(_CHAT_LINE, unmarked(prose))):
            if not _BOT_COMMAND.fullmatch(tag[1]) and not _COLOUR.fullmatch(tag[1]):
                relate("TAGGED", Mention(tag[1], "tag", *tag.span(1)), tag)
        for link in (*WIKILINK.finditer(prose), *EMBED.finditer(prose)):
            if _ATTACHMENT.fullmatch(name := link[1].partition("^")[0].strip().rstrip("\\")):
                relate("LINKS_TO", Mention(name, "attachment"), link)
            elif name:
                start = link.start(1) + link[1].index(name)
                relate("LINKS_TO", Mention(name, "wikilink", start, start + len(name)), link)
        for link in LINK.finditer(prose):
            address = link[2].strip("<>").partition("#")[0]
            if address.startswith(("http://", "https://")):
                relate("LINKS_TO", Mention(address, "url"), link)
            elif address and not _ELSEWHERE.match(address):
                relate("LINKS_TO", Mention(unquote(address), "path"), link)
        return found


def document_structure(document: Document) -> Findings:
    """The tags, the folder and the front matter's wikilinks, none of which stands in a chunk."""
    ends = [("TAGGED", Mention(tag, "tag")) for tag in document.tags]
    if document.format not in ("jsonl", "roster"):
        if folder := posixpath.dirname(document.id):
            ends.append(("IN_FOLDER", Mention(folder, "folder")))
        for value in json.loads(document.metadata).values():
            names = (link[1].strip() for link in WIKILINK.finditer(str(value)))
            ends += [
                ("LINKS_TO", Mention(name, "attachment" if _ATTACHMENT.fullmatch(name) else "wikilink"))
                for name in names
                if name and name[0] not in "'\""
            ]
    found = Findings()
    found.relations = [Relation(None, relation, found.mention(end)) for relation, end in dict.fromkeys(ends)]
    return found


def copies(document: Document) -> Iterator[tuple[str, str, str, Callable[[], Findings]]]:
    """The key, the method, the model and the findings of each set of facts that a document brings."""
    if not document.annotations:
        return
    stated = ReaderAnnotations.model_validate_json(document.annotations).stated
    if not stated:
        key = digest(METHOD, VERSION, document.text, document.annotations)
        yield key, METHOD, MODEL, partial(supplied_findings, document)
    for facts in stated:
        # Most notations have neither, and their keys in the log do not name them.
        unused = {name for name in ("decisions", "tasks") if not getattr(facts, name)}
        key = digest(VERSION, facts.model_dump_json(exclude=unused))
        yield key, facts.method, facts.model, partial(_stated_findings, facts)


def _stated_findings(facts: StatedFacts) -> Findings:
    found = Findings()
    index: dict[int | None, int | None] = {None: None}
    for n, one in enumerate(facts.mentions):
        # Where a page gives a bare name, the text may tell what it is.
        kind, sure = (None, 0.0) if one.type == "other" and facts.method != METHOD else (one.type, 1.0)
        index[n] = found.mention(Mention(one.name, kind, one.start, one.end, sure, one.same_as, _json(one.properties)))
    found.relations = [Relation(index[r.src], r.type, index[r.tgt], r.start, r.end) for r in facts.relations]
    for given in facts.decisions:
        ends = [index[int(end)] or 0 for end in (given.src, given.tgt)]
        found.decisions.append(_decision(given, "", ends, [found.mentions[end].name for end in ends]))
    for task in facts.tasks:
        owner, fields = index[task.owner], json.dumps({"status": task.status})
        record = Record(kind="Task", title=task.title, start=task.start, end=task.end, owner=owner, fields=fields)
        found.records.append(record)
    return found


def supplied_findings(document: Document) -> Findings:
    annotations = Annotations.model_validate_json(document.annotations or "{}")
    text = document.text
    found = Findings()
    index = [found.mention(_mention(given, text)) for given in annotations.mentions]
    for relation in annotations.relations:
        src, tgt = annotations.mentions[relation.src], annotations.mentions[relation.tgt]
        start, end = min(src.start, tgt.start), max(src.end, tgt.end)
        terms = relation.confidence, relation.valid_from, relation.valid_until, relation.ended
        found.relations.append(Relation(index[relation.src], relation.type, index[relation.tgt], start, end, *terms))
    for decision in annotations.decisions:
        ends = [
            index[party] if isinstance(party, int) else found.mention(Mention(party, None))
            for party in (decision.src, decision.tgt)
        ]
        found.decisions.append(_decision(decision, text, ends, [found.mentions[end].name for end in ends]))
    return found


def _mention(given: SuppliedMention, text: str) -> Mention:
    name = " ".join(text[given.start : given.end].split())
    return Mention(name, given.type.casefold(), given.start, given.end, properties=_json(given.properties))


def _json(properties: dict[str, Any]) -> str | None:
    return json.dumps(properties, ensure_ascii=False, sort_keys=True) if properties else None


def _decision(given: SuppliedDecision, text: str, ends: list[int], names: list[str]) -> Decision:
    fields: dict[str, Any] = given.model_dump() | {"src": ends[0], "tgt": ends[1]}
    fields["polarity"] = given.polarity or stance_of(given.relation_type)
    if given.end is not None:
        fields["supporting_sentences"] = given.supporting_sentences or [text[given.start : given.end]]
    elif given.supporting_sentences and (quote := given.supporting_sentences[0]) and quote in text:
        fields["start"], fields["end"] = text.index(quote), text.index(quote) + len(quote)
    summary = f"{names[0]} {label_words(given.relation_type)} {names[1]}"
    return Decision(text=" ".join(fields["supporting_sentences"]) or summary, **fields)
