"""Draws of the last state given its moments, and which of them are not explosive."""

import numpy as np

from posterity_models.arrays import Flags, Floats
from posterity_models.kernels import kernel
from posterity_models.kernels.system import cholesky


@kernel
def draw_states(means: Floats, covariances: Floats, rng: np.random.Generator) -> Floats:
    """One state for each draw's moments: (draw, state)."""
    draws, count, _ = covariances.shape
    states, normals = np.empty((draws, count)), np.empty(count)
    for draw in range(draws):
        factor = cholesky(covariances[draw], count)
        for i in range(count):
            normals[i] = rng.standard_normal()
            state = means[draw, i]
            for j in range(i + 1):
                state += factor[i, j] * normals[j]
            states[draw, i] = state
    return states


@kernel
def stable(coefficients: Floats) -> Flags:
    """Whether each (draw, lag) autoregression is stationary.

    It is if all its partial autocorrelations lie within ±1; the Levinson recursion, run backwards,
    gives them.
    """
    result = np.ones(len(coefficients), np.bool_)
    for draw in range(len(coefficients)):
        phi = coefficients[draw].copy()
        for order in range(len(phi) - 1, -1, -1):
            partial = phi[order]
            if not abs(partial) < 1:
                result[draw] = False
                break
            for i in range((order + 1) // 2):
                near, far = phi[i], phi[order - 1 - i]
                phi[i] = (near + partial * far) / (1 - partial**2)
                phi[order - 1 - i] = (far + partial * near) / (1 - partial**2)
    return result
