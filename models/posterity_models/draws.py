"""How many draws an answer uses, which ones, and where its randomness comes from."""

import hashlib
import zlib

import numpy as np

from posterity_models.arrays import Ints
from posterity_models.spec import Spec

DRAWS = 1_000  # Each gives two paths.


def seed_for(spec: Spec, name: tuple[str, ...]) -> list[int]:
    """The randomness of a series or a level depends on no other."""
    return [spec.sampler.seed, zlib.crc32(repr(name).encode())]


def key_for(spec: Spec, name: tuple[str, ...], use: str) -> int:
    """The same, for `kernels.normals`."""
    digest = hashlib.blake2b(repr((spec.sampler.seed, name, use)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def evenly(usable: Ints, count: int) -> Ints:
    """`DRAWS` positions, evenly among the usable ones of `count` draws; among all if none is."""
    usable = usable if len(usable) else np.arange(count)
    return usable[np.arange(DRAWS) * len(usable) // DRAWS]
