"""Time and memory of fitting, saving and forecasting a fleet, as it grows.

    python benchmarks/scaling.py [COUNT ...]

The fleets are simulated: 36 months, 20 products, and as many stores as that takes. Each runs in a
process of its own.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from posterity_models import Spec, fit

MONTHS, PRODUCTS = 36, 20


def fleet(count: int) -> pd.DataFrame:
    rng, (store, product) = np.random.default_rng(0), np.divmod(np.arange(count), PRODUCTS)
    size = 6 + rng.normal(size=count)[store] + rng.normal(size=count)[product]
    wave = np.sin(np.pi * (np.arange(MONTHS) + product[:, None]) / 6)
    shocks = rng.normal(size=(2, count, MONTHS))
    log_y = (size + rng.normal(0, 0.3, count))[:, None] + 0.2 * wave
    y = np.exp(log_y + 0.03 * shocks[0].cumsum(axis=1) + 0.08 * shocks[1])
    months = np.tile(pd.date_range("2020-01-01", periods=MONTHS, freq="MS"), count)
    keys = {"store": store.repeat(MONTHS), "product": product.repeat(MONTHS)}
    return pd.DataFrame({**keys, "ds": months, "y": y.ravel()})


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def run(count: int) -> dict[str, Any]:
    spec = Spec.model_validate({"name": "fleet", "data": {"series": ["store", "product"]}})
    frame, start, cpu = fleet(count), time.monotonic(), time.process_time()
    model = fit(spec, frame)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        fitting = peak()
        passed, model = model.diagnostics.passed, type(model).load(folder)
    assert len(model.forecast(12)) == 12 * count
    return {
        "series": count,
        "seconds": time.monotonic() - start,
        "CPU s": time.process_time() - cpu,
        "peak GiB, fitted and saved": fitting,
        "peak GiB": peak(),
        "gate": passed,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        results = pd.DataFrame(pool.map(run, map(int, sys.argv[1:] or ["1000", "10000"])))
    print(results.to_string(index=False, float_format="{:.2f}".format))
