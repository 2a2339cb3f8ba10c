"""Each component recovers an effect that was planted."""

import holidays
import numpy as np
import pandas as pd
import pytest

from posterity_models import fit
from tests.models.examples import fitted, notes, spec, table, width

PLAIN = {"trend": "none", "seasons": [], "transform": "none"}


def assert_recovers(model, truth):
    for term, value in truth.items():
        draws = model.posterior.posterior["coefficient"].sel(term=term)
        assert abs(draws.mean() - value) < 4 * draws.std() < 0.4 * abs(value), term


def test_lagged_logged_and_piecewise_regressors():
    rng = np.random.default_rng(0)
    deal, price, heat = rng.normal(size=300), rng.lognormal(size=300), rng.uniform(0, 35, 300)
    y = 2 * deal + np.roll(deal, 1) - 3 * np.log(price) + rng.normal(0, 0.3, 300)
    y += 0.5 * np.maximum(heat - 20, 0) - 0.2 * np.minimum(heat, 20)
    regressors = {"deal": {"lags": [0, 1]}, "price": {"transform": "log"}, "heat": {"knots": [20]}}
    frame = table(y, deal=deal, price=price, heat=heat)
    model = fitted(frame[:297], regressors=regressors, **PLAIN)
    assert_recovers(
        model,
        {
            "deal lag 0": 2,
            "deal lag 1": 1,
            "price": -3,
            "heat below 20": -0.2,
            "heat above 20": 0.5,
        },
    )
    forecast = model.forecast(3, future=frame[297:].drop(columns="y"))
    assert forecast["0.5"].to_numpy() == pytest.approx(y[297:], abs=1)


def test_a_varying_coefficient_is_tracked_and_returns_to_its_mean():
    rng = np.random.default_rng(1)
    x, beta = rng.normal(size=200), 2 + 1.5 * np.cos(np.arange(-199, 1) / 8)
    frame = table(beta * x + rng.normal(0, 0.3, 200), x=x)
    model = fitted(frame, regressors={"x": {"effect": "varying"}}, outliers="keep", **PLAIN)
    future = table(np.zeros(500), x=1.0)[200:].drop(columns="y")
    median = model.forecast(300, future=future)["0.5"]
    assert median[0] == pytest.approx(3.5, abs=0.5)
    assert median[250:].mean() == pytest.approx(2, abs=0.6)


def test_an_autoregression_matches_least_squares_and_its_recursion():
    rng, y = np.random.default_rng(2), np.zeros(2_000)
    for t in range(2, len(y)):
        y[t] = 1 + 0.9 * y[t - 1] - 0.4 * y[t - 2] + rng.normal()
    model = fitted(pd.DataFrame({"ds": range(len(y)), "y": y}), lags=2, **PLAIN)
    design = np.column_stack([np.ones(len(y) - 2), y[1:-1], y[:-2]])
    (c, a, b), squares, *_ = np.linalg.lstsq(design, y[2:])
    means, responses = list(y[-2:]), [0, 1]
    for _ in range(6):
        means.append(c + a * means[-1] + b * means[-2])
        responses.append(a * responses[-1] + b * responses[-2])
    sd = np.sqrt(squares / len(design) * np.cumsum(np.square(responses[1:-1])))
    forecast = model.forecast(6)
    assert forecast["mean"].to_numpy() == pytest.approx(means[2:], abs=0.05)
    assert width(forecast) == pytest.approx(2 * 1.2816 * sd, rel=0.12)


def test_explosive_lags_fail_the_gate():
    y = 1.05 ** np.arange(80) + np.random.default_rng(0).normal(0, 0.1, 80)
    diagnostics = fit(spec(lags=2, **PLAIN), table(y)).diagnostics
    assert not diagnostics.passed and "explosive" in diagnostics.reasons[0]
    assert diagnostics.members[0].explosive > 0.9


def test_holidays_move_with_the_calendar():
    days = pd.date_range("2021-01-01", "2023-04-20")
    closed = np.array([day in holidays.country_holidays("DE", years=day.year) for day in days])
    y = (
        100
        - 40 * closed
        + 10 * (days.day_of_week == 5)
        + np.random.default_rng(0).normal(0, 2, len(days))
    )
    model = fitted(table(y[:-20], "D", days[0]), holidays="DE", trend="none", seasons=["week"])
    assert closed[-20:].sum() == 2
    assert model.forecast(20)["0.5"].to_numpy() == pytest.approx(y[-20:], abs=7)


def test_a_long_series_is_fitted_by_lags_and_fixed_seasons():
    hours = np.arange(8_024)
    y = 50 + 10 * np.sin(2 * np.pi * hours / 24) + 5 * np.cos(2 * np.pi * hours / 168)
    noisy = y + np.random.default_rng(0).normal(size=len(y))
    noisy[1_000] *= 10
    model = fitted(table(noisy[:-24], "h"))
    described = model.description.members[0]
    assert described.lags == (1, 2, 3, *range(23, 28), *range(167, 172), *range(191, 196))
    assert "long" in notes(model)
    assert len(described.outliers) == 1
    assert model.forecast(24)["0.5"].to_numpy() == pytest.approx(y[-24:], abs=0.7)
    later = model.forecast(12, history=table(noisy, "h")[-24:-12])
    assert later["ds"].tolist() == table(y, "h")["ds"][-12:].tolist()
    assert later["0.5"].to_numpy() == pytest.approx(y[-12:], abs=0.7)
