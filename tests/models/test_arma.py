"""Moving averages and the stationary trend, against statsmodels and importance sampling."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.statespace.structural import UnobservedComponents

from posterity_models.fleet import members
from posterity_models.fleet.importance import Weighted
from posterity_models.kernels import kalman, twins
from posterity_models.regression.choices import choose
from posterity_models.regression.design import Quirks, System
from posterity_models.tables import read_panel
from tests.models.examples import fitted, spec, table, width

PLAIN = {"trend": "none", "seasons": [], "transform": "none", "outliers": "keep"}


def arma(phi, theta, length, seed=0):
    shocks = np.random.default_rng(seed).normal(size=length + 200)
    return lfilter([1, *theta], [1, *np.negative(phi)], shocks)[200:]


@pytest.mark.parametrize("theta", [[0.5, -0.3], [1.4], [0.3, 1.5], [1.2, 0, -0.9, 0.4]])
def test_the_factor_against_twins_follows_jensens_formula(theta):
    def expected(theta):
        return -50 * np.log(np.abs(np.fft.fft([1, *theta], 4096))).mean()

    value, gradient = twins.log_factor(np.array(theta, float))
    slopes = [expected(theta + h) - expected(theta - h) for h in 1e-6 * np.eye(len(theta))]
    assert value == pytest.approx(expected(theta), abs=1e-9)
    assert gradient == pytest.approx(np.array(slopes) / 2e-6, abs=1e-5)


def test_the_likelihood_with_gaps_is_that_of_statsmodels():
    y, model = arma([], [0.6, -0.3], 60), spec(ma=2, **PLAIN)
    y[[3, 20, 21, 22, 58]] = np.nan
    panel = read_panel(table(y), model)
    series, calendar = panel.series[0], panel.schema.calendar
    system = System(choose(model.model, calendar, series, Quirks()), calendar)
    rows, known_mean = system.rows(series, Quirks()), system.dynamics._replace(diffuse=np.zeros(3))
    ours = kalman.score(np.log([0.8]), np.array([0.6, -0.3]), rows, known_mean)[0]
    theirs = SARIMAX(np.where(np.isnan(y), np.nan, rows.target), order=(0, 0, 2))
    assert ours == pytest.approx(theirs.loglike([0.6, -0.3, 0.8]), rel=1e-7)


@pytest.mark.parametrize("theta", [[0, 0], [1.5, 0.5]], ids=["white", "unit-root"])
def test_the_posterior_is_that_of_the_prior_conditioned_on_invertibility(theta):
    y, rng, count = arma([], theta, 20), np.random.default_rng(1), 150_000
    r2, sigma = rng.beta(1, 2, count), y.std() * np.abs(rng.standard_t(3, count))
    shares = rng.dirichlet([1.2, 0.3], count)
    a, b = rng.normal(size=(2, count)) * np.sqrt(r2 / (1 - r2) * shares.T)
    drawn = np.array([r2, sigma, a, b])[:, (np.abs(b) < 1) & (np.abs(a) < 1 + b)]
    _, sigma, a, b = drawn
    by_lag = np.column_stack([1 + a**2 + b**2, a + a * b, b, 0 * b]) * sigma[:, None] ** 2
    covariance = by_lag[:, np.abs(np.subtract.outer(range(20), range(20))).clip(max=3)]
    covariance += 125 * y.var()
    deviance = np.linalg.solve(covariance, y - y.mean()) @ (y - y.mean())
    deviance += np.linalg.slogdet(covariance)[1]
    weights = np.exp((deviance.min() - deviance) / 2)
    weights /= weights.sum()

    ours = fitted(table(y), ma=2, **PLAIN).posterior.posterior
    samples = ours["r2"], ours["sigma"], *ours["coefficient"].transpose("term", ...)
    for sample, values in zip(samples, drawn, strict=True):
        expected = weights @ values
        errors = array_stats.mcse(sample.values), np.linalg.norm(weights * (values - expected))
        assert float(sample.mean()) == pytest.approx(expected, abs=4 * np.hypot(*errors))


def test_a_higher_order_reports_the_invertible_twin():
    """Its roots are −2 and ±i / 2, so the twin has −1 / 2 for the first and twice the sd."""
    y = arma([], [2, 0.25, 0.5], 300)
    ours = fitted(table(y), ma=3, prior={"family": "minnesota"}, **PLAIN).posterior.posterior
    draws = ours["coefficient"].values.reshape(-1, 3)
    assert (np.abs(draws.mean(axis=0) - [0.5, 0.25, 0.125]) < 3 * draws.std(axis=0)).all()
    assert draws.std(axis=0).max() < 0.07 and float(ours["sigma"].mean()) == pytest.approx(2, 0.15)


def assert_forecasts_agree(ours, theirs):
    """Prior and Monte Carlo error part them by about a twentieth of the forecast's sd."""
    assert (np.abs(ours["mean"] - theirs.predicted_mean) < 0.15 * theirs.se_mean).all()
    assert width(ours) == pytest.approx(2 * 1.2816 * theirs.se_mean, rel=0.12)


def test_an_arma_forecasts_as_statsmodels_does_with_and_without_history():
    y = 5 + arma([0.6], [0.5, 0.4], 600)
    model = fitted(table(y[:-5]), lags=1, ma=2, **PLAIN)
    theirs = SARIMAX(y[:-5], order=(1, 0, 2), trend="c").fit(disp=False)
    draws = model.posterior.posterior["coefficient"].sel(term=["lag 1", "ma 1", "ma 2"])
    assert (np.abs(draws.mean(["chain", "draw"]) - theirs.params[1:4]) < theirs.bse[1:4] / 2).all()
    assert_forecasts_agree(model.forecast(5), theirs.get_forecast(5))
    updated = model.forecast(5, history=table(y)[-5:])
    assert_forecasts_agree(updated, theirs.append(y[-5:]).get_forecast(5))


def test_a_stationary_trend_with_a_regressor_forecasts_as_statsmodels_does():
    x = np.random.default_rng(2).normal(size=530)
    y = 10 + 2 * x + 0.5 * arma([0.9], [], 530) + arma([], [], 530, seed=1)
    y[100:110] = np.nan
    frame, exog = table(y, x=x), np.column_stack([np.ones(530), x])
    model = fitted(frame[:500], regressors=["x"], **PLAIN | {"trend": "stationary"})
    theirs = UnobservedComponents(y[:500], irregular=True, autoregressive=1, exog=exog[:500])
    forecast = theirs.fit([1, 0.25, 0.9, 10, 2], disp=False).get_forecast(30, exog=exog[500:])
    assert_forecasts_agree(model.forecast(30, future=frame[500:].drop(columns="y")), forecast)


THETA = 0.8


@cache
def fleet():
    """Seven members around 100 whose noise is an MA(1); the last is held out."""
    frames = [table(100 + 5 * arma([], [THETA], 80, n)).assign(unique_id=n) for n in range(7)]
    return frames, fitted(pd.concat(frames[:-1]), ma=1, **PLAIN | {"trend": "stationary"})


@pytest.mark.parametrize("rows", [0, 10, 80])
def test_a_fleet_learns_its_moving_average_and_lends_it_to_a_new_member(rows):
    frames, model = fleet()
    theta = model.posterior.posterior["coefficient"].sel(term="ma 1")
    assert float(theta.mean()) == pytest.approx(THETA, abs=0.12)
    forecast = model.forecast(3, new_members=[{"unique_id": 6}], history=frames[-1].tail(rows))
    # With history the last shock is known, so the first period's sd is 1 / √(1 + θ²) of the next.
    expected = (1 + THETA**2) ** -0.5 if rows else 1
    assert width(forecast)[0] / width(forecast)[1] == pytest.approx(expected, abs=0.12)


def test_nuts_and_importance_sampling_agree_on_a_members_moving_average(monkeypatch):
    _, model = fleet()
    member = model.members[0]
    names = members.variances.names(member.system)
    fitter = members.Fitter(model.spec, model.schema, names, model.population.variances)
    monkeypatch.setattr(Weighted, "reliable", False)
    rescued, verdict = fitter.member(members.Task(member.series, member.settled))
    assert verdict.method == "nuts" and verdict.passed
    ours, theirs = (m.chosen.persistence[:, -1] for m in (rescued, member))
    assert ours.mean() == pytest.approx(theirs.mean(), abs=4 * theirs.std() / np.sqrt(150))
