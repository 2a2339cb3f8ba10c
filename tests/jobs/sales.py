"""One small model for the tests of the jobs and the service, so that its sampler compiles once."""

from typing import Any

import numpy as np
import pandas as pd

LAST_WEEK = 60
REQUEST = {"horizon": 2, "future": [{"week": week, "price": 2.0} for week in (61, 62)]}
TOO_FEW_DRAWS = {"adaptation": "diag", "max_draws": 8}


def table(level: float = 100) -> pd.DataFrame:
    """Weekly units near `level`, which fall by 10 for each unit of price above 2."""
    rng = np.random.default_rng(0)
    price = rng.uniform(1, 3, LAST_WEEK)
    units = level - 10 * (price - 2) + rng.normal(0, 2, LAST_WEEK)
    return pd.DataFrame({"week": range(1, LAST_WEEK + 1), "units": units, "price": price}).round(3)


def csv(level: float = 100) -> bytes:
    return table(level).to_csv(index=False).encode()


def spec(name: str, sampler: dict[str, Any] | None = None, **data: Any) -> dict[str, Any]:
    return {
        "name": name,
        "data": {"time": "week", "target": "units", **data},
        "model": {"regressors": ["price"]},
        "sampler": sampler or {},
    }
