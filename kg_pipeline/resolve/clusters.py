"""Names joined into clusters: by people's judgements first, then by every link that reaches the threshold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.matching.comparison import conflict
from kg_pipeline.resolve.matching.distinct import key_of
from kg_pipeline.resolve.matching.names import GIVEN, LOCATION, ORGANIZATION, OTHER, PARTING, PERSON, Name
from kg_pipeline.resolve.matching.scores import Link
from kg_pipeline.schema.judgements import Judgement, Side

# What a language model may call the same thing, where no ontology says so.
_USUAL = {
    kind: parent
    for parent, kinds in {
        PERSON: "people human individual employee engineer manager contact author",
        ORGANIZATION: "customer client vendor supplier partner competitor team department agency bank university firm",
        LOCATION: "city town village country region state",
        "product": "system software service tool technology application platform library database project",
    }.items()
    for kind in kinds.split()
}

_MARGIN = 0.08
"""How far under the threshold a link is still worth a person's look."""


def least_doubted(threshold: float) -> float:
    """The lowest score that counts for anything."""
    return round(threshold - _MARGIN, 6)


def keys_meant_by(side: Side) -> set[str]:
    """Of all the names that it could mean."""
    return {side.name, *(key_of(side.name, kind) for kind in (None, PERSON, "code"))}


class _Nodes:
    """What is clustered: a name, its use in one document, or a name that was judged and is absent.

    A name's node is its id.
    """

    def __init__(self, names: Mapping[str, Name]) -> None:
        self.names = names
        self.uses: dict[tuple[str, str], str] = {}

    def of_use(self, name: str, document: str) -> str:
        return self.uses.setdefault((name, document), f"{PARTING}{len(self.uses)}")

    def holding(self, name: str, document: str | None) -> str:
        """The node that a name's mentions in a document go with."""
        return self.uses.get((name, document or ""), name)

    def of_side(self, side: Side) -> str:
        if (name := self.meant_by(side)) and side.document is None:
            return name.id
        if name and side.document is not None and side.document in name.uses:
            return self.of_use(name.id, side.document)
        return f"{PARTING}{(key_of(side.name, side.type), side.document)}"

    def meant_by(self, side: Side) -> Name | None:
        """A vote on a type may go the other way after an edit, and the name is still the same."""
        fitting = [
            name
            for name in self._written.get(side.name) or self._written.get(key_of(side.name, side.type), [])
            if (name.type == side.type or not (name.is_firm and side.is_firm) or OTHER in (name.type, side.type))
            and (name.identity == side.identity or not (name.identity and side.identity))
        ]
        return max(
            fitting,
            key=lambda name: (name.type == side.type, name.identity == side.identity, len(name.uses)),
            default=None,
        )

    @cached_property
    def _written(self) -> dict[str, list[Name]]:
        written = defaultdict(list)
        for name in self.names.values():
            for text in {name.key, *name.spellings}:
                written[text].append(name)
        return written


class _Partition:
    """Any text is an item, and alone until it is joined."""

    def __init__(self, apart: Iterable[tuple[str, str]] = ()) -> None:
        self._parent: dict[str, str] = {}
        self._apart: dict[str, set[str]] = {}
        for one, other in apart:
            self._apart.setdefault(one, set()).add(other)
            self._apart.setdefault(other, set()).add(one)
        self._marks = {item: {item} for item in self._apart}

    def find(self, item: str) -> str:
        root, parent = item, self._parent
        while root in parent:
            root = parent[root]
        while item != root:
            parent[item], item = root, parent[item]
        return root

    def stand_in(self, item: str, original: str) -> None:
        """Keep an item from whatever the original is kept from."""
        if marks := self._marks.get(self.find(original)):
            self._marks.setdefault(self.find(item), set()).update(marks)

    def may_join(self, one: str, other: str) -> bool:
        if not self._apart:
            return True
        theirs = self._marks.get(self.find(other), set())
        return all(self._apart[mark].isdisjoint(theirs) for mark in self._marks.get(self.find(one), ()))

    def join(self, one: str, other: str) -> None:
        one, other = self.find(one), self.find(other)
        if one != other:
            self._parent[one] = other
            if one in self._marks:
                self._marks.setdefault(other, set()).update(self._marks.pop(one))


class _EntityTypes:
    def __init__(self, ontology: Ontology) -> None:
        self._parents = _USUAL | {name: kind.is_a for name, kind in ontology.types.items() if kind.is_a}

    def clash(self, left: Iterable[Name], right: Iterable[Name]) -> tuple[str, str] | None:
        """Two types that were stated of these names, and that no one thing can have."""
        stated = [sorted({name.type for name in names if name.authority}) for names in (left, right)]
        pairs = ((one, other) for one in stated[0] for other in stated[1] if one != other)
        return next((pair for pair in pairs if not self._may_be_one(*pair)), None)

    def _may_be_one(self, one: str, other: str) -> bool:
        """A customer may be a supplier too, but a city is not the state of its name."""
        parent, others_parent = self._parents.get(one), self._parents.get(other)
        are_roles = parent == others_parent and parent not in (None, LOCATION, OTHER)
        return are_roles or parent == other or others_parent == one

    def of_entity(self, names: Iterable[Name]) -> str | None:
        """The most exact type that a language model gave, unless a source gives one."""
        stated = [
            (name.authority != GIVEN, name.type not in self._parents, name.type) for name in names if name.authority
        ]
        return min(stated)[-1] if any(is_told for is_told, *_ in stated) else None


class Merge(NamedTuple):
    node: str
    name: str
    into: str
    score: float
    reason: str


class Clusters:
    def __init__(
        self,
        names: Mapping[str, Name],
        links: list[Link],
        judgements: Sequence[Judgement],
        threshold: float,
        ontology: Ontology,
    ) -> None:
        """`names` are in order. `links` come best first, or a weak one could claim a name that a strong one wants."""
        self.types = _EntityTypes(ontology)
        self.nodes = _Nodes(names)
        self.merges: list[Merge] = []
        self._names, self._links, self._threshold = names, links, threshold
        ends = [
            (one, self.nodes.of_side(one.sides[0]), self.nodes.of_side(one.sides[1]))
            for one in judgements
            if one.right and not any(side.entity for side in one.sides)
        ]
        self._judged = {node for _, a, b in ends for node in (a, b)}
        self._entities = _Partition((a, b) for one, a, b in ends if one.action == "separate" and a != b)
        # Vetoes hold among what was matched. Names that a person or a text declares to be one need not look alike.
        self._matched = _Partition()
        self._members: dict[str, set[Name]] = {}
        accepted = [link for link in links if link.score >= threshold and not link.has_rivals]
        self._linked = {(link.short, link.long) for link in accepted}
        self._moved: set[str] = set()
        self._declared: dict[str, list[tuple[Side, str]]] = {}
        for one, a, b in ends:
            if one.action == "merge" and self._entities.may_join(a, b):
                self._entities.join(a, b)
                self._moved |= {a, b}
                self.merges.append(Merge(a, one.sides[0].name, one.sides[1].name, 1.0, f"merged by hand ({one.id})"))
                self._declared.setdefault(a, []).append((one.sides[0], b))
                self._declared.setdefault(b, []).append((one.sides[1], a))
        self._within_documents([link for link in accepted if link.document is not None])
        self._across_documents([link for link in accepted if link.document is None])
        for (name, _), node in sorted(self.nodes.uses.items()):
            if node not in self._moved and self._entities.may_join(node, name):
                self._entities.join(node, name)

    def of_node(self, node: str) -> str:
        return self._entities.find(node)

    def of_use(self, name: str, document: str | None) -> str:
        return self._entities.find(self.nodes.holding(name, document))

    def of_side(self, side: Side) -> str:
        return self._entities.find(self.nodes.of_side(side))

    def holding_mentions_of(self, side: Side) -> set[str]:
        if not (name := self.nodes.meant_by(side)):
            return set()
        return {self.of_use(name.id, document) for document in name.uses if side.document in (None, document)}

    def count(self) -> int:
        """Of the clusters that some document uses."""
        apart = Counter(name for name, _ in self.nodes.uses)
        whole = (name.id for name in self._names.values() if len(name.uses) > apart.get(name.id, 0))
        return len({*map(self._entities.find, (*whole, *self.nodes.uses.values()))})

    def doubts(self) -> Iterator[Link]:
        """The best link between two clusters that just missed, or that only their stated types keep apart."""
        seen = set()
        for link in self._links:
            if link.score < least_doubted(self._threshold):
                break
            short, long = (self.nodes.holding(name, link.document) for name in (link.short, link.long))
            pair = frozenset(map(self._entities.find, (short, long)))
            if len(pair) < 2 or pair in seen or not self._entities.may_join(short, long):
                continue
            has_missed = short not in self._moved if link.has_rivals else link.score < self._threshold
            clash = self.types.clash(self._matched_with(short, link.short), self._matched_with(long, link.long))
            if (has_missed or clash) and self._is_open(link, short, long):
                seen.add(pair)
                yield link._replace(reason=f"{link.reason}, but the types {' and '.join(clash)}") if clash else link

    def _is_open(self, link: Link, short: str, long: str) -> bool:
        if link.document is None and not (self._is_alive(link.short) and self._is_alive(link.long)):
            return False
        left = self._matched_with(short, link.short) if link.document is None else {self._names[link.short]}
        return not self._vetoed(left, self._matched_with(long, link.long), (link.short, link.long))

    def _within_documents(self, links: list[Link]) -> None:
        for link in links:
            self.nodes.of_use(link.short, link.document or "")
        for (name_id, _), node in self.nodes.uses.items():
            self._entities.stand_in(node, name_id)
        targets, meanings = defaultdict(list), defaultdict(set)
        for link in links:
            node = self.nodes.holding(link.short, link.document)
            if node not in self._moved and self._join(link, node, self.nodes.holding(link.long, link.document)):
                self._moved.add(node)
                targets[link.short].append(node)
                meanings[link.short].add(self._names[link.long])
            elif node not in self._judged and self._entities.may_join(node, link.short):
                self._entities.join(node, link.short)
        # A name of several words that always means one thing is a name of that thing, for other links to reach.
        for name_id, (first, *others) in targets.items():
            name = self._names[name_id]
            is_whole = len(name.uses) == len(others) + 1 and (len(name.core) > 1 or name_id in self._judged)
            is_one = all(self._entities.find(node) == self._entities.find(first) for node in others)
            if is_whole and is_one and self._entities.may_join(name_id, first):
                sides = self._matched_with(name_id, name_id), self._matched_with(first, name_id)
                if not self._vetoed(*sides) and not self._is_taken(name_id, meanings[name_id]):
                    self._unite(name_id, name_id, first, name_id)
                    self._judged.add(name_id)

    def _across_documents(self, links: list[Link]) -> None:
        for link in links:
            is_open = self._is_alive(link.short) and self._is_alive(link.long)
            if is_open and not self._is_taken(link.short, {self._names[link.long]}):
                self._join(link, link.short, link.long)

    def _is_taken(self, name_id: str, fuller: set[Name]) -> bool:
        """Once a person has said that Bob is Tavi Orrel, he is no Bob Tarn, unless he was that already."""
        return len(self._names[name_id].core) == 1 and any(
            partner in self._names
            and not any(side.known_as in name.spellings for name in fuller)
            and any(conflict(name, self._names[partner]) for name in fuller)
            for side, partner in self._declared.get(name_id, ())
        )

    def _is_alive(self, name_id: str) -> bool:
        """A name whose every mention means something else must not bridge two others."""
        uses, moved = self.nodes.uses, self._moved
        return name_id in self._judged or any(
            uses.get((name_id, one)) not in moved for one in self._names[name_id].uses
        )

    def _join(self, link: Link, short: str, long: str) -> bool:
        if not self._entities.may_join(short, long):
            return False
        is_new = self._entities.find(short) != self._entities.find(long)
        if link.score == 1:
            self._entities.join(short, long)
        elif self._matched.find(short) != self._matched.find(long):
            sides = self._matched_with(short, link.short), self._matched_with(long, link.long)
            if self._vetoed(*sides) or self.types.clash(*sides):
                return False
            self._unite(short, link.short, long, link.long)
        if is_new:
            self.merges.append(
                Merge(short, str(self._names[link.short]), str(self._names[link.long]), link.score, link.reason)
            )
        return True

    def _unite(self, one: str, ones_name: str, other: str, others_name: str) -> None:
        small, large = sorted((self._matched_with(one, ones_name), self._matched_with(other, others_name)), key=len)
        large |= small
        self._members.pop(self._matched.find(one), None)
        self._matched.join(one, other)
        self._entities.join(one, other)
        self._members[self._matched.find(other)] = large

    def _matched_with(self, node: str, name: str) -> set[Name]:
        return self._members.get(self._matched.find(node)) or {self._names[name]}

    def _vetoed(self, left: set[Name], right: set[Name], excused: tuple[str, str] | None = None) -> bool:
        return any(
            a is not b
            and (pair := (a.id, b.id)) not in self._linked
            and pair != excused
            and pair[::-1] not in self._linked
            and conflict(a, b)
            for a in left
            for b in right
        )
