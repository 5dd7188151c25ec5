"""A workspace on disk: its paths, its log, its derived tables and its locks."""
