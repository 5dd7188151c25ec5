"""The six stages: what is stale, how each is refreshed, and publishing."""
