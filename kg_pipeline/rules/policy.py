"""A workspace's rules and concepts, checked and versioned, and their files: includes, drafts and the off switch.

Every idle run loads them, so nothing here is heavy.
"""

import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from business_rule_engine import RuleParser

from kg_pipeline.config.ontology import Ontology, Property
from kg_pipeline.config.settings import ConceptWords
from kg_pipeline.rules.checker import check_action, check_condition
from kg_pipeline.rules.concepts import Concept, catalogue
from kg_pipeline.rules.parser import Block, Place, blocks, includes
from kg_pipeline.rules.rule import VALIDITY, Rule, Sim, property_fields
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.store.files import replacing
from kg_pipeline.text.unicode import storable

_RULE_FILE = re.compile(r"rules(?:/\w[\w .-]{0,59}){1,4}\.rules")
Read = Callable[[str], str]
"""A file's text, from its path relative to the workspace."""

# The edit is ASCII, so Latin-1 carries UTF-8 and the code pages through unchanged.
_CODECS = ("latin-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_LINE_END = re.compile(r"\r\n|\r|\n")
_HEADER = re.compile(
    r'(?P<opening>[^"]*"[^"]*"(?:[ \t]*priority\s+-?[0-9]+)?)'
    r'(?:\s|#[^\r\n]*|priority\s+-?[0-9]+|description\s+"[^"]*")*+'
    r"(?P<switch>enabled\s+(?P<value>true|false))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Policy:
    """The rules, highest priority first and then by name, and the concepts that they use."""

    rules: tuple[Rule, ...]
    concepts: Mapping[str, Concept]
    properties: Mapping[str, Property] = field(default_factory=dict)
    """Those that the rules read, by names such as "tgt.tier"."""
    disabled: tuple[Rule, ...] = ()
    places: Mapping[str, Place] = field(default_factory=dict, compare=False)
    """Where each rule, enabled or not, is written."""

    @cached_property
    def version(self) -> str:
        """A hash of the content: comments, layout, file names and unused concepts are no part of it."""
        concepts = {name: asdict(concept) for name, concept in self.concepts.items()}
        properties = {name: (one.type, one.values) for name, one in self.properties.items()}
        return digest([asdict(rule) for rule in self.rules], concepts, properties)

    @property
    def fields(self) -> list[str]:
        """All that the rules need of a decision, but `is_active`, which follows from its dates."""
        names = {name for rule in self.rules for name in rule.fields}
        names |= {name for sim in self.sims for name in sim.inputs}
        return sorted(names - {"is_active"} | set(VALIDITY) if "is_active" in names else names)

    @property
    def sims(self) -> list[Sim]:
        return list(dict.fromkeys(sim for rule in self.rules for sim in rule.sims))

    @property
    def uses_concepts(self) -> bool:
        return bool(self.concepts)


def load_policy(
    files: Mapping[str, str], concepts: Mapping[str, ConceptWords], ontology: Ontology | None = None
) -> Policy:
    """Read rule files, given as display path and text. The first mistake raises a `KgError` with its line."""
    known = catalogue(concepts)
    places: dict[str, Place] = {}
    properties = property_fields(ontology or Ontology())
    rules: list[Rule] = []
    disabled: list[Rule] = []
    for path in sorted(files):
        for block in blocks(path, files[path]):
            name = block.place.rule
            if first := places.get(name):
                hint = f" The first is at {first.path}:{first.line}; rename one."
                raise Place(path, block.place.line).error(f'a second rule named "{name}"', hint)
            places[name] = block.place
            (rules if block.is_enabled else disabled).append(_rule(block, known, properties))
    rules.sort(key=lambda rule: (-rule.priority, rule.name))
    used = {sim.concept: known[sim.concept] for rule in rules for sim in rule.sims}
    read = {name: properties[name] for rule in rules for name in rule.fields if name in properties}
    return Policy(tuple(rules), used, read, tuple(disabled), places)


def _rule(block: Block, concepts: Collection[str], properties: Mapping[str, Property]) -> Rule:
    parser = RuleParser()
    parser.parsestr(block.canonical())
    [parsed] = parser
    [text] = parsed.conditions
    condition = check_condition(block.condition, block.condition.parse(text), concepts, properties)
    actions = zip(block.actions, parsed.actions, strict=True)
    checked = tuple(check_action(clause, clause.parse(text)) for clause, text in actions)
    return Rule(parsed.rulename, parsed.priority, parsed.description, condition, checked)


def with_included(files: Mapping[str, str], root: Path, read: Read) -> dict[str, str]:
    """The files and all that they include, each once, by their paths from `root`. So workspaces can share rules."""
    found: dict[str, str] = {}
    seen: set[Path] = set()

    def is_new(name: str) -> bool:
        count = len(seen)
        seen.add(_real(root / name))
        return len(seen) > count

    for name in (pending := list(filter(is_new, sorted(files)))):
        found[name] = files[name] if name in files else read(name)
        located = [_locate(root, name, place, written) for place, written in includes(name, found[name])]
        pending += filter(is_new, located)
    return found


def with_draft(own: Mapping[str, str], draft: Path, root: Path, read: Read) -> dict[str, str]:
    """As `with_included` would give if the draft were saved over the file with its name, or else joined the files.

    `own` are the files under rules/. The file that is replaced may be one that they include.
    """
    current = with_included(own, root, read)
    name = Path(os.path.relpath(draft.absolute(), root)).as_posix()
    if any(_real(root / one) == _real(draft) for one in current):
        return current
    text = read(name)
    namesakes = [one for one in current if Path(one).name == draft.name]
    # A local file often has the name of the shared one that it includes.
    replaced = [one for one in namesakes if one in own] or namesakes
    if not replaced:
        return with_included({**own, name: text}, root, read)
    texts = dict.fromkeys(replaced, "") | {replaced[0]: text}
    return with_included(
        {one: texts.get(one, own[one]) for one in own}, root, lambda one: texts[one] if one in texts else read(one)
    )


def with_texts(
    own: Mapping[str, str], texts: Mapping[str, str | None], root: Path, current: Collection[str]
) -> dict[str, str]:
    """The files under rules/ with these texts in their places. The texts may be a remote caller's.

    So they can bring no file into play that the `current` rules do not have already, nor find out whether it exists.
    """
    for name, text in texts.items():
        if name not in own and not _RULE_FILE.fullmatch(name):
            raise KgError(f'"{name}" is no name for a rule file. Give one such as rules/finance.rules.')
        if text and (text != storable(text) or "\0" in text):
            raise KgError(f"{name} has a NUL or half a character. Remove it.")
    # Checked as they will be read, since a carriage return ends a comment, and an include may follow it.
    lines = {name: text and re.sub(r"\r\n?", "\n", text) for name, text in texts.items()}
    files = {name: text for name, text in sorted({**own, **lines}.items()) if text is not None}
    known, removed = ({_real(root / name) for name in names} for names in (current, own.keys() - files.keys()))
    for name, text in files.items():
        for place, written in includes(name, text):
            if (target := _target(root, name, written)) not in known:
                hint = " Add the line to the file by hand."
                raise place.error("a draft can include only the files that the rules have already", hint)
            if target in removed:
                raise place.error(f'"{written}" is included, so it cannot be removed', " Remove this line too.")
    return files


def _target(root: Path, including: str, written: str) -> Path:
    # From where the file really is, so that a shared file means the same however it was reached.
    return _real(_real(root / including).parent / written.replace("\\", "/"))


def _locate(root: Path, including: str, place: Place, written: str) -> str:
    real = _target(root, including, written)
    # A stranger's folder must not have any other file read, and quoted back in an error.
    if real.suffix.lower() != ".rules":
        raise place.error(f'"{written}" is not a rule file', " Include a file whose name ends in .rules.")
    try:
        if real.is_file():
            return Path(os.path.relpath(real, _real(root))).as_posix()
        near = did_you_mean(real.name, sorted(one.name for one in real.parent.glob("*.rules") if one.is_file()))
    except OSError as error:
        raise place.error(f'"{written}" cannot be read ({error.strerror})', " Check its path.") from None
    raise place.error(f'there is no file "{written}"', near or " Give its path from the folder of this file.")


def _real(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links."""
    return Path(os.path.realpath(path))


def switch(root: Path, place: Place, enabled: bool) -> None:
    """`place` is that of a rule that is in the other state."""
    file = (root / place.path).resolve()
    by_hand = f'{"Remove" if enabled else "Write"} "enabled false" in the header of rule "{place.rule}" by hand'
    if not file.is_relative_to(root.resolve()):
        raise KgError(
            f"{place.path}:{place.line}: this file is outside the workspace, and others may share it. {by_hand}."
        )
    if not os.access(file, os.W_OK):
        raise KgError(f"{place.path}: this file is read-only. Make it writable.")
    if (content := _edited(file.read_bytes(), place, enabled)) is None:
        raise KgError(f"{place.path}:{place.line}: this file cannot be edited safely. {by_hand}.")
    with replacing(file) as scratch:
        shutil.copymode(file, scratch.name)
        scratch.write(content)


def _edited(content: bytes, place: Place, enabled: bool) -> bytes | None:
    """An edit counts only if the loader then reads the same text but for the switch, and finds that switch set."""
    for codec in _CODECS:
        with suppress(UnicodeError, UnreadableError, KgError):
            edited = _switched(content.decode(codec), place.line, enabled).encode(codec)
            text = decode(edited)
            states = {block.place.rule: block.is_enabled for block in blocks(place.path, text)}
            if text == _switched(decode(content), place.line, enabled) and states.get(place.rule) == enabled:
                return edited
    return None


def _switched(text: str, line: int, enabled: bool) -> str:
    """No line is added or removed, and off and on again gives the first text back."""
    starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
    if line > len(starts) or not (header := _HEADER.match(text, starts[line - 1])):
        return text
    if not header["switch"]:
        before, after = text[: header.end("opening")], text[header.end("opening") :]
        return text if enabled else f"{before} enabled false{' ' * after[:1].isalpha()}{after}"
    if enabled and not _LINE_END.search(header[0]):
        return text[: header.start("switch")].rstrip(" \t") + text[header.end("switch") :]
    return text[: header.start("value")] + str(enabled).lower() + text[header.end("value") :]
