"""A workspace's rules and concepts, checked and versioned. Every idle run loads them, so nothing here is heavy."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property

from business_rule_engine import RuleParser

from kg_pipeline.config.ontology import Ontology, Property
from kg_pipeline.config.settings import ConceptWords
from kg_pipeline.rules.checker import check_action, check_condition
from kg_pipeline.rules.clauses import Place
from kg_pipeline.rules.concepts import Concept, catalogue
from kg_pipeline.rules.fields import property_fields
from kg_pipeline.rules.parser import Block, blocks
from kg_pipeline.rules.rule import Rule
from kg_pipeline.schema.ids import digest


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
