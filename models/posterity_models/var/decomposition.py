"""What a VAR's paths are sums of."""

from collections.abc import Sequence

import numpy as np

from posterity_models import limits
from posterity_models.arrays import Floats
from posterity_models.var.projection import Projection
from posterity_models.var.stationarity import Treatment


def terms(
    projection: Projection, targets: Sequence[str], drawn: dict[int, Floats], cells: Floats
) -> dict[str, Floats]:
    """Each (time, target, path) after the origin, of the `cells` that the projection gave.

    The trend is where they would go if every target had lately been at its usual level or
    growth. A target's past is what its departures from that add.
    """
    process, design = projection.process, projection.process.design
    names = ["trend", *(f"past {name}" for name in targets), *design.exogenous_parts]
    columns = np.atleast_3d(projection.exogenous(drawn))[projection.now + 1 :]
    limits.JOINT.check(len(columns) * design.count * len(names))
    past, offsets = projection.start(cells)
    start, own = np.zeros((*past.shape, len(names))), np.arange(design.count)
    start[..., 0] = np.column_stack(list(map(_usual, design.treatments, past.T)))
    start[:, own, 1 + own] = past - start[..., 0]
    cases = np.eye(len(names))[[0, *(names.index(column.part) for column in design.columns)]]
    halves = []
    for half in np.array_split(columns, 2, axis=2) if columns.shape[2] > 1 else [columns] * 2:
        pushes = np.einsum("tcd,dcj,cm->tdjm", half, process.effects, cases, optimize=True)
        halves.append(process.propagated(start, pushes).transpose(3, 0, 2, 1))
    sums = np.concatenate(halves, axis=3)
    sums[0] += offsets[:, None]
    return dict(zip(names, sums, strict=True)) | {
        "shocks": cells[-len(columns) :] - sums.sum(axis=0)
    }


def _usual(treatment: Treatment, past: Floats) -> Floats:
    """The levels that end where `past` does, and whose differences were always at their mean."""
    t, last = np.arange(1.0 - len(past), 1), float(past[-1])
    if treatment.difference == 2:
        return np.asarray(last + (last - past[-2]) * t + treatment.mean * t * (t + 1) / 2)
    if treatment.difference == 1 or treatment.persistent:
        return last + (treatment.mean if treatment.difference else treatment.drift) * t
    return np.zeros(len(past))
