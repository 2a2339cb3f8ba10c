"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
Force = Annotated[bool, typer.Option("--force", help="Fit even if nothing changed.")]


def numbers(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def names(text: str | None) -> list[str] | None:
    return None if text is None else list(filter(None, map(str.strip, text.split(","))))
