"""PSIS-LOO, PIT calibration and power-scaling, through ArviZ."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp, softmax

from posterity_models.arrays import Flags, Floats
from posterity_models.assessment.predictions import left_out
from posterity_models.assessment.report import Assessment, Calibration, LeftOut, Sensitivity
from posterity_models.diagnostics import MAX_K_HAT
from posterity_models.errors import about
from posterity_models.kernels import gram, kalman
from posterity_models.regression.member import Member, used
from posterity_models.roster import some
from posterity_models.timeline import last_observed
from posterity_models.var.findings import r2_by_part
from posterity_models.var.member import VarMember

if TYPE_CHECKING:
    from posterity_models.model import Model

_MEMBERS, _ROWS, _NAMED = 20, 2_000, 10
_POWERS, _SENSITIVE = (0.99, 1.01), 0.05  # Kallioinen, Paananen, Bürkner and Vehtari (2024).


class _Rows(NamedTuple):
    names: list[str]
    elpd: Floats
    parameters: Floats
    k_hat: Floats
    ranks: Floats


def assess(model: "Model") -> Assessment:
    """The count model has no part in it."""
    positions = some([n for n, entry in enumerate(model.roster) if entry.rate is None], _MEMBERS)
    members = [m for n in positions if isinstance(m := model.members[n], Member | VarMember)]
    found = [rows for member in members if (rows := _rows(member, _ROWS // len(members)))]
    if not found:
        return Assessment(members=0)
    names, elpd, parameters, k_hat, ranks = map(np.concatenate, zip(*found, strict=True))
    unreliable = names[k_hat > MAX_K_HAT]
    alone = members if model.schema.is_var or len(model.roster) == 1 else []
    return Assessment(
        members=len(found),
        loo=LeftOut(
            observations=len(elpd),
            elpd=elpd.sum(),
            error=np.sqrt(len(elpd) * elpd.var()),
            parameters=parameters.sum(),
            k_hat=k_hat.max(),
            unreliable=tuple(unreliable[:_NAMED]),
            unreliable_count=len(unreliable),
        ),
        calibration=Calibration(
            histogram=tuple(np.histogram(ranks, 10, (0, 1))[0] / len(ranks)),
            coverage={str(p): np.mean(np.abs(ranks - 0.5) < p / 2) for p in (0.5, 0.8, 0.95)},
            uniformity=float(array_stats.uniformity_test(ranks.clip(1e-12, 1 - 1e-12))[0]),
        ),
        sensitivity=tuple(one for member in alone for one in _sensitivities(member)),
    )


def _rows(member: Member | VarMember, most: int) -> _Rows | None:
    predictions = left_out(member, last_observed(member.series) - most + 1)
    if len(steps := predictions[0].steps) < 2:
        return None
    densities = np.sum([one.log_densities() for one in predictions], axis=0)
    log_weights, k_hat = np.full(densities.shape, -np.log(densities.shape[1])), np.zeros(len(steps))
    if (tailed := _tailed(-densities)).any():
        with np.errstate(all="ignore"):
            log_weights[tailed], k_hat[tailed] = array_stats.psislw(densities[tailed])
    elpd = logsumexp(densities + log_weights, axis=1)
    within = logsumexp(densities, axis=1) - np.log(densities.shape[1])
    ranks = np.ravel([(np.exp(log_weights) * one.ranks()).sum(axis=1) for one in predictions])
    record = member.schema.key_record(member.series.key)
    names = [about(record, str(label)) for label in member.schema.calendar.labels(steps)]
    return _Rows(names, elpd, within - elpd, np.nan_to_num(k_hat).clip(-10, 10), ranks)


def _sensitivities(member: Member | VarMember) -> Iterator[Sensitivity]:
    """The priors that are scaled are σ's and, under the R² prior, that of R²."""
    prior, (r2, sigma, likelihood) = member.spec.model.prior, _top_level(member)
    log_prior = stats.t(3).logpdf(sigma).sum(axis=1)
    if prior.family == "arr2" and r2.any():
        shapes = prior.r2_precision * np.array([prior.r2_mean, 1 - prior.r2_mean])
        log_prior += stats.beta(*shapes).logpdf(r2).sum(axis=1)
    weights = [[_scaled(log, power) for power in _POWERS] for log in (log_prior, likelihood)]
    for k, target in enumerate(member.schema.targets):
        for quantity, draws in (("r2", r2[:, k]), ("sigma", sigma[:, k])):
            if not np.ptp(draws):
                continue
            by_prior, by_data = (
                float(array_stats.power_scale_sense(draws[None], *pair, *_POWERS))
                for pair in weights
            )
            pulled = (
                "the prior decides" if by_data < _SENSITIVE else "the prior and the data both pull"
            )
            yield Sensitivity(
                series=member.schema.key_record(member.series.key),
                target=target,
                quantity=quantity,
                prior=by_prior,
                likelihood=by_data,
                verdict="the data decide" if by_prior < _SENSITIVE else pulled,
            )


def _scaled(log: Floats, power: float) -> Floats:
    """The (1, draw) weights that raise a density to a power, Pareto-smoothed if they can be."""
    log_weights = (power - 1) * log[None]
    if _tailed(log_weights):
        log_weights, _ = array_stats.power_scale_lw(log[None], power, prob=0.05)
    return softmax(log_weights)


def _tailed(log_weights: Floats) -> Flags:
    """No tail fits tied largest weights, as of a certain value or of draws that repeat."""
    return np.asarray(np.ptp(np.quantile(log_weights, [0.95, 1], axis=1), axis=0) > 1e-9)


def _top_level(member: Member | VarMember) -> tuple[Floats, Floats, Floats]:
    """R² and σ as (draw, target), and each draw's log likelihood."""
    if isinstance(member, VarMember):
        noise = member.process.covariance.diagonal(axis1=1, axis2=2)
        rows = [one.log_densities() for one in left_out(member, member.series.start)]
        r2 = r2_by_part(member.variance, noise).sum(axis=2)
        return r2, np.sqrt(noise), np.sum(rows, axis=(0, 1))
    draws, dynamics = member.chosen, member.system.dynamics
    fitted, at = used(member.system.rows(member.series, member.settled.quirks)), draws[2:4]
    if member.system.static:
        summary = gram.summarise(fitted, dynamics)
        log = np.array(
            [gram.likelihood(*pair, summary, dynamics)[0] for pair in zip(*at, strict=True)]
        )
    else:
        log = kalman.values(*at, fitted, dynamics)
    return draws.r2[:, None], draws.sigma[:, None], log
