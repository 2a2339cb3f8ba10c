"""A small fleet, whose shops are described by a members table."""

from typing import Any

import numpy as np
import pandas as pd

COUNT, LAST_WEEK = 14, 30
STORES = pd.DataFrame(
    {
        "SHOP": range(1, COUNT + 1),
        "REGION": ["north", "south"] * (COUNT // 2),
        "AREA": np.linspace(1, 2, COUNT).round(2),
    }
)


def table() -> pd.DataFrame:
    """Weekly units near 100 in the north, and near 400 in the south."""
    rng = np.random.default_rng(0)
    levels = np.where(STORES["REGION"] == "north", 100, 400) * rng.lognormal(0, 0.1, COUNT)
    units = levels[:, None] * rng.lognormal(0, 0.05, (COUNT, LAST_WEEK))
    index = pd.MultiIndex.from_product([STORES["SHOP"], range(1, LAST_WEEK + 1)])
    return (
        pd.Series(units.ravel().round(1), index, name="units")
        .rename_axis(["shop", "week"])
        .reset_index()
    )


def csv(frame: pd.DataFrame) -> bytes:
    return frame.to_csv(index=False).encode()


def spec(name: str, **data: Any) -> dict[str, Any]:
    return {
        "name": name,
        "data": {"time": "week", "target": "units", "series": ["shop"], **data},
        "model": {"groups": ["region"], "attributes": ["area"]},
    }
