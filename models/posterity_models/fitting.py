"""From a spec and a table to a fitted model, in this process."""

import time
from contextlib import nullcontext

import numpy as np
import pandas as pd

from posterity_models.description import Description, MemberDescription
from posterity_models.diagnostics import Diagnostics
from posterity_models.errors import InputError, about, naming
from posterity_models.forecast import COLUMNS
from posterity_models.model import Model
from posterity_models.progress import Progress, Reporter, progress_bar
from posterity_models.regression.choices import choose
from posterity_models.regression.design import Quirks, System
from posterity_models.regression.inputs import check_domains
from posterity_models.regression.member import Member
from posterity_models.spec import Spec
from posterity_models.tables import Panel, Series, read_panel

_TICKS = 100  # Of progress, for each series.


def check(spec: Spec, frame: pd.DataFrame) -> Description:
    """Refuse all that `fit` would refuse, without sampling or looking for outliers."""
    return _prepare(spec, read_panel(frame, spec))[1]


def fit(spec: Spec, frame: pd.DataFrame, report: Reporter | None = None) -> Model:
    """Fit every series of the table. See `Model.diagnostics` for whether it passed the gate.

    Progress goes to `report`, or by default to a bar on the terminal.
    """
    panel = read_panel(frame, spec)
    fitted, description = _prepare(spec, panel)
    members: list[Member] = []
    verdicts, start = [], time.monotonic()
    with nullcontext(report) if report else progress_bar() as tell:

        def reporter(stage: str, share: float) -> None:
            done = round((len(members) + share) * _TICKS)
            tell(Progress(stage=stage, done=done, total=len(fitted) * _TICKS))

        reporter("Loading the sampler", 0)
        from posterity_models.regression.estimation import estimate

        for series in fitted:
            member, verdict = estimate(spec, panel.schema, series, reporter)
            members.append(member)
            verdicts.append(verdict)
    described = tuple(
        MemberDescription.of(spec.model, panel.schema, m.series, m.system, m.settled.quirks)
        for m in members
    )
    return Model(
        spec=spec,
        schema=panel.schema,
        digest=panel.digest(),
        description=description.model_copy(update={"members": described}),
        diagnostics=Diagnostics.of(verdicts, time.monotonic() - start),
        members=tuple(members),
    )


def _prepare(spec: Spec, panel: Panel) -> tuple[list[Series], Description]:
    schema, notes = panel.schema, list(panel.notes)
    if clashes := [name for name in (*schema.keys, schema.time) if name in COLUMNS]:
        raise InputError(f"Forecasts have a column {clashes[0]!r} of their own; rename yours.")
    fitted, described = [], []
    for series in panel.series:
        key = schema.key_record(series.key)
        if np.isnan(series.target).all():
            notes.append(about(key, "It has no observations, so it is left out."))
            continue
        with naming(key):
            check_domains(spec.model, schema, series)
        system = System(choose(spec.model, schema.calendar, series, Quirks()), schema.calendar)
        if system.design.lags and np.isinf(system.rows(series, Quirks()).noise).all():
            need = f"no observation has all {len(system.design.lags.lags)} of its lags observed"
            raise InputError(about(key, f"model.lags: {need}. Use fewer lags, or more data."))
        fitted.append(series)
        described.append(MemberDescription.of(spec.model, schema, series, system, Quirks()))
    if not fitted:
        raise InputError(f"The target {schema.target!r} has no values outside data.exclude.")
    return fitted, Description(
        frequency=schema.calendar.frequency,
        time=schema.time,
        target=schema.target,
        keys=schema.keys,
        notes=tuple(notes),
        members=tuple(described),
    )
