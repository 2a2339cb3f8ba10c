"""From a spec and a table to a fitted model, in this process."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posterity_models import counts
from posterity_models.assessment import continuity, precision
from posterity_models.assessment.skill import skills
from posterity_models.description import Description, MemberDescription
from posterity_models.diagnostics import Convergence, Diagnostics, MemberDiagnostics, worked
from posterity_models.fleet.features import redundant_states
from posterity_models.fleet.population import Population
from posterity_models.model import Model
from posterity_models.planning import Plan, plan_for, refuse_clashes
from posterity_models.progress import Progress, Reporter, progress_bar
from posterity_models.regression.choices import choose
from posterity_models.regression.design import Quirks, System
from posterity_models.regression.member import Member, Settled
from posterity_models.roster import AnyMember, Entry
from posterity_models.spec import Spec
from posterity_models.spread import Spread, over_threads
from posterity_models.tables import Panel, Series, Traits, read_panel
from posterity_models.timeline import last_step
from posterity_models.var import fitting as var
from posterity_models.var.member import VarMember
from posterity_models.var.settled import Settled as VarSettled

_TICKS = 1_000  # Of progress.
_RECENT = 12  # Observations in a count member's recent mean.


class _Outcome[M: AnyMember](NamedTuple):
    member: M | None
    verdict: MemberDiagnostics
    typical: tuple[tuple[float, float], ...] = ()
    apart: bool = False


def check(spec: Spec, frame: pd.DataFrame, members: pd.DataFrame | None = None) -> Description:
    """Refuse all that `fit` would refuse, without sampling or looking for outliers."""
    panel = read_panel(frame, spec, members)
    if panel.schema.is_var:
        return _settle_var(spec, panel)[1]
    plan, schema = plan_for(spec, panel), panel.schema
    described = {n: MemberDescription.of_counts(schema, panel.series[n]) for n in plan.counts}
    for n in plan.regressions:
        design = choose(spec.model, schema.calendar, panel.series[n], Quirks(), plan.like)
        described[n] = MemberDescription.of(spec.model, schema, panel.series[n], design, Quirks())
    return _description(panel, [described[n] for n in sorted(described)], plan)


def fit(
    spec: Spec,
    frame: pd.DataFrame,
    report: Reporter | None = None,
    *,
    members: pd.DataFrame | None = None,
    spread: Spread | None = None,
    previous: Model | None = None,
) -> Model:
    """Fit a table's series as one population. `Model.diagnostics` says if it passed the gate.

    `members` is the table that `data.members` names. Progress goes to `report`, or by default to a
    bar on the terminal. With the `previous` model, sampling starts from what worked then, and data
    that look broken beside its own fail the gate.
    """
    panel = read_panel(frame, spec, members)
    with nullcontext(report) if report else progress_bar() as tell:

        def advance(stage: str, done: float) -> None:
            tell(Progress(stage=stage, done=round(done * _TICKS), total=_TICKS))

        before = previous.diagnostics if previous else None
        if panel.schema.is_var:
            model = _fit_var(spec, panel, advance, before)
        else:
            model = _fit_series(spec, panel, spread or over_threads, advance, before)
    suspicions = tuple(continuity.suspicions(previous, spec, panel)) if previous else ()
    return replace(model, diagnostics=model.diagnostics.suspecting(suspicions))


def _fit_var(
    spec: Spec, panel: Panel, report: Callable[[str, float], None], previous: Diagnostics | None
) -> Model:
    start, (settled, description) = time.monotonic(), _settle_var(spec, panel)
    outcomes = [_judged(_Outcome(*pair)) for pair in var.fit(spec, settled, report, previous)]
    return Model(
        spec=spec,
        schema=panel.schema,
        digest=panel.digest(),
        description=description,
        diagnostics=_diagnostics(outcomes, None, start),
        roster=tuple(map(_entry, panel.series, panel.traits, outcomes)),
        members=[outcome.member for outcome in outcomes if outcome.member],
        population=None,
    )


def _settle_var(spec: Spec, panel: Panel) -> tuple[list[VarSettled], Description]:
    refuse_clashes(panel.schema)
    settled = var.settle(spec, panel)
    return settled, _description(panel, [MemberDescription.of_var(spec.model, s) for s in settled])


def _fit_series(
    spec: Spec,
    panel: Panel,
    spread: Spread,
    report: Callable[[str, float], None],
    previous: Diagnostics | None,
) -> Model:
    plan, schema, start = plan_for(spec, panel), panel.schema, time.monotonic()
    outcomes, population, convergence = _regressions(spec, panel, plan, spread, report, previous)
    for n in plan.counts:
        series = panel.series[n]
        exact = MemberDiagnostics(passed=True, series=schema.key_record(series.key), method="exact")
        outcomes[n] = _Outcome(counts.CountMember(spec, schema, series), exact)
    ordered = [(n, _judged(outcomes[n])) for n in sorted(outcomes)]
    fitted = [(o.member, o, panel.traits[n]) for n, o in ordered if o.member]
    return Model(
        spec=spec,
        schema=schema,
        digest=panel.digest(),
        description=_description(panel, [_described(m, o.apart) for m, o, _ in fitted], plan),
        diagnostics=_diagnostics([outcome for _, outcome in ordered], convergence, start),
        roster=tuple(_entry(member.series, traits, o) for member, o, traits in fitted),
        members=[member for member, _, _ in fitted],
        population=population,
    )


def _regressions(
    spec: Spec,
    panel: Panel,
    plan: Plan,
    spread: Spread,
    report: Callable[[str, float], None],
    previous: Diagnostics | None,
) -> tuple[dict[int, _Outcome[Member | counts.CountMember]], Population | None, Convergence | None]:
    report("Loading the sampler", 0)
    fleet = [panel.series[n] for n in plan.regressions]
    if not fleet:
        return {}, None, None
    if not plan.like or len(fleet) == 1:
        from posterity_models.regression.estimation import estimate

        report("Looking for outliers", 0)
        schema, series = panel.schema, fleet[0]
        settled = Settled.found(spec.model, schema.calendar, series)
        last = worked(previous, schema.key_record(series.key))
        alone = _Outcome[Member | counts.CountMember](
            *estimate(spec, schema, series, settled, report, last)
        )
        return {plan.regressions[0]: alone}, None, None

    from posterity_models.fleet.pooling import Pooling

    traits = [panel.traits[n] for n in plan.regressions]
    redundant = redundant_states(System(plan.like, panel.schema.calendar), fleet)
    pooled = Pooling(spec, panel.schema, plan.like, redundant, spread, report).fit(fleet, traits)
    outcomes: dict[int, _Outcome[Member | counts.CountMember]] = {}
    for n, result, survey in zip(plan.regressions, pooled.members, pooled.surveys, strict=True):
        if isinstance(result, str) or isinstance(survey, str):
            key = panel.schema.key_record(panel.series[n].key)
            reasons = (f"it could not be fitted, and is left out ({result})",)
            failed = MemberDiagnostics(passed=False, reasons=reasons, series=key, method="none")
            outcomes[n] = _Outcome(None, failed)
        else:
            outcomes[n] = _Outcome(*result, tuple(map(tuple, survey.typical)), survey.exact)
    return outcomes, pooled.population, pooled.convergence


def _judged[M: AnyMember](outcome: _Outcome[M]) -> _Outcome[M]:
    member, verdict = outcome.member, outcome.verdict
    if verdict.passed and verdict.method == "nuts" and isinstance(member, Member | VarMember):
        return outcome._replace(verdict=precision.judged(member, verdict))
    return outcome


def _diagnostics(
    outcomes: Sequence[_Outcome[Any]], population: Convergence | None, start: float
) -> Diagnostics:
    usable = [outcome.member for outcome in outcomes if outcome.member and outcome.verdict.passed]
    skill = tuple(skills(usable)) if usable else ()
    verdicts = [outcome.verdict for outcome in outcomes]
    diagnostics = Diagnostics.of(verdicts, population, time.monotonic() - start)
    return diagnostics.model_copy(update={"skill": skill})


def _described(member: Member | counts.CountMember, apart: bool) -> MemberDescription:
    if isinstance(member, counts.CountMember):
        return MemberDescription.of_counts(member.schema, member.series)
    design, quirks = member.settled.design, member.settled.quirks
    return MemberDescription.of(
        member.spec.model, member.schema, member.series, design, quirks, apart
    )


def _entry(series: Series, traits: Traits, outcome: _Outcome[Any]) -> Entry:
    values = series.target[~np.isnan(series.target)]
    return Entry(
        key=series.key,
        traits=traits,
        end=last_step(series),
        passed=outcome.verdict.passed,
        least=values.min(),
        typical=outcome.typical,
        rate=values[-_RECENT:].mean() if outcome.verdict.method == "exact" else None,
    )


def _description(
    panel: Panel, members: list[MemberDescription], plan: Plan | None = None
) -> Description:
    schema = panel.schema
    return Description(
        frequency=schema.calendar.frequency,
        time=schema.time,
        target=schema.target,
        keys=schema.keys,
        groups=plan.groups if plan else (),
        notes=tuple(plan.notes) if plan else panel.notes,
        members=tuple(members),
    )
