"""Findings to entities and the facts between them."""
