"""Errors whose message is meant for the user."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class InputError(ValueError):
    """A spec, table or request cannot be used. The message names the cause and the remedy."""


class NotFoundError(InputError):
    """A model, version or series that was asked for does not exist."""


class LimitError(InputError):
    """It asks for more than one of the `limits` allows."""


class DamagedModelError(Exception):
    """A stored model fails its checksum, or has a format that this release cannot read."""


def about(series: Mapping[str, object], message: str) -> str:
    """Put a series' key in front of a message, unless it is the only series."""
    key = ", ".join(f"{name}={value}" for name, value in series.items())
    return f"{key}: {message}" if key else message


@contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Put a field or an option in front of the message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


@contextmanager
def naming(series: Mapping[str, object]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(about(series, str(error))) from None
