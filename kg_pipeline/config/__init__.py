"""`kg.toml` and `ontology.toml`: loading them, and their error messages."""
