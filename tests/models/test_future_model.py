"""Regressors with `future: model` are simulated, and their uncertainty reaches the forecast."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError
from tests.models.examples import fitted, table, width
from tests.var.economy import FUTURE, PAST, fit_var, least_squares, reference

Z = 2 * 1.2816  # The width of a normal's 80% interval, in sd.
PLAIN = {"trend": "none", "seasons": [], "transform": "none"}


def driven(length=3_000, seed=0):
    """y = 3 x + Normal(0, 0.5²), where x is an AR(1) of 0.7 with shocks of sd 1, and ends at 4."""
    rng, x = np.random.default_rng(seed), np.zeros(length)
    for t in range(1, length):
        x[t] = 0.7 * x[t - 1] + rng.normal()
    x[-2:] = 2, 4
    return table(3 * x + rng.normal(0, 0.5, length), x=x)


@cache
def model():
    return fitted(driven(), regressors={"x": {"future": "model"}}, **PLAIN)


def test_the_forecast_has_the_regressors_mean_and_spread():
    forecast, steps = model().forecast(6), np.arange(1, 7)
    sd = np.sqrt(0.25 + 9 * (1 - 0.49**steps) / 0.51)
    assert forecast["0.5"].to_numpy() == pytest.approx(12 * 0.7**steps, abs=1)
    assert width(forecast) == pytest.approx(Z * sd, rel=0.12)
    pd.testing.assert_frame_equal(forecast[:2], model().forecast(2))


def test_given_values_are_conditions_on_the_rest():
    months = model().forecast(3)["ds"]
    forecast = model().forecast(3, future=pd.DataFrame({"ds": months[1:2], "x": [-2.0]}))
    bridged = 0.7 * (4 - 2) / 1.49
    assert forecast["0.5"].tolist() == pytest.approx([3 * bridged, -6, -4.2], abs=0.6)
    short = model().forecast(1, future=pd.DataFrame({"ds": months[1:2], "x": [-2.0]}))
    pd.testing.assert_frame_equal(short, forecast[:1])
    assert width(forecast)[1] == pytest.approx(Z * 0.5, rel=0.12)


def test_history_moves_the_regressor_too():
    history = pd.DataFrame({"ds": model().forecast(1)["ds"], "y": [3.0], "x": [1.0]})
    assert model().forecast(1, history=history)["0.5"].item() == pytest.approx(2.1, abs=0.6)
    unknown = model().forecast(1, history=history.drop(columns="x"))
    assert unknown["0.5"].item() == pytest.approx(12 * 0.49, abs=1)


def test_a_seasonal_regressor_keeps_its_season():
    rng, wave = np.random.default_rng(0), 10 * np.sin(np.arange(252) * np.pi / 6)
    x = wave + rng.normal(size=252)
    frame = table(2 * x + rng.normal(0, 0.5, 252), x=x)[:240]
    forecast = fitted(frame, regressors={"x": {"future": "model"}}, **PLAIN).forecast(12)
    assert forecast["0.5"].to_numpy() == pytest.approx(2 * wave[240:], abs=1.5)


def test_a_regressor_of_zeros_and_ones_keeps_to_them():
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random(1_000) < 0.2)
    frame = table(10 * x + rng.normal(0, 0.5, 1_000), x=x)
    promoted = fitted(frame, regressors={"x": {"future": "model"}}, outliers="keep", **PLAIN)
    forecast = promoted.forecast(6, exceeds=[2.5, 7.5])
    assert forecast["P(>2.5)"].to_numpy() == pytest.approx(0.2, abs=0.06)
    assert forecast["P(>7.5)"].to_numpy() == pytest.approx(forecast["P(>2.5)"], abs=0.002)


def test_a_regressor_that_has_no_shocks_is_held_with_a_note():
    frame = driven(100).assign(x=np.arange(100.0))
    forecast = fitted(frame, regressors={"x": {"future": "model"}}, **PLAIN).forecast(2)
    assert "its last value is held" in forecast.attrs["notes"][-1]


def test_members_share_the_paths_of_a_regressor_that_they_share():
    one, rng = driven(120), np.random.default_rng(1)
    frame = pd.concat(one.assign(unique_id=n, y=one["y"] + rng.normal(0, 0.5, 120)) for n in "abc")
    fleet = fitted(frame, regressors={"x": {"future": "model"}}, **PLAIN)
    assert width(fleet.forecast(1, total_by=[]))[0] == pytest.approx(
        width(fleet.forecast(1)).sum(), rel=0.1
    )
    with pytest.raises(InputError, match="x has no past to model"):
        fleet.forecast(1, new_members=[{"unique_id": "d"}])


def test_a_var_simulates_its_regressors_too():
    modelled = fit_var(regressors={"oil": {"future": "model"}})
    unknown, known = (
        width(m.forecast(1, **r))[0] for m, r in ((modelled, {}), (reference(), {"future": FUTURE}))
    )
    fit = least_squares()[1]
    added = fit.params[1, 0] * np.diff(PAST["oil"], 2).std() / np.sqrt(fit.sigma_u[0, 0])
    assert unknown / known == pytest.approx(np.hypot(1, added), abs=0.07)
    given = modelled.forecast(8, future=FUTURE, components=True)
    assert given["0.9"].to_numpy() == pytest.approx(reference().forecast(8, future=FUTURE)["0.9"])
    with pytest.raises(InputError, match="cannot respond to conditions"):
        modelled.forecast(2, future=FUTURE[["ds"]].assign(rate=3))
    split = modelled.forecast(4, components=True)
    assert split.filter(like="from ").sum(axis=1).to_numpy() == pytest.approx(split["mean"])
