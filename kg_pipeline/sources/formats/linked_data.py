"""The entities and relations of a page's schema.org JSON-LD."""

import html
import re
from collections.abc import Iterator
from typing import Any

from kg_pipeline.schema.limits import MOST_PAGE_ENTITIES, MOST_PAGE_RELATIONS
from kg_pipeline.sources.stated import mention, relate
from kg_pipeline.sources.supplied import StatedFacts

Node = dict[str, Any]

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


class LinkedData:
    def __init__(self, blocks: list[Any]) -> None:
        self._nodes = list(_nodes(blocks))
        self._by_id: dict[str, Node] = {}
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
                        relate(facts, src, relation, tgt)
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
        if not kind or not is_name(name):
            return None
        given = {re.sub("(?=[A-Z])", "_", key).lower(): _text(node.get(key)) for key in _PROPERTIES}
        return mention(facts, text, name, kind, {key: value for key, value in given.items() if value})


def is_name(text: str) -> bool:
    """Pages often give an address or a reference where a name belongs."""
    return len(text) < 200 and any(map(str.isalpha, text)) and not re.match(r"https?:|www\.|[/#@]|_:|urn:", text)


def _nodes(blocks: list[Any]) -> Iterator[Node]:
    pending: list[Any] = [blocks]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += reversed([inner for key, inner in value.items() if key != "@context"])
        elif isinstance(value, list):
            pending += reversed(value)


def _top_nodes(block: Node) -> list[Node]:
    """Articles further down are other pages that this one lists."""
    tops = [one for one in (block, *_listed(block.get("@graph"))) if isinstance(one, dict)]
    return tops + [top["mainEntity"] for top in tops if isinstance(top.get("mainEntity"), dict)]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = value.get("@list", value)
    items = value if isinstance(value, list) else [value]
    return [one for item in items for one in (item if isinstance(item, list) else [item]) if one is not None]


def _types(node: Node) -> list[str]:
    return [re.split("[/:#]", one)[-1] for one in _listed(node.get("@type")) if isinstance(one, str)]


def _text(value: Any) -> str | None:
    first = next(iter(_listed(value)), None)
    first = first.get("@value") if isinstance(first, dict) else first
    if not isinstance(first, str | int) or isinstance(first, bool):
        return None
    # JSON can hold half a character, which a table cannot.
    return " ".join(html.unescape(str(first)).encode(errors="ignore").decode().split()) or None
