"""Text as a person or a program gave it."""

from kg_pipeline.schema.errors import KgError


def storable(typed: str) -> str:
    """A terminal in another encoding gives half characters, as JSON can, and no table or request can hold them."""
    return typed.encode(errors="replace").decode()


def refuse_empty_filters(filters: object, *names: str) -> None:
    """An empty one is often a script's unset variable, which must not pass for "any"."""
    for name in names:
        if (given := getattr(filters, name)) is not None and not given.strip():
            raise KgError(f'The filter "{name}" is empty. Give it a value, or leave it out.')
