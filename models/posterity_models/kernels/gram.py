"""The likelihood when every state is a constant coefficient. Its cost does not grow with time.

With prior variances S², noise variance h, and rows weighted by their noise multipliers,

    A = I + S X'X S / h,    b = S X'y / h,    β | y ~ Normal(S A⁻¹ b, S A⁻¹ S)
    −2 log p(y) = n log 2πh + log det A + y'y / h − b'A⁻¹b + Σ log multiplier
"""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import kernel
from posterity_models.kernels.system import Dynamics, Rows, cholesky, transition


class Gram(NamedTuple):
    products: Floats  # (state + 1, state + 1): [X y]'[X y]
    totals: Floats  # n, and Σ log multiplier


def summarise(rows: Rows, dynamics: Dynamics) -> Gram:
    """The target is taken less what the coefficients' prior means explain."""
    seen = np.isfinite(rows.noise)
    loadings = rows.loadings[seen, : len(dynamics.mean)]
    table = np.column_stack([loadings, rows.target[seen] - loadings @ dynamics.mean])
    table /= np.sqrt(rows.noise[seen, None])
    return Gram(table.T @ table, np.array([seen.sum(), np.log(rows.noise[seen]).sum()]))


@kernel
def _solve(products: Floats, sd: Floats, noise: float) -> tuple[Floats, Floats, Floats]:
    """U with A⁻¹ = U U' (upper triangular), U'b, and A⁻¹b."""
    count = len(sd)
    matrix = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            matrix[i, j] = sd[i] * sd[j] * products[i, j] / noise + (i == j)
    factor = cholesky(matrix, count)
    root, white, mean = np.zeros((count, count)), np.zeros(count), np.zeros(count)
    for j in range(count):
        for i in range(j, count):
            rest = 1.0 * (i == j)
            for k in range(np.uint64(j), np.uint64(i)):
                rest -= factor[i, k] * root[j, k]
            root[j, i] = rest / factor[i, i]
            white[i] += root[j, i] * sd[j] * products[count, j] / noise
    for j in range(count):
        for i in range(count):
            mean[j] += root[j, i] * white[i]
    return root, white, mean


@kernel
def likelihood(
    log_variance: Floats, persistence: Floats, gram: Gram, dynamics: Dynamics
) -> tuple[float, Floats, Floats]:
    """The log likelihood with the coefficients integrated out, and its gradient."""
    count, variance = len(dynamics.diffuse), np.exp(log_variance)
    prior = transition(dynamics, variance, persistence, count)[2]
    root, white, mean = _solve(gram.products, np.sqrt(prior), variance[0])
    misfit = gram.products[count, count] / variance[0]
    value = gram.totals[0] * np.log(2 * np.pi * variance[0]) + gram.totals[1]
    gradient = np.zeros(len(variance))
    for k in range(count):
        misfit -= white[k] ** 2
        value -= 2 * np.log(root[k, k])
        by_log_prior = 0.5 * (mean[k] ** 2 - 1)
        for i in range(count):
            by_log_prior += 0.5 * root[k, i] ** 2
        gradient[0] -= by_log_prior
        for part in range(1, len(variance)):
            gradient[part] += by_log_prior * dynamics.first[k, part] * variance[part] / prior[k]
    gradient[0] += 0.5 * (misfit - gram.totals[0])
    return -0.5 * (value + misfit), gradient, np.zeros(0)


@kernel
def draw_states(log_variance: Floats, gram: Gram, dynamics: Dynamics, normals: Floats) -> Floats:
    """The coefficients for each draw of the variances, from (draw, state) standard normals."""
    states, count = np.empty_like(normals), len(dynamics.mean)
    for draw in range(len(states)):
        variance = np.exp(log_variance[draw])
        sd = np.sqrt(transition(dynamics, variance, np.zeros(0), count)[2])
        root, _, white = _solve(gram.products, sd, variance[0])
        for j in range(count):
            for i in range(j, count):
                white[j] += root[j, i] * normals[draw, i]
            states[draw, j] = dynamics.mean[j] + sd[j] * white[j]
    return states
