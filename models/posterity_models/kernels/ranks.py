"""Order statistics of each row of paths, at a third of the cost of sorting them."""

import numpy as np
from numpy.typing import NDArray

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import inlined, kernel

type _Places = NDArray[np.uint32]

_BINS = 512
_REACH = 4.0  # Of the bins on either side of the mean, in mean absolute deviations.
_FEW = 32  # Values that are quicker to sort by insertion.


@kernel
def summarise(rows: Floats, ranks: Ints) -> Floats:
    """(1 + rank, row): each row's mean, then the values that sorting it would put at the `ranks`.

    The values are counted into bins, and only the bins that hold a rank are sorted. Ranks ascend.
    """
    count, out = rows.shape[1], np.empty((1 + len(ranks), len(rows)))
    bins, dealt, ends = np.empty(count, np.uint32), np.empty(count), np.empty(_BINS, np.uint32)
    free, homes = np.empty(_BINS, np.uint32), np.empty(len(ranks), np.int64)
    for r in range(len(rows)):
        out[0, r] = _count(rows[r], bins, ends)
        free.fill(0)
        at = 0
        for n, rank in enumerate(ranks):
            while ends[at] <= rank:
                at += 1
            homes[n], free[at] = at, ends[at]
        _deal(rows[r], bins, free, dealt)
        for n, home in enumerate(homes):
            if not n or home != homes[n - 1]:
                begin, end = int(free[home]), int(ends[home])
                if end - begin <= _FEW:
                    _insertion_sort(dealt, begin, end)
                elif (dealt[begin:end] != dealt[begin]).any():
                    dealt[begin:end].sort()
            out[1 + n, r] = dealt[ranks[n]]
    return out


@inlined
def _count(values: Floats, bins: _Places, ends: _Places) -> float:
    """Note each value's bin, and where each bin would end in a sort. Returns the mean."""
    mean = spread = 0.0
    for n in range(len(values)):
        mean += values[n]
    mean /= len(values)
    for n in range(len(values)):
        spread += abs(values[n] - mean)
    scale = _BINS / (2 * _REACH) * len(values) / spread
    for n in range(len(values)):
        place = (values[n] - mean) * scale + _BINS / 2
        place = place if place > 0 else 0.0  # So is NaN, as when all values are equal.
        bins[n] = np.int32(place if place < _BINS - 1 else _BINS - 1.0)
    for at in range(_BINS):
        ends[at] = 0
    for n in range(len(values)):
        ends[bins[n]] += 1
    total = 0
    for at in range(_BINS):
        ends[at] = total = total + ends[at]
    return mean


@inlined
def _deal(values: Floats, bins: _Places, free: _Places, dealt: Floats) -> None:
    """Fill each bin backwards from its `free` end. One whose end is 0 is not wanted."""
    for n in range(len(values)):
        end = free[bins[n]]
        if end:
            dealt[end - 1], free[bins[n]] = values[n], end - 1


@inlined
def _insertion_sort(values: Floats, begin: int, end: int) -> None:
    for i in range(begin + 1, end):
        value, j = values[i], i
        while j > begin and values[j - 1] > value:
            values[j], j = values[j - 1], j - 1
        values[j] = value
