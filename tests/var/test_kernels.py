"""The VAR's kernels against dense calculations."""

import numpy as np
import pytest
from scipy import optimize, stats

from posterity_models import InputError
from posterity_models.kernels import correlation, vector
from posterity_models.sampling import nuts
from posterity_models.sampling.compilation import compile_model
from posterity_models.spec.correlations import Correlations
from posterity_models.tables import read_panel
from posterity_models.var import correlations, estimation, priors, rows
from posterity_models.var.settled import Settled
from tests.models.examples import assert_same_posterior, spec
from tests.var.economy import PAST, SETTINGS, TARGETS

NAMES = ["a", "b", "c", "d"]
BOUNDS = {
    "free": {"eta": 2},
    "positive": {"positive": True},
    "bounded": {"bounds": {"a": {"c": [0.3, 0.9]}, "d": {"b": [-0.8, -0.1], "c": [0, 1]}}},
    "fixed": {"eta": 1.5, "bounds": {"b": {"c": 0.5}, "d": {"c": -0.2}, "a": {"b": [0, 1]}}},
}


def settled(frame, **model):
    chosen = spec({"target": TARGETS}, **SETTINGS | model)
    panel = read_panel(frame, chosen)
    return chosen, Settled.found(chosen.model, panel.schema, panel.series[0])


def holed():
    frame = PAST.copy()
    frame.loc[[50, 51, 52, 120], "prices"] = frame.loc[[51, 90], ["output", "rate"]] = np.nan
    return frame


@pytest.mark.parametrize("difference", [SETTINGS["difference"], 0])
def test_the_likelihood_is_that_of_the_completed_levels(difference):
    _, found = settled(holed(), difference=difference, outliers="keep")
    design, pilot, rng = found.design, found.pilot, np.random.default_rng(0)
    table, gaps = rows.table(design, pilot), rng.normal(size=8)
    assert pilot.gaps.sum() == 8 and len(table.columns) < 45

    # Whatever levels the gaps stand for, the rows with gaps must be those of one set of levels.
    exogenous = design.exogenous(design.loadings(found.schema.calendar, found.series))
    cells = np.hstack([table.columns, table.responses])
    np.add.at(cells, tuple(table.entries[:, :2].T), table.slopes * gaps[table.entries[:, 2]])

    def direct(missing):
        levels = pilot.levels.copy()
        levels[pilot.gaps] += missing
        return design.table(levels, exogenous)

    moving = np.abs(direct(rng.normal(size=8)) - pilot.table).max(axis=1) > 1e-9
    solved = optimize.least_squares(
        lambda m: (direct(m)[moving] - cells[: moving.sum()]).ravel(), gaps
    )
    assert solved.cost < 1e-12

    sigma, free = rng.uniform(0.5, 2, 3), rng.normal(size=3)
    bounds = correlations.bounds(Correlations(), TARGETS)
    root, prior = correlation.factor(free, bounds, 1.0)
    whole, covariance = direct(solved.x), np.outer(sigma, sigma) * (root @ root.T)
    errors = whole[:, -3:] - whole[:, :-3] @ pilot.coefficients
    expected = stats.multivariate_normal(cov=covariance).logpdf(errors).sum()
    value = vector.likelihood(
        pilot.coefficients.copy(), sigma, free, gaps, table, bounds, np.array(1.0)
    )[0]
    assert value - prior - errors.size / 2 * np.log(2 * np.pi) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("kind", BOUNDS)
def test_the_gradient(kind):
    given, rng = Correlations(**BOUNDS[kind]), np.random.default_rng(1)
    bounds = correlations.bounds(given, NAMES)
    start = correlation.free_values(np.linalg.cholesky(correlations.inside(bounds)), bounds)
    entries = np.column_stack([rng.integers(high, size=30) for high in (12, 9, 3)])
    x, y, slopes = rng.normal(size=(12, 5)), rng.normal(size=(12, 4)), rng.normal(size=30)
    table = vector.Table(x, y, np.array(20.0), entries, slopes)

    def both(point):
        b, sigma, gaps, free = np.split(point, [20, 24, 27])
        value, by_b, by_sigma, by_free, by_gaps = vector.likelihood(
            b.reshape(5, 4), sigma, free, gaps, table, bounds, np.array(given.eta, float)
        )
        return value, np.concatenate([by_b.ravel(), by_sigma, by_gaps, by_free])

    point = np.concatenate([rng.uniform(0.5, 1.5, 27), start + rng.normal(0, 0.3, len(start))])
    numeric = [(both(point + h)[0] - both(point - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(point))]
    assert both(point)[1] == pytest.approx(numeric, rel=1e-5, abs=1e-5)


def rejection_sample(bounds, eta, rng):
    """Uniform entries within their bounds, kept with probability det^(η − 1) if it is valid."""
    lower = np.tril(rng.uniform(*bounds, (200_000, *bounds.shape[1:])), -1)
    matrices = lower + lower.mT + np.eye(bounds.shape[1])
    values = np.linalg.eigvalsh(matrices).clip(0)
    return matrices[
        (values[:, 0] > 0) & (rng.random(len(values)) < values.prod(axis=1) ** (eta - 1))
    ]


@pytest.mark.parametrize("kind", BOUNDS)
def test_bounded_correlations_match_rejection_sampling(kind):
    given, rng = Correlations(**BOUNDS[kind]), np.random.default_rng(2)
    bounds = correlations.bounds(given, NAMES)
    count = np.tril(bounds[0] < bounds[1], -1).sum()
    free = rng.logistic(size=(100_000, count))
    roots, densities = map(
        np.array, zip(*(correlation.factor(x, bounds, given.eta) for x in free), strict=True)
    )
    weights = np.exp(densities - stats.logistic.logpdf(free).sum(axis=1))
    weights /= weights.sum()
    ours, theirs = roots @ roots.mT, rejection_sample(bounds, given.eta, rng)
    error = np.sqrt((weights**2).sum() + 1 / len(theirs))
    assert error < 0.02
    for statistic in (np.asarray, np.square, np.linalg.det):
        expected = statistic(theirs)
        gap = np.tensordot(weights, statistic(ours), 1) - expected.mean(axis=0)
        assert (np.abs(gap) <= 4 * error * expected.std(axis=0) + 1e-9).all()


def test_without_data_the_sampler_draws_the_prior():
    """So the partial centring, the shares and the bounds all have the right Jacobians."""
    chosen, found = settled(PAST, correlations={"eta": 3, "positive": True})
    structure, data = estimation.inputs(chosen, found)
    data |= {name: 0 * data[name] for name in ("columns", "responses", "periods")}
    data["information"] = data["information"] / 100
    compiled = compile_model(priors.build(structure, data))
    draws, _ = nuts.sample(
        compiled, chosen.sampler.model_copy(update={"max_draws": 4000}), 0, ["r2"]
    )
    rng = np.random.default_rng(3)
    assert_same_posterior(draws["r2"][..., 1], rng.beta(1, 2, (4, 1000)))
    signal = draws["variance"].sum(axis=3) / draws["sigma"] ** 2
    assert signal / (1 + signal) == pytest.approx(draws["r2"])
    oil = draws["coefficient"][..., -1, 0] / np.sqrt(draws["variance"][..., 0, -1])
    assert_same_posterior(oil, rng.normal(size=(4, 1000)))
    free = data["start"] + priors.FREE_SCALE * draws["free"].reshape(-1, 3)
    roots = np.array([correlation.factor(x, data["bounds"], 1.0)[0] for x in free])
    expected = rejection_sample(data["bounds"], 3, rng)[:4000, 2, 1]
    assert_same_posterior((roots @ roots.mT)[:, 2, 1].reshape(4, -1), expected.reshape(4, -1))


def test_bounds_that_no_matrix_meets_are_refused():
    def chain(least):
        pairs = {"a": {"b": [0.9, 1], "c": [0.9, 1]}, "b": {"c": [-1, least]}}
        return correlations.inside(correlations.bounds(Correlations(bounds=pairs), NAMES))

    assert chain(0.65)[1, 2] < 0.65  # The least possible is 2 × 0.9² − 1.
    with pytest.raises(InputError, match="no correlation matrix meets"):
        chain(0.6)
