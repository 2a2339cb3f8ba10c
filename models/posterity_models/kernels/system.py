"""The linear Gaussian system that every set of components adds up to."""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import kernel, lean


class Rows(NamedTuple):
    """y[t] = loadings[t] · state[t] + Normal(0, v[0] × noise[t])."""

    target: Floats  # (time,)
    loadings: Floats  # (time, state), padded with zeros to whole lanes
    noise: Floats  # (time,), infinite where the row is unobserved
    jumps: Floats  # (time,), variance added to the level just before this row


class Dynamics(NamedTuple):
    """state[t + 1] = φ ∘ state[t] + Normal(0, q), and the slopes are added to state 0, the level.

    Given the variances v of the prior's parts, with v[0] that of the noise:

        q  = step · v + (1 − φ²) first · v
        p0 = first · v + diffuse + step · v / (1 − φ²), the last term only where φ < 1

    So a state with φ < 1 starts in its stationary distribution, and a constant coefficient is a
    state with φ = 1 and no step. The `averaged` states move as `moving_average` says, and their θ
    follow the sampled φ.
    """

    first: Floats  # (state, part)
    step: Floats  # (state, part)
    diffuse: Floats  # (state,)
    persistence: Ints  # (state,), which of the sampled φ it has, or -1 for φ = 1
    slopes: Ints
    mean: Floats  # (state,), before the first row
    averaged: Ints


@kernel
def transition(
    dynamics: Dynamics, variance: Floats, persistence: Floats, width: int
) -> tuple[Floats, Floats, Floats]:
    """φ, q and p0 of each state, padded with zeros to `width`."""
    phi, innovation, initial = np.zeros(width), np.zeros(width), np.zeros(width)
    for k, which in enumerate(dynamics.persistence):
        first = step = 0.0
        for part in range(len(variance)):
            first += dynamics.first[k, part] * variance[part]
            step += dynamics.step[k, part] * variance[part]
        phi[k] = 1.0 if which < 0 else persistence[which]
        decay = 1 - phi[k] ** 2
        innovation[k] = step + decay * first
        initial[k] = first + dynamics.diffuse[k] + (0.0 if which < 0 else step / decay)
    return phi, innovation, initial


class Transitions(NamedTuple):
    """`transition` for many draws, which come last."""

    phi: Floats  # (state, draw)
    innovation: Floats  # (state, draw)
    initial: Floats  # (state, draw)
    noise: Floats  # (draw,), its variance
    theta: Floats  # (averaged state, draw)


def transitions(dynamics: Dynamics, log_variance: Floats, persistence: Floats) -> Transitions:
    variance, persistence = np.exp(log_variance.T.copy()), persistence.T.copy()
    theta = persistence[len(persistence) - len(dynamics.averaged) :]
    phi, innovation, initial = np.empty((3, len(dynamics.mean), len(log_variance)))
    fill_transitions(dynamics, variance, persistence, phi, innovation, initial)
    return Transitions(phi, innovation, initial, variance[0], theta)


@lean
def fill_transitions(
    dynamics: Dynamics, variance: Floats, persistence: Floats, phi: Floats, q: Floats, p0: Floats
) -> None:
    """All are (..., draw), so that the loops over draws run in vector registers."""
    draws = variance.shape[1]
    for k, which in enumerate(dynamics.persistence):
        for n in range(draws):
            phi[k, n], q[k, n], p0[k, n] = 1, 0, dynamics.diffuse[k]
        for n in range(draws * (which >= 0)):
            phi[k, n] = persistence[which, n]
        for part in range(len(variance)):
            first, step = dynamics.first[k, part], dynamics.step[k, part]
            if (first or step) and which < 0:
                for n in range(draws):
                    q[k, n] += step * variance[part, n]
                    p0[k, n] += first * variance[part, n]
            elif first or step:
                for n in range(draws):
                    decay = 1 - phi[k, n] ** 2
                    q[k, n] += (step + decay * first) * variance[part, n]
                    p0[k, n] += (first + step / decay) * variance[part, n]


@kernel
def cholesky(matrix: Floats, size: int) -> Floats:
    """The lower factor of the leading block. A direction without variance gets a zero column."""
    factor = np.zeros((size, size))
    for j in range(size):
        for i in range(j, size):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i > j:
                factor[i, j] = rest / factor[j, j]
            elif rest <= 1e-15 * matrix[j, j]:
                break
            else:
                factor[j, j] = np.sqrt(rest)
    return factor
