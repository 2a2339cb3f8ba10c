"""The prior keeps its promise about R², and its transforms leave it unchanged."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from posterity_models.kernels import forward
from posterity_models.kernels.system import transitions
from posterity_models.regression import priors
from posterity_models.regression.choices import choose
from posterity_models.regression.design import Quirks, System
from posterity_models.regression.estimation import kernel_data
from posterity_models.sampling.whitening import WhiteBeta, WhiteDirichlet
from posterity_models.tables import read_panel
from tests.models.examples import spec, table


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize(
    "options",
    [{}, {"effect": "transient"}, {"effect": "varying", "lags": [0, 1, 2], "knots": [3]}],
    ids=["constant", "transient", "varying-lagged-piecewise"],
)
def test_the_signals_variance_averages_sigma2_tau2(count, options):
    rng, length, draws = np.random.default_rng(count), 120, 4_000
    columns = {
        f"x{k}": 3 + rng.normal(size=length) * 10.0 ** rng.integers(-3, 4) for k in range(count)
    }
    model = spec(trend="none", seasons=[12], regressors=dict.fromkeys(columns, options))
    panel = read_panel(table(rng.normal(size=length), **columns), model)
    series, calendar = panel.series[0], panel.schema.calendar
    system = System(choose(model.model, calendar, series, Quirks()), calendar)
    rows = system.rows(series, Quirks())

    structure = priors.Structure.of(system, model.model.prior)
    prior = priors.build(structure, priors.Facts(), kernel_data(system, rows))
    names = ["sigma", "r2", "log_variance"] + ["phi"] * bool(options)
    sigma, r2, log_variance, *phi = pm.draw(
        [prior[name] for name in names], draws, random_seed=rng, mode="FAST_COMPILE"
    )
    persistence = phi[0] if phi else np.zeros((draws, 0))
    initial = transitions(system.dynamics, log_variance, persistence).initial.T
    state, none = np.sqrt(initial) * rng.normal(size=initial.shape), -1 - 0 * system.lags
    state[:, 0], log_variance[:, 0] = 0, -np.inf
    loadings = rows.loadings[:, : len(none)].copy()
    signal = forward.simulate(
        forward.Start(state.copy(), np.exp(log_variance), persistence, np.arange(draws)),
        system.dynamics,
        forward.Loadings(loadings, system.lags, system.groups, system.cycles, none),
        *(np.full(length, np.nan), forward.Shocks(np.array([0]), none), np.empty((0, 0, 0))),
    )[1:, :draws]
    ratio = (signal[2:] ** 2).mean(axis=0) / (sigma**2 * r2 / (1 - r2))
    # The first two rows, which lack lags, are left out; that moves the columns' variance by ~1%.
    assert ratio.mean() == pytest.approx(1, abs=4 * ratio.std() / np.sqrt(draws / 2) + 0.01)
    assert r2.mean() == pytest.approx(1 / 3, abs=4 * r2.std() / np.sqrt(draws))


@pytest.mark.parametrize(
    "transform", [WhiteBeta(0.7, 2.5), WhiteDirichlet(np.array([0.3, 5, 1, 0.3, 0.1]))]
)
def test_a_transform_inverts_and_knows_its_jacobian(transform):
    x = pt.vector()
    value = transform.backward(x)
    outputs = [value, transform.forward(value), transform.log_jac_det(x).sum()]
    evaluate = pytensor.function([x], outputs, mode="FAST_COMPILE")
    at = np.array([-1.5, 0.2, 2.0, -0.4])
    _, back, log_jacobian = evaluate(at)
    jacobian = [(evaluate(at + h)[0] - evaluate(at - h)[0])[:4] / 2e-6 for h in 1e-6 * np.eye(4)]
    assert back == pytest.approx(at, abs=1e-6)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-5)
