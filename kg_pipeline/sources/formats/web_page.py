"""A saved web page: its main text, and the facts of its JSON-LD and Open Graph. Nothing is fetched."""

import html
import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.schema.limits import MOST_PAGE_ENTITIES, MOST_PAGE_RELATIONS
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.sources.formats.html import line_too_deep, main_text
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.supplied import StatedFacts, StatedMention, StatedRelation, annotations

_Node = dict[str, Any]

_PAGE = re.compile(r"\w*(?:Article|Posting|Page)|Report|Recipe|HowTo")
_TYPES = {
    "person": r"Person",
    "organization": r"\w*(?:Organi[sz]ation|Business|Store|Agency|School|University|Team|Group)|Corporation|NGO"
    r"|Restaurant|Hotel|Hospital|Airline|Library|Consortium|Brand|ProfessionalService",
    "location": r"Place|City|Country|State|AdministrativeArea|Continent",
    "event": r"\w*Event|Festival",
    "product": r"Product|\w+Application|Service",
    "other": r"Thing|Book|Movie|Course|Dataset|Project",
}
# A property's relation, and the type of a value that is only a name.
_FORWARD = {
    "author": ("AUTHORED_BY", "other"),
    "creator": ("AUTHORED_BY", "other"),
    "publisher": ("PUBLISHED_BY", "organization"),
    "about": ("ABOUT", "other"),
    "mainEntity": ("ABOUT", "other"),
    "mentions": ("MENTIONS", "other"),
    "worksFor": ("WORKS_AT", "organization"),
    "affiliation": ("MEMBER_OF", "organization"),
    "memberOf": ("MEMBER_OF", "organization"),
    "alumniOf": ("STUDIED_AT", "organization"),
    "parentOrganization": ("PART_OF", "organization"),
    "location": ("LOCATED_IN", "location"),
    "owns": ("OWNS", "other"),
    "brand": ("MADE_BY", "organization"),
    "manufacturer": ("MADE_BY", "organization"),
    "organizer": ("ORGANIZED_BY", "other"),
}
_BACKWARD = {
    "founder": ("FOUNDED", "person"),
    "founders": ("FOUNDED", "person"),
    "employee": ("WORKS_AT", "person"),
    "employees": ("WORKS_AT", "person"),
    "member": ("MEMBER_OF", "other"),
    "subOrganization": ("PART_OF", "organization"),
}
# Never `role` or `id`: a stranger's page must not say who may approve, or which entities are one.
_PROPERTIES = ("jobTitle", "url", "email", "telephone", "legalName", "foundingDate", "startDate", "endDate", "sku")

_CHARSET = re.compile(rb"(?i)<(?:meta[^<>]{0,200}charset|\?xml[^<>]{0,60}encoding)\s*=\s*[\"']?([\w-]{2,30})")
_SELF_CLOSED = re.compile(r"(?i)<(script|title|style|textarea|iframe)\b([^<>]{0,500})/>(?!\s*</\1)")
_WRAPPING = re.compile(r"^(?:/[/*] ?)?(?:<!--|<!\[CDATA\[)(?: ?\*/)?|(?:/[/*] ?)?(?:-->|\]\]>)(?: ?\*/)?$|;$")
_SAVED_FROM = re.compile(r"<!-- saved from url=\(\d+\)(https?://\S+)")
_DATES = ("article:published_time", "datepublished", "date", "dc.date", "dcterms.date", "citation_publication_date")

_Meta = dict[str, list[str]]


class _LinkedData:
    def __init__(self, blocks: list[Any]) -> None:
        self._nodes = list(_nodes(blocks))
        self._by_id: dict[str, _Node] = {}
        for node in self._nodes:
            if isinstance(identifier := node.get("@id"), str):
                self._by_id[identifier] = node | self._by_id.get(identifier, {})
        tops = (top for block in _listed(blocks) if isinstance(block, dict) for top in _top_nodes(block))
        pages = [top for top in tops if any(map(_PAGE.fullmatch, _types(top)))]
        self._pages = sorted(pages, key=lambda page: _types(page)[0].endswith("Page"))

    def of_page(self, key: str) -> str | None:
        """What the page says of itself. An article's word counts before that of the web page around it."""
        return next(filter(None, (_text(page.get(key)) for page in self._pages)), None)

    def facts(self, text: str) -> StatedFacts:
        facts = StatedFacts(method="json-ld", model="schema.org")
        pages = {id(page) for page in self._pages}
        for node in self._nodes:
            if len(facts.mentions) >= MOST_PAGE_ENTITIES or len(facts.relations) >= MOST_PAGE_RELATIONS:
                break
            subject = None if id(node) in pages else self._entity(facts, text, node, None)
            if subject is None and id(node) not in pages:
                continue
            for key, (relation, usual) in (_FORWARD | _BACKWARD).items():
                for value in _listed(node.get(key))[:MOST_PAGE_ENTITIES]:
                    if (other := self._entity(facts, text, value, usual)) is not None:
                        src, tgt = (subject, other) if key in _FORWARD else (other, subject)
                        _relate(facts, src, relation, tgt)
        return facts

    def _entity(self, facts: StatedFacts, text: str, value: Any, usual: str | None) -> int | None:
        node = value if isinstance(value, dict) else {"@id": value, "name": value}
        if isinstance(identifier := node.get("@id"), str):
            node = node | self._by_id.get(identifier, {})
        types = _types(node)
        fitting = (kind for kind, pattern in _TYPES.items() if any(re.fullmatch(pattern, one) for one in types))
        kind = next(fitting, None if any(map(_PAGE.fullmatch, types)) else usual)
        parts = (_text(node.get(key)) for key in ("givenName", "familyName"))
        name = _text(node.get("name")) or " ".join(filter(None, parts))
        if not kind or not _is_name(name):
            return None
        given = {re.sub("(?=[A-Z])", "_", key).lower(): _text(node.get(key)) for key in _PROPERTIES}
        return _mention(facts, text, name, kind, {key: value for key, value in given.items() if value})


def _mention(facts: StatedFacts, text: str, name: str, type: str, properties: dict[str, Any] | None = None) -> int:
    """The index of a name, which gets the span of its first use in the text, if it has one."""
    for index, known in enumerate(facts.mentions):
        if (known.name, known.type) == (name, type):
            known.properties = (properties or {}) | known.properties
            return index
    # The name comes first, so that the search can skip ahead to it.
    found = re.search(rf"{re.escape(name)}(?<!\w.{{{len(name)}}})(?!\w)", text)
    start, end = found.span() if found else (None, None)
    facts.mentions.append(StatedMention(name=name, type=type, start=start, end=end, properties=properties or {}))
    return len(facts.mentions) - 1


def _relate(facts: StatedFacts, src: int | None, type: str, tgt: int | None) -> None:
    """`None` is the document itself."""
    if src != tgt and (relation := StatedRelation(src=src, type=type, tgt=tgt)) not in facts.relations:
        facts.relations.append(relation)


def _is_name(text: str) -> bool:
    """Pages often give an address or a reference where a name belongs."""
    return len(text) < 200 and any(map(str.isalpha, text)) and not re.match(r"https?:|www\.|[/#@]|_:|urn:", text)


def _nodes(blocks: list[Any]) -> Iterator[_Node]:
    pending: list[Any] = [blocks]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += reversed([inner for key, inner in value.items() if key != "@context"])
        elif isinstance(value, list):
            pending += reversed(value)


def _top_nodes(block: _Node) -> list[_Node]:
    """Articles further down are other pages that this one lists."""
    tops = [one for one in (block, *_listed(block.get("@graph"))) if isinstance(one, dict)]
    return tops + [top["mainEntity"] for top in tops if isinstance(top.get("mainEntity"), dict)]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = value.get("@list", value)
    items = value if isinstance(value, list) else [value]
    return [one for item in items for one in (item if isinstance(item, list) else [item]) if one is not None]


def _types(node: _Node) -> list[str]:
    return [re.split("[/:#]", one)[-1] for one in _listed(node.get("@type")) if isinstance(one, str)]


def _text(value: Any) -> str | None:
    first = next(iter(_listed(value)), None)
    first = first.get("@value") if isinstance(first, dict) else first
    if not isinstance(first, str | int) or isinstance(first, bool):
        return None
    # JSON can hold half a character, which a table cannot.
    return " ".join(html.unescape(str(first)).encode(errors="ignore").decode().split()) or None


def read(source: Source) -> Iterator[tuple[str, Document]]:
    label = _CHARSET.search(source.content, 0, 8192)
    # XHTML's <script/> would otherwise swallow the page.
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", decode(source.content, label[1].decode() if label else ""))
    if line := line_too_deep(markup):
        cause = limits.too_deep("this page", limits.DEEPEST_HTML)
        raise UnreadableError(f"{cause} Close its tags, or save it again from a browser.", line)
    page = LexborHTMLParser(markup)
    meta, data = _meta(page), _LinkedData(list(_json_ld(page, source)))
    tab = page.css_first("title:not(svg title)")
    named = tab and " ".join(tab.text().split())
    saved_from = _SAVED_FROM.search(markup, 0, 2000)
    uris = [_attribute(page, "link[rel~=canonical i]", "href"), *meta.get("og:url", []), data.of_page("url")]
    uris.append(saved_from and saved_from[1])
    dates = [data.of_page("datePublished"), *(date for key in _DATES for date in meta.get(key, []))]
    dates.append(_attribute(page, "time[pubdate],time[itemprop=datePublished],article header time", "datetime"))
    text = main_text(page)
    stated = annotations(data.facts(text), _open_graph(meta, text))
    if not text and not stated:
        if "<script" in markup.lower():
            reason = "it has no text until its scripts run. Save it from a browser as a complete page, or as a PDF."
            source.skipped.append(Notice(source.name, reason))
        return
    title = properties.declared_text(meta, "og:title") or named or data.of_page("headline")
    title = title or properties.first_heading(text) or PurePosixPath(source.name).stem
    day = properties.first_date(dates, source.name, source.warnings)
    document = source.document(
        text or f"{title}\n",
        title,
        published_at=day or properties.written_date(text, title, source.name, source.warnings),
        uri=next((uri for uri in uris if uri and uri.startswith(("http://", "https://"))), None),
        tags=properties.declared_tags({"tags": meta.get("article:tag")}),
        metadata=json.dumps(
            {key: meta[key][0] for key in sorted(meta) if key.startswith("og:") or key == "description"},
            ensure_ascii=False,
        ),
        annotations=stated,
    )
    yield source.name, with_turns(document, source.warnings)


def _attribute(page: LexborHTMLParser, selector: str, name: str) -> str | None:
    node = page.css_first(selector)
    return (node.attributes.get(name) or "").strip() if node else None


def _meta(page: LexborHTMLParser) -> _Meta:
    meta: _Meta = {}
    for node in page.css("meta[content]"):
        given = node.attributes
        key = given.get("property") or given.get("name") or given.get("itemprop")
        if key and (value := " ".join((given["content"] or "").split())):
            meta.setdefault(key.strip().lower(), []).append(value)
    return meta


def _json_ld(page: LexborHTMLParser, source: Source) -> Iterator[Any]:
    for number, script in enumerate(page.css('script[type*="ld+json" i]'), 1):
        try:
            yield json.loads(_WRAPPING.sub("", script.text().strip()) or "[]", strict=False)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} on its line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "too big"
            reason = (
                f"JSON-LD block {number} is not valid JSON ({cause}), so its facts are left out. Mend or delete it."
            )
            source.warnings.append(Notice(source.name, reason))


def _open_graph(meta: _Meta, text: str) -> StatedFacts:
    facts = StatedFacts(method="open-graph", model="ogp.me")
    profile = " ".join(meta[key][0] for key in ("profile:first_name", "profile:last_name") if key in meta)
    for relation, kind, names in (
        ("PUBLISHED_BY", "organization", meta.get("og:site_name", [])),
        ("AUTHORED_BY", "person", meta.get("article:author", []) + meta.get("book:author", [])),
        ("ABOUT", "person", [profile]),
    ):
        for name in filter(_is_name, names[:MOST_PAGE_ENTITIES]):
            _relate(facts, None, relation, _mention(facts, text, name, kind))
    return facts
