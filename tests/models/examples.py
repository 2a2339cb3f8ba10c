"""Simulated tables, and short ways to fit them."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from posterity_models import Spec, fit


def spec(data=None, sampler=None, **model):
    fields = {"name": "test", "data": data or {}, "model": model, "sampler": sampler or {}}
    return Spec.model_validate(fields)


def fitted(frame, data=None, sampler=None, **model):
    result = fit(spec(data, sampler, **model), frame)
    assert result.diagnostics.passed, result.diagnostics.reasons
    return result


def table(y, frequency="MS", start="2015-01-01", **regressors):
    return pd.DataFrame(
        {"ds": pd.date_range(start, periods=len(y), freq=frequency), "y": y, **regressors}
    )


def sales(length=96, seed=0):
    """Monthly, around 100, with a season of ±15, a slow level and noise of 3."""
    rng = np.random.default_rng(seed)
    season = 15 * np.sin(2 * np.pi * np.arange(length) / 12)
    return 100 + season + rng.normal(0, 0.5, length).cumsum() + rng.normal(0, 3, length)


def priced(length=96, seed=0):
    """`sales`, less 8 for each unit of a price around 10."""
    price = np.random.default_rng(seed + 1).normal(10, 1, length)
    return table(sales(length, seed) - 8 * (price - 10), price=price)


def notes(model):
    return " ".join(model.description.members[0].notes)


def width(forecast):
    return (forecast["0.9"] - forecast["0.1"]).to_numpy()


def assert_same_posterior(ours, theirs):
    """The means and sds of two (chain, draw) samples agree within four Monte Carlo errors."""
    samples = [np.asarray(ours), np.asarray(theirs)]
    for method, statistic in (("mean", np.mean), ("sd", np.std)):
        error = np.hypot(*(array_stats.mcse(sample, method=method) for sample in samples))
        assert abs(statistic(samples[0]) - statistic(samples[1])) < 4 * error, method
