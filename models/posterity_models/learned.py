"""What a fit learned: its R², by component and over time, and its coefficients."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from posterity_models.arrays import Floats, Ints
from posterity_models.forecast import beside, label, quantiles_of, stacked
from posterity_models.request import LearnedRequest, Quantity
from posterity_models.tables import Calendar

TOTAL = "total"


class Finding(NamedTuple):
    """A quantity's draws, as a member reports them."""

    target: str
    quantity: Quantity
    term: str
    draws: Floats
    """(draw,), or (time, draw) with `steps`."""
    steps: Ints | None = None


class Estimate(BaseModel):
    series: dict[str, str | int]
    target: str
    quantity: Quantity
    term: str
    time: list[str | int] | None
    """None for what does not move; the other lists then have one entry."""
    mean: list[float]
    quantiles: dict[str, list[float]]

    @classmethod
    def of(
        cls,
        finding: Finding,
        series: dict[str, str | int],
        calendar: Calendar,
        request: LearnedRequest,
    ) -> "Estimate":
        draws = np.atleast_2d(finding.draws)
        quantiles = quantiles_of(draws, request.quantiles).tolist()
        return cls(
            series=series,
            target=finding.target,
            quantity=finding.quantity,
            term=finding.term,
            time=None if finding.steps is None else calendar.labels(finding.steps),
            mean=draws.mean(axis=1).tolist(),
            quantiles=dict(zip(map(label, request.quantiles), quantiles, strict=True)),
        )

    def columns(self, time_column: str) -> dict[str, Any]:
        names = {"target": self.target, "quantity": self.quantity, "term": self.term}
        times = {time_column: self.time}
        return beside(self.series | times, {**names, "mean": self.mean, **self.quantiles})


class Learned(BaseModel):
    time_column: str
    estimates: list[Estimate]

    def frame(self) -> pd.DataFrame:
        """A row for each estimate, or for each period of one that moves."""
        columns = stacked([estimate.columns(self.time_column) for estimate in self.estimates])
        if not columns:
            return pd.DataFrame()
        times = pd.Series(columns[self.time_column], dtype=object)
        return pd.DataFrame(columns | {self.time_column: times})


def local_r2(signal: Floats, noise_variance: Floats) -> Floats:
    """R² around each period, from (time, draw): the signal's share of the variance nearby.

    Nearby is a tenth of the series, and at least 9 periods. The signal's variance is taken about
    its mean over all of the series.
    """
    from scipy.ndimage import uniform_filter1d

    width = max(len(signal) // 20, 4) * 2 + 1
    spread = (signal - signal.mean(axis=0)) ** 2
    explained, total = (uniform_filter1d(v, width, 0) for v in (spread, spread + noise_variance))
    return np.asarray((explained / total).clip(0, 1))
