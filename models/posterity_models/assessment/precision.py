"""The gate's check of what is served: the Monte Carlo error of the forecast's quantiles."""

from dataclasses import replace
from itertools import product

import numpy as np

from posterity_models import transforms
from posterity_models.assessment import probe
from posterity_models.diagnostics import CHAINS, MemberDiagnostics
from posterity_models.draws import DRAWS
from posterity_models.regression.member import Member
from posterity_models.var.member import VarMember

_HORIZON, _LEVELS = 12, (0.1, 0.5, 0.9)


def judged(member: Member | VarMember, verdict: MemberDiagnostics) -> MemberDiagnostics:
    """On the first and the last step, from the draws that forecasts use, in their chains.

    The floor is lifted. It can cut the interval to a sliver, beside which any error is large.
    """
    from arviz_stats.base import array_stats

    unfloored = member.spec.model.model_copy(update={"floor": "none"})
    member = replace(member, spec=member.spec.model_copy(update={"model": unfloored}))
    if isinstance(member, VarMember):
        scales = [treatment.transform for treatment in member.design.treatments]
    else:
        scales = [member.settled.design.scale.transform]
    sizes, errors = [], []
    targets = zip(scales, probe.paths(member, _HORIZON), strict=True)
    for (transform, paths), step, level in product(targets, (0, -1), _LEVELS):
        sample = transforms.forward(transform, paths[step, :DRAWS].clip(_least(transform)))
        sample, (low, at, high) = sample.reshape(CHAINS, -1), np.quantile(sample, [0.1, level, 0.9])
        if (sample == at).sum() < 2:  # Else many paths tie there, and it has no error.
            options = {"method": "quantile", "prob": level}
            sizes.append(float(array_stats.ess(sample, **options)))
            errors.append(float(array_stats.mcse(sample, **options) / (high - low)))
    return verdict.with_forecasts(min(sizes), max(errors)) if sizes else verdict


def _least(transform: str) -> float:
    return np.finfo(float).tiny if transform == "log" else -np.inf
