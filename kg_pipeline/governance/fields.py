"""What a rule can read of a decision, and the kind of value that each field holds."""

from enum import StrEnum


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
    **_all(Kind.TEXT, "temporal_info quantitative_data approved_by approved_via policy_ref currency"),
    **_all(Kind.DATE, "decided_at valid_from valid_until"),
    **_all(Kind.NUMBER, "confidence evidence_count amount percent"),
    "polarity": Kind.POLARITY,
    "is_active": Kind.TRUTH,
}

ALIASES = {"confidence_score": "confidence"}
