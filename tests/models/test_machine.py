"""The programs that nutpie samples, against PyTensor's own evaluation of the same models."""

import ctypes

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from posterity_models import fit
from posterity_models.fleet import hierarchy
from posterity_models.regression import estimation
from posterity_models.sampling.compilation import compile_model
from posterity_models.var import estimation as var_estimation
from tests.models.examples import priced, spec
from tests.var.economy import PAST, SETTINGS, TARGETS

VARYING = {"price": {"effect": "varying"}}
FAMILIES = ["arr2", "minnesota", "horseshoe", "normal"]


def evaluated(compiled, x):
    """The status, the log density and its gradient, and the trace's variables."""
    arrays = x, np.empty(len(x)), np.empty(1), np.empty(compiled.n_expanded)
    at, gradient, value, kept = (a.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for a in arrays)
    programs = compiled.user_data.ctypes.data
    status = compiled.compiled_logp_func.ctypes(len(x), at, gradient, value, programs)
    compiled.compiled_expand_func.ctypes(len(x), len(arrays[3]), at, kept, programs)
    return status, np.concatenate([arrays[2], arrays[1], arrays[3]])


def assert_agrees(model, **data):
    compiled = compile_model(model).with_data(**data)
    pm.set_data(data, model)
    log_density, free = model.logp(), model.value_vars
    kept = model.replace_rvs_by_values(model.free_RVs + model.deterministics)
    outputs = [log_density, *pt.grad(log_density, free), *kept]
    plain = pytensor.function(free, outputs, mode=pytensor.compile.Mode("py", "minimum_compile"))
    shapes = list(compiled.graphs.free.values())
    for seed in range(3):
        x = compiled.initial_point_func(seed)
        pieces = np.split(x, np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1])
        expected = np.concatenate(list(map(np.ravel, plain(*map(np.reshape, pieces, shapes)))))
        status, found = evaluated(compiled, x)
        assert status == 0 and found == pytest.approx(expected, rel=1e-6, abs=1e-8)


def built(monkeypatch, module, work):
    """The PyMC model that `work` would have sampled."""

    def stop(model, *_):
        raise StopIteration(model)

    monkeypatch.setattr(module, "compile_model", stop)
    with pytest.raises(StopIteration) as stopped:
        work()
    return stopped.value.value


@pytest.mark.parametrize(
    "model",
    [
        {"regressors": VARYING},
        {"trend": "none", "lags": 3, "regressors": ["price"]},
        {"trend": "stationary", "ma": 2},
        *({"lags": 2, "ma": 3, "regressors": VARYING, "prior": {"family": f}} for f in FAMILIES),
    ],
)
def test_a_regression(model, monkeypatch):
    monkeypatch.setattr(estimation, "_compiled", {})
    assert_agrees(built(monkeypatch, estimation, lambda: fit(spec(**model), priced())))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_var_with_gaps(family, monkeypatch):
    frame = PAST.assign(rate=PAST["rate"].mask(pd.RangeIndex(len(PAST)) == 50))
    chosen = spec({"target": TARGETS}, **SETTINGS | {"prior": {"family": family}})
    monkeypatch.setattr(var_estimation, "_compiled", {})
    assert_agrees(built(monkeypatch, var_estimation, lambda: fit(chosen, frame)))


def test_a_hierarchy_on_data_of_another_length(monkeypatch):
    rng = np.random.default_rng(0)
    model = built(monkeypatch, hierarchy, lambda: hierarchy._compiled.__wrapped__((4, 3), 2))
    members = {"value": rng.normal(size=30), "error": rng.uniform(size=30)}
    codes = rng.integers([[4], [3]], size=(2, 30))
    assert_agrees(model, **members, codes=codes, numbers=rng.normal(size=(30, 2)))


def test_a_point_outside_a_parameters_bounds_is_a_divergence():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Normal("sd"))
    compiled = compile_model(model)
    assert [evaluated(compiled, np.array([sd, 0.5]))[0] > 0 for sd in (1, -1)] == [False, True]


def test_an_operation_without_an_instruction_is_named():
    with pm.Model() as model:
        pm.Potential("wave", pt.sin(pm.Normal("x")))
    with pytest.raises(NotImplementedError, match=r"PyTensor's (Sin|Cos)"):
        compile_model(model)
