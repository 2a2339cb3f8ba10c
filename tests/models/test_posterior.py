"""The integrated-out posterior against plain PyMC models that sample every state."""

from functools import cache

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest

from posterity_models.sampling.compilation import compile_model
from tests.models.examples import assert_same_posterior, fitted, table

LENGTH = 48
PLAIN = {"transform": "none", "seasons": [], "outliers": "keep", "prior": {"concentration": 1}}


def simulated(missing):
    rng = np.random.default_rng(3)
    x = rng.normal(5, 2, LENGTH)
    y = 20 + 0.3 * x + rng.normal(0, 0.3, LENGTH).cumsum() + rng.normal(size=LENGTH)
    if missing:
        y[[5, 17, 18, 19, 33]] = np.nan
    return x, y, ~np.isnan(y)


def budget(unit):
    sigma, r2 = pm.HalfStudentT("sigma", nu=3, sigma=unit), pm.Beta("r2", 1, 2)
    return sigma, sigma**2 * r2 / (1 - r2)


def data(*names):
    shapes = {"unit": (), "sd_x": (), "lagged": (LENGTH, 2)}
    return [pm.Data(name, np.ones(shapes.get(name, LENGTH))) for name in names]


@cache
def plain_dynamic():
    """A random-walk level, and a coefficient that varies around its mean."""
    with pm.Model() as model:
        y, seen, x, unit, sd_x = data("y", "seen", "x", "unit", "sd_x")
        sigma, signal = budget(unit)
        residual, psi = pm.Dirichlet("residual", [1, 1]), pm.Dirichlet("psi", [1, 1])
        half = pm.Truncated("half", pm.Beta.dist(10, 2), lower=0.5)
        phi = pm.Deterministic("phi", 2 * half - 1)
        gap = np.subtract.outer(np.arange(LENGTH), np.arange(LENGTH))
        powers = (phi ** np.arange(LENGTH))[np.abs(gap)]
        shocks = pm.Normal("shocks", shape=LENGTH)
        shocks = pt.concatenate([shocks[:1], shocks[1:] * pt.sqrt(1 - phi**2)])
        swing = pt.sqrt(signal * psi[1]) * ((gap >= 0) * powers * shocks).sum(axis=1)
        mean = pt.sqrt(signal * psi[0]) * pm.Normal("z")
        walk = sigma * pt.sqrt(residual[1]) * pm.Normal("steps", shape=LENGTH).cumsum()
        level = pm.Normal("start", 0, 100) + walk - walk.mean()
        noise = pm.Deterministic("noise", sigma**2 * residual[0] / 2)
        signal = level + (mean + swing) * x / sd_x
        pm.Potential("fit", seen * pm.logp(pm.Normal.dist(signal, pt.sqrt(noise)), y))
        pm.Deterministic("coefficient", mean / sd_x)
        pm.Deterministic("last_level", level[-1])
    return compile_model(model)


@cache
def plain_static():
    """Two lags and a regressor."""
    with pm.Model() as model:
        y, seen, x, unit, sd_x, lagged = data("y", "seen", "x", "unit", "sd_x", "lagged")
        sigma, signal = budget(unit)
        psi, by_lag = pm.Dirichlet("psi", [1, 1]), pm.Dirichlet("by_lag", [4, 1])
        beta = pm.Deterministic("coefficient", pt.sqrt(signal * psi[0]) / sd_x * pm.Normal("z"))
        lag_sd = pt.sqrt(signal * psi[1] * by_lag) / unit
        lags = pm.Deterministic("lags", lag_sd * pm.Normal("w", shape=2))
        mean = pm.Normal("intercept", 0, 100) + beta * x + (lagged * lags).sum(axis=1)
        pm.Potential("fit", seen * pm.logp(pm.Normal.dist(mean, sigma), y))
    return compile_model(model)


def sample(compiled, x, y, seen, **more):
    centred = {"x": x - x[~np.isnan(y)].mean(), "y": np.nan_to_num(y - np.nanmean(y))}
    compiled = compiled.with_data(**centred, seen=seen, sd_x=x[~np.isnan(y)].std(), **more)
    settings = {"chains": 4, "draws": 2_000, "tune": 800, "target_accept": 0.97}
    return nutpie.sample(compiled, seed=0, progress_bar=False, **settings).posterior


@pytest.mark.parametrize("missing", [False, True])
def test_the_filter_gives_the_plain_posterior(missing):
    x, y, seen = simulated(missing)
    changes = np.diff(y)
    plain = sample(plain_dynamic(), x, y, seen, unit=np.sqrt(np.nanmean(changes**2)))
    model = fitted(table(y, x=x), trend="level", regressors={"x": {"effect": "varying"}}, **PLAIN)
    ours = model.posterior.posterior
    assert_same_posterior(ours["r2"], plain["r2"])
    assert_same_posterior(ours["sigma"], plain["sigma"])
    assert_same_posterior(ours["variance"].sel(part="noise"), plain["noise"])
    assert_same_posterior(ours["persistence"].sel(state="regressor x"), plain["phi"])
    assert_same_posterior(ours["coefficient"].sel(term="x"), plain["coefficient"])

    # With the regressor at its mean, the forecast is centred on the level.
    future = table([0] * (LENGTH + 1), x=x[seen].mean()).tail(1).drop(columns="y")
    level = plain["last_level"] + np.nanmean(y)
    error = 4 * float(level.std()) / np.sqrt(500)
    assert model.forecast(1, future=future)["mean"][0] == pytest.approx(level.mean(), abs=error)


@pytest.mark.parametrize("missing", [False, True])
def test_the_gram_kernel_gives_the_plain_posterior(missing):
    x, y, seen = simulated(missing)
    padded = np.concatenate([[np.nan] * 2, y - np.nanmean(y)])
    lagged = np.column_stack([padded[1:-1], padded[:-2]])
    seen &= ~np.isnan(lagged).any(axis=1)
    plain = sample(plain_static(), x, y, seen, unit=np.nanstd(y), lagged=np.nan_to_num(lagged))
    model = fitted(table(y, x=x), trend="none", lags=2, regressors=["x"], **PLAIN)
    ours = model.posterior.posterior
    assert_same_posterior(ours["r2"], plain["r2"])
    assert_same_posterior(ours["sigma"], plain["sigma"])
    assert_same_posterior(ours["coefficient"].sel(term="x"), plain["coefficient"])
    for lag in (1, 2):
        assert_same_posterior(
            ours["coefficient"].sel(term=f"lag {lag}"), plain["lags"][..., lag - 1]
        )


def test_the_flow_agrees_with_the_diagonal_sampler():
    x, y, _ = simulated(missing=True)
    options = {"trend": "level", "regressors": {"x": {"effect": "varying"}}, **PLAIN}
    diagonal, flow = (
        fitted(table(y, x=x), sampler={"adaptation": adaptation}, **options)
        for adaptation in ("diag", "flow")
    )
    assert flow.diagnostics.members[0].attempts[-1].adaptation == "flow"
    ours, theirs = (model.posterior.posterior for model in (flow, diagonal))
    for name in ("r2", "sigma"):
        assert_same_posterior(ours[name], theirs[name])
    assert_same_posterior(*(side["coefficient"].sel(term="x") for side in (ours, theirs)))
    assert_same_posterior(*(side["persistence"].isel(state=0) for side in (ours, theirs)))
