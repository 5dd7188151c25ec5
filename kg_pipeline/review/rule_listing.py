"""The rules as they are written now."""

from dataclasses import asdict
from typing import Any

from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.policy import Policy


def list_rules(policy: Policy) -> list[dict[str, Any]]:
    """In the order of the audit, and then those that are switched off."""
    return [
        {
            "name": rule.name,
            "enabled": is_enabled,
            "priority": rule.priority,
            "description": rule.description,
            "meaning": explain(rule),
            "outcome": rule.outcome,
            "actions": [asdict(action) for action in rule.actions],
            "fields": rule.fields,
            "file": policy.places[rule.name].path,
            "line": policy.places[rule.name].line,
        }
        for is_enabled, rules in ((True, policy.rules), (False, policy.disabled))
        for rule in rules
    ]
