"""A governed knowledge graph from what a team writes and says."""
