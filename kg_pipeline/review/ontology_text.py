"""A survey written as `ontology.toml`, with its evidence in comments."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from kg_pipeline.review.ontology_drafts import LinkSeen, Survey, TypeSeen, by_count
from kg_pipeline.text.unicode import storable


def written(survey: Survey, model: str | None = None) -> str:
    lines = ["# Drafted from the graph. It says what was seen, mistakes included: delete what should not be so."]
    lines += [f"# Hints are by the model {_string(model)}."] if model else []
    lines += [f"# Left out: {_string(name)}, as {why}." for name, why in survey.left_out]
    lines += ["", 'world = "open"']
    for name, kind in survey.types.items():
        lines += ["", *_type_lines(name, kind, survey)]
    for name, link in survey.links.items():
        lines += ["", *_link_lines(name, link, survey)]
    return "\n".join(lines) + "\n"


def _type_lines(name: str, kind: TypeSeen, survey: Survey) -> Iterator[str]:
    yield f"[types.{_key(name)}]  # {kind.count:,} {'entity' if kind.count == 1 else 'entities'}"
    if kind.hint:
        yield f"hint = {_string(kind.hint)}"
    for own, count in by_count(kind.properties):
        if one := survey.properties.get(own):
            parts = [f"type = {_string(one.type)}"]
            parts += [f"values = {_strings(one.values)}"] if one.values else []
            parts += ["required = true"] if count == kind.count > 1 else []
            yield f"properties.{_key(own)} = {{ {', '.join(parts)} }}  # on {count:,} of {kind.count:,}"


def _link_lines(name: str, link: LinkSeen, survey: Survey) -> Iterator[str]:
    total = link.labels.total()
    yield f"[links.{_key(name)}]  # {total:,} {'relation' if total == 1 else 'relations'}"
    if link.hint:
        yield f"hint = {_string(link.hint)}"
    for end, kinds in (("src", link.src), ("tgt", link.tgt)):
        if kinds.keys() <= survey.types.keys():
            yield f"{end} = {_strings(sorted(kinds))}" + (f"  # {_counts(kinds)}" if len(kinds) > 1 else "")
        else:
            yield f"# Any {end}, as some of these are not declared: {_counts(kinds)}"
    if link.built_in_cardinality:
        yield f'cardinality = "{link.built_in_cardinality}"  # built in'
    elif link.cardinality:
        yield f'cardinality = "{link.cardinality}"  # no exception in {len(link.pairs):,} pairs'
    if link.synonyms:
        yield f"# Grouped by the model: {', '.join(map(_key, link.synonyms))}"
    if others := sorted(link.labels.keys() - {name}):
        yield f"labels = {_strings(others)}  # {_counts(link.labels)}"


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{_key(name)} {count:,}" for name, count in by_count(counts))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _strings(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_string, texts))}]"


def _string(text: str) -> str:
    """On one line and all printable, so that it is as safe in a comment or on a terminal as in a value."""
    plain = storable(text).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(one if one.isprintable() else _escape(ord(one)) for one in plain) + '"'


def _escape(code: int) -> str:
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"
