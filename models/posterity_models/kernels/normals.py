"""Standard normals that are a function of a key, a stream and a position.

A forecast needs a few hundred thousand, and a sequential generator would take most of its time.
Here each position is hashed to two uniforms, and Box and Muller's transform turns those into two
normals. Its logarithm and sine are power series, so that the whole loop runs in vector registers.
Values have single precision and reach 6.6 sd.
"""

from math import factorial

import numpy as np
from numpy.typing import NDArray

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import inlined, kernel, lean

type Normals = NDArray[np.float32]

BATCH = 128  # Fewer would leave the vectors a remainder.
_ATANH = tuple(np.float32(1 / n) for n in (7, 5, 3, 1))
_SINE = tuple(np.float32((-1) ** n / factorial(2 * n + 1)) for n in range(5, -1, -1))
_COSINE = tuple(np.float32((-1) ** n / factorial(2 * n)) for n in range(6, -1, -1))
_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))


@inlined
def _split_mix(key: int, stream: int) -> np.uint64:
    x = np.uint64(key) + np.uint64(stream) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def _bits(seed: np.uint64, position: int) -> np.int32:
    """MurmurHash3's finaliser, along a line whose start and odd stride are the seed's halves."""
    stride = np.uint32(seed >> np.uint64(32) | np.uint64(1))
    x = np.uint32(np.uint32(seed) + stride * np.uint32(position))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.int32(x ^ (x >> np.uint32(16)))


@inlined
def _series(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * x * x + coefficient
    return total


@inlined
def _log(u: np.float32) -> np.float32:
    """With u = 2^e m and m near 1, it is e log 2 + 2 atanh((m − 1) / (m + 1))."""
    bits = np.float32(u).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    m = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (m - np.float32(1)) / (m + np.float32(1))
    return np.float32(exponent) * np.float32(np.log(2)) + (s + s) * _series(_ATANH, s)


@kernel
def room(count: int) -> Normals:
    """For at least so many."""
    return np.empty((count + BATCH - 1) // BATCH * BATCH, np.float32)


@lean
def fill(out: Normals, key: int, stream: int) -> None:
    """`out` comes from `room`."""
    radial, angular = _split_mix(key, 2 * stream), _split_mix(key, 2 * stream + 1)
    for n in range(len(out) // 2):
        u = np.float32(np.int32(_bits(radial, n) & 0x7FFFFFFF)) + np.float32(0.5)
        radius = np.sqrt(np.abs(np.float32(2) * _log(u * np.float32(2.0**-31))))
        half = np.float32(_bits(angular, n)) * np.float32(np.pi * 2.0**-32)
        sine, cosine = half * _series(_SINE, half), _series(_COSINE, half)
        out[2 * n] = radius * (cosine * cosine - sine * sine)
        out[2 * n + 1] = (radius + radius) * sine * cosine


@lean
def mixed(out: Floats, spare: Normals, keys: Ints, weights: Floats, stream: int) -> None:
    """A weighted sum of the normals of several keys."""
    for n in range(len(out)):
        out[n] = 0
    for source in range(len(keys)):
        weight = weights[source]
        if weight != 0:
            fill(spare, keys[source], stream)
            for n in range(len(out)):
                out[n] += weight * spare[n]
