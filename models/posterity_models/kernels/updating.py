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
    """
    (count, draws), averaged, length = moves.phi.shape, dynamics.averaged, len(rows.noise)
    states, densities = np.empty((draws, count)), np.zeros(draws)
    # One more row holds the states' covariance with the target, c. The rest of a row's update waits
    # until they have all been moved.
    cells, gain = aligned((count + 3) * count, WIDTH), aligned(count, WIDTH)
    a, d, c, flat = count * count, (count + 1) * count, (count + 2) * count, cells.reshape(-1)
    phi, innovation, sd = aligned(count, WIDTH), aligned(count, WIDTH), aligned(count, WIDTH)
    theta, work = aligned(len(averaged), WIDTH), aligned(6, WIDTH)
    noise, shock, total, error, miss, precision = 0, 1, 2, 3, 4, 5
    random = normals.room(WIDTH * (count + 3 + len(averaged)))
    for block in range(draws // WIDTH):
        own, stream = densities[block * WIDTH :], block * (length + 1)
        _lanes(phi, moves.phi, block)
        _lanes(innovation, moves.innovation, block)
        _lanes(theta, moves.theta, block)
        for lane in range(WIDTH):
            work[noise, lane] = moves.noise[block * WIDTH + lane]
        for k in range(count):
            for lane in range(WIDTH):
                sd[k, lane] = np.sqrt(innovation[k, lane])
        if len(before):
            start = before[block].reshape(-1)
            for n in range(c):
                put(cells, n, get(start, n))
        else:
            flat.fill(0.0)
            normals.fill(random, key, stream + length)
            _lanes(cells[a:], means, block)
            for k in range(count):
                for lane in range(WIDTH):
                    cells[k * count + k, lane] = variance = moves.initial[k, block * WIDTH + lane]
                    cells[d + k, lane] = np.sqrt(variance) * random[k * WIDTH + lane]
            for n in range(len(averaged)):
                for lane in range(WIDTH):
                    drawn = random[(count + n) * WIDTH + lane]
                    work[shock, lane] = np.sqrt(work[noise, lane]) * drawn
                _average(cells, count, averaged, theta, work)

        for t in range(length):
            loadings, jump, seen = rows.loadings[t], rows.jumps[t], np.isfinite(rows.noise[t])
            normals.fill(random, key, stream + t)
            if jump:
                for lane in range(WIDTH):
                    cells[0, lane] += jump
                    cells[d, lane] += np.sqrt(jump) * random[count * WIDTH + lane]
            for i in range(count + 2):
                even, odd = zero(), zero()
                for j in range(0, count - 1, 2):
                    even = even + loadings[j] * get(cells, i * count + j)
                    odd = odd + loadings[j + 1] * get(cells, i * count + j + 1)
                if count % 2:
                    even = even + loadings[count - 1] * get(cells, i * count + count - 1)
                put(
                    cells if i < count else work,
                    c + i if i < count else error + i - count,
                    even + odd,
                )
            variance_sum = zero()
            for j in range(count):
                variance_sum = variance_sum + loadings[j] * get(cells, c + j)
            put(work, total, variance_sum)
            # A multiplier above 1 is noise of its own, which a moving average does not pass on.
            extra = np.sqrt(rows.noise[t] - 1) if seen else 0.0
            for lane in range(WIDTH):
                root = np.sqrt(work[noise, lane])
                work[shock, lane] = root * random[(count + 1) * WIDTH + lane]
                drawn = work[shock, lane] + root * extra * random[(count + 2) * WIDTH + lane]
                work[error, lane] = rows.target[t] - work[error, lane]
                work[miss, lane] = -drawn - work[miss, lane]
                work[precision, lane] = 1 / (work[total, lane] + work[noise, lane] * rows.noise[t])
            for lane in range(WIDTH * seen):
                weight = work[precision, lane]
                own[lane] -= 0.5 * (np.log(2 * np.pi / weight) + work[error, lane] ** 2 * weight)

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
                put(cells, a + k, get(cells, a + k) + get(work, error) * get(gain, k))
                for lane in range(WIDTH):
                    moved = work[miss, lane] * gain[k, lane]
                    cells[d + k, lane] += moved + sd[k, lane] * random[k * WIDTH + lane]
            for i in range(count * seen):
                spread = get(cells, c + i)
                for j in range(count):
                    put(cells, i * count + j, get(cells, i * count + j) - spread * get(gain, j))

        for lane in range(WIDTH):
            for k in range(count):
                states[block * WIDTH + lane, k] = cells[a + k, lane] + cells[d + k, lane]
        if len(after):
            end = after[block].reshape(-1)
            for n in range(c):
                put(end, n, get(cells, n))
    return states, densities
