"""A reader for each format. `sources.readers` says which takes which file."""
