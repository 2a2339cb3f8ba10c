"""The one way to forecast: from draws of the parameters and the last state, simulate forward.

A fitted series, fresh history and a new member differ only in where the draws come from.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posterity_models import inputs, limits
from posterity_models.arrays import Floats, Ints
from posterity_models.components import Window
from posterity_models.components.trend import fading
from posterity_models.draws import DRAWS, key_for
from posterity_models.kernels import forward
from posterity_models.kernels.forward import Loadings, Shocks, Start
from posterity_models.kernels.restoring import restored
from posterity_models.paths import Paths, apportioned
from posterity_models.regression.design import Quirks, System
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series
from posterity_models.timeline import interpolated
from posterity_models.var import regressors

SHOCKS = ("noise", "level", "slope", "ar")  # Those that members can share.
_KINDS = {name: kind for kind, name in enumerate(SHOCKS)} | {"stationary trend": SHOCKS.index("ar")}
_POOLED_MEMORY = 24  # A pooled drift rests on at least so many periods, however short the series.


class Draws(NamedTuple):
    """Each (chain, draw, ...) or (draw, ...), in the kernels' units."""

    sigma: Floats
    r2: Floats
    log_variance: Floats
    persistence: Floats
    state: Floats  # of the period after the last row that was used

    def at(self, positions: Ints) -> "Draws":
        return Draws(*(array.take(positions, axis=0) for array in self))


class Shared(NamedTuple):
    """What ties a member's paths to those of the rest of its fleet."""

    keys: list[int]
    """Of the sources of shocks that it shares."""
    weights: Floats
    """(`SHOCKS`, source), with its own source first."""
    moves: Floats | None
    """(time, path): the fleet index less its last value, from that period to the horizon's end."""


@dataclass(frozen=True)
class Outlook:
    spec: Spec
    schema: Schema
    system: System
    series: Series
    quirks: Quirks
    anchor: int
    """The last period that informs the draws."""
    draws: Draws
    floor: float | None
    notes: list[str]
    aligned: bool = False
    """Draw n goes with draw n of other members, so the order must stay."""

    def paths(
        self,
        future: Rows | None,
        origin: int,
        horizon: int,
        shared: Shared | None = None,
        split: bool = False,
    ) -> tuple[Paths, list[str]]:
        """Joint paths from `origin` on, with `split` their components too, and notes."""
        system, draws = self.system, self.draws
        loadings, target, notes = self._ahead(future, origin, horizon)
        start, shocks = self._start(), Shocks(np.array([self._key]), self._kinds)
        if shared:
            shocks = Shocks(
                np.array([self._key, *shared.keys]), self._kinds, shared.weights, horizon
            )
            if system.design.trend.terms and not self.aligned:
                # Members that share a rise in level also share draws that are heading up.
                start.order[forward.ranking(shocks.keys, shared.weights[1], DRAWS).argsort()] = (
                    self._rising
                )
        limits.TERMS.check(len(system.components) * horizon * split)
        terms = np.zeros((len(system.components), horizon * split, 2 * DRAWS))
        paths = forward.simulate(start, system.dynamics, loadings, target, shocks, terms)
        paths = paths[-horizon - 1 :]
        if (common := system.design.common) and shared and shared.moves is not None:
            # Its coefficient is the last state. Moves up to the anchor are in the level already.
            added = shared.moves[-len(paths) :] - shared.moves[max(self.anchor - common.end, 0)]
            added *= np.tile(draws.state[start.order, -1] / common.sd, 2)
            paths += added
            terms[-1] += added[len(added) - terms.shape[1] :]
        components = {}
        if split:
            named = dict(zip(system.components, terms, strict=True))
            named["noise"] = paths[-horizon:] - terms.sum(axis=0)
            components = apportioned(named, self._restore)
        values = from_origin(self._restore(paths), self.series, origin, horizon)
        return Paths(values, components), self.notes + notes

    @cached_property
    def _key(self) -> int:
        return key_for(self.spec, self.series.key, "paths")

    @cached_property
    def _nowhere(self) -> Ints:
        return np.full(len(self.system.states), -1)

    @cached_property
    def _kinds(self) -> Ints:
        kinds, own = self._nowhere.copy(), self.system.design.trend.states()
        kinds[: len(own)] = [_KINDS.get(state.name, -1) for state in own]
        return kinds

    @cached_property
    def _rising(self) -> Ints:
        """The draws in the order of where their trend is heading."""
        weights = [4 if state.slope else 1 for state in self.system.design.trend.states()]
        return np.argsort(self.draws.state[:, : len(weights)] @ weights)

    def _start(self) -> Start:
        draws, design = self.draws, self.system.design
        fields = draws.state, np.exp(draws.log_variance), draws.persistence, np.arange(DRAWS)
        if "drift" not in design.trend.terms:
            return Start(*fields)
        seen = max(self.anchor - self.series.start + 1, _POOLED_MEMORY if design.pooled else 4)
        return Start(*fields, design.trend.terms.index("drift"), fading(seen))

    def _ahead(
        self, future: Rows | None, origin: int, horizon: int
    ) -> tuple[Loadings, Floats, list[str]]:
        """The loadings after the anchor, the target from the rows that they read on, and notes."""
        system, own, lookback = self.system, self.system.design.regressors, self.system.lookback
        first, count = self.anchor + 1 - lookback, origin + horizon - self.anchor
        layout = system.lags, system.groups, system.cycles
        if future is None and not own and not lookback:  # Only the periods matter.
            nothing = np.full(count, np.nan)
            known = system.loadings(
                Window(system.calendar, np.arange(first, first + count), nothing, nothing)
            )
            return Loadings(known, *layout, self._nowhere), nothing, []
        ahead, notes = inputs.with_future(
            own, self.schema, self.series, future, first, origin, horizon
        )
        inputs.check_domains(self.spec.model, self.schema, ahead)
        window = system.window(ahead, self.quirks)
        known = system.loadings(window)[lookback:]
        if lookback:
            known[:, system.lags > 0] = 1
            window.target[:lookback] = interpolated(window.target[:lookback])
        drawn, remarks = regressors.loadings(
            self.spec, self.schema, self.series, future, ahead, own
        )
        if not drawn:
            return Loadings(known, *layout, self._nowhere), window.target, notes + remarks
        places = self._nowhere.copy()
        places[system.states.index(own[0].states()[0]) + np.array(list(drawn))] = range(len(drawn))
        paths = np.array([values[lookback:] for values in drawn.values()])
        return Loadings(known, *layout, places, paths), window.target, notes + remarks

    def _restore(self, values: Floats) -> Floats:
        """In place."""
        scale, floor = self.system.design.scale, -np.inf if self.floor is None else self.floor
        return restored(values, scale.transform, scale.unit, scale.center, floor)


def from_origin(paths: Floats, series: Series, origin: int, horizon: int) -> Floats:
    """The last rows of (time, path), after the origin's, which is overwritten if it was observed.

    A new member that starts later is 0 there.
    """
    paths, row = paths[-horizon - 1 :], origin - series.start
    if row < 0:
        paths[0] = 0
    elif row < len(series.target) and not np.isnan(series.target[row]):
        paths[0] = series.target[row]
    return paths
