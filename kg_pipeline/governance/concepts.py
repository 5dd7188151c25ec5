"""The named meanings that `sim()` measures against."""

from collections.abc import Mapping
from dataclasses import dataclass

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.settings import ConceptWords
from kg_pipeline.model.stance import label_words


@dataclass(frozen=True)
class Concept:
    name: str
    phrases: tuple[str, ...]
    counter_examples: tuple[str, ...] = ()


def _listed(phrases: str) -> tuple[str, ...]:
    return tuple(sorted(phrases.split(", ")))


# Every relation type of the keyless extractor is a phrase or a counter-example of each built-in concept,
# so verdicts on them do not depend on the model.
_OTHER_ACTS = "decided, deferred, rejected, postponed, discussed, reviewed, mentioned, asked, cancelled, assigned"

BUILT_IN = (
    Concept(
        "APPROVAL",
        _listed(
            "approved, signed off on, authorized, granted, granted approval, gave approval, gave the go-ahead, "
            "gave the green light, greenlit, okayed, ratified, endorsed, consented to, gave permission"
        ),
        _listed(f"{_OTHER_ACTS}, refunded, escalated, applied for, audited, appointed, signed up, signed in, sent"),
    ),
    Concept(
        "REFUND",
        _listed("refunded, reimbursed, repaid, paid back, credited back, money back, returned the payment"),
        _listed(f"{_OTHER_ACTS}, approved, escalated, paid, charged, invoiced, funded, discounted, bought, sold"),
    ),
    Concept(
        "ESCALATE",
        _listed("escalated, escalation, raised to management, referred upward, sent up the chain, kicked upstairs"),
        _listed(f"{_OTHER_ACTS}, approved, refunded, de-escalated, resolved, closed, increased, promoted, managed"),
    ),
)


def catalogue(defined: Mapping[str, ConceptWords]) -> dict[str, Concept]:
    """The built-in concepts and a workspace's own. A built-in that is given new phrases keeps its counter-examples."""
    concepts = {concept.name: concept for concept in BUILT_IN}
    for name, words in defined.items():
        phrases = words.phrases or (concepts[name].phrases if name in concepts else ())
        if not phrases or not all(map(label_words, phrases)):
            raise KgError(
                f'kg.toml: concept "{name}" needs at least one phrase, and a word in each. '
                'Write it as in: APPROVAL = ["approved", "signed off on"]'
            )
        counter_examples = concepts[name].counter_examples if name in concepts else ()
        concepts[name] = Concept(
            name, tuple(sorted(set(phrases))), tuple(sorted({*counter_examples, *words.counter_examples}))
        )
    return concepts
