"""Object storage, through fsspec's file systems, which find each cloud's credentials.

They are asked page by page and object by object. Their own `find` will not do: it cannot be ended between pages, and
may give a missing container as an empty one. Their paths lose a `#` or `?` of a key.
"""

from kg_pipeline.sources.remote.buckets.bucket import connect

__all__ = ["connect"]
