"""The prior as a PyMC model. By default it is that on R², and `comparison` has the others.

R² ~ Beta,  τ² = R² / (1 − R²),  σ ~ half Student-t(3, 1)
one Dirichlet splits σ² over the noise and the level's shocks, another σ²τ² over the signal

(Kohns, Kallioinen, McLatchie and Vehtari, arXiv 2405.19920)
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from posterity_models.components import Window
from posterity_models.regression import comparison
from posterity_models.regression.design import System
from posterity_models.sampling import families
from posterity_models.sampling.likelihood import against_twins, likelihood
from posterity_models.sampling.whitening import WhiteBeta
from posterity_models.spec.model import Prior

WATCHED = ("sigma", "r2", "residual", "signal", "lags", "ma_shares", "phi", *comparison.VARIABLES)
ALWAYS_INVERTIBLE = 2  # The highest such order of a moving average.
_HALF = stats.beta(10, 2)
_SHARPNESS = 16


@dataclass(frozen=True)
class Structure:
    """All that a compiled sampler depends on. Series that agree here differ only in data."""

    prior: Prior
    residual: int
    signal: int
    lags: int
    persistences: tuple[str, ...]
    static: bool
    roles: tuple[comparison.Role, ...]
    """Empty under the R² prior, which treats all parts alike."""

    @classmethod
    def of(cls, system: System, prior: Prior) -> Self:
        count = Counter(part.budget for part in system.parts)
        kinds = tuple(persistence.prior for persistence in system.persistences)
        roles = () if prior.family == "arr2" else comparison.roles(system)
        budgets = count["residual"], count["signal"], count["lags"]
        return cls(prior, *budgets, kinds, system.static, roles)

    @property
    def ma(self) -> int:
        return self.persistences.count("ma")


class Facts(NamedTuple):
    """What priors read of a series: numbers, or PyMC's data."""

    least_noise: Any = 1e-3
    observed: Any = 1.0
    sd: Any = 1.0
    log_scales: Any = 0.0

    @classmethod
    def of(cls, system: System, prior: Prior, window: Window) -> Self:
        scale, observed = system.design.scale, np.isfinite(window.target).sum()
        scales = np.empty(0)
        if prior.family != "arr2":
            scales = comparison.log_scales(prior.family, system, window)
        return cls(*(np.array(v, float) for v in (scale.least_noise, observed, scale.sd, scales)))


def build(structure: Structure, facts: Facts, data: dict[str, Any]) -> Any:
    """`data` holds the kernel's arrays."""
    with pm.Model(check_bounds=False) as model:
        known = Facts(*(pm.Data(*item) for item in facts._asdict().items()))
        at = hyperparameters(structure, known)
        pm.Potential("data", likelihood(*at, data))
    return model


def hyperparameters(structure: Structure, facts: Facts) -> tuple[Any, Any]:
    """The log variances and the persistences, inside a PyMC model."""
    log_variance, phi, of_theta = variances(structure, facts)
    if structure.ma:
        phi = pt.concatenate([phi, _moving_average(of_theta, structure.ma, facts.observed)])
    phi = pm.Deterministic("phi", phi) if structure.persistences else phi
    return pm.Deterministic("log_variance", log_variance), phi


def variances(structure: Structure, facts: Facts) -> tuple[Any, Any, Any]:
    """The parts' log variances, the φ, and the log variances of the θ before any is ruled out."""
    prior = structure.prior
    log_total = 2 * pt.log(pm.HalfStudentT("sigma", nu=3, sigma=1))
    concentration = np.full(structure.residual, prior.concentration)
    residual = log_total + families.log_shares("residual", concentration)
    # Beside a level, σ² is the variance of a change, which holds the noise twice.
    noise = pt.exp(residual[:1]) / min(structure.residual, 2) + facts.least_noise**2
    # The signal's parts are followed by one for each θ: σ² times its variance.
    signal = _budget(structure, log_total) if prior.family == "arr2" else pt.zeros(0)
    phi = _persistences(structure.persistences)
    if structure.roles:
        log_error = (log_total - pt.log(facts.observed)) / 2 - pt.log(facts.sd)
        sampled = comparison.log_multipliers(prior.family, structure.roles, phi, log_error)
        signal = (
            facts.log_scales
            + sampled
            + log_total * np.array([r.kind == "ma" for r in structure.roles])
        )
        pm.Deterministic("r2", pt.sigmoid(pt.logsumexp(signal) - log_total))
    parts = structure.signal + structure.lags
    log_variance = pt.concatenate([pt.log(noise), residual[1:], signal[:parts]])
    return log_variance, phi, signal[parts:] - log_total


def _budget(structure: Structure, log_total: Any) -> Any:
    """The lags have one share, which falls off with the lag, and so has a moving average."""
    prior, orders = structure.prior, {"lags": structure.lags, "ma_shares": structure.ma}
    orders = {name: order for name, order in orders.items() if order}
    if not (shares := structure.signal + len(orders)):
        return pt.zeros(0)
    r2 = families.r2("r2", prior)
    signal = log_total + pt.log(r2) - pt.log1p(-r2)
    signal += families.log_shares("signal", np.full(shares, prior.concentration))
    by_lag = [
        signal[n] + families.log_shares(name, families.lag_concentration(prior, order))
        for n, (name, order) in enumerate(orders.items(), structure.signal)
    ]
    return pt.concatenate([signal[: structure.signal], *by_lag])


def _moving_average(log_variance: Any, order: int, observed: Any) -> Any:
    """Normal θ, sampled in units of about their posterior sd, so that there is no funnel."""
    log_ratio = pt.softplus(log_variance + pt.log(observed))
    white = pm.Normal("ma", 0, pt.exp(log_ratio / 2), shape=order)
    theta = white * pt.exp((log_variance - log_ratio) / 2)
    if order > ALWAYS_INVERTIBLE:
        pm.Potential("invertible", against_twins(theta))
        return theta
    free, (theta, log_jacobian) = theta, _invertible(theta, order)
    change = (free - theta) * (free + theta) / pt.exp(log_variance) / 2
    pm.Potential("invertible", change.sum() + log_jacobian)
    return theta


def _invertible(free: Any, order: int) -> tuple[Any, Any]:
    """Squeeze into |θ₂| < 1 and |θ₁| < 1 + θ₂, where no twin can catch a chain; and the Jacobian.

    Values well inside stay as they are. For higher orders such a map is too rough for NUTS.
    """
    theta: list[Any] = []
    log_jacobian, room = 0, 1
    for j in reversed(range(order)):
        log_stretch = pt.log1p((free[j] / room) ** _SHARPNESS) / _SHARPNESS
        theta.insert(0, free[j] * pt.exp(-log_stretch))
        log_jacobian, room = log_jacobian - (_SHARPNESS + 1) * log_stretch, 1 + theta[0]
    return pt.stack(theta), log_jacobian


def _persistences(kinds: tuple[str, ...]) -> Any:
    pieces = []
    if "slope" in kinds:
        pieces.append(0.98 * pt.sigmoid(pm.Normal("slope", 1.5, 1, shape=1)))
    if "ar" in kinds:
        pieces.append(0.95 * pt.sigmoid(pm.Normal("ar", 0, 1.5, shape=1)))
    if count := kinds.count("coefficient"):
        # Beta(10, 2) at (φ + 1) / 2, cut off at φ = 0.
        phi = pm.CustomDist(
            "coefficient",
            logp=lambda phi: 9 * pt.log1p(phi) + pt.log1p(-phi),
            random=lambda rng, size: 2 * _HALF.ppf(rng.uniform(_HALF.cdf(0.5), 1, size)) - 1,
            support_point=lambda rv, size: pt.full(size, 0.7),
            shape=count,
            default_transform=WhiteBeta(4, 1.6),
        )
        pieces.append(phi)
    return pt.concatenate(pieces) if pieces else pt.zeros(0)
