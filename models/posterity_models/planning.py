"""Which series of a panel get which model, and what is refused before any sampling."""

from dataclasses import dataclass

import numpy as np

from posterity_models import counts, limits
from posterity_models.errors import InputError, about, naming
from posterity_models.fleet.groups import Groups
from posterity_models.forecast import COLUMNS
from posterity_models.inputs import check_domains
from posterity_models.regression.choices import choose, choose_for_fleet
from posterity_models.regression.design import Design, Quirks, System
from posterity_models.spec import Spec
from posterity_models.tables import Panel, Schema


@dataclass(frozen=True)
class Plan:
    """Which series get which model, by their position in the panel."""

    regressions: list[int]
    counts: list[int]
    like: Design | None
    """The regressions' common design, if there are several."""
    groups: tuple[str, ...]
    notes: list[str]


def refuse_clashes(schema: Schema) -> None:
    if clashes := [name for name in (*schema.factors, schema.time) if name in COLUMNS]:
        raise InputError(f"Forecasts have a column {clashes[0]!r} of their own; rename yours.")


def plan_for(spec: Spec, panel: Panel) -> Plan:
    schema, notes = panel.schema, list(panel.notes)
    refuse_clashes(schema)
    regressions, counted = list[int](), list[int]()
    for n, series in enumerate(panel.series):
        key = schema.key_record(series.key)
        if np.isnan(series.target).all():
            notes.append(about(key, "It has no observations, so it is left out."))
            continue
        with naming(key):
            check_domains(spec.model, schema, series)
            (counted if counts.chosen(spec.model, series) else regressions).append(n)
    if not regressions and not counted:
        raise InputError(f"The target {schema.target!r} has no values outside data.exclude.")

    like, groups = None, Groups(terms=(), attributes=())
    if len(regressions) > 1:
        like = choose_for_fleet(spec.model, schema.calendar, [panel.series[n] for n in regressions])
        limits.STATES.check(len(System(like, schema.calendar).states))
        groups, remarks = Groups.of(spec.model, schema, [panel.traits[n] for n in regressions])
        notes += remarks
    for n in list(regressions) if not like or like.lags else ():
        series = panel.series[n]
        design = choose(spec.model, schema.calendar, series, Quirks(), like)
        limits.STATES.check(len(System(design, schema.calendar).states))
        if (
            design.lags
            and np.isinf(System(design, schema.calendar).rows(series, Quirks()).noise).all()
        ):
            lack = (
                f"model.lags: no observation has all {len(design.lags.lags)} of its lags observed"
            )
            if len(regressions) == 1:
                raise InputError(f"{lack}. Use fewer lags, or more data.")
            notes.append(about(schema.key_record(series.key), f"{lack}, so it is left out."))
            regressions.remove(n)
    return Plan(regressions, counted, like, tuple(term.name for term in groups.terms), notes)
