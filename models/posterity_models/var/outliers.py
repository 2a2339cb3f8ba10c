"""Keep a recent outlier from echoing through a forecast.

A Kalman filter at the posterior mean runs over the latest rows. Where a row's errors are outlying,
only a part of the usual size goes on as a lag. The excess shifts the level of a target that
wanders, and passes for one that does not. Nobody knows yet if a shift will last, so it casts doubt.
"""

from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Flags, Floats
from posterity_models.timeline import interpolated
from posterity_models.var.pilot import loudness
from posterity_models.var.process import Process

_FADING = 0.5  # What is left of the doubt about a shift after one more period.


class Excess(NamedTuple):
    outlying: Flags
    """(time,). After the origin, these are conditions, and are left as they are."""
    offsets: Floats
    """(time, target): what the levels hold beyond what acts as a lag."""
    doubt: Floats
    """(time, target): the sd of the offsets where the level is unknown; one normal moves all."""


def excess(
    process: Process, levels: Floats, exogenous: Floats, judged: Flags, origin: int
) -> Excess:
    """The first `memory` rows are the start. Only `judged` rows may be outliers."""
    design, count, memory = process.design, process.design.count, process.design.memory
    found = Excess(np.zeros(len(levels), bool), np.zeros(levels.shape), np.zeros(levels.shape))
    wide, effects, noise = process.typical
    known = ~np.isnan(levels)
    lasting = np.array([bool(one.difference or one.persistent) for one in design.treatments])
    # Up to the first gap or outlier there is nothing to filter.
    windows = np.lib.stride_tricks.sliding_window_view(levels[:-1], (memory, count))
    errors = (
        levels[memory:]
        - windows.reshape(-1, memory * count) @ wide.T
        - exogenous[memory:] @ effects
    )
    plain = ~np.isnan(errors).any(axis=1) & (loudness(np.nan_to_num(errors), noise) == 1)
    first = memory + int(np.append(plain, False).argmin())
    if first > (last := max(origin, int(np.nonzero(known)[0][-1]))):
        return found

    mean = interpolated(levels[: last + 1])[first - memory : first].ravel()
    covariance, now = np.zeros((len(mean),) * 2), slice(-count, None)
    offset, pending, guessed = np.zeros((3, count))
    for t in range(first, last + 1):
        mean = np.append(mean[count:], wide @ mean + exogenous[t] @ effects)
        moved = np.vstack([covariance[count:], wide @ covariance])
        covariance = np.hstack([moved[:, count:], moved @ wide.T])
        covariance[now, now] += noise
        offset, extra = offset * lasting, np.zeros(count)
        if (seen := known[t]).any():
            cross, error = covariance[:, now][:, seen], (levels[t] - offset - mean[now])[seen]
            spread = cross[now][seen]
            gain, louder = np.linalg.solve(spread, cross.T).T, loudness(error[None], spread)[0]
            found.outlying[t] = judged[t] and louder > 1
            kept = 1 / louder if found.outlying[t] and t <= origin else 1
            mean, covariance = mean + kept * gain @ error, covariance - gain @ cross.T
            extra = (1 - kept) * gain[now] @ error
        found.offsets[t] = offset = offset + extra
        if t <= origin:
            pending = _FADING * pending + extra * lasting
            found.doubt[t] = guessed = (guessed * lasting + extra) * ~seen
    found.offsets[last + 1 :] = offset * lasting
    risen = 1 - _FADING ** np.arange(1, len(levels) - origin)[:, None]
    found.doubt[origin + 1 :] = (guessed * lasting + risen * pending) * ~known[origin + 1 :].any(
        axis=0
    )
    return found
