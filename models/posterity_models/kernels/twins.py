"""The factor of the prior that keeps a moving average away from its non-invertible twins.

Moving a root λ of λ^q + θ₁ λ^(q − 1) + … + θq to 1 / λ, and rescaling the shocks, leaves the
likelihood as it is. So the prior is multiplied by |λ|^−50 for each root outside the unit circle.
That leaves invertible θ alone, and unlike a wall it lets NUTS sample near a unit root.
"""

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import kernel
from posterity_models.kernels.simulation import stable

_POWER = 50


@kernel
def log_factor(theta: Floats) -> tuple[float, Floats]:
    """And its gradient."""
    order = len(theta)
    value, gradient = 0.0, np.zeros(order)
    if not np.isfinite(theta).all() or stable((-theta).reshape(1, order))[0]:
        return value, gradient
    polynomial = np.ones(order + 1, np.complex128)
    for j in range(order):
        polynomial[1 + j] = theta[j]
    for root in np.roots(polynomial):
        if abs(root) > 1:
            value -= _POWER * np.log(abs(root))
            # λ times the polynomial's slope, over λ^q.
            slope = 0j
            for j in range(order):
                slope += (order - j) * polynomial[j] / root**j
            for j in range(order):
                gradient[j] += (
                    _POWER * (root ** (-j - 1) * slope.conjugate()).real / abs(slope) ** 2
                )
    return value, gradient


@kernel
def log_factors(thetas: Floats) -> Floats:
    """For each row of (draw, lag)."""
    return np.array([log_factor(theta)[0] for theta in thetas])
