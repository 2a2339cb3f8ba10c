"""The commands `serve` and `demo`."""

import shlex
import signal
from pathlib import Path
from threading import Event

from posterity_models import ForecastRequest
from posterity_service.cli import display, fitting
from posterity_service.client import Client
from posterity_service.home import Home
from posterity_service.network import is_loopback
from posterity_service.remote import Remote
from posterity_service.settings import Settings
from posterity_service.submissions import read_spec

EXAMPLES = Path(__file__).parent.parent / "examples"


def serve(host: str, port: int, *, demo: bool, replicas: int | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = Settings.read()
    settings = settings.model_copy(update={"replicas": replicas or settings.replicas})
    display.notice(f"Starting Ray and MLflow, with state in {settings.home}.")
    from posterity_service.server import running  # Takes seconds, so the notice comes first.

    with running(settings, host, port, to_fit=demo) as address:
        token = settings.token.get_secret_value() if settings.token else None
        if demo:
            client = Client.on(Remote(address.url, address.owner_key or token))
            _show_examples(client, address.url, "" if is_loopback(host) else _header(settings))
        print(f"Serving at {address.url} (the dashboard); the API is at /docs.", flush=True)
        display.notice(f"To change things over HTTP, add {_header(settings)}. Ctrl-C stops.")
        Event().wait()


def _show_examples(client: Client, url: str, header: str) -> None:
    for path in sorted(EXAMPLES.glob("*.yaml")):
        spec = read_spec(path)
        display.notice(f"\nFitting {path}")
        fitting.conclude(client.fit(spec))
        request = ForecastRequest.model_validate_json(path.with_suffix(".json").read_bytes())
        display.forecast(client.backend.forecast(spec.name, request), as_table=True)
        curl = [
            f"curl {url}/v1/models/{spec.name}/forecast",
            header,
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(request.model_dump_json(exclude_unset=True))}",
        ]
        print(" ".join(filter(None, curl)), end="\n\n", flush=True)


def _header(settings: Settings) -> str:
    """A curl option with which the shell fetches the token, so that it is never printed."""
    file = shlex.quote(str(Home(settings.home).token_file))
    token = "$POSTERITY_TOKEN" if settings.token else f"$(cat {file})"
    return f'-H "Authorization: Bearer {token}"'
