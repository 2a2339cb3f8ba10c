"""One fitted series, and how fresh history updates its last state."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import Self
from weakref import ref

import numpy as np
from cachetools import LRUCache, cached

from posterity_models import inputs
from posterity_models.arrays import Floats, Ints
from posterity_models.components.fleet_index import FleetIndex
from posterity_models.draws import DRAWS, evenly, key_for, seed_for
from posterity_models.errors import InputError
from posterity_models.kernels import gram, kalman, simulation, updating
from posterity_models.kernels.lanes import WIDTH
from posterity_models.kernels.system import Rows as SystemRows
from posterity_models.kernels.system import transitions
from posterity_models.learned import Finding
from posterity_models.regression import choices
from posterity_models.regression.design import Design, Quirks, System
from posterity_models.regression.findings import findings
from posterity_models.regression.notes import quirk_notes
from posterity_models.regression.outlook import Draws, Outlook
from posterity_models.regression.pilot import Pilot
from posterity_models.regression.quirks import scan, search
from posterity_models.request import Quantity
from posterity_models.spec import Spec
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Calendar, Rows, Schema, Series
from posterity_models.timeline import between, last_observed, last_step, observed_steps, steps_of
from posterity_models.value import Value

_REOPENED = 3  # A fit's last periods, whose outliers may prove to be a shift.
_BELIEF_BYTES = 2**28  # Kept in a process, over all members. One of 37 states takes 11 MB.
_SUMMED = 1e6  # Rows × states², past which constant coefficients are not filtered.


class Settled(Value):
    """What was decided about a series before sampling."""

    design: Design
    quirks: Quirks
    pilot: dict[str, float]

    @classmethod
    def found(
        cls, spec: ModelSpec, calendar: Calendar, series: Series, like: Design | None = None
    ) -> Self:
        design, quirks, pilot = search(spec, calendar, series, like)
        return cls(design=design, quirks=quirks, pilot=pilot.by_part)

    def following(self, common: FleetIndex | None) -> Self:
        """With the fleet's index among its components."""
        return self.model_copy(update={"design": self.design.model_copy(update={"common": common})})


def used(rows: SystemRows) -> SystemRows:
    """The rows up to the last that is observed."""
    length = np.flatnonzero(np.isfinite(rows.noise)).max(initial=-1) + 1
    return SystemRows(*(array[:length] for array in rows))


def draw_states(
    system: System,
    rows: SystemRows,
    log_variance: Floats,
    persistence: Floats,
    rng: np.random.Generator,
) -> Floats:
    """For each draw, the state that follows the last row."""
    dynamics = system.dynamics
    if system.static:
        normals = rng.standard_normal((len(log_variance), len(system.states)))
        return gram.draw_states(log_variance, gram.summarise(rows, dynamics), dynamics, normals)
    return simulation.draw_states(*kalman.moments(log_variance, persistence, rows, dynamics), rng)


def stationary(system: System, states: Floats) -> Ints:
    """Which of the (draw, state) have lags that are not explosive."""
    if not system.design.lags:
        return np.arange(len(states))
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
        series, quirks = self.series, self.settled.quirks
        if self.system.design.lags:  # Rows whose lags are unobserved may be left out.
            return series.start + len(used(self.system.rows(series, quirks)).noise) - 1
        seen = np.flatnonzero(~np.isnan(self.system.window(series, quirks).target))
        return series.start + int(seen.max(initial=-1))

    @cached_property
    def chosen(self) -> Draws:
        """The draws that forecasts use, each (draw, ...): evenly spaced, and none explosive."""
        flat = Draws(*(array.reshape(self.draws.r2.size, *array.shape[2:]) for array in self.draws))
        spaced = flat.at(evenly(stationary(self.system, flat.state), len(flat.state)))
        return Draws(*(array.astype(float) for array in spaced))

    @property
    def summed(self) -> bool:
        """Whether `history` is summed up with the fitted rows, and not filtered for each draw."""
        system = self.system
        return system.static and len(self.series.target) * len(system.states) ** 2 > _SUMMED

    @property
    def explosive(self) -> float:
        """The share of draws whose lags are not stationary."""
        states = self.draws.state[np.isfinite(self.draws.sigma)].astype(float)
        return 1 - len(stationary(self.system, states)) / len(states) if len(states) else 0

    def findings(self, quantities: Collection[Quantity]) -> Iterator[Finding]:
        self._check_complete()
        rows = used(self.system.rows(self.series, self.settled.quirks))
        fitted = self.system, rows, steps_of(self.series)[: len(rows.noise)], self.chosen
        rng = np.random.default_rng([*seed_for(self.spec, self.series.key), 8])
        return findings(self.schema.target, *fitted, quantities, rng)

    def outlook(self, history: Rows | None) -> Outlook:
        fitted = self._fitted
        if history is None:
            return fitted
        series, quirks, notes = self._updated(history)
        if series is self.series:
            return replace(fitted, notes=notes + fitted.notes)
        anchor, state = self._filtered(series, quirks)
        draws = self.chosen._replace(state=state).at(evenly(stationary(self.system, state), DRAWS))
        floor = choices.floor(self.spec.model, series.target)
        return Outlook(
            self.spec, self.schema, self.system, series, quirks, anchor, draws, floor, notes
        )

    @cached_property
    def _fitted(self) -> Outlook:
        self._check_complete()
        system, series, quirks = self.system, self.series, self.settled.quirks
        floor, last = choices.floor(self.spec.model, series.target), last_observed(series)
        outlying = last in quirks.outliers
        notes = quirk_notes(system, series, Quirks(outliers=(last,))) if outlying else []
        fields = self.spec, self.schema, system, series, quirks, self.anchor, self.chosen
        return Outlook(*fields, floor, notes)

    def _check_complete(self) -> None:
        if not np.isfinite(self.draws.sigma).all():
            raise InputError("Sampling was cut short. Refit with more sampler.max_seconds.")

    def _updated(self, history: Rows) -> tuple[Series, Quirks, list[str]]:
        """The series with `history` laid over it; the very same series if that changes nothing."""
        old, quirks = self.series, self.settled.quirks
        series = inputs.with_history(self.spec, self.schema, old, history)
        changed, notes = inputs.changed_by_history(self.schema, old, series, history)
        if changed is None:
            return old, quirks, notes
        inputs.check_history(self.system.design.regressors, old, history)
        steps = steps_of(series)
        if self.spec.model.outliers == "auto":
            undecided = changed | (steps > last_observed(old) - _REOPENED)
            quirks = scan(self.pilot, series, quirks, undecided)
            news = quirks.without(set(steps[~undecided].tolist()))
            notes += quirk_notes(self.system, series, news)
        return series, quirks, notes

    def _filtered(self, series: Series, quirks: Quirks) -> tuple[int, Floats]:
        """The last period that is used, and each draw's state after it.

        The filter goes on from near the fit's end, unless what came before that has changed.
        """
        system, draws = self.system, self.chosen
        if self.summed:
            rows = used(system.rows(series, quirks))
            rng = np.random.default_rng([*seed_for(self.spec, series.key), 2])
            states = draw_states(system, rows, draws.log_variance, draws.persistence, rng)
            return series.start + len(rows.noise) - 1, states
        first = max(self.anchor + 1 - _REOPENED, series.start)
        pairs = (series.target, self.series.target), (series.regressors, self.series.regressors)
        count = first - series.start
        if 8 * DRAWS * len(system.states) ** 2 > _BELIEF_BYTES / 2:
            first, before = series.start, updating.NOWHERE
        elif all(np.array_equal(new[:count], old[:count], equal_nan=True) for new, old in pairs):
            before = _fitted_belief(self, first)
        else:
            before = self._belief(series, quirks, first)
        # Holes among the lags are interpolated, from the observation before them.
        seen = np.setdiff1d(observed_steps(series), quirks.outliers, assume_unique=True)
        start = seen[seen <= first - self.system.lookback].max(initial=series.start)
        rows = self.system.rows(between(series, start, last_step(series)), quirks)
        rows = used(SystemRows(*(array[first - start :] for array in rows)))
        return first + len(rows.noise) - 1, self._advanced(
            before, rows, "history", updating.NOWHERE
        )

    def _belief(self, series: Series, quirks: Quirks, step: int) -> Floats:
        """What the rows before a period say of its state."""
        system, count = self.system, len(self.system.states)
        rows = SystemRows(*(array[: step - series.start] for array in system.rows(series, quirks)))
        after = np.empty((DRAWS // WIDTH, count + 2, count, WIDTH))
        self._advanced(updating.NOWHERE, rows, "belief", after)
        return after

    def _advanced(self, before: Floats, rows: SystemRows, use: str, after: Floats) -> Floats:
        dynamics, key = self.system.dynamics, key_for(self.spec, self.series.key, use)
        moves = transitions(dynamics, self.chosen.log_variance, self.chosen.persistence)
        means = dynamics.mean[:, None].repeat(DRAWS, axis=1)
        return updating.advance(before, means, moves, rows, dynamics, key, after)[0]


@cached(
    LRUCache(_BELIEF_BYTES, attrgetter("nbytes")), lambda member, step: (ref(member), step), Lock()
)
def _fitted_belief(member: Member, step: int) -> Floats:
    """Its key is weak, so that it keeps no replaced version in memory."""
    return member._belief(member.series, member.settled.quirks, step)
