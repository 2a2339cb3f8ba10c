"""Errors that are no fault of the request, which may be sent again later."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class BusyError(Exception):
    """A queue is full."""


class UnavailableError(Exception):
    """Something that the service relies on does not answer."""


class Faults:
    """For loops that must go on: a fault is logged when it begins, and not at every round."""

    def __init__(self) -> None:
        self._failing: dict[str, type] = {}

    @contextmanager
    def logged(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._failing.get(action) is not type(error):
                log.error("Cannot %s", action, exc_info=error)
            self._failing[action] = type(error)
        else:
            self._failing.pop(action, None)


def disk_is_full(error: BaseException) -> bool:
    """By its text, as the system's, SQLite's and PostgreSQL's errors reach us wrapped."""
    return "No space left on device" in str(error) or "disk is full" in str(error)
