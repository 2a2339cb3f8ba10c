"""A VAR's forecast, by target and in the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from posterity_models import inputs, limits
from posterity_models.arrays import Floats
from posterity_models.draws import seed_for
from posterity_models.errors import InputError
from posterity_models.kernels.restoring import restored
from posterity_models.paths import Paths, apportioned
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series
from posterity_models.timeline import between, listed, reached, steps_of
from posterity_models.var import decomposition, regressors
from posterity_models.var.process import Process
from posterity_models.var.projection import Projection, first_step
from posterity_models.var.stationarity import Treatment

_NOTED = 4  # An outlier is mentioned for so many periods.


@dataclass(frozen=True)
class VarOutlook:
    spec: Spec
    schema: Schema
    series: Series
    process: Process
    notes: list[str]

    def paths(
        self, future: Rows | None, origin: int, horizon: int, split: bool = False
    ) -> tuple[dict[str, Paths], list[str]]:
        """By target. Each begins at its last observation, so its blanks up to `origin` follow."""
        design, schema, series = self.process.design, self.schema, self.series
        last, first = reached(future, origin), first_step(self.process, series)
        reach = max(horizon, last - origin)
        limits.JOINT.check(reach * design.count)
        ahead, notes = inputs.with_future(
            design.regressors, schema, series, future, first, origin, reach
        )
        inputs.check_domains(self.spec.model, schema, ahead)
        self._check_conditions(between(ahead, origin + 1, last))
        robust = self.spec.model.outliers == "auto"
        projection = Projection(self.process, schema.calendar, ahead, origin, robust)
        drawn, remarks = regressors.loadings(
            self.spec, schema, series, future, ahead, design.regressors
        )
        cells = projection.paths(np.random.default_rng(seed_for(self.spec, series.key)), drawn)
        terms = decomposition.terms(projection, schema.targets, drawn, cells) if split else {}

        paths = {}
        for k, (name, treatment) in enumerate(zip(schema.targets, design.treatments, strict=True)):
            restore = partial(self._restore, treatment)
            seen = steps_of(series)[~np.isnan(series.target[:, k])][-1]
            given = ahead.target[seen - first :, k]
            values = np.empty((len(given), cells.shape[2]))
            values[-len(cells) :] = cells[-len(given) :, k]
            restore(values[-len(cells) :])
            values[~np.isnan(given)] = given[~np.isnan(given), None]
            own = {term: parts[:horizon, k] for term, parts in terms.items()}
            components = apportioned(own, restore) if split else {}
            paths[name] = Paths(values[: origin + horizon + 1 - seen], components)
        return paths, [*self.notes, *notes, *remarks, *self._outliers(projection)]

    def _restore(self, treatment: Treatment, levels: Floats) -> Floats:
        """In place."""
        floor = -np.inf if isinstance(self.spec.model.floor, str) else self.spec.model.floor
        return restored(levels, treatment.transform, treatment.unit, treatment.center, floor)

    def _check_conditions(self, conditioned: Series) -> None:
        for one in self.process.design.regressors:
            unknown = steps_of(conditioned)[np.isnan(conditioned.regressors[:, one.column])]
            if one.options.future == "model" and len(unknown):
                raise InputError(
                    f"The simulated {one.name} cannot respond to conditions on the targets. Give "
                    f"its values at {listed(self.schema.calendar, unknown)}, or make it a target."
                )

    def _outliers(self, projection: Projection) -> Iterator[str]:
        steps, calendar, origin = projection.outliers, self.schema.calendar, projection.origin
        if len(recent := steps[(origin - _NOTED < steps) & (steps <= origin)]):
            yield (
                f"The outliers at {listed(calendar, recent)} shift the levels but do not act as "
                "lags. As they may pass or grow, the forecast is wider."
            )
        if len(odd := steps[steps > origin]):
            yield (
                f"The conditions at {listed(calendar, odd)} lie far outside what the model "
                "expects, so it extrapolates. They are read as levels, in the table's units."
            )
