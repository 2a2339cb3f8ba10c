"""What is done with a spec."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from posterity_service.cli.commands.options import Force, Horizon, SpecFile, TotalBy, names, numbers
from posterity_service.cli.errors import explained

app = typer.Typer()
command = partial(app.command, rich_help_panel="Fit a spec")


@command()
def check(spec: SpecFile) -> None:
    """Show how a spec and its table are read, and what the prior expects. Nothing is fitted."""
    with explained():
        from posterity_service.cli import fitting

        fitting.check_file(spec)


@command()
def fit(spec: SpecFile, force: Force = False) -> None:
    """Fit a spec, and serve the result if it passes the gate."""
    with explained():
        from posterity_service.cli import fitting

        fitting.fit_file(spec, force)


@command()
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
        rest = {"shown": numbers(shown) or (), "total_by": names(total_by), "season": season}
        backtesting.backtest_file(spec, {**counts, **rest, "fold_by": fold_by})


@command()
def compare(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML files.")],
    origins: Annotated[int, typer.Option(min=1, help="Fits of each spec.")] = 3,
    step: Annotated[int | None, typer.Option(min=1, help="Periods scored after each.")] = None,
) -> None:
    """Rank specs on the same data by leave-future-out log score, with stacking weights."""
    with explained():
        from posterity_service.cli import backtesting

        backtesting.compare_files(specs, origins, step)
