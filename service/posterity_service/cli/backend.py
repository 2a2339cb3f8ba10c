"""Where a command's work is done: in the running service if there is one, or else here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from filelock import Timeout

from posterity_service.cli.display import notice
from posterity_service.client import Client
from posterity_service.home import Home
from posterity_service.remote import Remote
from posterity_service.settings import Settings

if TYPE_CHECKING:
    from posterity_service.local import Local


def reader() -> Client:
    settings = Settings.read()
    return Client.on(Remote.find(settings) or _local(settings))


@contextmanager
def writer() -> Iterator[Client]:
    """Another command may hold the home folder. It will either end, or turn into a service."""
    settings, waiting = Settings.read(), False
    with ExitStack() as stack:
        while (remote := Remote.find(settings)) is None:
            try:
                stack.enter_context(Home(settings.home).occupy(patience=1))
                break
            except Timeout:
                if not waiting:
                    notice(f"Waiting for another posterity command that uses {settings.home}.")
                waiting = True
        yield stack.enter_context(Client.on(remote or _local(settings)))


def _local(settings: Settings) -> "Local":
    from posterity_service.local import Local  # It loads MLflow.

    return Local(settings, notice)
