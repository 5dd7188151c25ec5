"""The tools' parameters, described for a model."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from kg_pipeline.sources.emitted import emitted_schema

_FIELDS = {
    "src": "Who decides: a name or an entity id.",
    "tgt": "Whom or what it concerns: a name or an entity id.",
    "relation_type": "A verb as a label, such as APPROVES, REJECTS, REFUNDS or ESCALATES.",
    "polarity": "By default read from the label: NOT_APPROVED is denied, REQUESTED_APPROVAL is proposed.",
    "key": "Your own unique name for this decision, such as refund-order-4711. Using it again retries or amends it.",
    "decided_at": "YYYY-MM-DD. By default, today.",
    "amount": "Money, in whole units: 25000 for $25k.",
    "currency": "A code such as USD.",
    "percent": "A fraction: 0.25 for 25%.",
    "supporting_sentences": "The decision in plain words. Later searches find it by these.",
    "decision_trace": "The reasoning.",
    "provenance": "Where it came from, such as a ticket.",
    "approved_by": "The approver's name.",
    "approved_via": "The channel, such as slack, email or meeting.",
    "valid_from": "First day, YYYY-MM-DD.",
    "valid_until": "Last day, YYYY-MM-DD.",
    "policy_ref": "The policy that it rests on. Never invent one.",
    "src_type": "For a new name: person, organization, location or other.",
    "tgt_type": "As src_type.",
}


def _decision_schema() -> dict[str, Any]:
    schema = emitted_schema()
    fields = {
        name: {key: value for key, value in field.items() if key != "default"}
        | ({"description": _FIELDS[name]} if name in _FIELDS else {})
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": schema["required"]}


# `Workspace` checks it, and names a mistake better than a schema can.
Decision = Annotated[dict[str, Any], WithJsonSchema(_decision_schema())]
Words = Annotated[str, Field(max_length=4000)]
Name = Annotated[str, Field(max_length=4000, description="A name, an alias or an entity id.")]
Party = Annotated[str | None, Field(description="Only those with this party: a name or an entity id.")]
Count = Annotated[int, Field(ge=1, le=25, description="The most results to give.")]
Limit = Annotated[int, Field(ge=1, le=50, description="The most items to give in each list.")]
Day = Annotated[str | None, Field(description="YYYY-MM-DD.")]
AsOf = Annotated[str | None, Field(description="YYYY-MM-DD: as things stood on that day.")]
Source = Annotated[str | None, Field(description="Only this document or folder, or a pattern with *.")]
Among = Literal["passages", "entities", "decisions"]
Label = Annotated[str | None, Field(max_length=200, description="The kind of decision, such as APPROVES or REFUNDS.")]
Note = Annotated[str, Field(max_length=100_000, description="Whole sentences with full names, clear on their own.")]
