"""Posterity against plain PyMC with nutpie, on Kohns's dynamic regression of US inflation.

    python benchmarks/inflation.py DATA_FOLDER

The folder holds inflation.csv: a month, the target and 20 regressors. Both sides sample the same
posterior. The measure is the smallest bulk effective sample size over R², σ, the shares and the
persistences, per CPU second. Warm-up counts and compiling does not. Posterity's time is that of the
whole `fit`; the peer's is that of `nutpie.sample` alone.
"""

import argparse
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from arviz_stats.base import array_stats

from posterity_models import Spec, fit

TARGET = 10
REFERENCE = {"r2": 0.068, "sigma": 0.2313}


def spec(frame: pd.DataFrame, seed: int) -> Spec:
    model = {
        "trend": "none",
        "seasons": [],
        "transform": "none",
        "outliers": "keep",
        "regressors": {name: {"effect": "transient"} for name in frame.columns[2:]},
        "prior": {"concentration": 1},
    }
    data = {"time": frame.columns[0], "target": frame.columns[1]}
    fields = {"name": "inflation", "data": data, "model": model, "sampler": {"seed": seed}}
    return Spec.model_validate(fields)


def plain_model(frame: pd.DataFrame) -> Any:
    """Every state is sampled, non-centred."""
    y, x = frame.iloc[:, 1].to_numpy(), frame.iloc[:, 2:].to_numpy()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    with pm.Model() as model:
        sigma, r2 = pm.HalfStudentT("sigma", nu=3, sigma=y.std()), pm.Beta("r2", 1, 2)
        psi = pm.Dirichlet("psi", np.ones(x.shape[1]))
        phi = pm.Uniform("phi", shape=x.shape[1])
        pm.Potential("phi_prior", pm.logp(pm.Beta.dist(10, 2), (phi + 1) / 2))
        shocks = pm.Normal("shocks", shape=x.shape)
        later = pytensor.scan(
            lambda shock, state, phi: phi * state + shock,
            sequences=[shocks[1:] * pt.sqrt(1 - phi**2)],
            outputs_info=[shocks[0]],
            non_sequences=[phi],
            return_updates=False,
        )
        beta = pt.concatenate([shocks[:1], later]) * sigma * pt.sqrt(r2 / (1 - r2) * psi)
        intercept = pm.Normal("intercept", y.mean(), np.sqrt(125) * y.std())
        pm.Normal("y", intercept + (beta * x).sum(axis=1), sigma, observed=y)
    return nutpie.compile_pymc_model(model, var_names=["sigma", "r2", "psi", "phi"])


def row(name: str, seconds: float, divergences: int, **draws: Any) -> dict[str, Any]:
    quantities = np.concatenate([np.atleast_3d(array) for array in draws.values()], axis=2)
    ess = array_stats.ess(np.moveaxis(quantities, 2, 0)).min()
    figures = {"sampler": name, "CPU s": seconds, "ESS": ess, "ESS/s": ess / seconds}
    for key in REFERENCE:
        sample = np.asarray(draws[key])
        figures |= {key: sample.mean(), f"{key} MCSE": float(array_stats.mcse(sample))}
    return figures | {"divergences": divergences}


def ours(frame: pd.DataFrame, seed: int) -> dict[str, Any]:
    start = time.process_time()
    model = fit(spec(frame, seed), frame)
    seconds, draws = time.process_time() - start, model.posterior.posterior
    signal = draws["variance"].drop_sel(part="noise")
    shared = {"psi": signal / signal.sum("part"), "phi": draws["persistence"]}
    divergences = model.diagnostics.divergences
    return row("Posterity", seconds, divergences, r2=draws["r2"], sigma=draws["sigma"], **shared)


def plain(compiled: Any, seed: int) -> dict[str, Any]:
    start = time.process_time()
    trace = nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False, save_warmup=False)
    seconds, divergences = time.process_time() - start, int(trace.sample_stats["diverging"].sum())
    draws = {name: trace.posterior[name] for name in ("r2", "sigma", "psi", "phi")}
    return row("plain PyMC", seconds, divergences, **draws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    frame = pd.read_csv(arguments.data / "inflation.csv")
    compiled = plain_model(frame)
    fit(spec(frame, 0), frame)
    pairs = [(ours(frame, seed), plain(compiled, seed)) for seed in range(1, arguments.seeds + 1)]
    table = pd.DataFrame([side for pair in pairs for side in pair])
    print(table.to_string(index=False, float_format="{:.5g}".format))
    ratios = [a["ESS/s"] / b["ESS/s"] for a, b in pairs]
    span = f"from {min(ratios):.1f} to {max(ratios):.1f}"
    print(f"Ratio: {median(ratios):.1f} ({span}); target {TARGET}")
    pooled = table[table["sampler"] == "Posterity"]
    for name, reference in REFERENCE.items():
        error = np.sqrt((pooled[f"{name} MCSE"] ** 2).sum()) / len(pooled)
        print(f"Mean of {name}: {pooled[name].mean():.4f} ± {error:.4f}; reference {reference}")
    raise SystemExit(0 if median(ratios) >= TARGET else 1)


if __name__ == "__main__":
    main()
