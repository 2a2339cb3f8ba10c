"""Turn paths back into the user's units where they lie, as copies would crowd the cache."""

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import lean
from posterity_models.spec.model import Transform
from posterity_models.transforms import LARGEST_EXPONENT


def restored(
    values: Floats, transform: Transform, unit: float, center: float, floor: float
) -> Floats:
    """`transforms.backward` of (time, path) values × unit + center, floored, in place."""
    if transform != "log":
        _stretch(values, unit, center, transform == "sqrt", floor, np.inf)
        return values
    _stretch(values, unit, center, False, -np.inf, LARGEST_EXPONENT)
    np.exp(values, out=values)
    return np.maximum(values, floor, out=values) if floor > 0 else values


@lean
def _stretch(
    values: Floats, unit: float, center: float, square: bool, low: float, high: float
) -> None:
    for t in range(len(values)):
        for p in range(values.shape[1]):
            value = values[t, p] * unit + center
            value = value * abs(value) if square else value
            values[t, p] = low if value < low else high if value > high else value
