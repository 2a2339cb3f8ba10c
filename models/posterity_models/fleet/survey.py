"""The first stage: what one member's own data say, with no sampler."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.fleet.features import Link, per_feature, pooled
from posterity_models.fleet.shocks import correlations
from posterity_models.kernels import kalman
from posterity_models.regression.design import Design, System
from posterity_models.regression.member import Settled
from posterity_models.regression.pilot import Pilot
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import last_step

RECENT = 200  # Periods whose shocks are compared between members.
_FLAT = 1e4  # A prior variance that lets the data speak alone.


@dataclass(frozen=True)
class Survey:
    settled: Settled
    level: float
    """Of late, on the transformed scale."""
    level_sd: float
    count: int
    brief: bool
    """All of the series went into `level`."""
    exact: bool
    """It shows no noise, so it has nothing in common with the others."""
    states: dict[str, tuple[float, float]]
    """The pooled states' estimates and their sds, in the member's own units."""
    typical: Floats
    """Recent mean and sd of each regressor's segments: (segment, 2)."""
    shocks: Floats
    """(2, period): standardised noise and level shocks up to the series' end, 0 if unobserved."""
    changes: Floats
    """Since the period before, on the transformed scale, less seasons and regressors; or NaN."""

    def reach(self, link: Link) -> float:
        return float(link.reach(self.settled.design.scale.transform, self._level(link)))

    def measurements(self, link: Link, system: System) -> Floats:
        """(feature, 2): each estimate and its standard error."""
        scale, reach = self.settled.design.scale, self.reach(link)
        size = link.size(scale.transform, self._level(link))
        cycle = max([s.period for s in system.design.seasons if s.complete], default=1)
        # Under three cycles, the unit still holds the season.
        doubt = 1 / np.sqrt(max(self.count - 2, 4)) + 0.4 * (self.count < 3 * cycle)
        rows = [(size, self.level_sd / reach), (np.log(scale.unit / reach), doubt)]
        for state in (state for state in system.states if state.name in self.states):
            factor = per_feature(state, reach, scale.unit)
            rows.append(tuple(value / factor for value in self.states[state.name]))  # type: ignore[arg-type]
        return np.array(rows, float)

    def _level(self, link: Link) -> Floats:
        """Where effects multiply, a level too near zero to tell from it stands at its sd."""
        positive = link.multiplies and self.settled.design.scale.transform != "log"
        return np.array(max(self.level, self.level_sd) if positive else self.level)


def survey(
    spec: ModelSpec, calendar: Calendar, like: Design, redundant: Collection[str], series: Series
) -> Survey:
    return measure(calendar, redundant, (series, Settled.found(spec, calendar, series, like)))


def recent_count(design: Design) -> int:
    """How many observations give a member's size: whole cycles, and at least 8."""
    cycle = round(max([season.period for season in design.seasons], default=1))
    return cycle * -(-8 // cycle)


def measure(calendar: Calendar, redundant: Collection[str], task: tuple[Series, Settled]) -> Survey:
    series, settled = task
    design, quirks = settled.design, settled.quirks
    system, scale = System(design, calendar), design.scale
    rows, window = system.rows(series, quirks), system.window(series, quirks)
    seen = np.flatnonzero(~np.isnan(window.target))
    cycle = round(max([season.period for season in design.seasons], default=1))
    recent = seen[-recent_count(design) :]
    values = window.target[recent]
    # Part of a cycle may be its high or its low season.
    partial = 0.2 * abs(scale.center) / scale.unit * (len(recent) < max(cycle, 3))
    level_sd = max(np.hypot(min(values.std(), 1), partial) / np.sqrt(len(recent)), 0.1)

    mode = Pilot.of(system, settled.pilot).fitted(rows)
    residual = [
        v
        for part, v in zip(system.parts, mode.log_variance, strict=True)
        if part.budget == "residual"
    ]
    score = mode.score(rows)
    shocks = [u / np.sqrt(np.maximum(d, 1e-12)) for u, d in (score.spike, score.shift)]

    names = [state.name for state in pooled(system, redundant)]
    flat = design.model_copy(update={"pooled": dict.fromkeys(names, (0, _FLAT * scale.sd**2))})
    flat_system = replace(system, design=flat)
    needed = rows.loadings.copy()
    needed[:, [k for k, state in enumerate(system.states) if state.name in redundant]] = 0
    wary = np.concatenate([[max(mode.log_variance[0], -2.5)], mode.log_variance[1:]])
    means, covariances = kalman.moments(
        wary[None], mode.persistence[None], rows._replace(loadings=needed), flat_system.dynamics
    )
    states = {
        state.name: (means[0, k], np.sqrt(max(covariances[0, k, k], 1e-12)))
        for k, state in enumerate(system.states)
        if state.name in names
    }
    shrunk = kalman.moments(mode.log_variance[None], mode.persistence[None], rows, system.dynamics)
    others = slice(len(design.trend.states()), None)
    adjusted = window.target - rows.loadings[:, others] @ shrunk[0][0, others]
    changes = np.where(rows.jumps, np.nan, np.diff(adjusted, prepend=np.nan)) * scale.unit
    typical = [
        (part.center, part.sd)
        for own in design.regressors
        for known in [series.regressors[recent, own.column]]
        for part in own.adapted(known[~np.isnan(known)]).segments
    ]
    return Survey(
        settled=settled,
        level=float(values.mean() * scale.unit + scale.center),
        level_sd=float(level_sd * scale.unit),
        count=len(seen),
        brief=len(series.target) <= len(recent) + cycle // 2,
        exact=bool(len(seen) >= 8 and max(residual) < -8),
        states=states,
        typical=np.array(typical).reshape(-1, 2),
        shocks=(np.array(shocks) * np.isfinite(rows.noise))[:, -RECENT:],
        changes=changes,
    )


def shock_shares(members: Sequence[Survey], fleet: Sequence[Series], codes: Ints) -> Floats:
    """`shocks.correlations`, with the members on one timeline and weighted by their own sd."""
    end, aligned = max(map(last_step, fleet)), np.zeros((2, len(fleet), RECENT))
    for m, (member, series) in enumerate(zip(members, fleet, strict=True)):
        stop = RECENT - (end - last_step(series))
        if (count := min(stop, member.shocks.shape[1])) > 0:
            aligned[:, m, stop - count : stop] = member.shocks[:, -count:]
    scales = [member.settled.design.scale for member in members]
    levels = [
        (m.level - s.center) / s.unit + np.array([0, 1])
        for m, s in zip(members, scales, strict=True)
    ]
    sds = [np.ptp(scale.restore(level)) for scale, level in zip(scales, levels, strict=True)]
    return correlations(aligned, np.array(sds), codes)
