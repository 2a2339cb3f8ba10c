"""Draws of every period's state given all the rows.

A path is drawn from the prior, and its shocks are corrected by their smoothed means given what the
rows differ from it (Durbin and Koopman 2002, A simple and efficient simulation smoother). `kalman`
has the notation: a state's shock has mean q r, and a row's has h (u + θ·r).
"""

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import kalman, kernel, moving_average
from posterity_models.kernels.system import Dynamics, Rows, cholesky, transition


@kernel
def _path(shocks: Floats, noise: Floats, phi: Floats, theta: Floats, dynamics: Dynamics) -> Floats:
    """The states that follow from the shocks just before each row, and from the rows' noise."""
    path, state = shocks.copy(), np.empty(shocks.shape[1])
    slopes, averaged = dynamics.slopes, dynamics.averaged
    for t in range(1, len(path)):
        for k in range(len(state)):
            state[k] = path[t - 1, k]
        for slope in slopes:
            state[0] += state[slope]
        moving_average.shift(state, averaged)
        for j, k in enumerate(averaged):
            state[k] += theta[j] * noise[t - 1]
        for k in range(len(state)):
            path[t, k] += phi[k] * state[k]
    return path


@kernel
def _add_to_start(shocks: Floats, matrix: Floats, values: Floats, dynamics: Dynamics) -> None:
    for i, k in enumerate(dynamics.averaged):
        shocks[0, k] += (matrix[i] * values).sum()


@kernel
def draw_path(
    log_variance: Floats,
    persistence: Floats,
    rows: Rows,
    dynamics: Dynamics,
    rng: np.random.Generator,
) -> Floats:
    """(time, state), for one draw of the variances. There must be a row."""
    (length, width), count = rows.loadings.shape, len(dynamics.mean)
    variance, averaged = np.exp(log_variance), dynamics.averaged
    phi, innovation, initial = transition(dynamics, variance, persistence, width)
    theta = moving_average.coefficients(persistence, averaged)
    past = variance[0] * moving_average.start(theta)

    spread, shocks, noise = np.empty((length, count)), np.zeros((length, count)), np.empty(length)
    for t in range(length):
        noise[t] = np.sqrt(variance[0]) * rng.standard_normal()
        for k in range(count):
            spread[t, k] = (innovation[k] if t else initial[k]) + (0 if k else rows.jumps[t])
            if spread[t, k]:
                shocks[t, k] = np.sqrt(spread[t, k]) * rng.standard_normal()
    _add_to_start(shocks, cholesky(past, len(past)), rng.standard_normal(len(past)), dynamics)
    path, left = _path(shocks, noise, phi, theta, dynamics), rows.target - noise
    for t in range(length):
        if 1 < rows.noise[t] < np.inf:
            left[t] -= np.sqrt(variance[0] * (rows.noise[t] - 1)) * rng.standard_normal()
        for k in range(count):
            left[t] -= rows.loadings[t, k] * path[t, k]

    differences = Rows(left, rows.loadings, rows.noise, rows.jumps)
    errors, gains = kalman.filtered(log_variance, persistence, differences, dynamics)
    r, backwards = np.zeros(count), averaged[::-1].copy()
    for t in range(length - 1, -1, -1):
        u = errors[t, 0] * errors[t, 1]
        for k in range(count):
            r[k] *= phi[k]
            u -= gains[t, k] * r[k]
        noise[t] += variance[0] * u
        for j, k in enumerate(averaged):
            noise[t] += variance[0] * theta[j] * r[k]
        moving_average.shift(r, backwards)
        for slope in dynamics.slopes:
            r[slope] += r[0]
        for k in range(count):
            r[k] += u * rows.loadings[t, k]
            shocks[t, k] += spread[t, k] * r[k]
    _add_to_start(shocks, past, r[averaged], dynamics)
    for k in range(count):
        shocks[0, k] += dynamics.mean[k]
    return _path(shocks, noise, phi, theta, dynamics)
