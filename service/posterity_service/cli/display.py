"""What commands print. Results go to standard output, and notices to standard error."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from posterity_jobs.records import Version
from posterity_models.description import Description, MemberDescription
from posterity_models.diagnostics import Convergence
from posterity_models.errors import about
from posterity_service.schemas import Forecast, GroupEffects, ImpulseResponses, VersionLearned

if TYPE_CHECKING:
    from posterity_models.evaluation.report import Report

SHOWN = 12  # Items of a long list.

_CHOICES = (
    "model",
    "targets",
    "transform",
    "floor",
    "trend",
    "seasons",
    "lags",
    "regressors",
    "holidays",
)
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
    if described.groups:
        print("Pooled over", ", ".join(described.groups))
    _notes(described.notes)
    if len(members) > SHOWN:
        _fleet(members)
        return
    for member in members:
        span = f"{member.start} to {member.end}"
        print(
            about(member.series, f"{span}, {member.observed} observed, {member.unobserved} missing")
        )
        for choice in (*_CHOICES, "outliers"):
            if text := _choice(member, choice):
                print(f"  {choice:<11}{text}")
        for note in member.notes:
            print(f"  Note: {note}")


def _fleet(members: Sequence[MemberDescription]) -> None:
    """How many series got each choice, and the first few notes."""
    lengths = [member.observed for member in members]
    start, end = min(one.start for one in members), max(one.end for one in members)
    print(f"{start} to {end}, {min(lengths)} to {max(lengths)} observed in each")
    for choice in _CHOICES:
        if any(texts := [_choice(member, choice) for member in members]):
            print(f"  {choice:<11}{_tally(text or 'none' for text in texts)}")
    if outliers := [len(member.outliers) for member in members if member.outliers]:
        print(f"  {'outliers':<11}{sum(outliers):,} in {len(outliers):,} series")
    _notes([about(member.series, note) for member in members for note in member.notes])


def _notes(notes: Sequence[str]) -> None:
    for note in notes[:SHOWN]:
        print(f"Note: {note}")
    if len(notes) > SHOWN:
        print(f"{len(notes) - SHOWN:,} more notes are not shown.")


def _choice(member: MemberDescription, choice: str) -> str:
    value = getattr(member, choice)
    return (
        "" if value is None else abridged(value, ", ") if isinstance(value, tuple) else str(value)
    )


def _tally(texts: Iterable[str]) -> str:
    return abridged([f"{text} ({count:,})" for text, count in Counter(texts).most_common()], "; ")


def version(fitted: Version) -> None:
    description(fitted.description)
    diagnostics = fitted.diagnostics
    print("Diagnostics:", _figures(diagnostics))
    if diagnostics.population:
        print("Population:", _figures(diagnostics.population))
    for one in diagnostics.skill[:SHOWN]:
        print(
            f"One step ahead, {one.target} errs by {_rounded(one.error)} and seasonal naive by "
            f"{_rounded(one.seasonal_naive)}: a skill of {one.skill:.0%}"
        )
    if len(diagnostics.members) > 1:
        print("Methods:", _tally(member.method for member in diagnostics.members))


def _figures(convergence: Convergence) -> str:
    figures = convergence.model_dump(
        include={*Convergence.model_fields, "k_hat", "seconds"} - {"passed", "reasons"},
        exclude_none=True,
    )
    return ", ".join(f"{name} {_rounded(value)}" for name, value in figures.items())


def abridged(items: Sequence[Any], separator: str) -> str:
    rest = [f"and {len(items) - SHOWN} more"] if len(items) > SHOWN else []
    return separator.join([*map(str, items[:SHOWN]), *rest])


def forecast(given: Forecast, *, as_table: bool = False) -> None:
    for note in given.notes:
        notice(f"Note: {note}")
    for skipped in given.skipped:
        notice(f"Skipped: {about(skipped.series, skipped.reason)}")
    answer(given, as_table=as_table)


def answer(
    given: Forecast | GroupEffects | ImpulseResponses | VersionLearned, *, as_table: bool = False
) -> None:
    table(given.frame(), f"{given.model}, version {given.version}", as_table=as_table)


def backtest(report: "Report") -> None:
    for note in report.notes:
        notice(f"Note: {note}")
    frame = report.frame()
    frame["horizon"] = frame["horizon"].astype("string").fillna("all")
    title = f"{report.model}, from {abridged(report.origins, ', ')}"
    plain = {"shown": not report.plan.folds, "target": frame["target"].nunique() == 1}
    table(frame.drop(columns=[name for name in plain if plain[name]]), title)


def on_terminal() -> bool:
    return sys.stdout.isatty()


def table(frame: pd.DataFrame, title: str, *, as_table: bool = False) -> None:
    """A table on a terminal, and CSV otherwise."""
    if as_table or on_terminal():
        drawn = Table(title=title, title_justify="left")
        for column in frame:
            drawn.add_column(str(column), justify="right", overflow="fold", no_wrap=column == "id")
        for row in (
            frame.astype(object)
            .map(_rounded, na_action="ignore")
            .fillna("")
            .itertuples(index=False)
        ):
            drawn.add_row(*row)
        Console(markup=False, emoji=False).print(drawn)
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
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M %Z}"
    if not isinstance(value, float):
        return str(value)
    return f"{value:#.4g}" if abs(value) < 999.5 else f"{value:.0f}"
