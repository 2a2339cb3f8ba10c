"""Fit one VAR."""

from collections.abc import Callable
from typing import Any

import numpy as np

from posterity_models.diagnostics import Attempt, MemberDiagnostics
from posterity_models.draws import seed_for
from posterity_models.kernels import correlation
from posterity_models.sampling import nuts
from posterity_models.sampling.compilation import compile_model
from posterity_models.spec import Spec
from posterity_models.var import correlations, priors, rows
from posterity_models.var.member import Draws, VarMember
from posterity_models.var.settled import Settled

_INFORMATION = 0.5  # Of what a column would get alone: its neighbours take the rest.
_WATCHED = ("coefficient", "sigma", "r2", "decay", "free", "gaps")
# Collinear lags leave ridges. Scaling by the draws alone, without gradients, follows them best.
_TUNING = nuts.Tuning("draw_diag", 0.8)
_compiled: dict[priors.Structure, Any] = {}


def estimate(
    spec: Spec, settled: Settled, report: Callable[[str, float], None], last: Attempt | None = None
) -> tuple[VarMember, MemberDiagnostics]:
    """`report` gets the stage, and how much of the work is done."""
    schema, series, design = settled.schema, settled.series, settled.design
    structure, data = inputs(spec, settled)
    if structure not in _compiled:
        report("Compiling", 0)
        model = priors.build(structure, data)
        kept = [
            v.name for v in model.free_RVs + model.deterministics if v.name not in ("z", "shares")
        ]
        _compiled[structure] = compile_model(model, kept)
    compiled = _compiled[structure]
    sample, attempts = nuts.sample(
        compiled.with_data(**data),
        spec.sampler,
        int(np.random.default_rng([*seed_for(spec, series.key), 1]).integers(2**32)),
        _WATCHED + ("variance",) * (spec.model.prior.family != "normal"),  # There it is fixed.
        lambda attempt, done: report("Sampling" + f", attempt {attempt}" * (attempt > 1), done),
        _TUNING,
        last,
    )
    sigma = sample["sigma"]
    free = sample.get("free", sigma[..., :0]).reshape(sigma.size // design.count, -1)
    roots = [
        correlation.factor(values, data["bounds"], 1.0)[0]
        for values in data["start"] + priors.FREE_SCALE * free
    ]
    root = np.reshape(roots, (*sigma.shape, -1)) * sigma[..., None]
    draws = Draws.of(design, sample["coefficient"], root, sample["variance"])
    member = VarMember(spec, schema, series, design, draws)
    return member, MemberDiagnostics.of(schema.key_record(series.key), attempts, member.explosive)


def inputs(spec: Spec, settled: Settled) -> tuple[priors.Structure, dict[str, Any]]:
    design, pilot = settled.design, settled.pilot
    bounds = correlations.bounds(spec.model.correlations, settled.schema.targets)
    start = correlation.free_values(np.linalg.cholesky(correlations.inside(bounds)), bounds)
    precision = np.linalg.inv(pilot.covariance).diagonal()
    data = {
        "information": _INFORMATION * np.outer(pilot.weights @ pilot.columns**2, precision),
        "start": start,
        "bounds": bounds,
        "eta": float(spec.model.correlations.eta),
        **rows.table(design, pilot)._asdict(),
    }
    if spec.model.prior.family == "arr2":
        data |= {"ranks": design.ranks * 1.0, "weights": [one.weight for one in design.columns]}
    if spec.model.prior.family == "minnesota":
        table = np.delete(pilot.table[pilot.trust > 0.5], design.count * design.lags, axis=1)
        data["ratios"] = priors.minnesota_ratios(table, design.ranks.astype(float), design.count)
    parts = tuple(design.exogenous_parts.index(column.part) for column in design.columns)
    sizes = design.count, design.lags, parts, len(start), int(pilot.gaps.sum())
    return priors.Structure(spec.model.prior, *sizes), {k: np.asarray(v) for k, v in data.items()}
