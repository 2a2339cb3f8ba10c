"""What is worked out after a fit, against refits and direct calculations."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats
from scipy.special import logsumexp

from posterity_models.assessment import plots, precision
from posterity_models.assessment.predictions import ahead, left_out
from posterity_models.assessment.validation import _rows
from tests.models.examples import fitted, priced, sales, table
from tests.var import economy

PLAIN = {"trend": "none", "seasons": [], "transform": "none", "outliers": "keep"}


@cache
def seasonal():
    return fitted(table(sales()))


def regression(noise, **model):
    x = np.random.default_rng(0).normal(size=len(noise))
    return fitted(table(x + noise, x=x), regressors=["x"], **PLAIN | model), x


def test_leave_one_out_densities_are_those_of_a_fit_without_the_row():
    rows, y = _rows(seasonal().members[0], 1_000), sales()
    worst = int(rows.elpd.argmin())
    (without,) = fitted(table(np.where(np.arange(96) == worst, np.nan, y))).members
    (again,) = left_out(replace(without, series=seasonal().members[0].series), 0)
    densities = again.log_densities()[worst]
    assert rows.elpd[worst] == pytest.approx(logsumexp(densities) - np.log(1_000), abs=0.3)
    assert rows.ranks[worst] == pytest.approx(again.ranks()[worst].mean(), abs=0.003)


def test_a_regression_has_the_leave_one_out_score_of_least_squares():
    noise = np.random.default_rng(1).normal(0, 0.5, 300)
    model, x = regression(noise)
    columns = np.column_stack([x, np.ones(300)])
    hat = columns @ np.linalg.pinv(columns)
    errors, left = noise - hat @ noise, 1 - hat.diagonal()
    variances = (errors @ errors - errors**2 / left) / 297 / left
    expected = stats.t(297, scale=np.sqrt(variances)).logpdf(errors / left)
    loo, calibration = model.assessment.loo, model.assessment.calibration
    assert loo.elpd == pytest.approx(expected.sum(), abs=0.5)
    assert loo.error == pytest.approx(np.sqrt(300) * expected.std(), rel=0.05)
    assert loo.parameters == pytest.approx(3, abs=0.6) and not loo.unreliable
    assert calibration.uniformity > 0.01 and calibration.coverage["0.8"] == pytest.approx(
        0.8, abs=0.07
    )


def test_heavy_tails_show_in_the_calibration_and_in_k_hat():
    noise = np.random.default_rng(1).standard_t(3, 300)
    noise[100] = 40
    assessment = regression(noise)[0].assessment
    assert (
        assessment.calibration.uniformity < 0.001 and assessment.calibration.coverage["0.5"] > 0.7
    )
    assert assessment.loo.unreliable == ("2023-05-01",) and assessment.loo.k_hat > 0.7


def test_a_prior_that_decides_is_told_from_data_that_do():
    noise = np.random.default_rng(1).normal(0, 0.5, 300)
    loose, tight = (
        {one.quantity: one for one in regression(noise, prior=prior)[0].assessment.sensitivity}
        for prior in ({}, {"r2_mean": 0.02, "r2_precision": 300})
    )
    assert loose["sigma"].verdict == "the data decide" and loose["sigma"].likelihood > 0.05
    assert tight["r2"].prior > 0.1 and tight["r2"].verdict != "the data decide"


def test_a_var_is_assessed_by_period():
    assessment = economy.reference().assessment
    covariance = economy.least_squares()[1].sigma_u
    jacobian = np.log(economy.PAST[["output", "prices"]][4:]).sum().sum()
    entropy = stats.multivariate_normal(cov=covariance).entropy()
    assert assessment.loo.observations == 196
    assert assessment.loo.elpd == pytest.approx(-196 * entropy - jacobian, abs=15)
    assert assessment.calibration.uniformity > 0.01 and len(assessment.sensitivity) == 6


@pytest.mark.parametrize("name", ["regression", "var", "counts"])
def test_one_step_predictions_are_those_of_forecasts(name):
    counts = table(np.random.default_rng(0).poisson(0.4, 61))
    frame, fit, target = {
        "regression": (priced(97), lambda past: fitted(past, regressors=["price"]), "y"),
        "var": (economy.TABLE[:201], lambda past: economy.reference(), "output"),
        "counts": (counts, fitted, "y"),
    }[name]
    model = fit(frame[:-1])
    future = frame[-1:].filter(["ds", "price", "oil"])
    series = (
        model.members[0]
        .outlook(*model.schema.rows(frame[-1:].to_dict("records"), "history").values())
        .series
    )
    one = ahead(model.members[0], series, model.end + 1, 1_000, joint=False)[0]
    forecast = model.forecast(1, future=future, paths=1_000).set_index("target").loc[[target]]
    paths = forecast.filter(like="path ").to_numpy().ravel()
    assert one.centers().mean() == pytest.approx(paths.mean(), abs=4 * paths.std() / np.sqrt(1_000))
    expected = (
        (paths == one.actual).mean() if name == "counts" else stats.gaussian_kde(paths)(one.actual)
    )
    assert np.exp(one.log_densities()).mean() == pytest.approx(expected, rel=0.15)


def test_skill_is_beside_seasonal_naive():
    (skill,), y = seasonal().diagnostics.skill, sales()
    assert (skill.season, skill.observations) == (12, 48)
    assert skill.seasonal_naive == pytest.approx(np.abs(y[48:] - y[36:-12]).mean())
    assert skill.error == pytest.approx(0.8 * 3.4, rel=0.25)  # The sd of a one-step error.
    assert skill.skill == pytest.approx(1 - skill.error / skill.seasonal_naive)


def test_forecasts_from_draws_that_have_not_mixed_fail_the_gate():
    (member,), (verdict,) = seasonal().members, seasonal().diagnostics.members
    assert verdict.forecast_ess > 400 and verdict.forecast_mcse < 0.05
    state = member.draws.state.copy()
    state[0, :, 0] += 3
    apart = precision.judged(replace(member, draws=member.draws._replace(state=state)), verdict)
    assert not apart.passed and "forecast quantile's effective sample size" in apart.reasons[0]


def test_draws_that_repeat_can_be_assessed():
    (member,) = seasonal().members
    few = member.draws._make(array[:, np.arange(1_000) // 1_000] for array in member.draws)
    assessment = replace(seasonal(), members=[replace(member, draws=few)]).assessment
    assert [one.quantity for one in assessment.sensitivity] == ["r2", "sigma"]
    assert all(0 < one.prior < 1 and 0 < one.likelihood < 1 for one in assessment.sensitivity)


def test_plots_take_any_name(tmp_path):
    frame = priced().rename(columns={"price": r"$\bad/{$"})
    plots.save(fitted(frame, regressors=[r"$\bad/{$"]), tmp_path)
    assert all(imread(tmp_path / name).std() > 0.05 for name in ("trace.png", "rank.png"))


@pytest.mark.parametrize("kind", ["fleet", "counts", "two points", "constant"])
def test_any_fit_can_be_assessed(kind, tmp_path):
    frame = {
        "fleet": pd.concat(table(sales(48, n), unique_id=n) for n in range(5)),
        "counts": table(np.random.default_rng(0).poisson(0.3, 40)),
        "two points": table([3.0, 4.0]),
        "constant": table([5.0] * 30),
    }[kind]
    model = fitted(frame)
    plots.save(model, tmp_path)
    loo = model.assessment.loo
    assert (loo and loo.observations) == (None if kind == "counts" else len(frame))
    assert (tmp_path / "rank.png").exists() == (kind != "counts")
    if kind == "fleet":
        assert model.assessment.calibration.coverage["0.8"] == pytest.approx(0.8, abs=0.1)
