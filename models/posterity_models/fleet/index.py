"""What all members do together: their mean movement, forecast as a series of its own.

A trend that is lost in each member's noise is plain in their mean. Without it every member would
lag the same way, and their total would be both off and too sure.
"""

from collections.abc import Sequence

import numpy as np

from posterity_models.components.fleet_index import FleetIndex
from posterity_models.fleet.features import Link
from posterity_models.fleet.survey import Survey, shock_shares
from posterity_models.regression.design import Design
from posterity_models.spec import Spec
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import interpolated, last_step

KEY = ("fleet index",)
_LEAST_MEMBERS = 20  # With fewer, a member's own noise is too much of the index.
_LEAST_SHARE = 0.035  # The mean correlation of members' level shocks that is worth an index.
_LEAST_PERIODS = 12


def measure(
    design: Design, members: Sequence[Survey], fleet: Sequence[Series], link: Link
) -> Series | None:
    """Chain the members' changes, in units of size, each weighted by its precision.

    None unless enough members have levels that move together.
    """
    together = shock_shares(members, fleet, np.empty((0, len(fleet)), np.int64))[1, 0]
    if "level" not in design.trend.terms or design.lags or together <= _LEAST_SHARE:
        return None
    start, end = min(series.start for series in fleet), max(map(last_step, fleet))
    total, weight, count = np.zeros((3, end - start + 1))
    for member, series in zip(members, fleet, strict=True):
        changes = member.changes / member.reach(link)
        if (known := ~np.isnan(changes)).sum() >= 4:
            at, precision = (
                series.start - start + np.flatnonzero(known),
                1 / (np.nanvar(changes) + 1e-6),
            )
            total[at] += precision * changes[known]
            weight[at] += precision
            count[at] += 1
    if len(enough := np.flatnonzero(count >= _LEAST_MEMBERS)) < _LEAST_PERIODS:
        return None
    steps = np.zeros(len(total))
    steps[enough] = total[enough] / weight[enough]
    values = np.where(count >= _LEAST_MEMBERS, steps.cumsum(), np.nan)[enough[0] : enough[-1] + 1]
    return Series(KEY, start + int(enough[0]), values, np.empty((len(values), 0)))


def context(spec: Spec, schema: Schema) -> tuple[Spec, Schema]:
    """The index is a plain series with a trend, and no season or regressor."""
    model = ModelSpec(transform="none", seasons=(), floor="none", prior=spec.model.prior)
    bare = {"keys": ("series",), "integer_keys": (), "regressors": ()}
    return spec.model_copy(update={"model": model}), schema.model_copy(update=bare)


def component(index: Series, recent: int) -> FleetIndex:
    """Centred where a member's size is measured: on the `recent` periods."""
    values = interpolated(index.target)
    sd = max(float(values.std()), 1e-6)
    scaled = np.round((values - values[-recent:].mean()) / sd, 4)
    return FleetIndex(start=index.start, values=tuple(scaled.tolist()), sd=sd)
