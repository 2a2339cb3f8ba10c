"""The command line. Each command imports what it needs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from posterity_service.cli.errors import explained

app = typer.Typer(
    help="Calibrated Bayesian forecasts from a table, served over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML file.")]


@app.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Fit the bundled examples, print a forecast, and keep serving."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=True)


@app.command()
def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the HTTP API until Ctrl-C or SIGTERM."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=False)


@app.command()
def check(spec: SpecFile) -> None:
    """Show how a spec and its table are read, without fitting or storing anything."""
    with explained():
        from posterity_service.cli import fitting

        fitting.check_file(spec)


@app.command()
def fit(
    spec: SpecFile,
    force: Annotated[bool, typer.Option("--force", help="Fit even if nothing changed.")] = False,
) -> None:
    """Fit a spec, and serve the result if it passes the gate."""
    with explained():
        from posterity_service.cli import fitting

        fitting.fit_file(spec, force)


@app.command()
def forecast(
    name: Annotated[str, typer.Argument(help="The model's name.")],
    horizon: Annotated[int | None, typer.Option(help="Periods to forecast.")] = None,
    quantiles: Annotated[str | None, typer.Option(help="Levels, such as 0.1,0.5,0.9.")] = None,
    future: Annotated[Path | None, typer.Option(help="A table of regressor values.")] = None,
    history: Annotated[Path | None, typer.Option(help="A table of new observations.")] = None,
    request: Annotated[
        Path | None, typer.Option(help="A JSON request, which the other options override.")
    ] = None,
    version: Annotated[int | None, typer.Option(help="Default: the champion.")] = None,
) -> None:
    """Print a forecast: a table on a terminal, CSV when piped."""
    with explained():
        from posterity_service.cli import forecasting

        levels = None if quantiles is None else quantiles.replace(",", " ").split()
        options = {"horizon": horizon, "quantiles": levels, "version": version}
        forecasting.forecast(name, request, options, {"future": future, "history": history})
