"""Scores of forecasts, on plain arrays. Actual values that are NaN are left out.

`actual` is (series, time), or any shape that the forecast shares. A score with nothing to
average is NaN.
"""

from collections.abc import Sequence

import numpy as np
import scoringrules

from posterity_models.arrays import Floats

DECILES = tuple(n / 10 for n in range(1, 10))


def mase(actual: Floats, median: Floats, scale: Floats) -> float:
    """mean_i mean_t |y_it − median_it| / scale_i, over the series whose scale is positive."""
    seen = ~np.isnan(actual)
    errors = np.abs(actual - median).sum(axis=-1, where=seen)
    usable = seen.any(axis=-1) & (scale > 0)
    return _mean(errors[usable] / seen.sum(axis=-1)[usable] / scale[usable])


def wql(actual: Floats, quantiles: Floats, levels: Sequence[float] = DECILES) -> float:
    """mean_q 2 Σ pinball_q(y, ŷ_q) / Σ |y|. `quantiles` is (..., level)."""
    seen = ~np.isnan(actual)
    if not (size := np.abs(actual[seen]).sum()):
        return np.nan
    losses = scoringrules.quantile_score(actual[seen][:, None], quantiles[seen], np.array(levels))
    return float(2 * losses.sum(axis=0).mean() / size)


def crps(actual: Floats, sample: Floats) -> float:
    """The mean of E|X − y| − E|X − X'| / 2, in the target's units. `sample` is (..., draw)."""
    seen = ~np.isnan(actual)
    if not seen.any():
        return np.nan
    return _mean(scoringrules.crps_ensemble(actual[seen], sample[seen], estimator="qd"))


def coverage(actual: Floats, low: Floats, high: Floats) -> float:
    """The share of values inside an interval, its ends included."""
    inside = (low <= actual) & (actual <= high)
    return _mean(inside[~np.isnan(actual)].astype(float))


def seasonal_scale(history: Floats, season: int) -> float:
    """MASE's scale, mean |y_t − y_(t−season)|. With no such pair observed, the season is 1."""
    for lag in (season, 1):
        changes = np.abs(history[lag:] - history[:-lag])
        if len(changes := changes[~np.isnan(changes)]):
            return _mean(changes)
    return np.nan


def seasonal_naive(history: Floats, season: int, horizon: int) -> Floats:
    """(horizon,): the latest value observed at the same place in the season, or else anywhere."""
    seen = np.flatnonzero(~np.isnan(history))
    if not len(seen):
        return np.full(horizon, np.nan)
    latest = np.full(season, -1)  # Also the last of `seen`, for a place never observed.
    np.maximum.at(latest, (seen - len(history)) % season, np.arange(len(seen)))
    return np.asarray(history[seen[latest[np.arange(horizon) % season]]], float)


def _mean(values: Floats) -> float:
    return float(values.mean()) if values.size else np.nan
