"""Running the service."""

from functools import partial
from typing import Annotated

import typer

from posterity_service.cli.commands.options import Host, Port
from posterity_service.cli.errors import explained

app = typer.Typer()
command = partial(app.command, rich_help_panel="Serve")


@command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Fit the bundled examples, print a forecast, and keep serving."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=True)


@command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    replicas: Annotated[int | None, typer.Option(min=1, help="Processes that answer.")] = None,
) -> None:
    """Serve the HTTP API until Ctrl-C or SIGTERM."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=False, replicas=replicas)
