"""What is decided about a VAR before sampling, and what the user is told of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from posterity_models import inputs
from posterity_models.arrays import Flags, Ints
from posterity_models.errors import InputError
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import last_step, listed, steps_of
from posterity_models.var import choices
from posterity_models.var.design import Design
from posterity_models.var.pilot import Pilot

_LEAST_EIGENVALUE = 1e-3  # Of the errors' correlations.


@dataclass(frozen=True)
class Settled:
    schema: Schema
    series: Series
    design: Design
    pilot: Pilot

    @classmethod
    def found(cls, spec: ModelSpec, schema: Schema, series: Series) -> Self:
        inputs.check_domains(spec, schema, series)
        design = choices.choose(spec, schema, series)
        inputs.check_domains(choices.settled(spec, schema, design), schema, series)
        return cls.of(spec, schema, series, design)

    @classmethod
    def of(cls, spec: ModelSpec, schema: Schema, series: Series, design: Design) -> Self:
        loadings, robust = design.loadings(schema.calendar, series), spec.outliers == "auto"
        columns = design.levels(series), design.exogenous(loadings)
        pilot = Pilot.of(design, *columns, robust, design.unknown(loadings))
        return cls(schema, series, design, pilot)

    def check_shocks(self) -> None:
        """Refuse targets of which one is a sum of others, as their errors have no density.

        It need hold only up to rounding, and in levels, if the rows are enough to fit those.
        """
        design, loadings = self.design, self.design.loadings(self.schema.calendar, self.series)
        table = design.table(design.levels(self.series), design.exogenous(loadings))
        columns, errors = np.hsplit(table[~np.isnan(table).any(axis=1)], [-design.count])
        if len(errors) < 2 * design.count + 5:
            return
        lagged = design.count * design.lags  # The constant follows those.
        columns = columns[
            :, 0 if len(errors) > 2 * (lagged + design.count) else lagged : lagged + 1
        ]
        errors = errors - columns @ np.linalg.lstsq(columns, errors, rcond=1e-6)[0]
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.corrcoef(errors.T)))
        if not sizes[0] > _LEAST_EIGENVALUE:
            names = np.array(self.schema.targets)[np.abs(directions[:, 0]) > 0.01]
            raise InputError(
                f"{', '.join(names)}: one of these targets is a sum or a multiple of the others, "
                "or very nearly. Leave it out of data.target."
            )

    @property
    def outliers(self) -> Ints:
        return self._steps(self.pilot.outliers)

    def notes(self) -> Iterator[str]:
        schema, series, design, calendar = (
            self.schema,
            self.series,
            self.design,
            self.schema.calendar,
        )
        for name, values in zip(schema.targets, series.target.T, strict=True):
            if schema.codes.get(name, 0) > 3 and np.nanmin(values) <= 0:
                yield f"{name} is not always positive, so its code's logarithm is not taken."
            if (end := steps_of(series)[~np.isnan(values)][-1]) < last_step(series):
                yield f"{name} ends at {listed(calendar, [end])}. Forecasts nowcast the rest."
        if len(unused := self._steps(self.pilot.weights == 0)):
            yield (
                "The parameters are not estimated from rows that lack a regressor, read a long "
                f"gap or reach beyond a target's ends: {listed(calendar, unused)}."
            )
        if len(self.outliers):
            yield f"Outlying periods count for little: {listed(calendar, self.outliers)}."
        if np.ptp(sds := np.sqrt(self.pilot.volatility)):
            yield (
                f"Shocks have been {sds.min():.1f} to {sds.max():.1f} times their present size. "
                "Volatile periods weigh less, and forecasts take the present size."
            )
        kept = {regressor.name for regressor in design.regressors}
        for name in schema.regressors:
            if name not in kept:
                yield f"{name} is constant or has no values in the history, so it is left out."

    def _steps(self, rows: Flags) -> Ints:
        return steps_of(self.series)[self.design.memory :][rows]
