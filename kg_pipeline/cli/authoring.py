"""Commands that draft rules and ontologies."""
