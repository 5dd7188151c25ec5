"""The named meanings that `sim()` measures against."""

from collections.abc import Mapping
from dataclasses import dataclass

from kg_pipeline.config.settings import ConceptWords
from kg_pipeline.schema.errors import KgError
from kg_pipeline.text.stance import label_words

# Every relation type of the keyless extractor is a phrase or a counter-example of each built-in concept,
# so verdicts on them do not depend on the model.
_OTHER_ACTS = "decided, deferred, rejected, postponed, discussed, reviewed, mentioned, asked, cancelled, assigned"


@dataclass(frozen=True)
class Concept:
    name: str
    phrases: tuple[str, ...]
    counter_examples: tuple[str, ...] = ()


def _listed(phrases: str) -> tuple[str, ...]:
    return tuple(sorted(phrases.split(", ")))


_UPWARD = ", ".join(
    f"{verb} {superior}"
    for verb in _listed(
        "raised to, raised with, referred to, passed to, flagged to, brought to, handed to, forwarded to, "
        "transferred to, took to, surfaced to, sent to, kicked to, handed off to, pulled in, alerted"
    )
    for superior in _listed(
        "management, a manager, a supervisor, leadership, an executive, a director, the board, execs, the boss, "
        "a vp, head office, a team lead"
    )
)

BUILT_IN = (
    Concept(
        "APPROVAL",
        _listed(
            "approved, approval, reapproved, signed off on, signoff, authorized, authorization, granted, "
            "granted approval, gave approval, go-ahead, green light, greenlit, okayed, ok'd, gave the ok, ratified, "
            "ratification, endorsed, endorsement, consented to, gave consent, gave permission, permitted, allowed, "
            "accepted, agreed to, concurred, assented, gave clearance, cleared to, gave a blessing, gave the nod, "
            "thumbs up, said yes, voted for, voted in favor, voted in favour, passed the motion, rubber-stamped, "
            "waved through, lgtm, consented, cleared for, all clear, blessed, countersigned, acceded to, "
            "carried the motion, adopted the resolution, gave agreement, cleared by, voted yes, nodded through, "
            "let through, passed the bill, upheld"
        ),
        _listed(
            f"{_OTHER_ACTS}, refunded, escalated, applied for, audited, appointed, signed up, signed in, signed out, "
            "logged off, sent, approver, authority, file permissions, gave feedback, objected, red light, "
            "approval queue, approval policy, approval process, approval rating, authorization header, "
            "grant proposal, accepted the invitation, accepted payment, took for granted, prohibited"
        ),
    ),
    Concept(
        "REFUND",
        _listed(
            "refunded, reimbursed, reimbursement, repaid, repayment, paid back, credited back, charged back, "
            "chargeback, money back, cash back, rebated, credit note, store credit, issued a credit, "
            "returned the payment, returned the money, reversed the charge, reversed the payment, reversed the fee, "
            "reversed the transaction, payment reversal, returned the deposit, returned the fee, "
            "returned the funds, returned the overpayment, gave back the payment, wired back, credited the account, "
            "credited the customer, applied a credit, compensated the customer, restitution, cashback, "
            "undid the charge, returned the purchase price, returned the premium"
        ),
        _listed(
            f"{_OTHER_ACTS}, approved, escalated, paid, charged, invoiced, funded, discounted, bought, sold, "
            "received payment, collected payment, deposited, refinanced, credit card, called back, rolled back, "
            "reversed, returned, refund policy, refund window, reimbursement form"
        ),
    ),
    Concept(
        "ESCALATE",
        _listed(
            f"escalated, escalation, {_UPWARD}, referred upward, reported upward, up the chain, kicked upstairs, "
            "sent upstairs, kicked up, bubbled up, bumped up to, elevated to, went over their head, "
            "to a higher authority, to tier 2, to tier 3, to second line, paged the manager, looped in a manager, "
            "called in a supervisor, involved senior management, referred up, handed up, up the ladder, "
            "took it higher, elevated the issue, raised the severity, paged on call, to senior support, "
            "passed upwards, bumped to, notified senior leadership"
        ),
        _listed(
            f"{_OTHER_ACTS}, approved, refunded, de-escalated, de-escalation, deescalated, resolved, closed, "
            "increased, promoted, managed, supervised, manager, leadership, met with a manager, followed up, "
            "scaled up, raised funds, escalator, price escalation, escalation policy, escalation path, "
            "privilege escalation, elevation, directed"
        ),
    ),
)

# How near a label comes to these shows how near it comes to anything, in whichever model is used.
EVERYDAY_LABELS = _listed(
    "works at, located in, married to, part of, member of, owns, uses, implements, imports, extends, deployed to, "
    "created, updated, deleted, merged into, caused, attended, scheduled, presented, messaged, knows, "
    "collaborates with, competes with, supplies, shipped to, purchased, subscribed to, renewed, hired, mentors, "
    "studied at, published, designed, tested, monitors, related to, plays for, directed by, treats, speaks, follows, "
    "launched, renamed, archived, responsible for, complained about, invited, completed, contains, gave, took, made, "
    "got, went, said, sent, received, issued, opened, moved, passed, raised, called, signed, wrote, showed, changed, "
    "added, removed, helped, has, is, up, down, back, off, out, over, money, customer, team, document, system"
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
