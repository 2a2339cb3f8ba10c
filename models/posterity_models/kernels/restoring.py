"""Turn paths back into the user's units where they lie, as copies would crowd the cache."""

from math import factorial

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import inlined, lean
from posterity_models.spec.model import Transform
from posterity_models.transforms import LARGEST_EXPONENT

_EXPONENTIAL = tuple(1 / factorial(n) for n in range(12, -1, -1))
_LEAST_EXPONENT = -700.0


def restored(
    values: Floats, transform: Transform, unit: float, center: float, floor: float
) -> Floats:
    """`transforms.backward` of (time, path) values × unit + center, floored, in place."""
    _restore(values, unit, center, transform == "log", transform == "sqrt", floor)
    return values


@lean
def _restore(
    values: Floats, unit: float, center: float, log: bool, sqrt: bool, floor: float
) -> None:
    for t in range(len(values)):
        for p in range(values.shape[1] * log):
            value = _exp(values[t, p] * unit + center)
            values[t, p] = floor if value < floor else value
        for p in range(values.shape[1] * (not log)):
            value = values[t, p] * unit + center
            value = value * abs(value) if sqrt else value
            values[t, p] = floor if value < floor else value


@inlined
def _exp(x: float) -> float:
    """As 2^k e^r with a small r, which runs in vector registers. NumPy's does only with AVX-512."""
    x = _LEAST_EXPONENT if x < _LEAST_EXPONENT else LARGEST_EXPONENT if x > LARGEST_EXPONENT else x
    k = np.rint(x * np.log2(np.e))
    total, rest = 0.0, x - k * np.log(2)
    for coefficient in _EXPONENTIAL:
        total = total * rest + coefficient
    return float(total * np.int64((np.int32(k) + 1023) << 52).view(np.float64))
