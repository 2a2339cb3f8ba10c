"""What a backtest does: where it cuts the table, and which members it hides."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from posterity_models.errors import InputError
from posterity_models.limits import MAX_HORIZON
from posterity_models.spec import Spec
from posterity_models.spec.model import Distinct
from posterity_models.tables import Calendar, Panel
from posterity_models.tables.cells import listed
from posterity_models.timeline import observed_steps
from posterity_models.value import Value

type Count = Annotated[int, Field(ge=1, le=MAX_HORIZON)]


class Plan(Value):
    horizon: Count | None = Field(None, description="Default: a season, at most a fifth of all.")
    origins: Count | None = Field(None, description="Default: 3, or 1 with folds.")
    step: Count | None = Field(None, description="Periods between origins; default: the horizon.")
    folds: int | None = Field(None, ge=2, description="Hold each member out of one fit of so many.")
    fold_by: str | None = Field(None, description="A factor whose levels are held out whole.")
    shown: Distinct[Annotated[int, Field(ge=0)]] = Field(
        (), description="Observations that a held-out member shows; default: 0."
    )
    total_by: Distinct[str] | None = Field(None, description="Factors to total by; [] for all.")
    season: Count | None = Field(None, description="Periods in seasonal naive's season.")

    @model_validator(mode="after")
    def _held_out_members_need_folds(self) -> Self:
        if (self.shown or self.fold_by) and not self.folds:
            raise ValueError("shown and fold_by are about held-out members, so give folds too")
        return self


class Cut(NamedTuple):
    """One fit. Series are given by their positions in the panel."""

    origin: int
    fitted: list[int]
    scored: list[int]


class Schedule(NamedTuple):
    """A plan laid on a table."""

    horizon: int
    season: int
    cuts: list[Cut]


def schedule(plan: Plan, spec: Spec, panel: Panel) -> Schedule:
    """Fill in the plan's defaults, and refuse one that the table cannot serve."""
    named = [("total_by", name) for name in plan.total_by or ()] + [("fold_by", plan.fold_by)]
    for field, name in named:
        if name is not None and name not in panel.schema.factors:
            known = listed(panel.schema.factors) or "none"
            raise InputError(f"{field}: {name!r} is no factor. The factors are: {known}.")
    if panel.schema.is_var and (plan.folds or plan.total_by is not None):
        raise InputError("folds and total_by are not for a VAR, whose series are fitted apart.")
    observed = [observed_steps(series) for series in panel.series]
    steps = np.unique(np.concatenate(observed))
    if not len(steps):
        raise InputError("The table has no values outside data.exclude.")
    first, last = int(steps[0]), int(steps[-1])
    season = plan.season or naive_season(spec, panel.schema.calendar)
    horizon = plan.horizon or max(1, min(season, (last - first + 1) // 5))
    count, step = plan.origins or (1 if plan.folds else 3), plan.step or horizon
    origins = range(last - horizon - (count - 1) * step, last - horizon + 1, step)
    if origins[0] <= first:
        raise InputError(
            f"The table has {last - first + 1} periods, and the backtest holds back "
            f"{last - origins[0]}. Lower the horizon, the origins or the step."
        )

    cuts, folds = [], _folds(plan, panel)
    for origin in origins:
        window = (origin, origin + horizon)
        begun = [at for at, seen in enumerate(observed) if (seen <= origin).any()]
        due = [at for at in begun if np.ptp(observed[at].searchsorted(window, "right"))]
        if plan.folds is None:
            cuts.append(Cut(origin, begun, due))
        for fold in range(plan.folds or 0):
            fitted = [at for at in begun if folds[at] != fold]
            cuts.append(Cut(origin, fitted, [at for at in due if folds[at] == fold]))
    if not (cuts := [cut for cut in cuts if cut.fitted and cut.scored]):
        raise InputError("No series has values on both sides of an origin, so none can be scored.")
    return Schedule(horizon, season, cuts)


def _folds(plan: Plan, panel: Panel) -> list[int]:
    """Each series' fold. Series in the order of their keys, or levels in theirs, take turns."""
    if plan.folds is None:
        return []
    places, noun = np.arange(len(panel.series)), "series"
    if plan.fold_by:
        levels = [traits.factors.get(plan.fold_by, "") for traits in panel.traits]
        places, noun = np.unique(levels, return_inverse=True)[1], f"levels of {plan.fold_by!r}"
    if plan.folds > (count := places.max() + 1):
        raise InputError(f"folds: {plan.folds} is more than the table's {count} {noun}.")
    return list(places % plan.folds)


def naive_season(spec: Spec, calendar: Calendar) -> int:
    """The shortest season that the spec names, or else that the calendar has."""
    named = spec.model.seasons
    seasons = ("day", "week", "year") if named == "auto" or not named else named
    periods = (calendar.period(one) if isinstance(one, str) else one for one in seasons)
    return round(min(filter(None, periods), default=1))
