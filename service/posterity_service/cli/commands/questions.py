"""What a fitted model is asked."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from posterity_service.cli.commands.options import (
    Horizon,
    Name,
    NewMembers,
    Quantiles,
    Request,
    TotalBy,
    Version,
    names,
    numbers,
)
from posterity_service.cli.errors import explained

app = typer.Typer()
command = partial(app.command, rich_help_panel="Ask a model")


@command()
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
            "quantiles": numbers(quantiles),
            "total_by": names(total_by),
            "exceeds": numbers(exceeds),
            "cumulative": cumulative or None,
            "scale": scale,
            "components": components or None,
            "version": version,
        }
        tables = {"future": future, "baseline": baseline, "history": history}
        forecasting.forecast(name, request, options | tables | {"new_members": new_members})


@command()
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
            "terms": names(terms),
            "quantiles": numbers(quantiles),
            "relative_to": relative_to,
            "version": version,
        }
        forecasting.effects(name, request, options | {"new_members": new_members})


@command()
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
            "order": names(order),
            "impulses": names(impulses),
            "quantiles": numbers(quantiles),
            "version": version,
        }
        forecasting.impulse_responses(name, request, options)


@command()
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

        options = {"quantities": names(quantities), "quantiles": numbers(quantiles)}
        forecasting.learned(name, request, options | {"version": version})
