"""The flow, and the ladder of attempts that leads to it."""

import logging
import time
from functools import cache
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats

from posterity_models.diagnostics import Attempt
from posterity_models.sampling import flow, nuts, training
from posterity_models.sampling.compilation import compile_model
from posterity_models.sampling.ladder import Ladder, Rung
from posterity_models.spec import SamplerSpec
from tests.models.examples import assert_same_posterior
from tests.var import economy

SCALE, WIDTH = 3, 20
LADDER = Ladder(("diag", "flow"), 0.9, 1_000, most=32_000)


@cache
def funnel():
    """Neal's: a log variance of known sd, and normal values that have that variance."""
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, SCALE) / 2), shape=WIDTH)
    return compile_model(model)


def sample(last=None, **sampler):
    return nuts.sample(funnel(), SamplerSpec(**sampler), 0, ["v", "x"], last=last)


@cache
def climbed():
    return sample()


def outcome(rung, ess=2_000, divergences=0, seconds=1):
    passed = ess >= 400 and divergences <= 0.004 * rung.draws
    figures = {"ess_bulk": ess, "ess_tail": ess, "divergences": divergences, "seconds": seconds}
    return Attempt(**rung._asdict() | {"draws": 4 * rung.draws}, passed=passed, **figures)


def test_auto_climbs_to_the_flow_on_a_funnel_and_recovers_its_scale():
    draws, attempts = climbed()
    assert [a.passed for a in attempts] == [a.adaptation == "flow" for a in attempts]
    assert attempts[0].adaptation == "diag" and attempts[-1].passed
    assert attempts[-2].reasons[0] in attempts[-1].why
    assert all(attempt.gradients > attempt.draws for attempt in attempts)
    for values, sd in ((draws["v"], SCALE), (draws["x"][..., 0] / np.exp(draws["v"] / 2), 1)):
        assert abs(values.mean()) < 4 * array_stats.mcse(values)
        assert abs(values.std() - sd) < 4 * array_stats.mcse(values, method="sd")


def test_a_named_adaptation_stays_and_the_diagonal_one_cannot_pass_the_funnel():
    _, attempts = sample(climbed()[1][-1], adaptation="diag", max_draws=8_000)
    assert len(attempts) > 1 and {(a.adaptation, a.passed) for a in attempts} == {("diag", False)}


def test_a_refit_starts_with_the_flow_that_passed_and_logs_why(caplog):
    with caplog.at_level(logging.INFO, nuts.__name__):
        _, (attempt,) = sample(climbed()[1][-1])
    assert attempt.adaptation == "flow" and attempt.passed
    assert "previous fit" in attempt.why and attempt.why in caplog.text


def test_the_same_seed_gives_the_same_flow():
    first, second = (sample(adaptation="flow")[0]["x"] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_tiny_budget_of_draws_fails_without_the_flow():
    _, attempts = sample(climbed()[1][-1], max_draws=100)
    assert {(a.adaptation, a.draws, a.passed) for a in attempts} == {("diag", 100, False)}


def test_a_large_model_gets_no_more_draws_than_memory_holds():
    large = SimpleNamespace(n_expanded=4_000)
    ladder = nuts._ladder(large, SamplerSpec(), nuts.Tuning())
    assert "flow" in ladder.adaptations and 8 * large.n_expanded * nuts.CHAINS * ladder.most < 500e6


def test_an_attempt_that_is_cut_short_gives_way_to_a_complete_one(monkeypatch):
    complete, start = climbed()[1][0], time.monotonic()
    clock = SimpleNamespace(monotonic=lambda: start)

    def leave_a_millisecond(*_):
        if clock.monotonic() == start:
            ahead = start + 600 - 1e-3 - time.monotonic()
            clock.monotonic = lambda: time.monotonic() + ahead

    monkeypatch.setattr(nuts, "time", clock)
    monkeypatch.setattr(nuts, "_log", leave_a_millisecond)
    draws, (cut, best) = sample(max_seconds=600)
    assert cut.adaptation == "flow" and cut.draws < 4_000
    assert best.ess_bulk == complete.ess_bulk and "max_seconds" in best.reasons[-1]
    assert np.isfinite(draws["x"]).all()


@pytest.mark.parametrize(
    ("rung", "failure", "expected"),
    [
        (("diag", 0.9, 1_000), {"ess": 300}, ("diag", 0.9, 2_000)),
        (("diag", 0.9, 1_000), {"divergences": 9}, ("diag", 0.97, 1_000)),
        (("diag", 0.9, 1_000), {"ess": 20}, ("flow", 0.97, 2_000)),
        (("diag", 0.9, 1_000), {"ess": 300, "seconds": 60}, ("flow", 0.97, 2_000)),
        (("diag", 0.97, 2_000), {"divergences": 20}, ("flow", 0.97, 2_000)),
        (("flow", 0.97, 1_000), {"divergences": 20}, ("flow", 0.995, 1_000)),
        (("flow", 0.995, 1_000), {"divergences": 6}, ("flow", 0.995, 2_000)),
        (("flow", 0.995, 1_000), {"divergences": 50}, None),
        (("flow", 0.9, 32_000), {"ess": 300}, None),
    ],
)
def test_the_remedy_fits_the_failure(rung, failure, expected):
    rung = Rung(*rung, "")
    higher = LADDER.above(rung, outcome(rung, **failure), spare=100)
    assert (higher and higher[:3]) == expected


def test_refits_come_back_down_while_they_pass_with_room():
    def refits(**figures):
        rungs = [Rung("flow", 0.995, 4_000, "climbed")]
        for _ in range(5):
            rungs.append(LADDER.start(outcome(rungs[-1], **figures)))
        return [rung[:3] for rung in rungs[1:]]

    top, lowest = ("flow", 0.995, 4_000), ("diag", 0.9, 1_000)
    assert refits() == [top, ("flow", 0.995, 2_000), ("flow", 0.97, 2_000), lowest, lowest]
    assert refits(ess=500) == [top] * 5


def bent(rng, count=2_000):
    """Draws and scores of a log-gamma value, and of one whose mean and scale follow it."""
    a, noise = np.log(rng.gamma(2, size=count)), rng.normal(size=count)
    b, by_b = np.hypot(1, a) + np.exp(a / 2) * noise, -noise * np.exp(-a / 2)
    by_a = 2 - np.exp(a) - by_b * a / np.hypot(1, a) + (noise**2 - 1) / 2
    return np.column_stack([a, b]), np.column_stack([by_a, by_b])


def test_the_jacobian_and_the_gradient_of_a_flow_match_finite_differences():
    rng = np.random.default_rng(0)
    moves, *units = training.train(*bent(rng), np.inf)
    assert set(moves["target"]) == {0, 1}
    units, direction = np.column_stack(units).view(flow._UNIT)[:, 0], np.array([0.7, -1.3])

    def at(z):
        x, log_jacobian, *_ = flow._forward(moves, units, z)
        return np.append(x, log_jacobian)

    for z in rng.normal(size=(5, 2)):
        slopes = np.array([at(z + step) - at(z - step) for step in 1e-6 * np.eye(2)]) / 2e-6
        determinant = np.linalg.det(slopes[:, :2]) / units["scale"].prod()
        assert at(z)[2] == pytest.approx(np.log(determinant), abs=1e-6)
        gradient = direction.copy()
        flow._pull(moves, units, *flow._forward(moves, units, z)[2:], gradient)
        np.testing.assert_allclose(gradient, slopes @ [*direction, 1], atol=1e-6)


def test_training_stops_at_its_deadline():
    assert not len(training.train(*bent(np.random.default_rng(0)), time.monotonic()).moves)


def test_the_flow_agrees_with_the_diagonal_sampler_on_a_var():
    data, sampler = {"target": economy.TARGETS}, {"adaptation": "flow"}
    model = economy.fitted(economy.PAST, data, sampler, **economy.SETTINGS)
    assert model.diagnostics.members[0].attempts[-1].adaptation == "flow"
    ours, theirs = (each.posterior.posterior for each in (model, economy.reference()))
    for target in economy.TARGETS:
        for name in ("r2", "sigma"):
            assert_same_posterior(*(side[name].sel(target=target) for side in (ours, theirs)))
        own = {"target": target, "term": f"{target} lag 1"}
        assert_same_posterior(*(side["coefficient"].sel(own) for side in (ours, theirs)))
