"""A forecast's summaries: as JSON for HTTP, and as a long table for Python and the command line."""

import datetime
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from posterity_models.arrays import Floats, Ints
from posterity_models.paths import Scale
from posterity_models.tables.calendar import timestamps

COLUMNS = ("target", "mean")
_TEXT = pd.StringDtype(na_value=np.nan)


class SeriesForecast(BaseModel):
    series: dict[str, str | int]
    target: str
    new_member: bool = False
    time: list[str | int]
    mean: list[float]
    quantiles: dict[str, list[float]]
    exceeds: dict[str, list[float]] = Field(
        default_factory=dict, exclude_if=lambda chances: not chances
    )
    """By threshold: the probability of a value above it."""
    components: dict[str, list[float]] = Field(
        default_factory=dict, exclude_if=lambda components: not components
    )
    """By name. They add up to the mean."""
    scale: Scale = Field("level", exclude_if=lambda scale: scale == "level")
    paths: list[list[float]] = Field(default_factory=list, exclude_if=lambda paths: not paths)

    def component(self, name: str) -> list[float]:
        """0 for one that its model lacks. A nowcast is not split."""
        return self.components.get(name, [0.0 if self.components else np.nan] * len(self.time))


class Skipped(BaseModel):
    series: dict[str, str | int]
    reason: str


class Answer(BaseModel):
    origin: str | int
    time_column: str
    timezone: str | None = Field(None, exclude_if=lambda zone: not zone)
    """That of the table's times, if they have one."""
    time_of_day: datetime.time | None = Field(None, exclude_if=lambda clock: not clock)
    """That of the table's dates, unless it is midnight."""
    skipped: list[Skipped]
    notes: list[str]
    forecasts: list[SeriesForecast]
    totals: list[SeriesForecast] = Field(default_factory=list, exclude_if=lambda totals: not totals)
    """With `total_by`: each one's `series` holds the levels of those factors."""
    nowcasts: list[SeriesForecast] = Field(
        default_factory=list, exclude_if=lambda nowcasts: not nowcasts
    )
    """In a VAR: each target's periods from its last observation up to the origin."""

    def times(self) -> "pd.Index[Any]":
        """The labels as timestamps or integers, from the first nowcast to the horizon's end."""
        early = max((nowcast.time for nowcast in self.nowcasts), key=len, default=[])
        labels = [*early, *(self.forecasts[0].time if self.forecasts else [])]
        return timestamps(labels, self.timezone, self.time_of_day)

    def frame(self, times: "pd.Index[Any] | None" = None) -> pd.DataFrame:
        """A row for each period of each series, nowcasts first, or of each total.

        `times` replaces the labels, and ends with the horizon.
        """
        frame = (
            self._rows(times)
            if self.forecasts
            else pd.DataFrame(columns=[self.time_column, *COLUMNS])
        )
        frame.attrs = {"notes": self.notes, "skipped": [s.model_dump() for s in self.skipped]}
        return frame

    def _rows(self, times: "pd.Index[Any] | None") -> pd.DataFrame:
        items = self.totals or self.forecasts
        if self.nowcasts:
            places = [(item.series, item.target) for item in items]
            items = sorted(
                [*self.nowcasts, *items], key=lambda i: places.index((i.series, i.target))
            )
        first, lengths = items[0], [len(item.time) for item in items]
        each = np.repeat(range(len(items)), lengths)

        def joined(lists: Any) -> Floats:
            return np.fromiter(chain.from_iterable(lists), float, len(each))

        columns: dict[str, Any] = {
            name: _spread([item.series[name] for item in items], each) for name in first.series
        }
        if times is None:
            columns[self.time_column] = [label for item in items for label in item.time]
        else:
            horizon, early = len(self.forecasts[0].time), set(map(id, self.nowcasts))
            ends = [len(times) - horizon * (id(item) in early) for item in items]
            columns[self.time_column] = times[
                np.arange(len(each)) + (ends - np.cumsum(lengths))[each]
            ]
        columns["target"] = _spread([item.target for item in items], each)
        if any(item.scale != "level" for item in items):
            columns = beside(columns, {"scale": _spread([item.scale for item in items], each)})
        columns["mean"] = joined(item.mean for item in items)
        for level in first.quantiles:
            columns[level] = joined(item.quantiles[level] for item in items)
        for at in first.exceeds:
            columns[f"P(>{at})"] = joined(item.exceeds[at] for item in items)
        for name in dict.fromkeys(name for item in items for name in item.components):
            columns[f"from {name}"] = joined(item.component(name) for item in items)
        for n in range(len(first.paths)):
            columns[f"path {n + 1}"] = joined(item.paths[n] for item in items)
        return pd.DataFrame(columns, copy=False)


@dataclass(frozen=True)
class Forecast:
    """An answer, with its periods as timestamps."""

    answer: Answer
    times: "pd.Index[Any]"

    def frame(self) -> pd.DataFrame:
        return self.answer.frame(self.times)


def _spread(labels: list[Any], each: Ints) -> Any:
    """A column. pandas is slow to find out that it is text."""
    if all(isinstance(one, str) for one in labels):
        return pd.array(np.array(labels, object)[each], _TEXT)
    return pd.Index(labels)[each]


def beside(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    """The user's columns and then an answer's, of which a namesake gets an underscore."""
    return theirs | {name + "_" * (name in theirs): values for name, values in ours.items()}


def stacked(parts: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The columns of several parts of a table. In each, a single value fills its column."""
    columns: dict[str, list[Any]] = {}
    for part in parts:
        length = max(len(cells) for cells in part.values() if isinstance(cells, list))
        for name, cells in part.items():
            columns.setdefault(name, []).extend(
                cells if isinstance(cells, list) else [cells] * length
            )
    return columns


def quantiles_of(draws: Floats, levels: list[float]) -> Floats:
    """(level, ...) of (..., draw): `np.quantile`, whose partition is far slower than a sort."""
    ordered, last = np.moveaxis(np.sort(draws), -1, 0), draws.shape[-1] - 1
    share, below = np.modf(np.array(levels) * last)
    low, high = (ordered[at.clip(max=last).astype(int)] for at in (below, below + 1))
    return np.asarray(low + ((high - low).T * share).T)


@lru_cache(maxsize=4096)
def label(level: float) -> str:
    return np.format_float_positional(level + 0.0, 12, fractional=False, trim="-")
