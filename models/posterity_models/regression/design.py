"""A series' components, with every `auto` settled, and the linear system that they add up to."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from pydantic import Field

from posterity_models import transforms
from posterity_models.arrays import Floats, Ints
from posterity_models.components import Component, Part, Persistence, State, Window
from posterity_models.components.fleet_index import NAME as INDEX
from posterity_models.components.fleet_index import FleetIndex
from posterity_models.components.lags import Lags
from posterity_models.components.moving_average import MovingAverage
from posterity_models.components.regressor import Regressor
from posterity_models.components.season import Season
from posterity_models.components.special_days import Holidays, Peaks
from posterity_models.components.trend import Trend
from posterity_models.kernels.lanes import padded
from posterity_models.kernels.system import Dynamics, Rows
from posterity_models.spec.model import Transform
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import interpolated, steps_of
from posterity_models.value import Value

NOISE = Part("residual", "noise")
_GUESSED_LAG = 2.0  # Added to the noise multiplier.
_KEPT_PERIODS = 3_000


class Scale(Value):
    """The kernels see (transform(y) − center) / unit."""

    transform: Transform
    center: float
    unit: float
    sd: float
    """Of the series in those units."""
    least_noise: float
    """A noise sd that is always there. It keeps the posterior proper when the data are exact."""

    def standardise(self, target: Floats) -> Floats:
        return transforms.standardise(
            transforms.forward(self.transform, target), self.center, self.unit
        )

    def restore(self, values: Floats) -> Floats:
        return transforms.backward(self.transform, values * self.unit + self.center)


class Design(Value):
    scale: Scale
    trend: Trend
    seasons: tuple[Season, ...]
    lags: Lags | None
    ma: MovingAverage | None
    regressors: tuple[Regressor, ...]
    holidays: Holidays | None
    peaks: Peaks | None
    common: FleetIndex | None = None
    pooled: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """By state: the mean that its population suggests, and the variance of that suggestion."""

    @property
    def components(self) -> dict[str, Component]:
        """By the name that reports give them."""
        named: dict[str, Component | None] = {
            "trend": self.trend,
            **{f"season {season.name}": season for season in self.seasons},
            **{f"regressor {regressor.name}": regressor for regressor in self.regressors},
            "lags": self.lags,
            "ma": self.ma,
            "holidays": self.holidays,
            "peaks": self.peaks,
            INDEX: self.common,
        }
        return {name: component for name, component in named.items() if component}


@dataclass(frozen=True)
class Quirks:
    """What sets some periods of a series apart from the rest."""

    outliers: tuple[int, ...] = ()
    """Periods that count as unobserved."""
    shifts: tuple[tuple[int, float], ...] = ()
    """Periods where the level may jump, each with the sd of its jump on the transformed scale."""
    peaks: tuple[str, ...] = ()
    """Dates that stand out every year."""
    doubt: tuple[tuple[str, float], ...] = ()
    """By part: what an unknown regressor adds to its row's noise multiplier."""

    def masked(self, step: int) -> Self:
        return replace(self, outliers=tuple(sorted([*self.outliers, step])))

    def shifted(self, step: int, sd: float) -> Self:
        return replace(self, shifts=tuple(sorted([*self.shifts, (step, sd)])))

    def without(self, steps: set[int]) -> Self:
        return replace(
            self,
            outliers=tuple(step for step in self.outliers if step not in steps),
            shifts=tuple(shift for shift in self.shifts if shift[0] not in steps),
        )


@dataclass(frozen=True)
class System:
    design: Design
    calendar: Calendar

    @cached_property
    def components(self) -> dict[str, Component]:
        return self.design.components

    @cached_property
    def states(self) -> list[State]:
        return [state for component in self.components.values() for state in component.states()]

    @cached_property
    def groups(self) -> Ints:
        """Each state's position among the components."""
        counts = [len(component.states()) for component in self.components.values()]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def cycles(self) -> Ints:
        """(season, 2): the first and one past the last state of each."""
        seasons = [n for n, one in enumerate(self.components.values()) if isinstance(one, Season)]
        return np.searchsorted(self.groups, np.add.outer(seasons, [0, 1]))

    @cached_property
    def parts(self) -> list[Part]:
        """The noise first, then the rest of σ², the signal and the lags, as the priors expect."""
        claims = [claim[0] for s in self.states for claim in (s.first, s.step) if claim]
        order = ("residual", "signal", "lags").index
        return sorted(dict.fromkeys([NOISE, *claims]), key=lambda part: order(part.budget))

    @cached_property
    def persistences(self) -> list[Persistence]:
        """The φ, then the θ."""
        phi = dict.fromkeys(state.persistence for state in self.states if state.persistence)
        return [*phi, *(Persistence("ma", state.name) for state in self.states if state.averaged)]

    def split(self, persistence: Floats) -> list[Floats]:
        """The φ and the θ of (..., persistence)."""
        return np.split(persistence, [len(self.persistences) - len(self.dynamics.averaged)], -1)

    @cached_property
    def lags(self) -> Ints:
        return np.array([state.lag for state in self.states], np.int64)

    @cached_property
    def lookback(self) -> int:
        """How many earlier periods a row's loadings read."""
        lags = [lag for regressor in self.design.regressors for lag in regressor.options.lags]
        return max([*lags, *self.lags.tolist()])

    @cached_property
    def static(self) -> bool:
        """Whether every state is a constant coefficient."""
        return not any(state.step or state.persistence or state.averaged for state in self.states)

    @cached_property
    def dynamics(self) -> Dynamics:
        first, step = np.zeros((2, len(self.states), len(self.parts)))
        for k, state in enumerate(self.states):
            for weights, claim in ((first, state.first), (step, state.step)):
                if claim:
                    weights[k, self.parts.index(claim[0])] = claim[1]
        wide = 100 + 25 * self.design.scale.sd**2
        which = [
            self.persistences.index(state.persistence) if state.persistence else -1
            for state in self.states
        ]
        start = [self.design.pooled.get(s.name, (0.0, wide * s.diffuse)) for s in self.states]
        mean, diffuse = np.array(start).T.copy()
        return Dynamics(
            first,
            step,
            diffuse=diffuse,
            persistence=np.array(which, np.int64),
            slopes=np.flatnonzero([state.slope for state in self.states]),
            mean=mean,
            averaged=np.flatnonzero([state.averaged for state in self.states]),
        )

    def window(self, series: Series, quirks: Quirks) -> Window:
        steps = steps_of(series)
        target = self.design.scale.standardise(series.target)
        for step in quirks.outliers:
            if 0 <= step - series.start < len(target):
                target[step - series.start] = np.nan
        return Window(self.calendar, steps, target, series.regressors)

    def loadings(self, window: Window) -> Floats:
        first, count = int(window.steps[0]) if len(window.steps) else 0, len(window.steps)
        blocks = [
            _kept(dated, first, count)
            if dated and 0 < count <= _KEPT_PERIODS
            else one.loadings(window)
            for one, dated in self._dated
        ]
        return np.concatenate(blocks, axis=1)

    @cached_property
    def _dated(self) -> list[tuple[Component, "_Dated | None"]]:
        kinds, calendar = (Trend, Season, Holidays, Peaks), self.calendar
        return [
            (
                one,
                _Dated(one.model_dump_json() + calendar.model_dump_json(), one, calendar)
                if isinstance(one, kinds)
                else None,
            )
            for one in self.components.values()
        ]

    def rows(self, series: Series, quirks: Quirks) -> Rows:
        """An unknown regressor is put at its mean, and its row trusted less.

        A row with an unobserved lag is left out. But a moving state would then miss the news, so
        there the lag is interpolated, and the row trusted less.
        """
        window, count = self.window(series, quirks), len(self.states)
        loadings = np.zeros((len(window.steps), padded(count)))
        loadings[:, :count] = self.loadings(window)
        unknown, lagged = np.isnan(loadings[:, :count]), np.flatnonzero(self.lags)
        doubt = dict(quirks.doubt)
        noise = 1 + unknown @ (self.dynamics.first @ [doubt.get(p.name, 0.0) for p in self.parts])
        if self.design.lags and not self.static:
            filled = replace(window, target=interpolated(window.target))
            loadings[:, lagged] = self.design.lags.loadings(filled)
            noise += _GUESSED_LAG * unknown[:, lagged].any(axis=1)
        noise[np.isnan(window.target) | np.isnan(loadings[:, lagged]).any(axis=1)] = np.inf
        common = self.design.common
        jumps = common.unseen(window.steps) if common else np.zeros(len(noise))
        if "level" in self.design.trend.terms:
            for step, sd in quirks.shifts:
                jumps[window.steps == step] += round(sd / self.design.scale.unit, 4) ** 2
        return Rows(np.nan_to_num(window.target), np.nan_to_num(loadings), noise, jumps)


@dataclass(frozen=True)
class _Dated:
    """A component whose loadings follow from the periods alone."""

    text: str
    component: Component = field(compare=False)
    calendar: Calendar = field(compare=False)


@lru_cache(maxsize=64)
def _kept(dated: _Dated, first: int, count: int) -> Floats:
    """A fleet's members have these in common, and so do the requests to one model."""
    steps, nothing = first + np.arange(count), np.empty((count, 0))
    return dated.component.loadings(Window(dated.calendar, steps, nothing, nothing))
