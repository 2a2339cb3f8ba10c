"""What each draw of a member expects of observations: one step ahead, or with each left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr, ndtr

from posterity_models import counts, transforms
from posterity_models.arrays import Floats, Ints
from posterity_models.draws import DRAWS, seed_for
from posterity_models.kernels import kalman
from posterity_models.regression import choices
from posterity_models.regression.member import Member, used
from posterity_models.roster import AnyMember
from posterity_models.spec.model import Transform
from posterity_models.tables import Series
from posterity_models.timeline import steps_of
from posterity_models.var.member import VarMember
from posterity_models.var.settled import Settled


class Predictions(Protocol):
    """Of one target's observations at `steps`."""

    @property
    def steps(self) -> Ints: ...

    @property
    def actual(self) -> Floats: ...

    def centers(self) -> Floats:
        """(time, draw), in the user's units."""
        ...

    def log_densities(self) -> Floats:
        """(time, draw), for each unit of the user's."""
        ...


@dataclass(frozen=True)
class Normals:
    steps: Ints
    actual: Floats
    mean: Floats
    sd: Floats
    """Both (time, draw), on the transformed scale."""
    transform: Transform
    floor: float | None = None

    def centers(self) -> Floats:
        values = transforms.backward(self.transform, self.mean)
        return values if self.floor is None else np.maximum(values, self.floor)

    def ranks(self) -> Floats:
        """The probability of a smaller value."""
        return np.asarray(ndtr(self._standard(self.actual)))

    def log_densities(self) -> Floats:
        """The probability of what rounds to the value, over that interval's width.

        So whole numbers compare with the count model, and a value at the floor gets all below it.
        """
        whole = (self.actual == np.round(self.actual)).all()
        width = max(1e-6 * np.abs(self.actual).max(initial=0), 1.0 * whole)
        width = np.minimum(width, self.actual) if self.transform == "log" else width
        low, high = (self._standard(self.actual + side * width) for side in (-0.5, 0.5))
        if self.floor is not None:
            low[self.actual <= self.floor] = -np.inf
        # In the lower tail, where the difference keeps its digits.
        low, high = np.where(low > 0, (-high, -low), (low, high))
        log = log_ndtr(high) + np.log(-np.expm1(log_ndtr(low) - log_ndtr(high)))
        return np.asarray(log - np.log(np.reshape(width, (-1, 1))))

    def _standard(self, values: Floats) -> Floats:
        return (transforms.forward(self.transform, values)[:, None] - self.mean) / self.sd


@dataclass(frozen=True)
class Counts:
    steps: Ints
    actual: Floats
    mean: Floats
    dispersion: Floats

    def centers(self) -> Floats:
        return self.mean

    def log_densities(self) -> Floats:
        return counts.log_probability(self.actual[:, None], self.mean, self.dispersion)


def ahead(
    member: AnyMember, series: Series, first: int, draws: int, joint: bool = True
) -> list[Predictions]:
    """By target: each observation of `series` from step `first` on, given those before it.

    With `joint`, a VAR's target is also given the period's earlier targets.
    """
    at = np.arange(draws) * DRAWS // draws
    if isinstance(member, VarMember):
        return list(_of_var(member, series, first, at, joint, weighted=False))
    if isinstance(member, Member):
        return [_filtered(member, series, first, at)]
    outlook, seen = member.outlook(None), ~np.isnan(series.target)
    row, column = outlook.draw(draws, np.random.default_rng(seed_for(member.spec, series.key)))
    means = counts.CountOutlook.checked(member.spec, series, outlook.overall).means()[row].T
    steps = steps_of(series)[seen]
    kept = steps >= first
    return [Counts(steps[kept], series.target[seen][kept], means[kept], counts.DISPERSIONS[column])]


def left_out(member: Member | VarMember, first: int) -> list[Normals]:
    """By target: each fitted row from step `first` on, given the draw and all the other rows."""
    if isinstance(member, VarMember):
        return list(_of_var(member, member.series, first, np.arange(DRAWS), True, weighted=True))
    system, draws = member.system, member.chosen
    rows = used(system.rows(member.series, member.settled.quirks))
    kept = _kept(member.series, rows.noise, first)
    if system.static:
        errors = rows.target[kept, None] - rows.loadings[kept, : len(system.states)] @ draws.state.T
        variances = np.outer(rows.noise[kept], np.exp(draws.log_variance[:, 0]))
        return [_normals(member, member.series, kept, errors, variances)]
    pairs = zip(draws.log_variance, draws.persistence, strict=True)
    u, d = np.array(
        [kalman.score(*pair, rows, system.dynamics).spike[:, kept] for pair in pairs]
    ).T.swapaxes(0, 1)
    return [_normals(member, member.series, kept, u / d, 1 / d)]


def _kept(series: Series, noise: Floats, first: int) -> Ints:
    return np.flatnonzero(np.isfinite(noise) & (steps_of(series)[: len(noise)] >= first))


def _filtered(member: Member, series: Series, first: int, at: Ints) -> Normals:
    dynamics, draws = member.system.dynamics, member.chosen.at(at)
    rows = member.system.rows(series, member.settled.quirks)
    kept = _kept(series, rows.noise, first)
    pairs = zip(draws.log_variance, draws.persistence, strict=True)
    found = [kalman.filtered(*pair, rows, dynamics)[0][kept] for pair in pairs]
    errors, precisions = np.array(found).T
    return _normals(member, series, kept, errors, 1 / precisions)


def _normals(
    member: Member, series: Series, kept: Ints, errors: Floats, variances: Floats
) -> Normals:
    scale, actual = member.settled.design.scale, series.target[kept]
    mean = transforms.forward(scale.transform, actual)[:, None] - errors * scale.unit
    floor = choices.floor(member.spec.model, series.target)
    sd = np.sqrt(variances) * scale.unit
    return Normals(series.start + kept, actual, mean, sd, scale.transform, floor)


def _of_var(
    member: VarMember, series: Series, first: int, at: Ints, joint: bool, weighted: bool
) -> Iterator[Normals]:
    """Of the rows without a gap. With `weighted`, those that the fit trusted, as weighed."""
    design, process, count = member.design, member.process, member.design.count
    loadings = design.loadings(member.schema.calendar, series)
    exogenous = np.where(design.unknown(loadings)[:, None], np.nan, design.exogenous(loadings))
    table, steps = design.table(design.levels(series), exogenous), steps_of(series)[design.memory :]
    kept, louder = ~np.isnan(table).any(axis=1) & (steps >= first), np.ones(len(table))
    if weighted:
        pilot = Settled.found(member.spec.model, member.schema, series).pilot
        kept, louder = kept & (pilot.trust == 1), np.sqrt(pilot.volatility)
    errors = table[kept, -count:] - table[kept, :-count] @ process.coefficients[at]
    sd = np.sqrt(process.covariance[at].diagonal(axis1=1, axis2=2))
    if joint:
        sd = process.root[at].diagonal(axis1=1, axis2=2)
        errors = errors @ np.linalg.inv(process.root[at]).mT * sd[:, None]
    for k, one in enumerate(design.treatments):
        actual = series.target[design.memory :][kept, k]
        mean = transforms.forward(one.transform, actual)[:, None] - errors[..., k].T * one.unit
        yield Normals(
            steps[kept], actual, mean, np.outer(louder[kept], sd[:, k] * one.unit), one.transform
        )
