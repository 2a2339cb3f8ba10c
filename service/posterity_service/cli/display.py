"""What commands print. Results go to standard output, and notices to standard error."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from posterity_jobs.records import Version
from posterity_models.description import Description
from posterity_models.errors import about
from posterity_service.schemas import Forecast

SHOWN = 12  # Items of a long list.

_CHOICES = {"transform", "floor", "trend", "seasons", "lags", "regressors", "holidays", "outliers"}
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def description(described: Description) -> None:
    members = described.members
    print(
        f"{described.target} by {described.time}, at frequency {described.frequency}: "
        f"{len(members)} series"
    )
    for note in described.notes:
        print(f"Note: {note}")
    for member in members[:SHOWN]:
        span = f"{member.start} to {member.end}"
        print(
            about(member.series, f"{span}, {member.observed} observed, {member.unobserved} missing")
        )
        for choice, value in member.model_dump(include=_CHOICES).items():
            if value not in (None, ()):
                text = abridged(value, ", ") if isinstance(value, tuple) else value
                print(f"  {choice:<11}{text}")
        for note in member.notes:
            print(f"  Note: {note}")
    if len(members) > SHOWN:
        print(f"{len(members) - SHOWN} more series are not shown.")


def version(fitted: Version) -> None:
    description(fitted.description)
    figures = fitted.diagnostics.model_dump(exclude={"passed", "reasons", "members"})
    print("Diagnostics:", ", ".join(f"{name} {_rounded(value)}" for name, value in figures.items()))


def abridged(items: Sequence[Any], separator: str) -> str:
    rest = [f"and {len(items) - SHOWN} more"] if len(items) > SHOWN else []
    return separator.join([*map(str, items[:SHOWN]), *rest])


def forecast(answer: Forecast, *, as_table: bool = False) -> None:
    for note in answer.notes:
        notice(f"Note: {note}")
    for skipped in answer.skipped:
        notice(f"Skipped: {about(skipped.series, skipped.reason)}")
    frame = answer.frame()
    if as_table or sys.stdout.isatty():
        table = Table(title=f"{answer.model}, version {answer.version}", title_justify="left")
        for column in frame:
            table.add_column(str(column), justify="right", overflow="fold")
        for row in frame.map(_rounded).itertuples(index=False):
            table.add_row(*row)
        Console(markup=False, emoji=False).print(table)
    else:
        sys.stdout.write(as_csv(frame))


def as_csv(frame: pd.DataFrame) -> str:
    """CSV in which no cell runs as a formula when a spreadsheet opens it."""
    safe = frame.apply(lambda cells: cells.map(_inert) if cells.dtype.kind == "O" else cells)
    text: str = safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    return text


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.startswith(_FORMULA_START)
    return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell


def _rounded(value: Any) -> str:
    """Four significant digits, or every digit before the point."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:#.4g}" if abs(value) < 999.5 else f"{value:.0f}"
