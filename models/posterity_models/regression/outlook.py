"""The one way to forecast: from draws of the parameters and the last state, simulate forward.

A fitted series, fresh history and a new member differ only in where the draws come from.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posterity_models import inputs, limits
from posterity_models.arrays import Floats, Ints
from posterity_models.components.trend import fading
from posterity_models.draws import DRAWS, seed_for
from posterity_models.kernels import simulation
from posterity_models.kernels.system import transitions
from posterity_models.paths import Paths, apportioned
from posterity_models.regression.design import Quirks, System
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series
from posterity_models.timeline import between, interpolated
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
        return Draws(*(array[positions] for array in self))


class Shared(NamedTuple):
    """What ties a member's paths to those of the rest of its fleet."""

    shocks: Floats
    """(1 + horizon, `SHOCKS`, draw). The first row ranks the draws by where they are heading."""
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
        system, draws, first = self.system, self.draws, self.anchor + 1 - self.system.lookback
        ahead, notes = inputs.with_future(
            system.design.regressors, self.schema, self.series, future, first, origin, horizon
        )
        inputs.check_domains(self.spec.model, self.schema, ahead)
        window = system.window(ahead, self.quirks)
        loadings = system.loadings(window)[system.lookback :]
        loadings[:, system.lags > 0] = 1
        window.target[: system.lookback] = interpolated(window.target[: system.lookback])
        drawn, places, remarks = self._simulated_regressors(future, ahead)

        trend, kinds = system.design.trend, np.full(len(system.states), -1)
        if shared and trend.terms:
            own = trend.states()
            kinds[: len(own)] = [_KINDS.get(state.name, -1) for state in own]
            if not self.aligned:
                heading = draws.state[:, : len(own)] @ [4 if state.slope else 1 for state in own]
                draws = draws.at(heading.argsort()[shared.shocks[0, 1].argsort().argsort()])
        phi, q, _ = transitions(system.dynamics, draws.log_variance, draws.persistence)
        sds = np.sqrt(q), np.exp(draws.log_variance[:, 0] / 2)
        state, phi, theta = map(_twice, (draws.state.T, phi, system.split(draws.persistence)[1].T))
        if "drift" in trend.terms:
            least = _POOLED_MEMORY if system.design.pooled else 4
            seen = max(self.anchor - self.series.start + 1, least)
            phi[trend.terms.index("drift")] = fading(seen, 2 * DRAWS)
        terms = self._terms(horizon if split else 0)
        innovation_sd, noise_sd = map(_twice, sds)
        paths = simulation.simulate(
            *(state, phi, innovation_sd, noise_sd, theta, system.dynamics),
            *(loadings, drawn, places, system.lags, window.target),
            np.random.default_rng(seed_for(self.spec, self.series.key)),
            shared.shocks[1:] if shared else np.empty((0, 0, 0)),
            *(kinds, system.groups, terms),
        )
        paths = paths[-horizon - 1 :]
        if (common := system.design.common) and shared and shared.moves is not None:
            # Its coefficient is the last state. Moves up to the anchor are in the level already.
            moves = shared.moves[-len(paths) :] - shared.moves[max(self.anchor - common.end, 0)]
            moves *= state[-1] / common.sd
            paths += moves
            terms[-1] += moves[len(moves) - terms.shape[1] :]
        components = {}
        if split:
            named = dict(zip(system.design.components, terms, strict=True))
            named["noise"] = paths[-horizon:] - terms.sum(axis=0)
            components = apportioned(named, self._restore)
        values = from_origin(self._restore(paths), self.series, origin, horizon)
        return Paths(values, components), self.notes + notes + remarks

    def _simulated_regressors(
        self, future: Rows | None, ahead: Series
    ) -> tuple[Floats, Ints, list[str]]:
        """Their loadings as (place, time, path), each state's place or else -1, and notes."""
        system, own = self.system, self.system.design.regressors
        drawn, notes = regressors.loadings(self.spec, self.schema, self.series, future, ahead, own)
        places = np.full(len(system.states), -1)
        if not drawn:
            return np.empty((0, 0, 0)), places, notes
        places[system.states.index(own[0].states()[0]) + np.array(list(drawn))] = range(len(drawn))
        return np.array([values[system.lookback :] for values in drawn.values()]), places, notes

    def _terms(self, periods: int) -> Floats:
        """Zeros for each component's part of the paths: (component, time, path)."""
        count = len(self.system.design.components)
        limits.TERMS.check(count * periods)
        return np.zeros((count, periods, 2 * DRAWS))

    def _restore(self, values: Floats) -> Floats:
        values = self.system.design.scale.restore(values)
        return values if self.floor is None else np.maximum(values, self.floor, out=values)


def from_origin(paths: Floats, series: Series, origin: int, horizon: int) -> Floats:
    """The last rows of (time, path), after one for the origin: as observed, or else simulated.

    A new member that starts later is 0 there.
    """
    (observed,) = between(series, origin, origin).target if series.start <= origin else [0.0]
    first = paths[-horizon - 1] if np.isnan(observed) else np.full(paths.shape[1], observed)
    return np.vstack([first, paths[-horizon:]])


def _twice(array: Floats) -> Floats:
    return np.ascontiguousarray(np.concatenate([array, array], axis=-1))
