"""Find a series' outliers, level shifts and yearly peaks, before its variances are sampled.

The pilot's backward pass gives the t statistic of a spike and of a shift at every period (de Jong
and Penzer 1998). So what a season, a holiday or a promotion explains is no outlier.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import filterfalse, islice

import numpy as np

from posterity_models.arrays import Flags, Floats
from posterity_models.components.special_days import Peaks
from posterity_models.kernels.kalman import Score
from posterity_models.kernels.system import Rows
from posterity_models.regression.choices import choose
from posterity_models.regression.design import Design, Quirks
from posterity_models.regression.pilot import Pilot
from posterity_models.regression.recurrence import Recurrence
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import between, last_observed, last_step, steps_of

_THRESHOLD = 5.0  # In sd.
_EVIDENCE = 10.0  # In log likelihood: what five sd are worth in a long series.
_GLARING = 12.0  # In sd about a running median.
_RECENT = 2_500  # The pilot learns from this many periods.
_MOST = 40  # Rounds of a search.


def search(
    spec: ModelSpec, calendar: Calendar, series: Series, like: Design | None = None
) -> tuple[Design, Quirks, Pilot]:
    """Accept one quirk at a time, as long as the refitted pilot gains enough by it.

    Refitting matters in a short series, where a spike hides behind the variance that it inflates.
    """
    end = last_observed(series)
    recent = between(series, max(series.start, end - _RECENT + 1), end)
    quirks = Quirks()
    pilot = Pilot.beside(choose(spec, calendar, series, quirks, like), calendar, {})
    # Until it is known what regressors matter, rows that lack one count for little.
    quirks = replace(quirks, doubt=tuple((name, 100.0) for name, _ in pilot.doubt()))
    for remaining in range(_MOST * (spec.outliers == "auto"), -1, -1):
        design = choose(spec, calendar, series, quirks, like)
        pilot = Pilot.beside(design, calendar, pilot.by_part)
        rows = pilot.system.rows(recent, quirks)
        pilot = pilot.fitted(rows)
        proposals = _proposals(pilot, recent, rows, quirks) if remaining else ()
        gain, best = max(proposals, key=lambda proposal: proposal[0], default=(0, quirks))
        if gain < _EVIDENCE:
            break
        quirks = best
    quirks = replace(quirks, doubt=pilot.doubt())
    if spec.outliers == "auto" and recent.start > series.start:
        quirks = scan(pilot, series, quirks, steps_of(series) < recent.start)
    return design, quirks, pilot


def scan(pilot: Pilot, series: Series, quirks: Quirks, undecided: Flags) -> Quirks:
    """Decide some periods afresh, with the pilot's variances as they are."""
    quirks = quirks.without(set(steps_of(series)[undecided].tolist()))
    skip = max(0, int(undecided.argmax()) - _RECENT)
    series, undecided = between(series, series.start + skip, last_step(series)), undecided[skip:]
    rows = pilot.system.rows(series, quirks)
    for _ in range(_MOST):
        score = pilot.score(rows)
        statistics = _statistics(score, rows)
        # Where the series is rougher than the pilot expects, judge by that roughness.
        limit = _THRESHOLD * max(1, 1.48 * np.median(statistics[0]))
        statistics *= undecided
        if statistics.max() < limit:
            break
        is_shift, row = divmod(int(statistics.argmax()), len(undecided))
        if is_shift:
            size = _size(score.shift, row)
            rows.jumps[row] = size**2
            quirks = quirks.shifted(series.start + row, size * pilot.system.design.scale.unit)
        else:
            if not Recurrence(pilot.system, series, rows).seasonal(row):
                quirks = quirks.masked(series.start + row)
            rows.noise[row] = np.inf  # Even if it is kept, it must not make its neighbours odd.
    return quirks


def _size(statistic: Floats, row: int) -> float:
    return float(abs(statistic[0, row] / statistic[1, row]))


def _statistics(score: Score, rows: Rows) -> Floats:
    """|t| of a spike and of a shift: (2, time). At either end they are alike, and it is a spike."""
    observed = np.flatnonzero(np.isfinite(rows.noise))
    inner = observed[2:-1][rows.jumps[observed[2:-1]] == 0]
    statistics = np.zeros((2, len(rows.noise)))
    for kind, ((u, d), at) in enumerate([(score.spike, observed), (score.shift, inner)]):
        statistics[kind, at] = np.abs(u[at]) / np.sqrt(np.maximum(d[at], 1e-12))
    return statistics


def _proposals(
    pilot: Pilot, series: Series, rows: Rows, quirks: Quirks
) -> Iterator[tuple[float, Quirks]]:
    """The likeliest further quirks, each with the log likelihood that it gains."""
    system, score, recurrence = (
        pilot.system,
        pilot.score(rows),
        Recurrence(pilot.system, series, rows),
    )
    count = len(recurrence.observed)
    if count < 6:
        return
    spikes, shifts = _statistics(score, rows)
    worth_a_try = min(3.5, np.sqrt(count) / 3)

    def tried(trial: Quirks, model: Pilot = pilot, cost: float = 0) -> tuple[float, Quirks]:
        changed = model.system.rows(series, trial)
        return model.fitted(changed).score(changed).value - score.value - cost, trial

    def masking(found: list[int]) -> tuple[float, Quirks]:
        """A masked value still has to be explained, by a normal as wide as its spike."""
        cost = sum(0.5 * np.log(2 * np.pi * np.e * _size(score.spike, row) ** 2) for row in found)
        trial = reduce(Quirks.masked, [series.start + row for row in found], quirks)
        return tried(trial, cost=cost + _EVIDENCE * (len(found) - 1))

    def peaking(peaks: Peaks | None) -> Iterator[tuple[float, Quirks]]:
        if peaks:
            design = system.design.model_copy(update={"peaks": peaks})
            peaked = Pilot.beside(design, system.calendar, pilot.by_part)
            yield tried(replace(quirks, peaks=peaks.dates), peaked)

    # With two cycles, a spike and the same season a cycle away look equally odd at first.
    odd = (row for row in np.argsort(-spikes)[:12].tolist() if spikes[row] > worth_a_try)
    for row in islice(filterfalse(recurrence.seasonal, odd), 2):
        yield from (
            peaking(recurrence.once(row)) if recurrence.only_glimpse(row) else [masking([row])]
        )
    # Several spikes hide each other from the pilot, but not from a running median.
    sizes = np.abs(recurrence.excursions)
    glaring = np.flatnonzero(sizes > _GLARING * np.quantile(sizes[recurrence.observed], 0.7))
    if 1 < len(glaring) <= min(count / 10, _MOST) and spikes.max() < 2 * _THRESHOLD:
        found = [r for r in glaring.tolist() if spikes[r] > 2 and not recurrence.seasonal(r)]
        if len(found := list(filterfalse(recurrence.only_glimpse, found))) > 1:
            yield masking(found)
    if shifts[row := int(shifts.argmax())] > worth_a_try:
        sd = _size(score.shift, row) * system.design.scale.unit
        yield tried(quirks.shifted(series.start + row, sd))
    if spikes.max() > worth_a_try:
        yield from peaking(recurrence.yearly(score))
