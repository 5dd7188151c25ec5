"""Answering a question from the graph, with citations that are checked."""
