"""What a rule can read of a decision, and the kind of value that each field holds."""

from collections.abc import Iterable
from enum import StrEnum

from kg_pipeline.config.ontology import Ontology, Property


class Kind(StrEnum):
    """Each value reads well in an error message."""

    TEXT = "text"
    NUMBER = "a number"
    DATE = "a date"
    POLARITY = "a polarity"
    TRUTH = "true or false"
    NONE = "None"


def _all(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


FIELDS: dict[str, Kind] = {
    **_all(Kind.TEXT, "src tgt src_type tgt_type relation_type text document decision_trace provenance"),
    **_all(Kind.TEXT, "temporal_info quantitative_data approved_by approver_role approved_via policy_ref currency"),
    **_all(Kind.DATE, "decided_at valid_from valid_until"),
    **_all(Kind.NUMBER, "confidence evidence_count amount percent"),
    "polarity": Kind.POLARITY,
    "is_active": Kind.TRUTH,
}

ALIASES = {"confidence_score": "confidence"}
_KINDS = {"boolean": Kind.TRUTH, "date": Kind.DATE} | _all(Kind.NUMBER, "integer float money percent")


def reads_parties(fields: Iterable[str]) -> bool:
    """Whether the value of any of these depends on the entities."""
    return any(name.startswith(("src", "tgt", "approver_role", "approved_by")) for name in fields)


def property_fields(ontology: Ontology) -> dict[str, Property]:
    return {f"{end}.{name}": one for end in ("src", "tgt") for name, one in ontology.properties.items()}


def kind_of(one: Property) -> Kind:
    return _KINDS.get(one.type, Kind.TEXT)
