"""Run a regression's system forward, from draws of its parameters and its last state.

Each draw gives two paths: the second gets the first's shocks with opposite signs, which steadies
the middle quantiles. Draws go in batches that fit the processor's nearest cache.
"""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import inlined, kernel, lean, normals
from posterity_models.kernels.lanes import WIDTH, aligned, load, store, zero
from posterity_models.kernels.normals import BATCH, Normals
from posterity_models.kernels.system import Dynamics, fill_transitions

_BATCHES = 2**20  # More than there are. Each has streams of its own.


class Start(NamedTuple):
    state: Floats  # (draw, state)
    variance: Floats  # (draw, part)
    persistence: Floats  # (draw, persistence)
    order: Ints  # The draw that each path takes: a whole number of lanes.
    drift: int = -1  # A state that is given the φ in `fading`, by path, and no shocks for it.
    fading: Floats = np.empty(0)


class Loadings(NamedTuple):
    known: Floats  # (time, state). NaN is an unknown regressor, and is drawn as a standard normal.
    lags: Ints  # Above 0, the state multiplies that lag of the path, times its loading.
    groups: Ints  # Each state's component.
    cycles: Ints  # (season, 2): the first and one past the last state of each.
    places: Ints  # Unless it is -1, the state's loadings are those of `drawn` at that place.
    drawn: Floats = np.empty((0, 0, 0))  # (place, time, path)


class Shocks(NamedTuple):
    """Where the randomness comes from. The last `periods` rows may share it with other series."""

    keys: Ints  # The series' own, then one for each source that it shares.
    kinds: Ints  # Each state's row of `weights`, or -1 if it shares nothing. The noise has row 0.
    weights: Floats = np.empty((0, 0))  # (kind, key). The squares in a row add up to 1.
    periods: int = 0


@kernel
def simulate(
    start: Start,
    dynamics: Dynamics,
    loadings: Loadings,
    target: Floats,
    shocks: Shocks,
    terms: Floats,
) -> Floats:
    """(1 + time, path), whose first row is the one before the loadings'.

    `target` begins earlier than they do by at least the longest lag, and is kept where it is not
    NaN. What a component adds to the last rows is also added to `terms`, (component, time, path).
    """
    draws, count = len(start.order), len(dynamics.mean)
    y, gains = aligned(1 + len(target), 2 * draws), _gains(loadings, dynamics)
    state, work = aligned(2 * count, BATCH), aligned(5, BATCH)
    for scratch in (y[:1], work):
        scratch.fill(0.0)
    phi, sd, unused = aligned(count, BATCH), aligned(count, BATCH), aligned(count, BATCH)
    variance = np.ones((start.variance.shape[1], BATCH))
    persistence, spare = np.zeros((start.persistence.shape[1], BATCH)), normals.room(BATCH)
    apart = np.ones(count)
    for season in range(len(loadings.cycles)):
        apart[loadings.cycles[season, 0] : loadings.cycles[season, 1]] = 0
    plain = np.flatnonzero(apart)
    for first in range(0, draws, BATCH):
        order = start.order[first : first + BATCH]
        _gather(state, start.state, order)
        _gather(variance, start.variance, order)
        _gather(persistence, start.persistence, order)
        fill_transitions(dynamics, variance, persistence, phi, sd, unused)
        for k in range(count):
            for n in range(BATCH):
                state[count + k, n], sd[k, n] = state[k, n] * apart[k], np.sqrt(sd[k, n])
        for n in range(len(order)):
            work[0, n] = np.sqrt(variance[0, n])
        for n in range(len(order) * (start.drift >= 0)):
            phi[start.drift, n] = start.fading[first + n]
        theta = persistence[len(persistence) - len(dynamics.averaged) :]
        moves = phi, sd, theta, gains
        _run(
            y,
            first,
            len(order),
            state,
            plain,
            moves,
            dynamics,
            loadings,
            target,
            shocks,
            terms,
            work,
            spare,
        )
    return y[len(target) - len(loadings.known) :]


@kernel
def _gains(loadings: Loadings, dynamics: Dynamics) -> Floats:
    """(time, state): how far a season's states move, when the first has a shock of one sd.

    Only the sum of a season's random walks is seen, so they need just one shock between them: the
    innovation of a Kalman filter that sees this sum without noise. Its paths then have exactly the
    distribution that separate shocks would give. One variance scales all, so draws share the gains.
    """
    gains = np.zeros(loadings.known.shape)
    for season in range(len(loadings.cycles)):
        first, end = loadings.cycles[season]
        steps = dynamics.step[first:end].sum(axis=1)
        if not steps[0]:
            continue
        steps /= steps[0]
        covariance, cross = np.zeros((end - first, end - first)), np.empty(end - first)
        for t in range(len(gains) - 1):
            total = 0.0
            for i in range(end - first):
                covariance[i, i] += steps[i]
                entry = 0.0
                for j in range(end - first):
                    entry += covariance[i, j] * loadings.known[t + 1, first + j]
                cross[i], total = entry, total + entry * loadings.known[t + 1, first + i]
            for i in range(end - first):
                gains[t, first + i] = cross[i] = cross[i] / np.sqrt(total)
            for i in range(end - first):
                for j in range(end - first):
                    covariance[i, j] -= cross[i] * cross[j]
    return gains


@lean
def _run(
    y: Floats,
    first: int,
    width: int,
    state: Floats,
    plain: Ints,
    moves: tuple[Floats, Floats, Floats, Floats],
    dynamics: Dynamics,
    loadings: Loadings,
    target: Floats,
    shocks: Shocks,
    terms: Floats,
    work: Floats,
    spare: Normals,
) -> None:
    """One batch. `state` holds the states of its first paths, then those of their mirror images.

    A season has its start in the first of these, and its shocks so far in the second.
    """
    (phi, sd, theta, gains), (known, lags, groups, cycles, places, drawn) = moves, loadings
    count, draws, averaged = len(phi), y.shape[1] // 2, dynamics.averaged
    noise_sd, noise, random, rows = work[0], work[1], work[2], work[3:]
    lookback, batch = len(target) - len(known), first // BATCH
    for t in range(len(target)):
        step, kept = t - lookback, t - len(target) + terms.shape[1]
        shared, stream = t - len(target) + shocks.periods, -2 - step * (2 * count + 1)
        if step >= 0:
            _draw(noise, spare, shocks, 0, shared, stream, batch)
            for n in range(0, width, WIDTH):
                shock = load(noise, n) * load(noise_sd, n)
                store(noise, n, shock)
                store(rows, n, shock)
                store(rows, BATCH + n, -1.0 * shock)
        for k in plain if step >= 0 else plain[:0]:
            loading = known[step, k]
            if np.isnan(loading):
                _draw(random, spare, shocks, -1, -1, stream - 1 - count - k, batch)
            for half in range(2):
                at, own = first + half * draws, state[half * count + k]
                for use in range(1 + (kept >= 0)):
                    out = terms[groups[k], kept, at:] if use else rows[half]
                    if lags[k]:
                        _add_product(out, loading, y[1 + t - lags[k], at:], own, width)
                    elif places[k] >= 0:
                        _add_product(out, 1.0, drawn[places[k], step, at:], own, width)
                    elif np.isnan(loading):
                        _add_product(out, 1.0 - 2 * half, random, own, width)
                    elif loading:
                        _add(out, loading, own, width)
        for season in range(len(cycles) * (step >= 0)):
            low, high = cycles[season, 0], cycles[season, 1]
            _draw(random, spare, shocks, -1, -1, stream - 1 - low, batch)
            for n in range(0, width, WIDTH):
                even, odd, shock = zero(), zero(), load(sd, low * BATCH + n) * load(random, n)
                for k in range(low, high):
                    walked = load(state, (count + k) * BATCH + n)
                    even = even + known[step, k] * load(state, k * BATCH + n)
                    odd = odd + known[step, k] * walked
                    store(state, (count + k) * BATCH + n, walked + gains[step, k] * shock)
                store(rows, n, load(rows, n) + even + odd)
                store(rows, BATCH + n, load(rows, BATCH + n) + even - odd)
                if kept >= 0:
                    store(terms[groups[low], kept], first + n, even + odd)
                    store(terms[groups[low], kept], draws + first + n, even - odd)
        for half in range(2):
            at = (1 + t) * 2 * draws + half * draws + first
            for n in range(0, width, WIDTH):
                observed = step < 0 or not np.isnan(target[t])
                store(y, at + n, target[t] + zero() if observed else load(rows, half * BATCH + n))
        if step < 0:
            continue
        for half in range(2):
            base = half * count
            for slope in dynamics.slopes:
                _add(state[base], 1.0, state[base + slope], width)
            for j, k in enumerate(averaged):
                for n in range(width):
                    later = state[base + averaged[j + 1], n] if j + 1 < len(averaged) else 0.0
                    state[base + k, n] = later + (1 - 2 * half) * theta[j, n] * noise[n]
        for k in plain:
            if sd[k, 0]:
                _draw(random, spare, shocks, shocks.kinds[k], shared, stream - 1 - k, batch)
            for n in range(0, width * (sd[k, 0] != 0 or phi[k, 0] * phi[k, 1] != 1), WIDTH):
                up, down = k * BATCH + n, (count + k) * BATCH + n
                shock = load(sd, up) * load(random, n)
                store(state, up, load(phi, up) * load(state, up) + shock)
                store(state, down, load(phi, up) * load(state, down) - shock)


@inlined
def _gather(out: Floats, draws: Floats, order: Ints) -> None:
    for n, draw in enumerate(order):
        for k in range(draws.shape[1]):
            out[k, n] = draws[draw, k]


@inlined
def _add(out: Floats, scale: float, a: Floats, width: int) -> None:
    for n in range(0, width, WIDTH):
        store(out, n, load(out, n) + scale * load(a, n))


@inlined
def _add_product(out: Floats, scale: float, a: Floats, b: Floats, width: int) -> None:
    for n in range(0, width, WIDTH):
        store(out, n, load(out, n) + scale * load(a, n) * load(b, n))


@inlined
def _draw(
    out: Floats, spare: Normals, shocks: Shocks, kind: int, row: int, stream: int, batch: int
) -> None:
    """A series' own streams are negative, and those that it may share count up from 0."""
    if kind >= 0 and row >= 0:
        shared = (row * len(shocks.weights) + kind) * _BATCHES + batch
        normals.mixed(out, spare, shocks.keys, shocks.weights[kind], shared)
    else:
        normals.fill(spare, shocks.keys[0], stream * _BATCHES + batch)
        for n in range(BATCH):
            out[n] = spare[n]


@kernel
def ranking(keys: Ints, weights: Floats, draws: int) -> Floats:
    """A shock of each draw that no row uses, shared like the others."""
    out = np.empty(draws)
    normals.mixed(out, normals.room(draws), keys, weights, -1)
    return out
