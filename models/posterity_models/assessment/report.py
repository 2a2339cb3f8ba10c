"""A fit's calibration, its sensitivity to the prior and its later scores, as values."""

from typing import Literal

from pydantic import Field

from posterity_models.value import Value


class LeftOut(Value):
    """PSIS-LOO, over the latest rows."""

    observations: int
    elpd: float
    """The summed log density of each row given the others, in the user's units."""
    error: float
    parameters: float
    """Their effective number."""
    k_hat: float
    """The largest."""
    unreliable: tuple[str, ...]
    """The first few rows whose k̂ is above 0.7."""
    unreliable_count: int


class Calibration(Value):
    """Of the same rows' probability integral transforms, which should be uniform."""

    histogram: tuple[float, ...]
    """The share in each tenth."""
    coverage: dict[str, float]
    """By central interval."""
    uniformity: float
    """The p value of ArviZ's test."""


class Sensitivity(Value):
    """How far a posterior moves when the prior, or the likelihood, is raised to a power near 1."""

    series: dict[str, str | int]
    target: str
    quantity: Literal["r2", "sigma"]
    prior: float
    likelihood: float
    verdict: Literal["the data decide", "the prior decides", "the prior and the data both pull"]


class Assessment(Value):
    members: int
    """How many were assessed."""
    loo: LeftOut | None = None
    calibration: Calibration | None = None
    sensitivity: tuple[Sensitivity, ...] = ()


class Hindsight(Value):
    """How the forecast from a version's own origin scored, once later data brought the truth."""

    observations: int
    periods: int
    wql: float = Field(description="The weighted quantile loss, over the deciles.")
    relative_wql: float | None = Field(description="Over that of seasonal naive.")
    coverage: float = Field(description="Of the 80% interval.")
