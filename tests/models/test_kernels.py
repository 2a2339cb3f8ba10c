"""Each kernel against a dense Gaussian solve, statsmodels and finite differences."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import kstest, multivariate_normal, norm
from statsmodels.tsa.statespace.mlemodel import MLEModel

from posterity_models.kernels import (
    forward,
    gram,
    kalman,
    normals,
    ranks,
    simulation,
    smoother,
    updating,
)
from posterity_models.kernels.restoring import restored
from posterity_models.kernels.system import Dynamics, Rows, transitions
from posterity_models.transforms import backward

LENGTH = 30
NOTHING = np.empty((0, 0, 0))
PLAIN = [(n, s, m, 0) for n in (5, 8, 19) for s in (False, True) for m in (False, True)]


class Case:
    """A random system, also written out as matrices."""

    def __init__(self, count, static, missing, order=0):
        rng, parts = np.random.default_rng(count), 5
        self.count, self.static = count, static
        self.log_variance = rng.normal(-1.5, 1, parts)
        self.persistence = rng.uniform(0.2, 0.95, 0 if static else 2)
        first, step = rng.uniform(size=(2, count, parts)) * (np.arange(parts) > 0)
        step *= 0 if static else rng.random((count, 1)) < 0.6
        which = np.full(count, -1)
        if not static:
            which[[1, 3, 4]] = 0, 1, 1
        slopes = np.array([] if static else [1, 2], np.int64)
        self.theta, averaged = np.array([0.7, -0.4, 1.1][:order]), np.arange(5, 5 + order)
        first[averaged] = step[averaged] = 0
        self.persistence = np.append(self.persistence, self.theta)
        self.dynamics = Dynamics(
            first, step, 50 * np.eye(count)[0], which, slopes, rng.normal(size=count), averaged
        )
        self.dynamics.mean[averaged] = 0

        loadings = np.zeros((LENGTH, -(-count // 8) * 8))
        loadings[:, :count] = rng.normal(size=(LENGTH, count))
        loadings[:, averaged] = np.arange(order) == 0
        noise, jumps = rng.uniform(1, 3, LENGTH), np.zeros(LENGTH)
        jumps[12] = 0 if static else 4
        if missing:
            noise[[0, 7, 8, 9, 20, LENGTH - 1]] = np.inf
        self.rows, self.seen = Rows(rng.normal(size=LENGTH), loadings, noise, jumps), noise < np.inf

        variance = np.exp(self.log_variance)
        phi = np.array([1 if k < 0 else self.persistence[k] for k in which])
        self.transition = np.diag(phi).astype(float)
        self.transition[0, slopes] = 1
        q = step @ variance + (1 - phi**2) * (first @ variance)
        stationary = q / np.where(phi < 1, 1 - phi**2, np.nan)
        self.initial = np.where(phi < 1, stationary, first @ variance) + self.dynamics.diffuse
        self.innovations = np.tile(q, (LENGTH, 1))
        self.innovations[:-1, 0] += jumps[1:]
        self.noise, self.loadings = variance[0] * noise, loadings[:, :count]

        # The moving average, and its states, as sums of the shocks e[-order:LENGTH].
        self.shocks = np.sqrt(variance[0]) * np.eye(LENGTH + order)[order:]
        self.averages = np.zeros((LENGTH + 1, count, LENGTH + order))
        for t, j, k in np.ndindex(LENGTH + 1, order, order):
            if j + k < order:
                shock = order + t - 1 - k
                self.averages[t, averaged[j], shock] = np.sqrt(variance[0]) * self.theta[j + k]

        power = np.linalg.matrix_power
        self.means = np.array(
            [power(self.transition, t) @ self.dynamics.mean for t in range(LENGTH + 1)]
        )
        self.expected = (self.loadings * self.means[:-1]).sum(axis=1)
        self.surprise = (self.rows.target - self.expected)[self.seen]

    def likelihood(self, log_variance=None, persistence=None):
        at = (
            self.log_variance if log_variance is None else log_variance,
            self.persistence if persistence is None else persistence,
        )
        if self.static:
            return gram.likelihood(*at, gram.summarise(self.rows, self.dynamics), self.dynamics)
        return kalman.score(*at, self.rows, self.dynamics)[:3]

    def moments(self):
        at = self.log_variance[None], self.persistence[None]
        if self.static:
            summary, normals = gram.summarise(self.rows, self.dynamics), np.eye(self.count + 1)
            repeated = np.tile(self.log_variance, (self.count + 1, 1))
            states = gram.draw_states(repeated, summary, self.dynamics, normals[:, 1:].copy())
            return states[:1], ((states - states[0]).T @ (states - states[0]))[None]
        return kalman.moments(*at, self.rows, self.dynamics)

    def joint(self, kept=1):
        """The covariance of the observed rows, of the last `kept` states, and between the two."""
        power, zero = np.linalg.matrix_power, np.zeros_like(self.transition)
        times = range(LENGTH + 1)
        reach = np.block(
            [[power(self.transition, t - s) if s <= t else zero for s in times] for t in times]
        )
        states = (reach * np.vstack([self.initial, self.innovations]).ravel()) @ reach.T
        design = block_diag(*self.loadings, np.empty((0, self.count)))[self.seen]
        averages, n = np.concatenate(self.averages), kept * self.count
        noise = design @ averages + self.shocks[self.seen]
        extra = self.noise[self.seen] - np.exp(self.log_variance[0])
        observed = design @ states @ design.T + noise @ noise.T + np.diag(extra)
        between = states @ design.T + averages @ noise.T
        return observed, (states + averages @ averages.T)[-n:, -n:], between[-n:]


@pytest.fixture(
    params=PLAIN + [(n, False, m, q) for n, q in ((8, 1), (8, 3), (19, 2)) for m in (False, True)],
    ids=lambda p: f"{p[0]}-{'gram' if p[1] else 'kalman'}-{'holes' if p[2] else 'whole'}-ma{p[3]}",
)
def case(request):
    return Case(*request.param)


def test_value_matches_a_dense_solve(case):
    expected = multivariate_normal(cov=case.joint()[0]).logpdf(case.surprise)
    assert case.likelihood()[0] == pytest.approx(expected, rel=1e-9)


def test_the_forward_pass_alone_gives_the_same_value(case):
    at = case.log_variance[None], case.persistence[None]
    assert kalman.values(*at, case.rows, case.dynamics)[0] == pytest.approx(case.likelihood()[0])


@pytest.mark.parametrize("case", PLAIN, indirect=True)
def test_value_matches_statsmodels(case):
    model = MLEModel(np.where(case.seen, case.rows.target, np.nan), k_states=case.count)
    model["design"] = case.loadings.T[None].copy()
    model["obs_cov"] = np.where(case.seen, case.noise, 1)[None, None]
    model["transition"], model["selection"] = case.transition, np.eye(case.count)
    model["state_cov"] = np.stack([np.diag(q) for q in case.innovations], axis=-1)
    model.ssm.initialize_known(case.dynamics.mean, np.diag(case.initial))
    assert case.likelihood()[0] == pytest.approx(model.ssm.loglike(), rel=1e-9)


def test_gradient_matches_finite_differences(case):
    def slopes(name, at):
        steps = 1e-5 * np.eye(len(at))
        value = [[case.likelihood(**{name: at + s * h})[0] for s in (1, -1)] for h in steps]
        return [(up - down) / 2e-5 for up, down in value]

    _, by_variance, by_persistence = case.likelihood()
    assert by_variance == pytest.approx(slopes("log_variance", case.log_variance), abs=1e-5)
    assert by_persistence == pytest.approx(slopes("persistence", case.persistence), abs=1e-5)


def test_last_state_matches_dense_conditioning(case):
    observed, state, between = case.joint()
    means, covariances = case.moments()
    gain = np.linalg.solve(observed, between.T).T
    assert means[0, : case.count] == pytest.approx(case.means[-1] + gain @ case.surprise, abs=1e-7)
    assert covariances[0, :, : case.count] == pytest.approx(state - gain @ between.T, abs=1e-6)


def test_spike_and_shift_statistics_match_generalised_least_squares():
    case = Case(8, static=False, missing=True)
    score = kalman.score(case.log_variance, case.persistence, case.rows, case.dynamics)
    precision, y, t = np.linalg.inv(case.joint()[0]), case.surprise, 15
    spike = (np.arange(LENGTH) == t)[case.seen]
    shift = (case.loadings[:, 0] * (np.arange(LENGTH) >= t))[case.seen]
    for statistic, column in ((score.spike, spike), (score.shift, shift)):
        expected = [column @ precision @ y, column @ precision @ column]
        assert statistic[:, t] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("order", [0, 3])
def test_smoothed_paths_have_the_moments_of_dense_conditioning(order):
    case, draws = Case(8, static=False, missing=True, order=order), 20_000
    observed, states, between = case.joint(kept=LENGTH + 1)
    gain, fitted = np.linalg.solve(observed, between.T).T, slice(LENGTH * case.count)
    mean = (case.means.ravel() + gain @ case.surprise)[fitted]
    covariance = (states - gain @ between.T)[fitted, fitted]
    at = case.log_variance, case.persistence, case.rows, case.dynamics, np.random.default_rng(0)
    paths = np.array([smoother.draw_path(*at).ravel() for _ in range(draws)])
    sd, error = np.sqrt(np.diag(covariance)), 4.5 / np.sqrt(draws)
    assert np.abs((paths.mean(axis=0) - mean) / sd).max() < error
    assert np.abs((np.cov(paths.T) - covariance) / np.outer(sd, sd)).max() < 1.5 * error


@pytest.mark.parametrize("order", [0, 3])
def test_drawn_states_and_paths_have_the_predictive_moments(order):
    case, paths, ahead = Case(8, static=False, missing=False, order=order), 40_000, 6
    rng = np.random.default_rng(0)
    observed, y = case.joint()[0], case.surprise
    gain = np.linalg.solve(observed[:-ahead, :-ahead], observed[:-ahead, -ahead:]).T
    mean, covariance = (
        gain @ y[:-ahead],
        observed[-ahead:, -ahead:] - gain @ observed[:-ahead, -ahead:],
    )
    mean += case.expected[-ahead:]
    covariance += np.diag(np.exp(case.log_variance[0]) - case.noise[-ahead:])

    at = np.tile(case.log_variance, (paths, 1)), np.tile(case.persistence, (paths, 1))
    past = Rows(*(array[:-ahead] for array in case.rows))
    states = simulation.draw_states(*kalman.moments(*at, past, case.dynamics), rng)
    simulated = run(states, *at, case.dynamics, case.loadings[-ahead:], np.full(ahead, np.nan))
    assert_moments(simulated.T, mean, covariance, paths / 2)


def run(states, log_variance, persistence, dynamics, known, target, terms=NOTHING, **layout):
    """The paths, as (time, path), with nothing shared."""
    none = np.full(len(dynamics.mean), -1)
    plain = {"lags": none + 1, "groups": none + 1, "cycles": np.empty((0, 2), int), "places": none}
    start = forward.Start(states, np.exp(log_variance), persistence, np.arange(len(states)))
    loadings, shocks = forward.Loadings(known.copy(), **plain | layout), forward.Shocks(-none, none)
    return forward.simulate(start, dynamics, loadings, target, shocks, terms)[1:]


def assert_moments(sample, mean, covariance, independent):
    sd, error = np.sqrt(np.diag(covariance)), 4.5 / np.sqrt(independent)
    assert (sample.mean(axis=0) - mean) / sd == pytest.approx(0, abs=error)
    assert (np.cov(sample.T) - covariance) / np.outer(sd, sd) == pytest.approx(0, abs=1.5 * error)


def walks(steps):
    """Random walks, with these multiples of the second variance."""
    weights, none = np.outer(steps, [0.0, 1.0]), np.empty(0, int)
    zeros = np.zeros(len(steps))
    return Dynamics(0 * weights, weights, zeros, np.full(len(steps), -1), none, zeros, none)


def test_paths_follow_their_own_lags_and_keep_what_was_observed():
    states, terms = np.tile([1.0, 0.5, -0.25], (8, 1)), np.zeros((2, 1, 16))
    target = np.array([4.0, 2.0, np.nan, 10.0, np.nan])
    paths = run(
        *(states, np.full((8, 2), -np.inf), np.empty((8, 0)), walks([0, 0, 0]), np.ones((3, 3))),
        *(target, terms),
        lags=np.arange(3),
        groups=np.array([0, 1, 1]),
    )
    assert paths[:, 0] == pytest.approx([1 + 1 - 1, 10, 1 + 5 - 0.25])
    assert terms[:, 0, 0] == pytest.approx([1, 5 - 0.25])


def test_one_shock_moves_a_season_as_a_shock_for_each_state_would():
    draws, steps, times = 20_000, np.array([3.0, 1, 0.5, 3, 1, 0.5]), np.arange(14)
    angles = 2 * np.pi * np.outer(times, [1, 2, 3]) / 6
    known, state = np.hstack([np.cos(angles), np.sin(angles)]), np.arange(6.0)
    paths = run(
        *(np.tile(state, (draws, 1)), np.log(np.tile([0.1, 2], (draws, 1))), np.empty((draws, 0))),
        *(walks(steps), known, np.full(len(times), np.nan)),
        cycles=np.array([[0, 6]]),
    )
    covariance = np.minimum.outer(times, times) * (known * 2 * steps @ known.T) + 0.1 * np.eye(14)
    assert_moments(paths.T, known @ state, covariance, draws)


@pytest.mark.parametrize("first", [0, 10])
def test_filtering_draws_side_by_side_matches_the_plain_filter(case, first):
    draws, count, nowhere = 8_000, case.count, updating.NOWHERE
    at = np.tile(case.log_variance, (draws, 1)), np.tile(case.persistence, (draws, 1))
    fixed = case.dynamics.mean[:, None].repeat(draws, axis=1), transitions(case.dynamics, *at)
    early, late = (Rows(*(a[cut] for a in case.rows)) for cut in (slice(first), slice(first, None)))
    belief = np.empty((draws // 8, count + 2, count, 8))
    _, before = updating.advance(nowhere, *fixed, early, case.dynamics, 1, belief)
    states, after = updating.advance(belief, *fixed, late, case.dynamics, 2, nowhere)
    assert before + after == pytest.approx(case.likelihood()[0])
    mean, covariance = case.moments()
    assert_moments(states, mean[0, :count], covariance[0, :, :count], draws)
    undrawn = updating.advance(nowhere, *fixed, case.rows, case.dynamics, updating.UNDRAWN, nowhere)
    assert undrawn[0] == pytest.approx(np.tile(mean[0, :count], (draws, 1)))
    assert undrawn[1] == pytest.approx(case.likelihood()[0])


@pytest.mark.parametrize("transform", ["none", "sqrt", "log"])
@pytest.mark.parametrize("floor", [-np.inf, 0.5])
def test_restoring_in_place_is_the_backward_transform(transform, floor):
    values = np.append(np.linspace(-340, 200, 9_997), [np.nan, np.inf, 0]).reshape(4, -1)
    expected = np.maximum(backward(transform, 2 * values + 1), floor)
    np.testing.assert_allclose(restored(values, transform, 2.0, 1.0, floor), expected, rtol=1e-13)


def test_normals_are_normal_and_independent_across_streams_and_positions():
    values = np.empty((2_000, 256), np.float32)
    for stream, row in enumerate(values):
        normals.fill(row, -7, stream - 5)
    assert kstest(values.ravel(), "norm").pvalue > 0.001
    assert (np.abs(values) > 3.5).sum() == pytest.approx(2 * norm.sf(3.5) * values.size, abs=60)
    for table in (values, values.T, values**2, values.T**2):
        between = np.corrcoef(table[:256])[np.triu_indices(256, 1)] * np.sqrt(table.shape[1])
        assert between.std() == pytest.approx(1, abs=0.03) and np.abs(between).max() < 6


def test_ranks_are_those_of_a_sort():
    rng, at = np.random.default_rng(0), np.array([0, 1, 1, 200, 1_000, 1_001, 1_998, 1_999])
    z = rng.normal(size=2_000)
    rows = np.array(
        [z, np.exp(9 * z), z.clip(0), rng.poisson(1, 2_000), 0 * z, 1e12 + z, z / 1e300]
    )
    mean, *values = ranks.summarise(rows, at)
    assert mean == pytest.approx(rows.mean(axis=1), rel=1e-12)
    assert (np.transpose(values) == np.sort(rows)[:, at]).all()


def test_stable_agrees_with_the_roots():
    coefficients = np.random.default_rng(1).normal(0, 0.35, (500, 7))
    expected = [np.abs(np.roots([1, *-row])).max() < 1 for row in coefficients]
    assert 50 < sum(expected) < 450
    assert simulation.stable(coefficients).tolist() == expected
