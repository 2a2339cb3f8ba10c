"""Take in a few rows under a thousand parameter draws: the Kalman filter, eight draws at a time.

`kalman` has the equations. Beside each draw's mean a and covariance P, this carries a departure
d ~ Normal(0, P). It is given simulated shocks, and is filtered as if every target were 0 (Durbin
and Koopman's simulation smoother, forwards only). So a + d is a draw of the state, and P is never
factored.

A belief is (block, state + 2, state, lane): the rows of P, then a, then d. Positions count lanes.
"""

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import inlined, kernel, normals
from posterity_models.kernels.lanes import WIDTH, aligned, get, put, zero
from posterity_models.kernels.system import Dynamics, Rows, Transitions

NOWHERE = np.empty((0, 0, 0, 0))
UNDRAWN = 0
# Rows whose variances are multiplied before one logarithm, which is slow. The product stays finite
# for variances from 1e-38 to 1e37, and values here are standardised.
_LOGGED = 8


@inlined
def _mix(cells: Floats, count: int, to: int, source: int, kept: float, added: float) -> None:
    """State `to` becomes `kept` times itself plus `added` times `source`, in rows and columns."""
    for j in range(count):
        at = to * count + j
        put(cells, at, kept * get(cells, at) + added * get(cells, source * count + j))
    for i in range(len(cells) // count):
        at = i * count + to
        put(cells, at, kept * get(cells, at) + added * get(cells, i * count + source))


@inlined
def _average(cells: Floats, count: int, states: Ints, theta: Floats, work: Floats) -> None:
    """Move a moving average's states on. `work` holds the noise's variance and d's shock."""
    for n, k in enumerate(states):
        last = n + 1 == len(states)
        _mix(cells, count, k, k if last else states[n + 1], 0.0, 0.0 if last else 1.0)
    for n, k in enumerate(states):
        for m, other in enumerate(states):
            at = k * count + other
            put(cells, at, get(cells, at) + get(work, 0) * get(theta, n) * get(theta, m))
        for row, added in ((count + 1, get(work, 1)), (count + 2, get(work, 0))):
            put(cells, row * count + k, get(cells, row * count + k) + added * get(theta, n))


@inlined
def _fade(cells: Floats, count: int, k: int, phi: Floats) -> None:
    for j in range(count):
        put(cells, k * count + j, get(phi, k) * get(cells, k * count + j))
    for i in range(len(cells) // count):
        put(cells, i * count + k, get(phi, k) * get(cells, i * count + k))


@inlined
def _lanes(out: Floats, source: Floats, block: int) -> None:
    for k in range(len(source)):
        for lane in range(WIDTH):
            out[k, lane] = source[k, block * WIDTH + lane]


@inlined
def _sweep(cells: Floats, gain: Floats, misses: Floats, loadings: Floats) -> None:
    """Correct P, a and d by the last row, and multiply them by the next one's loadings.

    One pass does both, as P may not fit the nearest cache. The products replace c and `misses`.
    """
    count = len(gain)
    for i in range(count + 2):
        ends, end = (cells, (count + 2) * count + i) if i < count else (misses, i - count)
        miss, even, odd, at = get(ends, end), zero(), zero(), i * count
        for j in range(count):
            cell = get(cells, at + j) - miss * get(gain, j)
            put(cells, at + j, cell)
            even, odd = odd, even + loadings[j] * cell
        put(ends, end, even + odd)


@kernel
def advance(
    before: Floats,
    means: Floats,
    moves: Transitions,
    rows: Rows,
    dynamics: Dynamics,
    key: int,
    after: Floats,
) -> tuple[Floats, Floats]:
    """Each draw's state after the rows, as (draw, state), and its log likelihood of them.

    It starts from the belief `before`. If that is `NOWHERE`, the states start apart, with `means`,
    (state, draw), and the variances `moves.initial`. The last belief is kept in any `after`.
    With the key `UNDRAWN`, nothing is simulated, and the states are their means.
    """
    (count, draws), averaged, length = moves.phi.shape, dynamics.averaged, len(rows.noise)
    states, densities = np.empty((draws, count)), np.zeros(draws)
    # One more row holds the states' covariance with the target, c. A row's corrections wait until
    # they have all been moved.
    cells, gain = aligned((count + 3) * count, WIDTH), aligned(count, WIDTH)
    a, d, c, flat = count * count, (count + 1) * count, (count + 2) * count, cells.reshape(-1)
    phi, innovation, sd = aligned(count, WIDTH), aligned(count, WIDTH), aligned(count, WIDTH)
    theta, work, misses = aligned(len(averaged), WIDTH), aligned(5, WIDTH), aligned(2, WIDTH)
    noise, shock, total, precision, product = 0, 1, 2, 3, 4
    random, drawing = normals.room(WIDTH * (count + 3 + len(averaged))), key != UNDRAWN
    work.fill(0.0)
    random.fill(0.0)
    for block in range(draws // WIDTH):
        own, stream = densities[block * WIDTH :], block * (length + 1)
        _lanes(phi, moves.phi, block)
        _lanes(innovation, moves.innovation, block)
        _lanes(theta, moves.theta, block)
        for lane in range(WIDTH):
            work[noise, lane], work[product, lane] = moves.noise[block * WIDTH + lane], 1
        for k in range(count * drawing):
            for lane in range(WIDTH):
                sd[k, lane] = np.sqrt(innovation[k, lane])
        if len(before):
            start = before[block].reshape(-1)
            for n in range(c):
                put(cells, n, get(start, n))
        else:
            flat.fill(0.0)
            if drawing:
                normals.fill(random, key, stream + length)
            _lanes(cells[a:], means, block)
            for k in range(count):
                for lane in range(WIDTH):
                    cells[k * count + k, lane] = moves.initial[k, block * WIDTH + lane]
                for lane in range(WIDTH * drawing):
                    spread = np.sqrt(cells[k * count + k, lane])
                    cells[d + k, lane] = spread * random[k * WIDTH + lane]
            for n in range(len(averaged)):
                for lane in range(WIDTH):
                    drawn = random[(count + n) * WIDTH + lane]
                    work[shock, lane] = np.sqrt(work[noise, lane]) * drawn
                _average(cells, count, averaged, theta, work)
        for pending in (cells[c:], gain, misses):
            pending.fill(0.0)

        for t in range(length):
            loadings, jump, seen = rows.loadings[t], rows.jumps[t], np.isfinite(rows.noise[t])
            if drawing:
                normals.fill(random, key, stream + t)
            if jump:
                for lane in range(WIDTH):
                    cells[0, lane] += jump
                    cells[d, lane] += np.sqrt(jump) * random[count * WIDTH + lane]
            _sweep(cells, gain, misses, loadings)
            variance = rows.noise[t] * get(work, noise)
            for j in range(count):
                variance = variance + loadings[j] * get(cells, c + j)
            put(work, total, variance)
            put(misses, 0, -rows.target[t] + get(misses, 0))
            # A multiplier above 1 is noise of its own, which a moving average does not pass on.
            extra = np.sqrt(rows.noise[t] - 1) if seen else 0.0
            for lane in range(WIDTH * drawing):
                root = np.sqrt(work[noise, lane])
                work[shock, lane] = root * random[(count + 1) * WIDTH + lane]
                misses[1, lane] += (
                    work[shock, lane] + root * extra * random[(count + 2) * WIDTH + lane]
                )
            for lane in range(WIDTH):
                work[precision, lane] = 1 / work[total, lane]
            for lane in range(WIDTH * seen):
                own[lane] -= 0.5 * misses[0, lane] ** 2 * work[precision, lane]
                work[product, lane] *= 2 * np.pi * work[total, lane]
            for lane in range(WIDTH * (t % _LOGGED == _LOGGED - 1 or t == length - 1)):
                own[lane] -= 0.5 * np.log(work[product, lane])
                work[product, lane] = 1

            for slope in dynamics.slopes:
                _mix(cells, count, 0, slope, 1.0, 1.0)
            if len(averaged):
                _average(cells, count, averaged, theta, work)
            for k in range(count):
                if dynamics.persistence[k] >= 0:
                    _fade(cells, count, k, phi)
            for k in range(count):
                put(gain, k, get(work, precision) * get(cells, c + k))
                put(cells, k * count + k, get(cells, k * count + k) + get(innovation, k))
                for lane in range(WIDTH * drawing):
                    cells[d + k, lane] += sd[k, lane] * random[k * WIDTH + lane]

        if len(after):
            _sweep(cells, gain, misses, np.zeros(count))
            end = after[block].reshape(-1)
            for n in range(c):
                put(end, n, get(cells, n))
        for lane in range(WIDTH):
            miss = misses[0, lane] + misses[1, lane]
            for k in range(count):
                state = cells[a + k, lane] + cells[d + k, lane]
                states[block * WIDTH + lane, k] = state - miss * gain[k, lane]
    return states, densities
