"""Fit one series: sample its variances, then draw its states exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from posterity_models.diagnostics import Attempt, MemberDiagnostics
from posterity_models.draws import seed_for
from posterity_models.kernels import gram
from posterity_models.kernels.system import Rows
from posterity_models.regression import priors
from posterity_models.regression.design import System
from posterity_models.regression.member import Member, Settled, draw_states, used
from posterity_models.regression.outlook import Draws
from posterity_models.sampling import nuts
from posterity_models.sampling.compilation import compile_model
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Series

_compiled: dict[priors.Structure, Any] = {}


def estimate(
    spec: Spec,
    schema: Schema,
    series: Series,
    settled: Settled,
    report: Callable[[str, float], None],
    last: Attempt | None = None,
) -> tuple[Member, MemberDiagnostics]:
    """`report` gets the stage, and how much of the series' work is done."""
    system = System(settled.design, schema.calendar)
    rows = used(system.rows(series, settled.quirks))

    structure, data = priors.Structure.of(system, spec.model.prior), kernel_data(system, rows)
    facts = priors.Facts.of(system, spec.model.prior, system.window(series, settled.quirks))
    if structure not in _compiled:
        report("Compiling", 0)
        _compiled[structure] = compile_model(priors.build(structure, facts, data))
    rng = np.random.default_rng([*seed_for(spec, series.key), 1])
    sample, attempts = nuts.sample(
        _compiled[structure].with_data(**data, **facts._asdict()),
        spec.sampler,
        int(rng.integers(2**32)),
        priors.WATCHED,
        lambda attempt, done: report("Sampling" + f", attempt {attempt}" * (attempt > 1), done),
        last=last,
    )

    shape = sample["sigma"].shape
    log_variance, persistence = sample["log_variance"], sample.get("phi", np.empty((*shape, 0)))
    chains = zip(log_variance, persistence, strict=True)
    state = np.stack([draw_states(system, rows, *chain, rng) for chain in chains])
    draws = Draws(
        sample["sigma"], sample.get("r2", np.zeros(shape)), log_variance, persistence, state
    )
    member = Member(spec, schema, series, settled, draws)
    return (
        member,
        MemberDiagnostics.of(schema.key_record(series.key), attempts, member.explosive),
    )


def kernel_data(system: System, rows: Rows) -> dict[str, Any]:
    observed = gram.summarise(rows, system.dynamics) if system.static else rows
    return {**observed._asdict(), **system.dynamics._asdict()}
