"""A member's variances and persistences as one point in a normal population.

A point holds the log of each part's variance, in the member's own units, then the logit of each
φ, then a moving average's θ.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from posterity_models.arrays import Floats
from posterity_models.fleet.importance import Normal
from posterity_models.regression.design import System
from posterity_models.regression.outlook import Draws

CEILINGS = {"slope": 0.98, "ar": 0.95, "coefficient": 1 - 1e-9}
LEAST, LOGITS = -40, (-20, 15)  # Limits of a log variance, and of a φ's logit.
_PRIOR_MEMBERS = 4  # The R² prior counts as this many members.
_ITERATIONS = 12


def names(system: System) -> list[str]:
    return [part.name for part in system.parts] + [f"φ {p.name}" for p in system.persistences]


def ceilings(system: System) -> Floats:
    return np.array(
        [
            CEILINGS[persistence.prior]
            for persistence in system.persistences
            if persistence.prior != "ma"
        ]
    )


def pack(system: System, log_variance: Floats, persistence: Floats) -> Floats:
    """The points that `unpack` to these, but for its limits."""
    phi, theta = system.split(persistence)
    return np.hstack([log_variance.clip(LEAST), logit(phi / ceilings(system)), theta])


def unpack(system: System, points: Floats) -> tuple[Floats, Floats]:
    """The log variances and the persistences."""
    log_variance = points[:, : len(system.parts)].clip(LEAST, largest(system))
    least = 2 * np.log(system.design.scale.least_noise)
    log_variance[:, 0] = np.logaddexp(log_variance[:, 0], least)
    logits, theta = system.split(points[:, len(system.parts) :])
    return log_variance, np.hstack([ceilings(system) * expit(logits.clip(*LOGITS)), theta])


def largest(system: System) -> Floats:
    """The normal's upper tail is far longer than the R² prior's. With few data, it must be cut."""
    if system.states[0].name not in system.design.pooled:
        return np.full(len(system.parts), 25.0)
    moving = {state.step[0] for state in system.states if state.step}
    moving |= {state.first[0] for state in system.states if state.slope and state.first}
    return np.array(
        [1.5 if p.budget == "residual" else -2 if p in moving else 3 for p in system.parts]
    )


def as_draws(system: System, log_variance: Floats, persistence: Floats, state: Floats) -> Draws:
    """Add the σ and R² that the variances imply."""
    residual = np.array([part.budget == "residual" for part in system.parts])
    variance = np.exp(log_variance)
    total = variance @ residual + variance[:, 0] * (residual.sum() > 1)
    signal = variance @ ~residual + total * (system.split(persistence)[1] ** 2).sum(axis=1)
    return Draws(np.sqrt(total), signal / (signal + total), log_variance, persistence, state)


def marginal(
    population: Normal, known: Sequence[str], system: System, own: dict[str, float]
) -> Normal:
    """The population for one member's parts. A part that it alone has is near its `own` value."""
    wanted = names(system)
    here = [n for n, name in enumerate(wanted) if name in known]
    there = [known.index(wanted[n]) for n in here]
    mean, covariance = np.array([own.get(name, 0.0) for name in wanted]), 2 * np.eye(len(wanted))
    mean[here] = population.mean[there]
    covariance[np.ix_(here, here)] = population.covariance[np.ix_(there, there)]
    return Normal(mean, covariance)


def learn(samples: Floats, under: Normal, prior: Normal) -> Normal:
    """The population that best explains (member, draw, point) posteriors drawn `under` another.

    It is found by expectation maximisation, reweighting the same draws at each step.
    """
    population, before = under, under.log_density(samples)
    members, _, size = samples.shape
    share = members / (members + _PRIOR_MEMBERS)
    for _ in range(_ITERATIONS):
        ratios = population.log_density(samples) - before
        weights = np.exp(ratios - ratios.max(axis=1, keepdims=True))
        weights /= members * weights.sum(axis=1, keepdims=True)
        seen = Normal.matching(samples.reshape(-1, size), weights.ravel())
        apart = share * (1 - share) * np.outer(seen.mean - prior.mean, seen.mean - prior.mean)
        population = Normal(
            share * seen.mean + (1 - share) * prior.mean,
            share * seen.covariance + (1 - share) * prior.covariance + apart,
        )
    return population
