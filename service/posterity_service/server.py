"""Starting and stopping the whole service."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import Timeout
from pydantic import SecretStr

from posterity_models import InputError
from posterity_service.api.access import Access
from posterity_service.home import Address, Home
from posterity_service.ingress import deployed, prepare_embedded
from posterity_service.local import refit_queue
from posterity_service.network import is_loopback, local_url, require_free
from posterity_service.settings import Settings


@contextmanager
def running(settings: Settings, host: str, port: int, *, to_fit: bool = False) -> Iterator[Address]:
    home, embedded = Home(settings.home), settings.ray_address is None
    if not embedded and settings.token is None:
        raise InputError("On a Ray cluster (RAY_ADDRESS is set), POSTERITY_TOKEN must be set too.")
    with ExitStack() as stack:
        try:
            stack.enter_context(home.occupy(patience=1))
        except Timeout:
            raise InputError(_occupied(home)) from None
        if embedded:
            require_free(host, port)
            prepare_embedded()
        owner_key = secrets.token_urlsafe(32) if embedded else None
        token = settings.token or SecretStr(home.token())
        access = Access.of(token, settings.read_token, owner_key, is_loopback(host))
        refits = stack.enter_context(refit_queue(settings))
        if to_fit:
            refits.expect_one()
        stack.enter_context(deployed(refits, access, settings.replicas, host, port, embedded))
        address = Address(url=local_url(host, port), owner_key=owner_key)
        home.announce(address)
        yield address


def _occupied(home: Home) -> str:
    address = home.service()
    user = f"the service at {address.url}" if address else "another posterity command"
    return f"{home.folder} is in use by {user}. Stop that, or set another POSTERITY_HOME."
