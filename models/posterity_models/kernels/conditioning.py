"""Joint paths of a VAR through whichever of its cells are known.

With the cells in one line, period after period, a VAR is one banded recursion,

    Σ taps[equation of c, i] x[c − band + i] = forcing[c],    the last tap being 1,

where the forcing holds the exogenous terms and independent normal shocks. Up to the last known
cell, the unknown ones minimise the squared misfits of these equations, each in units of its
shock's sd. That is an exact draw given all the known cells, earlier and later alike (Papandreou
and Yuille's perturbed optimisation), and costs a banded Cholesky factor. The rest just recurs.

Eight draws go side by side, so positions in the arrays below count lanes.
"""

import numpy as np

from posterity_models.arrays import Flags, Floats, Ints
from posterity_models.kernels import inlined, kernel, normals
from posterity_models.kernels.lanes import WIDTH, aligned, get, load, put, store, zero


@inlined
def _dot(a: Floats, i: int, b: Floats, j: int, count: int):  # type: ignore[no-untyped-def]
    even, odd = zero(), zero()
    for m in range(0, count - 1, 2):
        even = even + get(a, i + m) * get(b, j + m)
        odd = odd + get(a, i + m + 1) * get(b, j + m + 1)
    return even + odd + get(a, i + count - 1) * get(b, j + count - 1) if count % 2 else even + odd


@inlined
def _factor(
    taps: Floats,
    weights: Floats,
    end: int,
    cells: Ints,
    firsts: Ints,
    columns: Floats,
    lower: Floats,
) -> None:
    """Fill in each unknown cell's weighted taps on the equations from its own on, and its row of
    the normal equations' factor, from `firsts` on. The row ends in 1 / its diagonal."""
    count, size, _ = taps.shape
    for u, cell in enumerate(cells):
        reach = min(size, end - cell)
        equation = (cell - size + 1) % count
        for r in range(reach):
            tap = get(taps, equation * size + size - 1 - r) * get(weights, equation)
            put(columns, u * size + r, tap)
            equation = equation + 1 if equation + 1 < count else 0
        for v in range(firsts[u], u + 1):
            apart, before = cell - cells[v], v - firsts[u]
            rest = _dot(columns, u * size, columns, v * size + apart, min(size - apart, reach))
            rest = rest - _dot(lower, u * size, lower, v * size + firsts[u] - firsts[v], before)
            scaled = rest * get(lower, v * size + v - firsts[v]) if v < u else rest
            put(lower, u * size + before, scaled)
        for lane in range(WIDTH):
            at = u * size + u - firsts[u]
            lower[at, lane] = 1 / np.sqrt(lower[at, lane])


@inlined
def _correct(
    x: Floats, misfit: Floats, cells: Ints, firsts: Ints, columns: Floats, lower: Floats, y: Floats
) -> None:
    size = len(lower) // max(len(cells), 1)
    for u, cell in enumerate(cells):
        rest = _dot(columns, u * size, misfit, cell, min(size, len(misfit) - cell))
        rest = rest - _dot(lower, u * size, y, firsts[u], u - firsts[u])
        put(y, u, rest * get(lower, u * size + u - firsts[u]))
    for u in range(len(cells) - 1, -1, -1):
        step = get(y, u) * get(lower, u * size + u - firsts[u])
        put(x, cells[u], get(x, cells[u]) + step)
        for v in range(firsts[u], u):
            put(y, v, get(y, v) - step * get(lower, u * size + v - firsts[u]))


@inlined
def _recur(taps: Floats, x: Floats, mirror: Floats, first: int, forcing: Floats, path: int) -> None:
    """A path and its mirror image from row `first` on. Together, they read each tap once."""
    (count, size, _), paths = taps.shape, forcing.shape[1]
    for row in range(first, len(forcing)):
        at, own = row * paths + path, row % count * size
        one, other = zero(), zero()
        for m in range(size - 1):
            tap = get(taps, own + m)
            one, other = one + tap * get(x, row + m), other + tap * get(mirror, row + m)
        put(x, row + size - 1, load(forcing, at) - one)
        put(mirror, row + size - 1, load(forcing, at + paths // 2) - other)


@kernel
def shocked(expected: Floats, sd: Floats, key: int) -> Floats:
    """The forcing, from its mean by (cell, draw or path) and its sd by (equation, draw).

    The second half of the paths gets the first's shocks, mirrored.
    """
    count, draws = sd.shape
    forcing, random = aligned(len(expected), 2 * draws), normals.room(draws)
    for cell, mean in enumerate(expected):
        normals.fill(random, key, cell)
        own = sd[cell % count]
        for sign, out, center in (
            (1, forcing[cell], mean),
            (-1, forcing[cell, draws:], mean[-draws:]),
        ):
            for n in range(draws):
                out[n] = center[n] + sign * own[n] * random[n]
    return forcing


@kernel
def complete(guess: Floats, known: Flags, taps: Floats, sd: Floats, forcing: Floats) -> None:
    """Turn `forcing`, (cell, path), into the cells' values.

    `guess` and `known` begin `band` known cells earlier, and may end at the last known one.
    `taps` is (block, equation, band + 1, lane) and `sd` (block, equation, lane). Each half of the
    paths has the draws in order.
    """
    blocks, count, size, _ = taps.shape
    band, paths, end = size - 1, forcing.shape[1], np.flatnonzero(known)[-1] + 1
    cells = np.flatnonzero(~known[:end])
    firsts = np.searchsorted(cells, cells - band)
    columns, lower = aligned(len(cells) * size, WIDTH), aligned(len(cells) * size, WIDTH)
    misfit, y = aligned(end, WIDTH), aligned(len(cells), WIDTH)
    one, other = aligned(band + len(forcing), WIDTH), aligned(band + len(forcing), WIDTH)
    for block in range(blocks):
        own, weights = taps[block], 1 / sd[block]
        _factor(own, weights, end, cells, firsts, columns, lower)
        halves = (block * WIDTH, one), (block * WIDTH + paths // 2, other)
        for path, x in halves:
            for c in range(end):
                put(x, c, guess[c] + zero())
            for row in range(end - band):
                rest = load(forcing, row * paths + path) - _dot(
                    own, row % count * size, x, row, size
                )
                put(misfit, band + row, rest * get(weights, row % count))
            _correct(x, misfit, cells, firsts, columns, lower, y)
        _recur(own, one, other, end - band, forcing, block * WIDTH)
        for path, x in halves:
            for row in range(len(forcing)):
                store(forcing, row * paths + path, get(x, band + row))
