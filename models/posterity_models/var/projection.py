"""A VAR's paths from a series' latest rows, through all that is known of them and of the future."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posterity_models import limits
from posterity_models.arrays import Floats, Ints
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import held, interpolated, steps_of
from posterity_models.var.outliers import Excess, excess
from posterity_models.var.process import Process

_RECENT = 8  # Periods, beyond twice the memory, in which outliers are looked for.


def first_step(process: Process, series: Series) -> int:
    """Where the rows of a `Projection` of this series begin."""
    memory, missing = process.design.memory, np.isnan(series.target)
    earlier = missing[: max(len(missing) - _RECENT - 2 * memory, memory)]
    return series.start + process.anchor(earlier) + 1 - process.design.lookback


@dataclass(frozen=True)
class Projection:
    process: Process
    calendar: Calendar
    ahead: Series
    """From `first_step` on. Targets after the origin are conditions."""
    origin: int
    robust: bool

    @property
    def now(self) -> int:
        """The origin's row."""
        return self.origin - int(self._steps[0])

    @property
    def outliers(self) -> Ints:
        return np.asarray(self._steps[self._excess.outlying])

    def paths(self, rng: np.random.Generator, drawn: dict[int, Floats] | None = None) -> Floats:
        """(time, target, path), from the last row on that needs none, to the end.

        `drawn` holds the loadings that differ by path.
        """
        process, (_, offsets, doubt) = self.process, self._excess
        anchor = process.anchor(np.isnan(self._levels[: self.now + 1]))
        start, after = anchor + 1 - process.design.memory, slice(anchor + 1, None)
        limits.JOINT.check(self._levels[after].size)
        unsure = rng.standard_normal(len(process.root))
        cells = process.paths((self._levels - offsets)[start:], self.exogenous(drawn)[after], rng)
        if self._excess.outlying.any():
            cells += offsets[after, :, None] + doubt[after, :, None] * np.append(unsure, -unsure)
        return cells

    def exogenous(self, drawn: dict[int, Floats] | None = None) -> Floats:
        """(time, column), or (time, column, path). An unknown regressor stays at its last value."""
        if not drawn:
            return self._exogenous
        loadings = self._loadings[..., None].repeat(2 * len(self.process.root), axis=2)
        loadings[:, list(drawn)] = np.stack(list(drawn.values()), axis=1)
        return self.process.design.exogenous(loadings)[self._spare :]

    def start(self, cells: Floats) -> tuple[Floats, Floats]:
        """The memory at the origin, with its nowcasts' means, as lags; and the lasting offsets."""
        levels, offsets = self._levels.copy(), self._excess.offsets
        levels[-len(cells) :] = cells.mean(axis=2)
        lagged = interpolated(levels - offsets)
        return lagged[: self.now + 1][-self.process.design.memory :], offsets[-1]

    @property
    def _spare(self) -> int:
        """The first rows, which only the regressors' lags and differences read."""
        return self.process.design.lookback - self.process.design.memory

    @cached_property
    def _steps(self) -> Ints:
        return steps_of(self.ahead)[self._spare :]

    @cached_property
    def _levels(self) -> Floats:
        return self.process.design.levels(self.ahead)[self._spare :]

    @cached_property
    def _loadings(self) -> Floats:
        filled = replace(self.ahead, regressors=held(self.ahead.regressors))
        return self.process.design.loadings(self.calendar, filled)

    @cached_property
    def _exogenous(self) -> Floats:
        return self.process.design.exogenous(self._loadings)[self._spare :]

    @cached_property
    def _excess(self) -> Excess:
        """A row is not judged if its regressors are unknown, or the start was guessed."""
        design, levels = self.process.design, self._levels
        judged = np.ones(len(levels), bool)
        if np.isnan(self.ahead.regressors).any():
            judged = ~design.unknown(design.loadings(self.calendar, self.ahead))[self._spare :]
        judged[: self.now + 1] &= self.robust
        judged[: 2 * design.memory] &= not np.isnan(levels[: design.memory]).any()
        return excess(self.process, levels, self._exogenous, judged, self.now)
