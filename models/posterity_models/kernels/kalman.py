"""The Kalman filter, and the backward pass that gives its gradient.

With predicted state a, P and loadings z, a row has innovation v = y − z·a of variance
F = z·Pz + noise, and gain k = Pz / F. Going back, with r and N moved through the transition:

    u = v / F − k·r        r ← r + z u
    D = 1 / F + k·Nk       N ← N − z (Nk)' − (Nk) z' + D z z'

r is the gradient of the log likelihood by a, and (r r' − N) / 2 that by P (Durbin and Koopman,
Time Series Analysis by State Space Methods, sections 4.4 and 7.3.3). A row costs O(states²).
"""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import inlined, kernel, moving_average
from posterity_models.kernels.lanes import WIDTH, aligned, dot, load, padded, store, vector, zero
from posterity_models.kernels.system import Dynamics, Rows, transition


class Score(NamedTuple):
    value: float
    by_log_variance: Floats  # (part,)
    by_persistence: Floats
    spike: Floats  # (2, time): u and D. A spike at t has size u / D, with variance 1 / D
    shift: Floats  # (2, time): the same for a shift of the level just before t


@inlined
def _sweep(matrix: Floats, phi: Floats, a: Floats, b: Floats, c: Floats, out: Floats) -> None:
    """matrix ← φφ' ∘ (matrix − a b' − b a'), and out ← matrix · c, in one pass over memory."""
    count, width = matrix.shape
    for j in range(0, width, WIDTH):
        phi_j, a_j, b_j, total = load(phi, j), load(a, j), load(b, j), zero()
        for i in range(count):
            entry = phi[i] * phi_j * (load(matrix, i * width + j) - a[i] * b_j - b[i] * a_j)
            store(matrix, i * width + j, entry)
            total = total + c[i] * entry
        store(out, j, total)


@inlined
def _add_state(matrix: Floats, source: int, to: int) -> None:
    """The covariance after state `source` is added to state `to`."""
    count, width = matrix.shape
    for j in range(0, width, WIDTH):
        store(
            matrix, to * width + j, load(matrix, to * width + j) + load(matrix, source * width + j)
        )
    for i in range(count):
        matrix[i, to] += matrix[i, source]


@inlined
def _shift(matrix: Floats, a: Floats, b: Floats, states: Ints) -> None:
    moving_average.shift_matrix(matrix, states)
    moving_average.shift(a, states)
    moving_average.shift(b, states)


@kernel
def forward(
    rows: Rows,
    dynamics: Dynamics,
    noise: float,
    theta: Floats,
    phi: Floats,
    innovation: Floats,
    mean: Floats,
    covariance: Floats,
    kept: Ints,
) -> tuple[Floats, Floats, Floats]:
    """Move `mean` and `covariance` in place, from before the first row to before the row after.

    Returns what the backward pass needs of each row: (v, 1 / F), the gain, and for the `kept`
    states their mean and their rows of the covariance, all just before φ is applied.
    """
    length, width = rows.loadings.shape
    count, slopes, averaged = len(covariance), dynamics.slopes, dynamics.averaged
    errors, gains = np.zeros((length, 2 + len(kept))), aligned(length, width)
    kept_rows = aligned(length * len(kept), width)
    spread, half_gain, loading, moved = vector(width), vector(width), vector(width), vector(width)
    if length:
        for i in range(count):
            loading[i] = rows.loadings[0, i]
        _sweep(covariance, np.ones(width), half_gain, half_gain, loading, moved)
    for t in range(length):
        if rows.jumps[t]:
            covariance[0, 0] += rows.jumps[t]
            moved[0] += rows.jumps[t] * loading[0]
        error = rows.target[t] - dot(loading, mean)
        precision = 1 / (noise * rows.noise[t] + dot(loading, moved))
        errors[t, 0], errors[t, 1] = error, precision
        for slope in slopes:
            _add_state(covariance, slope, 0)
            mean[0] += mean[slope]
            moved[0] += moved[slope]
        if len(averaged):
            _shift(covariance, mean, moved, averaged)
            moving_average.add_shock(covariance, moved, averaged, theta, noise)
        following = min(t + 1, length - 1) * width
        for n, k in enumerate(kept):
            gain_k = precision * moved[k]
            errors[t, 2 + n] = mean[k] + error * gain_k
            for j in range(0, width, WIDTH):
                row = load(covariance, k * width + j) - gain_k * load(moved, j)
                store(kept_rows, (t * len(kept) + n) * width + j, row)
        for j in range(0, width, WIDTH):
            gain = precision * load(moved, j)
            store(gains, t * width + j, gain)
            store(half_gain, j, 0.5 * gain)
            store(spread, j, load(moved, j))
            store(mean, j, load(phi, j) * (load(mean, j) + error * gain))
            store(loading, j, load(rows.loadings, following + j))
        _sweep(covariance, phi, spread, half_gain, loading, moved)
        for j in range(0, width, WIDTH):
            store(moved, j, load(moved, j) + load(innovation, j) * load(loading, j))
        for i in range(count):
            covariance[i, i] += innovation[i]
    return errors, gains, kept_rows


@kernel
def _zeros(count: int, width: int) -> tuple[Floats, Floats]:
    matrix = aligned(count, width)
    matrix[:] = 0
    return vector(width), matrix


@kernel
def start(
    initial: Floats, dynamics: Dynamics, noise: float, theta: Floats
) -> tuple[Floats, Floats]:
    """The state's mean and covariance before the first row."""
    mean, covariance = _zeros(len(dynamics.mean), len(initial))
    for i in range(len(covariance)):
        mean[i], covariance[i, i] = dynamics.mean[i], initial[i]
    if len(theta):
        past, averaged = moving_average.start(theta), dynamics.averaged
        for i in range(len(theta)):
            for j in range(len(theta)):
                covariance[averaged[i], averaged[j]] = noise * past[i, j]
    return mean, covariance


@kernel
def filtered(
    log_variance: Floats, persistence: Floats, rows: Rows, dynamics: Dynamics
) -> tuple[Floats, Floats]:
    """From the start, each row's (v, 1 / F) and its gain."""
    variance, width = np.exp(log_variance), rows.loadings.shape[1]
    phi, innovation, initial = transition(dynamics, variance, persistence, width)
    theta = moving_average.coefficients(persistence, dynamics.averaged)
    mean, covariance = start(initial, dynamics, variance[0], theta)
    errors, gains, _ = forward(
        rows, dynamics, variance[0], theta, phi, innovation, mean, covariance, np.arange(0)
    )
    return errors, gains


@inlined
def _log_density(errors: Floats) -> float:
    value = 0.0
    for t in range(len(errors)):
        if errors[t, 1] != 0:
            value -= 0.5 * (np.log(2 * np.pi / errors[t, 1]) + errors[t, 0] ** 2 * errors[t, 1])
    return value


@kernel
def score(log_variance: Floats, persistence: Floats, rows: Rows, dynamics: Dynamics) -> Score:
    """The log likelihood with every state integrated out, and its gradient."""
    length, width = rows.loadings.shape
    count, variance = len(dynamics.persistence), np.exp(log_variance)
    phi, innovation, initial = transition(dynamics, variance, persistence, width)
    kept = np.flatnonzero(dynamics.persistence >= 0)
    averaged, backwards = dynamics.averaged, dynamics.averaged[::-1].copy()
    theta = moving_average.coefficients(persistence, averaged)
    mean, covariance = start(initial, dynamics, variance[0], theta)
    errors, gains, kept_rows = forward(
        rows, dynamics, variance[0], theta, phi, innovation, mean, covariance, kept
    )

    r, info = _zeros(count, width)
    loading, change, gain, moved = vector(width), vector(width), vector(width), vector(width)
    value, by_noise = _log_density(errors), 0.0
    by_innovation, by_log_phi = np.zeros(width), aligned(len(kept), WIDTH)
    by_log_phi[:] = 0
    # By θ, over the noise's variance: through the states' covariance, and theirs with the row.
    by_own, by_cross = np.zeros(len(theta)), np.zeros(len(theta))
    spike, shift = np.zeros((2, length)), np.zeros((2, length))
    for t in range(length - 1, -1, -1):
        for n, k in enumerate(kept):
            r_k, total = r[k], load(by_log_phi, n * WIDTH)
            errors[t, 2 + n] *= r_k
            for j in range(0, width, WIDTH):
                row = load(kept_rows, (t * len(kept) + n) * width + j)
                total = total + (r_k * load(r, j) - load(info, k * width + j)) * row
            store(by_log_phi, n * WIDTH, total)
        error, precision = errors[t, 0], errors[t, 1]
        u, d = error * precision - dot(gain, r), precision + dot(gain, moved)
        for i in range(count):
            by_innovation[i] += r[i] * r[i] - info[i, i]
        if precision != 0:
            by_noise += 0.5 * (u * u - d) * rows.noise[t]
        if len(averaged):
            moving_average.add_gradient(by_own, r, info, averaged, theta, 1)
            for n, k in enumerate(averaged):
                by_cross[n] += r[k] * u + moved[k]
            _shift(info, r, moved, backwards)
        for slope in dynamics.slopes:
            _add_state(info, 0, slope)
            r[slope] += r[0]
            moved[slope] += moved[0]
        for j in range(0, width, WIDTH):
            z = load(rows.loadings, t * width + j)
            store(loading, j, z)
            store(change, j, load(moved, j) - 0.5 * d * z)
            store(r, j, load(phi, j) * (load(r, j) + u * z))
            store(gain, j, load(gains, max(t - 1, 0) * width + j))
        _sweep(info, phi, loading, change, gain, moved)
        spike[0, t], spike[1, t], shift[0, t], shift[1, t] = u, d, r[0], info[0, 0]

    by_variance, by_persistence = np.zeros(len(variance)), np.zeros(len(persistence))
    by_variance[0] = by_noise
    moving_average.add_gradient(by_own, r, info, averaged, theta, len(theta))
    for j in range(len(theta)):
        by_variance[0] += theta[j] * (by_own[j] / 2 + by_cross[j])
        by_persistence[j - len(theta)] = variance[0] * (by_own[j] + by_cross[j])
    n = 0
    for k in np.arange(count):
        which = dynamics.persistence[k]
        # r and N have been moved through one transition more than q and p0 need.
        by_q = 0.5 * by_innovation[k] / phi[k] ** 2
        by_p0 = 0.5 * (r[k] * r[k] - info[k, k]) / phi[k] ** 2
        decay, by_decay = 1 - phi[k] ** 2, 0.0
        for part in range(len(variance)):
            first, step = dynamics.first[k, part], dynamics.step[k, part]
            by_variance[part] += by_q * (step + decay * first) + by_p0 * first
            if which >= 0:
                by_variance[part] += by_p0 * step / decay
                by_decay += (by_q * first - by_p0 * step / decay**2) * variance[part]
        if which >= 0:
            direct = (by_log_phi[n].sum() + errors[:, 2 + n].sum()) / phi[k]
            by_persistence[which] += direct - 2 * phi[k] * by_decay
            n += 1
    return Score(value, by_variance * variance, by_persistence, spike, shift)


@kernel
def advance(
    log_variance: Floats,
    persistence: Floats,
    rows: Rows,
    dynamics: Dynamics,
    means: Floats,
    covariances: Floats,
) -> Floats:
    """Filter each draw's moments, (draw, width) and (draw, state, width), through rows in place.

    Returns each draw's log likelihood of the rows.
    """
    densities = np.zeros(len(means))
    for draw in range(len(means)):
        variance = np.exp(log_variance[draw])
        phi, innovation, _ = transition(dynamics, variance, persistence[draw], means.shape[1])
        theta = moving_average.coefficients(persistence[draw], dynamics.averaged)
        mean, covariance = means[draw], covariances[draw]
        errors, _, _ = forward(
            rows, dynamics, variance[0], theta, phi, innovation, mean, covariance, np.arange(0)
        )
        densities[draw] = _log_density(errors)
    return densities


@kernel
def prior_moments(
    log_variance: Floats, persistence: Floats, dynamics: Dynamics
) -> tuple[Floats, Floats]:
    """Each draw's mean and covariance of the state before the first row."""
    draws, count = len(log_variance), len(dynamics.mean)
    means, covariances = np.empty((draws, padded(count))), np.empty((draws, count, padded(count)))
    for draw in range(draws):
        variance = np.exp(log_variance[draw])
        initial = transition(dynamics, variance, persistence[draw], padded(count))[2]
        theta = moving_average.coefficients(persistence[draw], dynamics.averaged)
        mean, covariance = start(initial, dynamics, variance[0], theta)
        for j in range(len(mean)):  # Assigning whole arrays takes numba seconds to compile.
            means[draw, j] = mean[j]
            for i in range(count):
                covariances[draw, i, j] = covariance[i, j]
    return means, covariances


def moments(
    log_variance: Floats, persistence: Floats, rows: Rows, dynamics: Dynamics
) -> tuple[Floats, Floats]:
    """Each draw's mean and covariance of the state that follows the last row."""
    means, covariances = prior_moments(log_variance, persistence, dynamics)
    advance(log_variance, persistence, rows, dynamics, means, covariances)
    return means, covariances


@kernel
def values(log_variance: Floats, persistence: Floats, rows: Rows, dynamics: Dynamics) -> Floats:
    """The log likelihood alone, for each of many draws."""
    out = np.empty(len(log_variance))
    for draw in range(len(out)):
        out[draw] = _log_density(filtered(log_variance[draw], persistence[draw], rows, dynamics)[0])
    return out
