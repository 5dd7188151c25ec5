"""Errors that a user can put right. Each message names the place, the cause and the way out."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class KgError(Exception):
    """A mistake in usage, settings or input. The CLI prints it without a traceback."""


class ModelUnavailableError(KgError):
    """A model could not be downloaded or loaded."""


class StoreError(KgError):
    """A graph or vector store is down, damaged or not set up."""


class MisconfiguredError(KgError):
    """The workspace's settings, ontology or rules do not load, whatever was asked of it."""


class NotFoundError(KgError):
    """Nothing has the id or the name."""


class NoGraphError(KgError):
    """No run has published anything yet."""


class ConflictError(KgError):
    """What is there now does not allow it."""


class UnknownEntityError(NotFoundError):
    """No entity has the name."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if no choice is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return f' Did you mean "{by_folded[near[0]]}"?' if near else ""


def choose_from(word: str, choices: Collection[str]) -> str:
    """The same, or all the choices if none is near."""
    return did_you_mean(word, choices) or f" Choose from: {', '.join(choices)}."


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise KgError(f'unknown {what} "{given}".{choose_from(given, choices)}')
