"""What was read, and what `auto` chose, for people to look at."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import last_step
from posterity_models.value import Value

if TYPE_CHECKING:  # A client reads descriptions, and does not wait for the kernels' import.
    from posterity_models.regression.design import Design, Quirks
    from posterity_models.var.settled import Settled

_COUNTS = "Its counts get a negative binomial model, with no season or regressor."
_EXACT = "It shows no noise, so it is fitted apart from the other series."
_SHORT = "It is short, so its forecast leans on the other series."
_SHORT_BELOW = 8


class TargetDescription(Value):
    """How a VAR makes one of its targets stationary."""

    name: str
    transform: str
    difference: int
    persistent: bool

    def __str__(self) -> str:
        steps = [self.transform] * (self.transform != "none")
        steps.append(("level", "change", "second difference")[self.difference])
        return f"{self.name} ({' '.join(steps)}{', persistent' * self.persistent})"


class MemberDescription(Value):
    series: dict[str, str | int]
    start: str | int
    end: str | int
    observed: int
    unobserved: int
    model: Literal["regression", "counts", "var"]
    targets: tuple[TargetDescription, ...] = ()
    transform: str | None = "none"
    floor: float | None = 0
    trend: tuple[str, ...] = ()
    seasons: tuple[str, ...] = ()
    lags: tuple[int, ...] = ()
    regressors: tuple[str, ...] = ()
    holidays: tuple[str, ...] = ()
    outliers: tuple[str | int, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of_counts(cls, schema: Schema, series: Series) -> Self:
        note = _COUNTS if np.nanmax(series.target) else "It is always zero, and so is its forecast."
        return cls(**_extent(schema, series), model="counts", notes=(note,))

    @classmethod
    def of_var(cls, spec: ModelSpec, settled: "Settled") -> Self:
        schema, design = settled.schema, settled.design
        shown = set(TargetDescription.model_fields)
        return cls(
            **_extent(schema, settled.series),
            model="var",
            targets=tuple(
                TargetDescription(name=name, **treatment.model_dump(include=shown))
                for name, treatment in zip(schema.targets, design.treatments, strict=True)
            ),
            transform=None,
            floor=None if isinstance(spec.floor, str) else spec.floor,
            seasons=tuple(season.name for season in design.seasons),
            lags=tuple(range(1, design.lags + 1)),
            regressors=tuple(regressor.name for regressor in design.regressors),
            holidays=design.holidays.names if design.holidays else (),
            outliers=tuple(schema.calendar.labels(settled.outliers)),
            notes=tuple(settled.notes()),
        )

    @classmethod
    def of(
        cls,
        spec: ModelSpec,
        schema: Schema,
        series: Series,
        design: "Design",
        quirks: "Quirks",
        apart: bool = False,
    ) -> Self:
        from posterity_models.regression import choices
        from posterity_models.regression.design import System
        from posterity_models.regression.notes import data_notes, quirk_notes

        system, extent = System(design, schema.calendar), _extent(schema, series)
        notes = [*data_notes(spec, system, series), *quirk_notes(system, series, quirks)]
        notes += [_EXACT] * apart + [_SHORT] * bool(
            design.pooled and extent["observed"] < _SHORT_BELOW
        )
        return cls(
            **extent,
            model="regression",
            transform=design.scale.transform,
            floor=choices.floor(spec, series.target),
            trend=design.trend.terms,
            seasons=tuple(season.name for season in design.seasons),
            lags=design.lags.lags if design.lags else (),
            regressors=tuple(regressor.name for regressor in design.regressors),
            holidays=design.holidays.names if design.holidays else (),
            outliers=tuple(schema.calendar.labels(quirks.outliers)),
            notes=tuple(notes),
        )


class Description(Value):
    frequency: str
    time: str
    target: str
    keys: tuple[str, ...]
    groups: tuple[str, ...]
    notes: tuple[str, ...]
    members: tuple[MemberDescription, ...]


def _extent(schema: Schema, series: Series) -> dict[str, Any]:
    start, end = schema.calendar.labels([series.start, last_step(series)])
    unobserved = int(np.isnan(series.target).sum())
    return {
        "series": schema.key_record(series.key),
        "start": start,
        "end": end,
        "observed": series.target.size - unobserved,
        "unobserved": unobserved,
    }
