"""The gate: whether a sample may be served, and why not."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.errors import about
from posterity_models.value import Value

MAX_R_HAT = 1.01
MAX_R_HAT_OF_MANY = 1.05
MIN_ESS = 400
MAX_DIVERGENT = 0.001
MAX_EXPLOSIVE = 0.25


class Convergence(Value):
    """The worst figure over all quantities. None where it could not be computed."""

    passed: bool
    reasons: tuple[str, ...]
    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    draws: int


class Attempt(Convergence):
    adaptation: str
    target_accept: float
    seconds: float


class MemberDiagnostics(Convergence):
    series: dict[str, str | int]
    explosive: float
    """The share of draws left out of forecasts because their lags are not stationary."""
    attempts: tuple[Attempt, ...]

    @classmethod
    def of(cls, series: dict[str, str | int], attempts: list[Attempt], explosive: float) -> Self:
        verdict = attempts[-1].model_dump(include=set(Convergence.model_fields))
        if explosive > MAX_EXPLOSIVE:
            reason = (
                f"{explosive:.0%} of the draws have explosive lags (at most {MAX_EXPLOSIVE:.0%} "
                "may); set model.trend or model.transform, or lower model.lags"
            )
            verdict |= {"passed": False, "reasons": (*verdict["reasons"], reason)}
        return cls(**verdict, series=series, explosive=explosive, attempts=tuple(attempts))


class Diagnostics(Convergence):
    seconds: float
    members: tuple[MemberDiagnostics, ...]

    @classmethod
    def of(cls, members: list[MemberDiagnostics], seconds: float) -> Self:
        """A fleet passes if 99% of its members do. `reasons` names all that do not."""

        def worst(name: str, pick: Callable[[list[float]], float]) -> float | None:
            figures = [getattr(member, name) for member in members]
            return None if None in figures else float(pick(figures))

        return cls(
            passed=100 * sum(member.passed for member in members) >= 99 * len(members),
            reasons=tuple(about(m.series, reason) for m in members for reason in m.reasons),
            r_hat=worst("r_hat", max),
            ess_bulk=worst("ess_bulk", min),
            ess_tail=worst("ess_tail", min),
            divergences=sum(member.divergences for member in members),
            draws=sum(member.draws for member in members),
            seconds=seconds,
            members=tuple(members),
        )


def gate(sample: Floats, divergences: int, expected: int) -> Convergence:
    """Judge a (quantity, chain, draw) sample that should hold `expected` draws in all."""
    from arviz_stats.base import array_stats

    draws = int(np.isfinite(sample).all(axis=0).sum())
    r_hat = bulk = tail = math.nan
    if draws < expected:
        reasons = [f"only {draws} of {expected} draws are present and finite"]
    else:
        with np.errstate(all="ignore"):
            r_hats = array_stats.rhat(sample)
            bulk = array_stats.ess(sample, method="bulk").min()
            tail = array_stats.ess(sample, method="tail", prob=(0.05, 0.95)).min()
        r_hat = r_hats.max()
        # Among many quantities, healthy chains pass the limit by chance.
        spare = len(r_hats) // 100 if len(r_hats) > 100 else 0
        mixed = (r_hats > MAX_R_HAT).sum() <= spare and r_hat < MAX_R_HAT_OF_MANY
        checks = {
            f"R-hat is {r_hat:.3f}, above {MAX_R_HAT}": mixed,
            f"the bulk effective sample size is {bulk:.0f}, below {MIN_ESS}": bulk >= MIN_ESS,
            f"the tail effective sample size is {tail:.0f}, below {MIN_ESS}": tail >= MIN_ESS,
            f"{divergences} of {draws} draws diverged": divergences <= MAX_DIVERGENT * draws,
        }
        reasons = [reason for reason, passed in checks.items() if not passed]
    figures = {"r_hat": r_hat, "ess_bulk": bulk, "ess_tail": tail}
    return Convergence(
        passed=not reasons,
        reasons=tuple(reasons),
        divergences=divergences,
        draws=draws,
        **{name: value if math.isfinite(value) else None for name, value in figures.items()},
    )
