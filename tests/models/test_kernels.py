"""Each kernel against a dense Gaussian solve, statsmodels and finite differences."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal
from statsmodels.tsa.statespace.mlemodel import MLEModel

from posterity_models.kernels import gram, kalman, simulation, smoother
from posterity_models.kernels.system import Dynamics, Rows, transitions

LENGTH = 30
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
            summary = gram.summarise(self.rows, self.dynamics)
            return gram.moments(*at, summary, self.dynamics)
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
    phi, q, _ = transitions(case.dynamics, *at)
    theta = case.theta[:, None].repeat(paths, axis=1)
    simulated = simulation.simulate(
        *(states.T.copy(), phi, np.sqrt(q), np.exp(at[0][:, 0] / 2), theta, case.dynamics),
        *(case.loadings[-ahead:].copy(), np.empty((0, 0, 0)), np.full(8, -1)),
        *(np.zeros(8, np.int64), np.full(ahead, np.nan), rng),
        *(np.empty((0, 0, 0)), np.full(8, -1), np.zeros(8, np.int64), np.empty((0, 0, 0))),
    )
    sd, error = np.sqrt(np.diag(covariance)), 4 / np.sqrt(paths / 2)
    assert (simulated.mean(axis=1) - mean) / sd == pytest.approx(0, abs=error)
    assert (np.cov(simulated) - covariance) / np.outer(sd, sd) == pytest.approx(0, abs=1.5 * error)


def test_paths_follow_their_own_lags_and_keep_what_was_observed():
    state, ones = np.array([[1.0], [0.5], [-0.25]]).repeat(2, axis=1), np.ones((3, 2))
    target = np.array([4.0, 2.0, np.nan, 10.0, np.nan])
    dynamics, terms = Case(5, static=True, missing=False).dynamics, np.zeros((2, 1, 2))
    paths = simulation.simulate(
        *(state, ones, 0 * ones, np.zeros(2), np.empty((0, 2)), dynamics, np.ones((3, 3))),
        *(np.empty((0, 0, 0)), np.full(3, -1)),
        *(np.arange(3), target, np.random.default_rng(0), np.empty((0, 0, 0)), np.full(3, -1)),
        *(np.array([0, 1, 1]), terms),
    )
    assert paths[:, 0] == pytest.approx([1 + 1 - 1, 10, 1 + 5 - 0.25])
    assert terms[:, 0, 0] == pytest.approx([1, 5 - 0.25])


def test_stable_agrees_with_the_roots():
    coefficients = np.random.default_rng(1).normal(0, 0.35, (500, 7))
    expected = [np.abs(np.roots([1, *-row])).max() < 1 for row in coefficients]
    assert 50 < sum(expected) < 450
    assert simulation.stable(coefficients).tolist() == expected
