"""The last stage: fit each member once, under what the rest of its fleet suggests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.diagnostics import Attempt, MemberDiagnostics
from posterity_models.draws import DRAWS, seed_for
from posterity_models.fleet import importance, variances
from posterity_models.fleet.features import Features, per_feature
from posterity_models.fleet.importance import Normal, Weighted
from posterity_models.fleet.survey import Survey
from posterity_models.kernels import gram, kalman, twins
from posterity_models.kernels.system import Rows
from posterity_models.regression.design import System
from posterity_models.regression.member import Member, Settled, draw_states, used
from posterity_models.regression.outlook import Draws
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Series

_STORED: Any = np.float32  # Halves a fleet's size, and is far finer than Monte Carlo error.
_FOR_LEARNING = 300  # Draws of a member from which the population of variances is learned.


def informed(
    survey: Survey, features: Features, system: System, own: Floats, others: Floats
) -> Settled:
    """The member's design, with what the `others` suggest as its prior.

    `own` is (feature, 2), its measurements and their errors. `others` is (feature, 3): the mean
    that the rest of the fleet predicts, that mean's variance, and the variance of an own effect.
    """
    design, reach = survey.settled.design, survey.reach(features.link)
    scale = design.scale
    trust = (spread := others[1, 1] + others[1, 2]) / (spread + own[1, 1] ** 2)
    ratio = round(float(np.exp((1 - trust) * (others[1, 0] - own[1, 0]))), 5)
    unit = scale.unit * max(ratio, 1e-5)
    pooled = {}
    for state in system.states:
        if state.name in features.states:
            mean, variance, _ = others[features.names.index(state.name)]
            factor = per_feature(state, reach, unit)
            mean, variance = mean * factor, variance * factor**2
            # A vague suggestion must not allow more than the series' whole variance.
            most = max(mean**2, scale.sd**2 * state.first[1] if state.first else 0)
            kept = most / (most + variance)
            pooled[state.name] = (round(mean * kept, 6), round(variance * kept, 8))
    if survey.brief and not design.lags:
        level = survey.level + reach * (others[0, 0] - own[0, 0])
        # A member far from its groups is an exception to them, and is not dragged back.
        variance = max(others[0, 1] + others[0, 2], (others[0, 0] - own[0, 0]) ** 2 / 4)
        variance = variance * (reach / unit) ** 2 + 1
        pooled[system.states[0].name] = (
            round((level - scale.center) / unit, 6),
            round(variance, 6),
        )
    sd = max(scale.sd * scale.unit / unit, 1)
    changes = {
        "scale": scale.model_copy(update={"unit": unit, "sd": round(sd, 6), "least_noise": 1e-3}),
        "lags": design.lags and design.lags.model_copy(update={"sd": round(sd, 6)}),
        "common": design.common and design.common.model_copy(update={"reach": reach / unit}),
        "pooled": pooled,
    }
    pilot = {name: v - 2 * np.log(unit / scale.unit) for name, v in survey.settled.pilot.items()}
    return Settled(
        design=design.model_copy(update=changes), quirks=survey.settled.quirks, pilot=pilot
    )


class Task(NamedTuple):
    series: Series
    settled: Settled


@dataclass(frozen=True)
class Fitter:
    """Fits members under a population of variances, whose entries are `known` by name."""

    spec: Spec
    schema: Schema
    known: Sequence[str]
    population: Normal

    def points(self, task: Task) -> Floats:
        """Posterior draws of the population's entries."""
        system, rows, prior, rng = self._prepared(task)
        points, weighted = _weighted(system, rows, prior, rng)
        names = variances.names(system)
        return points[weighted.resample(_FOR_LEARNING, rng)][
            :, [names.index(n) for n in self.known]
        ]

    def member(self, task: Task, rescue: bool = True) -> tuple[Member, MemberDiagnostics]:
        """By importance sampling, or with `rescue` by NUTS where that fails."""
        system, rows, prior, rng = self._prepared(task)
        points, weighted = _weighted(system, rows, prior, rng)
        attempts: list[Attempt] = []
        if weighted.reliable or not rescue:
            points = points[weighted.resample(DRAWS, rng)]
        else:
            from posterity_models.fleet.rescue import sample

            points, attempts = sample(self.spec, system, rows, prior, rng)
        log_variance, persistence = variances.unpack(system, points)
        state = draw_states(system, rows, log_variance, persistence, rng)
        draws = variances.as_draws(system, log_variance, persistence, state)
        draws = Draws(*(array[None].astype(_STORED) for array in draws))
        member = Member(self.spec, self.schema, task.series, task.settled, draws)
        key = self.schema.key_record(task.series.key)
        if attempts:
            return member, MemberDiagnostics.of(key, attempts, member.explosive)
        return member, MemberDiagnostics.weighted(
            key, weighted.k_hat, weighted.ess, len(weighted.weights), member.explosive
        )

    def _prepared(self, task: Task) -> tuple[System, Rows, Normal, np.random.Generator]:
        system = System(task.settled.design, self.schema.calendar)
        rows = used(system.rows(task.series, task.settled.quirks))
        prior = variances.marginal(self.population, self.known, system, task.settled.pilot)
        return (
            system,
            rows,
            prior,
            np.random.default_rng([*seed_for(self.spec, task.series.key), 1]),
        )


def fit_member(job: tuple[Fitter, Task]) -> tuple[Member, MemberDiagnostics]:
    return job[0].member(job[1])


def _weighted(
    system: System, rows: Rows, prior: Normal, rng: np.random.Generator
) -> tuple[Floats, Weighted]:
    summary = gram.summarise(rows, system.dynamics) if system.static else None

    def likelihood(points: Floats) -> Floats:
        at = variances.unpack(system, points)
        if system.design.ma:
            theta = np.ascontiguousarray(system.split(at[1])[1])
            return kalman.values(*at, rows, system.dynamics) + twins.log_factors(theta)
        if summary is None:
            return kalman.values(*at, rows, system.dynamics)
        return np.array(
            [gram.likelihood(*p, summary, system.dynamics)[0] for p in zip(*at, strict=True)]
        )

    return importance.sample(likelihood, prior, rng)
