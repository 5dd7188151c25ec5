"""Which names could mean one thing, and how surely. Nothing here depends on the threshold or on judgements."""
