"""Extraction by a language model: ask, parse, validate, ground, and repair or split."""
