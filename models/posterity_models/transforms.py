"""The scales on which a target or a regressor may be modelled."""

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.spec.model import Transform

LARGEST_EXPONENT = 300.0  # Leaves room to add up paths without overflow.


def forward(transform: Transform, values: Floats) -> Floats:
    """The square root keeps the sign, so that a later negative value still has a place."""
    if transform == "log":
        return np.log(values)
    return np.copysign(np.sqrt(np.abs(values)), values) if transform == "sqrt" else values


def backward(transform: Transform, values: Floats) -> Floats:
    if transform == "log":
        return np.exp(np.minimum(values, LARGEST_EXPONENT))
    return values * np.abs(values) if transform == "sqrt" else values


def standardise(values: Floats, center: Floats | float, scale: Floats | float) -> Floats:
    """Rounded, so that a change of units hands the sampler the very same numbers."""
    return np.round((values - center) / scale, 7)
