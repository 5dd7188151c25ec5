"""What people and programs decide: judgements, emits, the queue, what-if, and drafts of rules and ontologies."""
