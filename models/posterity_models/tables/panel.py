"""From a data frame to checked series on one calendar."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from posterity_models.spec import Spec
from posterity_models.tables.calendar import DAY, Calendar, Floats, recount
from posterity_models.tables.schema import Schema


@dataclass(frozen=True)
class Series:
    key: tuple[str, ...]
    start: int
    target: Floats
    regressors: Floats


@dataclass(frozen=True)
class Panel:
    schema: Schema
    series: tuple[Series, ...]
    notes: tuple[str, ...]

    def digest(self) -> str:
        parts = (s.target.tobytes() + s.regressors.tobytes() for s in self.series)
        return hashlib.sha256(b"".join(parts)).hexdigest()


def select(frame: pd.DataFrame, spec: Spec) -> list[dict[str, Any]]:
    """The columns of a history or future table that the spec uses, as JSON-safe records."""
    data = spec.data
    names = {data.time, data.target, *(data.series or ["unique_id"]), *spec.model.regressors}
    return [{str(k): v for k, v in r.items() if k in names} for r in frame.to_dict("records")]


def read_panel(frame: pd.DataFrame, spec: Spec) -> Panel:
    data = spec.data
    time = frame[data.time].astype(str)
    if time.str.isdigit().all():
        calendar = Calendar(unit="integer")
    else:
        ticks = np.unique(time.to_numpy(str).astype("M8[us]").view(np.int64))
        gap = int(np.diff(ticks).min())
        if gap >= 28 * DAY:
            months = recount(ticks, "us", "M")
            stride = int(np.diff(months).min())
            calendar = Calendar(unit="month", stride=stride, offset=months[0] % stride)
        elif gap >= DAY:
            calendar = Calendar(unit="day", stride=gap // DAY, offset=ticks[0] % gap // DAY)
        else:
            calendar = Calendar(unit="microsecond", stride=gap)
    keys = data.series or (("unique_id",) if "unique_id" in frame else ())
    schema = Schema(
        time=data.time,
        target=data.target,
        keys=keys,
        regressors=tuple(spec.model.regressors),
        calendar=calendar,
    )
    series = []
    for key, rows in sorted(
        schema.rows(select(frame.assign(**{data.time: time}), spec), "history").items()
    ):
        at = rows.steps - rows.steps[0]
        values = np.full((at[-1] + 1, 1 + len(schema.regressors)), np.nan)
        values[at] = np.column_stack([rows.target, rows.regressors])
        series.append(Series(key, int(rows.steps[0]), values[:, 0].copy(), values[:, 1:].copy()))
    return Panel(schema, tuple(series), ())
