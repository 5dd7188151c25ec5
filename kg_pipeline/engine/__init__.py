"""Running the stages: what is stale, what each reads and writes, watching, and the outbox."""
