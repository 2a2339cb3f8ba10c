"""Cut a series, extend it, and lay a request's rows over it."""

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.tables import Calendar, Rows, Series


def steps_of(series: Series) -> Ints:
    return series.start + np.arange(len(series.target))


def last_step(series: Series) -> int:
    return series.start + len(series.target) - 1


def observed_steps(series: Series) -> Ints:
    """The periods with a value of any target."""
    seen = ~np.isnan(series.target).reshape(len(series.target), -1).all(axis=1)
    return series.start + np.flatnonzero(seen)


def last_observed(series: Series) -> int:
    return int(observed_steps(series)[-1])


def reached(rows: Rows | None, step: int) -> int:
    """`step`, or the last period in which `rows` give a target if that is later."""
    given = rows.steps[np.nonzero(~np.isnan(rows.target))[0]] if rows else ()
    return int(max([step, *given]))


def between(series: Series, first: int, last: int) -> Series:
    """A copy with exactly these periods, NaN where the series has none."""
    low, high = max(first, series.start), min(last, last_step(series)) + 1

    def cut(values: Floats) -> Floats:
        out = np.full((last - first + 1, *values.shape[1:]), np.nan)
        if low < high:
            out[low - first : high - first] = values[low - series.start : high - series.start]
        return out

    return Series(series.key, first, cut(series.target), cut(series.regressors))


def overlaid(series: Series, rows: Rows | None, first: int, last: int) -> Series:
    """`between`, with the values that `rows` gives in place of the series' own."""
    out = between(series, first, last)
    if rows is not None:
        inside = (first <= rows.steps) & (rows.steps <= last)
        at = rows.steps[inside] - first
        for values, given in ((out.target, rows.target), (out.regressors, rows.regressors)):
            values[at] = np.where(np.isnan(given[inside]), values[at], given[inside])
    return out


def listed(calendar: Calendar, steps: Ints | list[int] | tuple[int, ...]) -> str:
    """Periods for a message; of many, the first few and the last."""
    if len(steps) <= 6:
        return ", ".join(map(str, calendar.labels(steps)))
    *first, last = calendar.labels([*steps[:3], steps[-1]])
    return f"{', '.join(map(str, first))}, … {last} ({len(steps)} periods)"


def held(values: Floats) -> Floats:
    """(time, ...), with each hole at the last value before it."""
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return np.take_along_axis(values, np.maximum.accumulate(rows * ~np.isnan(values)), axis=0)


def interpolated(values: Floats) -> Floats:
    """With holes filled along straight lines; zeros if nothing is known. Time comes first."""
    if not np.isnan(values).any():
        return values.copy()
    if values.ndim > 1:
        return np.column_stack([interpolated(column) for column in values.T])
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.zeros(len(values))
    return np.interp(np.arange(len(values)), known, values[known])
