"""The errors that a user is meant to read. Each says where, what, and how to fix it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CellbenchError(Exception):
    """The base of the errors that are shown without a traceback."""

    exit_status = 1


class BadInput(CellbenchError):
    """Something that the user gave is wrong. Nothing has been run."""

    exit_status = 2


class SetupError(CellbenchError):
    """This machine lacks something, or a download or a build failed."""


class Unavailable(SetupError):
    """A file is unavailable from here, and so something else may take its place."""


class WrongChecksum(SetupError):
    """A server gave other bytes than the pinned ones."""


class RunFailed(CellbenchError):
    """One run panicked, hung or failed a check, and so gives no number."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Prefixes the location to the message of any BadInput raised inside."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, or all of them if none is near."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(names)}."
