"""Drafting rules and ontologies, for a person to approve."""
