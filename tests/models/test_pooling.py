"""The parts of pooling, each against an independent calculation."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from benchmarks import hierarchy
from posterity_models.fleet import importance, sensitivity, shocks, variances
from posterity_models.fleet.importance import Normal


@pytest.mark.parametrize("layout", hierarchy.LAYOUTS)
def test_zero_sum_effects_recover_the_ordinary_model(layout):
    assert hierarchy.zero_sum(layout)[["mean", "sd"]].abs().max(axis=None) < 4


def test_the_two_stages_come_close_to_a_joint_fit():
    gaps = hierarchy.two_stages()
    assert gaps["mean gap"].max() < 0.35
    assert gaps["width"].between(0.75, 1.3).all()


def test_importance_sampling_finds_a_conjugate_posterior():
    rng = np.random.default_rng(0)
    root, at = rng.normal(size=(8, 8)), rng.normal(0, 2, 8)
    prior, noise = Normal(np.ones(8), root @ root.T + np.eye(8)), np.diag(np.geomspace(0.01, 30, 8))
    points, weighted = importance.sample(multivariate_normal(at, noise).logpdf, prior, rng)
    gain = prior.covariance @ np.linalg.inv(prior.covariance + noise)
    mean, sd = prior.mean + gain @ (at - prior.mean), np.sqrt(np.diag(gain @ noise))
    found, error = Normal.matching(points, weighted.weights), 4 / np.sqrt(weighted.ess)
    assert weighted.reliable
    assert (found.mean - mean) / sd == pytest.approx(0, abs=error)
    assert np.sqrt(np.diag(found.covariance)) / sd == pytest.approx(1, abs=error)


def test_heavy_tailed_weights_are_not_reliable():
    normals = np.random.default_rng(0).normal(size=20_000)
    assert importance.Weighted.smoothed(0.1 * normals**2).reliable
    assert importance.Weighted.smoothed(0.7 * normals**2).k_hat > 0.7


def test_the_population_of_variances_is_recovered_from_noisy_members():
    rng, wide = np.random.default_rng(1), Normal(np.zeros(1), np.array([[4.0]]))
    seen = rng.normal(1, np.sqrt(0.5 + 0.25), (2_000, 1, 1))
    posteriors = rng.normal(seen * 4 / 4.25, np.sqrt(1 / 4.25), (2_000, 300, 1))
    population = variances.learn(posteriors, wide, wide)
    assert population.mean[0] == pytest.approx(1, abs=4 * np.sqrt(0.75 / 2_000))
    assert population.covariance[0, 0] == pytest.approx(0.5, abs=4 * 0.75 / np.sqrt(1_000))


def test_shared_shocks_are_split_by_group():
    rng, codes = np.random.default_rng(2), np.array([np.arange(120) % 10, np.arange(120) // 10])
    draws = rng.normal(size=(3, 120, 2_000))
    noise = np.sqrt(0.2) * draws[0, 0] + np.sqrt(0.3) * draws[1, codes[0]] + np.sqrt(0.5) * draws[2]
    noise[rng.random(noise.shape) < 0.2] = 0
    shares = shocks.correlations(np.array([noise, noise]), rng.uniform(1, 3, 120), codes)
    assert shares == pytest.approx(np.array([[0.2, 0.3, 0]] * 2), abs=0.03)


def test_a_level_that_matters_more_for_large_members_is_noticed():
    rng, rows = np.random.default_rng(3), np.array([np.arange(300) % 3, 3 + np.arange(300) // 3])
    effects, noise = rng.normal(size=103), rng.normal(0, 0.2, 300)
    left = np.array([0.3, 0, -0.3])[rows[0]] * effects[rows[1]] + noise
    slopes, remains = sensitivity.learn(effects, rows, left, np.full(300, 0.04))
    assert slopes[:3, 0] == pytest.approx([0.3, 0, -0.3], abs=4 * 0.02) and remains < 0.7
    assert not sensitivity.learn(effects, rows, noise, np.full(300, 0.04))[0].any()
