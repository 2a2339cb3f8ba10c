"""The likelihood of a VAR. Its cost grows with the rows that have gaps, and not with time.

With errors E = Y − X B over T rows, and Σ = R R' where R is the sds times the correlations' factor,

    log p = −T log det R − tr(Σ⁻¹ E'E) / 2 + constant

Only E'E matters, so the rows without gaps are replaced by the triangle of their QR decomposition.
"""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.kernels import correlation, kernel


class Table(NamedTuple):
    columns: Floats  # (row, column), weighted
    responses: Floats  # (row, equation)
    periods: Floats  # (), T
    entries: Ints  # (entry, 3): a row, a column or else a response after them, and a gap
    slopes: Floats  # (entry,): how that cell moves with that gap


@kernel
def likelihood(
    coefficients: Floats,
    sigma: Floats,
    free: Floats,
    gaps: Floats,
    table: Table,
    bounds: Floats,
    eta: Floats,
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """With the correlations' prior. Returns the value, and its gradient by the first four."""
    (width, count), periods = coefficients.shape, table.periods.item()
    x, errors = table.columns.copy(), table.responses.copy()
    for n, (row, column, gap) in enumerate(table.entries):
        if column < width:
            x[row, column] += table.slopes[n] * gaps[gap]
        else:
            errors[row, column - width] += table.slopes[n] * gaps[gap]
    errors -= x @ coefficients

    root, value = correlation.factor(free, bounds, eta.item())
    inverse = np.zeros((count, count))  # Of R.
    for i in range(count):
        inverse[i, i] = 1 / sigma[i]
        for k in range(i):
            for j in range(k + 1):
                inverse[i, j] -= root[i, k] * inverse[k, j]
        for j in range(i + 1):
            inverse[i, j] /= root[i, i]
        value += periods * np.log(inverse[i, i])
    white = errors @ inverse.T
    misfit, pulls = white.T @ white, white @ inverse
    for i in range(count):
        value -= 0.5 * misfit[i, i]
        misfit[i, i] -= periods

    by_root, by_sigma, by_gaps = inverse.T @ misfit, np.zeros(count), np.zeros(len(gaps))
    for i in range(count):
        for j in range(i + 1):
            by_sigma[i] += by_root[i, j] * root[i, j]
            by_root[i, j] *= sigma[i]
    if len(gaps):
        by_x = pulls @ coefficients.T
        for n, (row, column, gap) in enumerate(table.entries):
            by_cell = by_x[row, column] if column < width else -pulls[row, column - width]
            by_gaps[gap] += table.slopes[n] * by_cell
    by_free = correlation.pullback(free, bounds, eta.item(), root, by_root)
    return value, x.T @ pulls, by_sigma, by_free, by_gaps
