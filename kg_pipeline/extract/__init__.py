"""Chunks to findings: mentions, relations, decisions and records."""
