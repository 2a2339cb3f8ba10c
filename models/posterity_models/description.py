"""What was read, and what `auto` chose, for people to look at."""

from typing import Self

import numpy as np

from posterity_models.regression import choices
from posterity_models.regression.design import Quirks, System
from posterity_models.regression.notes import data_notes, quirk_notes
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import last_step
from posterity_models.value import Value


class MemberDescription(Value):
    series: dict[str, str | int]
    start: str | int
    end: str | int
    observed: int
    unobserved: int
    transform: str
    floor: float | None
    trend: tuple[str, ...]
    seasons: tuple[str, ...]
    lags: tuple[int, ...]
    regressors: tuple[str, ...]
    holidays: tuple[str, ...]
    outliers: tuple[str | int, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, spec: ModelSpec, schema: Schema, series: Series, system: System, quirks: Quirks
    ) -> Self:
        design, calendar = system.design, schema.calendar
        start, end = calendar.labels([series.start, last_step(series)])
        unobserved = int(np.isnan(series.target).sum())
        return cls(
            series=schema.key_record(series.key),
            start=start,
            end=end,
            observed=len(series.target) - unobserved,
            unobserved=unobserved,
            transform=design.scale.transform,
            floor=choices.floor(spec, series),
            trend=design.trend.terms,
            seasons=tuple(season.name for season in design.seasons),
            lags=design.lags.lags if design.lags else (),
            regressors=tuple(regressor.name for regressor in design.regressors),
            holidays=design.holidays.names if design.holidays else (),
            outliers=tuple(calendar.labels(quirks.outliers)),
            notes=(*data_notes(spec, system, series), *quirk_notes(system, series, quirks)),
        )


class Description(Value):
    frequency: str
    time: str
    target: str
    keys: tuple[str, ...]
    notes: tuple[str, ...]
    members: tuple[MemberDescription, ...]
