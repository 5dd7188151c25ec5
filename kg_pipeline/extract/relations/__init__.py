"""Relations that the arrangement of names states, without a verb."""
