"""A saved web page: its main text, and the facts of its JSON-LD and Open Graph. Nothing is fetched."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.decoding import UnreadableError, decode
from kg_pipeline.sources.formats.html import main_text
from kg_pipeline.sources.formats.html_depth import line_too_deep
from kg_pipeline.sources.formats.linked_data import LinkedData, is_name
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.stated import annotations, mention, relate
from kg_pipeline.sources.supplied import StatedFacts

_CHARSET = re.compile(rb"(?i)<(?:meta[^<>]{0,200}charset|\?xml[^<>]{0,60}encoding)\s*=\s*[\"']?([\w-]{2,30})")
# As browsers read these labels.
_SUPERSETS = {"iso-8859-1": "cp1252", "latin1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "euc-kr": "cp949"}
_SELF_CLOSED = re.compile(r"(?i)<(script|title|style|textarea|iframe)\b([^<>]{0,500})/>(?!\s*</\1)")
_WRAPPING = re.compile(r"^(?:/[/*] ?)?(?:<!--|<!\[CDATA\[)(?: ?\*/)?|(?:/[/*] ?)?(?:-->|\]\]>)(?: ?\*/)?$|;$")
_SAVED_FROM = re.compile(r"<!-- saved from url=\(\d+\)(https?://\S+)")
_DATES = ("article:published_time", "datepublished", "date", "dc.date", "dcterms.date", "citation_publication_date")

Meta = dict[str, list[str]]


def read(source: Source) -> Iterator[tuple[str, Document]]:
    # XHTML's <script/> would otherwise swallow the page.
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", _decoded(source.content))
    if line := line_too_deep(markup):
        cause = limits.too_deep("this page", limits.DEEPEST_HTML)
        raise UnreadableError(f"{cause} Close its tags, or save it again from a browser.", line)
    page = LexborHTMLParser(markup)
    meta, data = _meta(page), LinkedData(list(_json_ld(page, source)))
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
    document = Document(
        id=source.name,
        source=source.name,
        format=source.format,
        title=title,
        text=text or f"{title}\n",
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


def _decoded(content: bytes) -> str:
    """Valid UTF-8 and a byte-order mark count before the label, which editors leave as it was when they convert."""
    label = _CHARSET.search(content, 0, 8192)
    with suppress(UnicodeDecodeError):
        if content.decode() and b"\x1b$" not in content:
            label = None
    if label and not (name := label[1].decode().lower()).startswith("utf") and not content.startswith(b"\xef\xbb\xbf"):
        with suppress(LookupError, ValueError):
            content = content.decode(_SUPERSETS.get(name, name)).encode()
    return decode(content)


def _attribute(page: LexborHTMLParser, selector: str, name: str) -> str | None:
    node = page.css_first(selector)
    return (node.attributes.get(name) or "").strip() if node else None


def _meta(page: LexborHTMLParser) -> Meta:
    meta: Meta = {}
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


def _open_graph(meta: Meta, text: str) -> StatedFacts:
    facts = StatedFacts(method="open-graph", model="ogp.me")
    profile = " ".join(meta[key][0] for key in ("profile:first_name", "profile:last_name") if key in meta)
    for relation, kind, names in (
        ("PUBLISHED_BY", "organization", meta.get("og:site_name", [])),
        ("AUTHORED_BY", "person", meta.get("article:author", []) + meta.get("book:author", [])),
        ("ABOUT", "person", [profile]),
    ):
        for name in filter(is_name, names[: limits.MOST_PAGE_ENTITIES]):
            relate(facts, None, relation, mention(facts, text, name, kind))
    return facts
