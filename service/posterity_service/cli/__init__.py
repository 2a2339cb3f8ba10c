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
Name = Annotated[str, typer.Argument(help="The model's name.")]
Horizon = Annotated[int | None, typer.Option(help="Periods to forecast.")]
Quantiles = Annotated[str | None, typer.Option(help="Levels, such as 0.1,0.5,0.9.")]
NewMembers = Annotated[Path | None, typer.Option(help="A table of new series' keys and traits.")]
TotalBy = Annotated[str | None, typer.Option(help="Factors to total by; '' for the grand total.")]
Request = Annotated[Path | None, typer.Option(help="A JSON request, which other options override.")]
Version = Annotated[int | None, typer.Option(help="Default: the champion.")]


@app.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Fit the bundled examples, print a forecast, and keep serving."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=True)


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    replicas: Annotated[int | None, typer.Option(min=1, help="Processes that answer.")] = None,
) -> None:
    """Serve the HTTP API until Ctrl-C or SIGTERM."""
    with explained(on_interrupt=0):
        from posterity_service.cli import serving

        serving.serve(host, port, demo=False, replicas=replicas)


@app.command()
def check(spec: SpecFile) -> None:
    """Show how a spec and its table are read, and what the prior expects. Nothing is fitted."""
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
def promote(name: Name, version: Annotated[int, typer.Argument(min=1)]) -> None:
    """Serve a version, such as one that was rejected because its data looked broken."""
    with explained():
        from posterity_service.cli import backend
        from posterity_service.settings import Settings

        with backend.fitter(Settings.read()) as fitter:
            fitter.promote(name, version)
        print(f"Version {version} of {name} is the champion.")


@app.command()
def forecast(
    name: Name,
    horizon: Horizon = None,
    quantiles: Quantiles = None,
    future: Annotated[Path | None, typer.Option(help="Regressors, and a VAR's conditions.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="A second future, to subtract.")] = None,
    history: Annotated[Path | None, typer.Option(help="A table of new observations.")] = None,
    new_members: NewMembers = None,
    total_by: TotalBy = None,
    exceeds: Annotated[str | None, typer.Option(help="Thresholds, such as 100,200.")] = None,
    cumulative: Annotated[bool, typer.Option("--cumulative", help="The running sum.")] = False,
    scale: Annotated[str | None, typer.Option(help="level, change or growth.")] = None,
    components: Annotated[bool, typer.Option("--components", help="Split the mean.")] = False,
    request: Request = None,
    version: Version = None,
) -> None:
    """Print a forecast: a table on a terminal, CSV when piped."""
    with explained():
        from posterity_service.cli import forecasting

        options = {
            "horizon": horizon,
            "quantiles": _numbers(quantiles),
            "total_by": _names(total_by),
            "exceeds": _numbers(exceeds),
            "cumulative": cumulative or None,
            "scale": scale,
            "components": components or None,
            "version": version,
        }
        tables = {"future": future, "baseline": baseline, "history": history}
        forecasting.forecast(name, request, options, tables | {"new_members": new_members})


@app.command()
def effects(
    name: Name,
    terms: Annotated[str | None, typer.Option(help="Such as size,price. Default: all.")] = None,
    quantiles: Quantiles = None,
    relative_to: Annotated[str | None, typer.Option(help="observed or population.")] = None,
    new_members: NewMembers = None,
    request: Request = None,
    version: Version = None,
) -> None:
    """Print what each level of each factor adds, in a model of many series."""
    with explained():
        from posterity_service.cli import forecasting

        options = {
            "terms": _names(terms),
            "quantiles": _numbers(quantiles),
            "relative_to": relative_to,
            "version": version,
        }
        forecasting.effects(name, request, options, {"new_members": new_members})


@app.command()
def impulse_responses(
    name: Name,
    horizon: Annotated[int | None, typer.Option(help="Periods after the shock.")] = None,
    method: Annotated[str | None, typer.Option(help="cholesky or generalised.")] = None,
    order: Annotated[str | None, typer.Option(help="Cholesky's. Default: the spec's.")] = None,
    impulses: Annotated[str | None, typer.Option(help="Targets to shock. Default: all.")] = None,
    quantiles: Quantiles = None,
    request: Request = None,
    version: Version = None,
) -> None:
    """Print how the targets of a VAR move after a shock to one of them."""
    with explained():
        from posterity_service.cli import forecasting

        options = {
            "horizon": horizon,
            "method": method,
            "order": _names(order),
            "impulses": _names(impulses),
            "quantiles": _numbers(quantiles),
            "version": version,
        }
        forecasting.impulse_responses(name, request, options)


@app.command()
def learned(
    name: Name,
    quantities: Annotated[str | None, typer.Option(help="Such as r2,coefficient.")] = None,
    quantiles: Quantiles = None,
    request: Request = None,
    version: Version = None,
) -> None:
    """Print R², by component and over time, and the coefficients."""
    with explained():
        from posterity_service.cli import forecasting

        options = {"quantities": _names(quantities), "quantiles": _numbers(quantiles)}
        forecasting.learned(name, request, options | {"version": version})


@app.command()
def backtest(
    spec: SpecFile,
    horizon: Horizon = None,
    origins: Annotated[int | None, typer.Option(help="Default: 3, or 1 with --folds.")] = None,
    step: Annotated[int | None, typer.Option(help="Between origins. Default: the horizon.")] = None,
    folds: Annotated[int | None, typer.Option(help="Forecast held-out members.")] = None,
    fold_by: Annotated[str | None, typer.Option(help="Hold out whole levels of it.")] = None,
    shown: Annotated[str | None, typer.Option(help="Their observations, such as 0,4.")] = None,
    total_by: TotalBy = None,
    season: Annotated[int | None, typer.Option(help="Periods in seasonal naive's season.")] = None,
) -> None:
    """Score a spec on its own past, beside seasonal naive, and log the scores to MLflow."""
    with explained():
        from posterity_service.cli import backtesting

        counts = {"horizon": horizon, "origins": origins, "step": step, "folds": folds}
        rest = {"shown": _numbers(shown) or (), "total_by": _names(total_by), "season": season}
        backtesting.backtest_file(spec, {**counts, **rest, "fold_by": fold_by})


@app.command()
def compare(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML files.")],
    origins: Annotated[int, typer.Option(min=1, help="Fits of each spec.")] = 3,
    step: Annotated[int | None, typer.Option(min=1, help="Periods scored after each.")] = None,
) -> None:
    """Rank specs on the same data by leave-future-out log score, with stacking weights."""
    with explained():
        from posterity_service.cli import backtesting

        backtesting.compare_files(specs, origins, step)


def _numbers(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _names(text: str | None) -> list[str] | None:
    return None if text is None else list(filter(None, map(str.strip, text.split(","))))
