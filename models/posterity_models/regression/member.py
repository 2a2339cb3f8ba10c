"""One fitted series, and the one way to forecast it: condition on its history, then simulate."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Flags, Floats, Ints
from posterity_models.components.trend import fading
from posterity_models.kernels import gram, kalman, simulation
from posterity_models.kernels.system import Rows as SystemRows
from posterity_models.kernels.system import transitions
from posterity_models.regression import choices, inputs
from posterity_models.regression.design import Design, Quirks, System
from posterity_models.regression.notes import quirk_notes
from posterity_models.regression.pilot import Pilot
from posterity_models.regression.quirks import scan
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series
from posterity_models.timeline import between, last_observed, last_step, listed, steps_of
from posterity_models.value import Value

PATHS = 2_000  # Two for each draw that is used.
_REOPENED = 3  # A fit's last periods, whose outliers may prove to be a shift.


class Settled(Value):
    """What was decided about a series before sampling."""

    design: Design
    quirks: Quirks
    pilot: dict[str, float]


class Draws(NamedTuple):
    """Each (chain, draw, ...), in the kernels' units."""

    sigma: Floats
    r2: Floats
    log_variance: Floats
    persistence: Floats
    state: Floats  # of the period after the last row that the fit used


def seed_for(spec: Spec, series: Series) -> list[int]:
    """A series' randomness depends on no other series."""
    return [spec.sampler.seed, zlib.crc32(repr(series.key).encode())]


def used(rows: SystemRows) -> SystemRows:
    """The rows up to the last that is observed."""
    length = np.flatnonzero(np.isfinite(rows.noise)).max(initial=-1) + 1
    return SystemRows(*(array[:length] for array in rows))


def moments(
    system: System, rows: SystemRows, log_variance: Floats, persistence: Floats
) -> tuple[Floats, Floats]:
    if system.static:
        summary, width = gram.summarise(rows, len(system.states)), rows.loadings.shape[1]
        return gram.moments(log_variance, persistence, summary, system.dynamics, width)
    return kalman.moments(log_variance, persistence, rows, system.dynamics)


def stationary(system: System, states: Floats) -> Ints:
    """Which of the (draw, state) have lags that are not explosive."""
    coefficients = np.zeros((len(states), system.lags.max()))
    coefficients[:, system.lags[system.lags > 0] - 1] = states[:, system.lags > 0]
    return np.flatnonzero(simulation.stable(coefficients))


@dataclass(frozen=True, eq=False)
class Member:
    spec: Spec
    schema: Schema
    series: Series
    settled: Settled
    draws: Draws

    @cached_property
    def system(self) -> System:
        return System(self.settled.design, self.schema.calendar)

    @cached_property
    def pilot(self) -> Pilot:
        return Pilot.beside(self.settled.design, self.schema.calendar, self.settled.pilot)

    @cached_property
    def anchor(self) -> int:
        """The last period that the fit used."""
        rows = used(self.system.rows(self.series, self.settled.quirks))
        return self.series.start + len(rows.noise) - 1

    @cached_property
    def chosen(self) -> Draws:
        """The draws that forecasts use, each (draw, ...): evenly spaced, and none explosive."""
        flat = Draws(*(array.reshape(self.draws.r2.size, *array.shape[2:]) for array in self.draws))
        at = _spread(stationary(self.system, flat.state), len(flat.state))
        return Draws(*(array[at] for array in flat))

    @cached_property
    def motion(self) -> tuple[Floats, Floats, Floats]:
        """φ and the innovations' sd, each (state, draw), and the noise's sd."""
        draws = self.chosen
        phi, q, _ = transitions(self.system.dynamics, draws.log_variance, draws.persistence)
        return phi, np.sqrt(q), np.exp(draws.log_variance[:, 0] / 2)

    def paths(
        self, history: Rows | None, future: Rows | None, origin: int, horizon: int
    ) -> tuple[Floats, list[str]]:
        """Joint paths after `origin`, (time, path) in the user's units, and notes."""
        system, rng = self.system, np.random.default_rng(seed_for(self.spec, self.series))
        series, quirks, notes = self._updated(history)
        state, anchor, motion = self.chosen.state, self.anchor, self.motion
        if series is not self.series:
            rows = used(system.rows(series, quirks))
            anchor = series.start + len(rows.noise) - 1
            state = simulation.draw_states(*self._moments(rows), rng)
            at = _spread(stationary(system, state), len(state))
            state, motion = state[at], (motion[0][:, at], motion[1][:, at], motion[2][at])

        first = anchor + 1 - system.lookback
        ahead, remarks = inputs.with_future(system, series, future, first, origin, horizon)
        inputs.check_domains(self.spec.model, self.schema, ahead)
        window = system.window(ahead, quirks)
        loadings = system.loadings(window)[system.lookback :]
        loadings[:, system.lags > 0] = 1
        _fill_holes(window.target[: system.lookback])
        state, phi, innovation_sd, noise_sd = (_twice(array) for array in (state.T, *motion))
        if "drift" in (terms := system.design.trend.terms):
            phi[terms.index("drift")] = fading(anchor - series.start + 1, PATHS)
        slopes = system.dynamics.slopes
        paths = simulation.simulate(
            state, phi, innovation_sd, noise_sd, slopes, loadings, system.lags, window.target, rng
        )
        paths = system.design.scale.restore(paths[-horizon:])
        floor = choices.floor(self.spec.model, series)
        return paths if floor is None else np.maximum(paths, floor, out=paths), notes + remarks

    def _updated(self, history: Rows | None) -> tuple[Series, Quirks, list[str]]:
        """The series with `history` laid over it; the very same series if that changes nothing."""
        old, quirks, notes = self.series, self.settled.quirks, []
        if history is None:
            return old, quirks, self._last_point(old, quirks)
        calendar = self.schema.calendar
        series = inputs.with_history(self.spec, self.schema, old, history)
        before = between(old, old.start, last_step(series))
        changed = _differs(series.target, before.target)
        if len(early := history.steps[history.steps < old.start]):
            notes.append(f"history before the fitted data is not used: {listed(calendar, early)}.")
        if not (changed.any() or _differs(series.regressors, before.regressors).any()):
            return old, quirks, notes + self._last_point(old, quirks)
        if (history.steps > last_step(old)).any():
            inputs.check_history(self.system, history)
        steps = steps_of(series)
        if len(replaced := steps[changed & ~np.isnan(before.target)]):
            notes.append(f"history replaces the fitted values at {listed(calendar, replaced)}.")
        if self.spec.model.outliers == "auto":
            undecided = changed | (steps > last_observed(old) - _REOPENED)
            quirks = scan(self.pilot, series, quirks, undecided)
            news = quirks.without(set(steps[~undecided].tolist()))
            notes += quirk_notes(self.system, series, news)
        return series, quirks, notes

    def _last_point(self, series: Series, quirks: Quirks) -> list[str]:
        last = last_observed(series)
        outlying = last in quirks.outliers
        return quirk_notes(self.system, series, Quirks(outliers=(last,))) if outlying else []

    def _moments(self, rows: SystemRows) -> tuple[Floats, Floats]:
        """Filter on from where the fit ended, unless its own rows have changed."""
        draws, (fitted, means, covariances) = self.chosen, _fitted_moments(self)
        length = len(fitted.noise)
        if not all(np.array_equal(a[:length], b) for a, b in zip(rows, fitted, strict=True)):
            return moments(self.system, rows, draws.log_variance, draws.persistence)
        means, covariances = means.copy(), covariances.copy()
        new = SystemRows(*(array[length:] for array in rows))
        dynamics = self.system.dynamics
        kalman.advance(draws.log_variance, draws.persistence, new, dynamics, means, covariances)
        return means, covariances


@lru_cache(maxsize=16)
def _fitted_moments(member: Member) -> tuple[SystemRows, Floats, Floats]:
    """Kept for a few members only: the covariances take megabytes."""
    rows, draws = used(member.system.rows(member.series, member.settled.quirks)), member.chosen
    rows = SystemRows(*(array[:-_REOPENED] for array in rows))
    return rows, *moments(member.system, rows, draws.log_variance, draws.persistence)


def _spread(usable: Ints, count: int) -> Ints:
    """Half of `PATHS` positions, evenly among the usable draws; among all if none is."""
    usable = usable if len(usable) else np.arange(count)
    return usable[np.arange(PATHS // 2) * len(usable) // (PATHS // 2)]


def _twice(array: Floats) -> Floats:
    return np.ascontiguousarray(np.concatenate([array, array], axis=-1))


def _differs(a: Floats, b: Floats) -> Flags:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))


def _fill_holes(target: Floats) -> None:
    """Interpolate the unobserved values that sparse lags reach back to."""
    if (holes := np.isnan(target)).any():
        known = np.flatnonzero(~holes)
        target[holes] = np.interp(np.flatnonzero(holes), known, target[known]) if len(known) else 0
