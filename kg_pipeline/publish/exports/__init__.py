"""The published state as files for other tools: the tables, and the graph in one module a format."""
