"""Tell the user what was done about a series' holes, regressors and quirks."""

from itertools import combinations

import numpy as np

from posterity_models.regression.design import Quirks, System
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Series
from posterity_models.timeline import last_observed, last_step, listed, steps_of


def data_notes(spec: ModelSpec, system: System, series: Series) -> list[str]:
    calendar, design, notes = system.calendar, system.design, []
    seen = ~np.isnan(series.target)
    steps, regressors = steps_of(series)[seen], series.regressors[seen]
    if steps[-1] < last_step(series):
        notes.append(
            f"The last observation is at {listed(calendar, steps[-1:])}. Forecasts carry the "
            f"series up to {listed(calendar, [last_step(series)])}, and start after that."
        )
    kept = {regressor.name: regressor for regressor in design.regressors}
    for column, name in enumerate(spec.regressors):
        unknown = np.isnan(regressors[:, column])
        if name not in kept:
            fault = "has no values" if unknown.all() else "is constant"
            notes.append(f"{name} {fault} in the history, so it is left out.")
            continue
        if unknown.any():
            late = unknown[0] and not unknown[unknown.argmin() :].any()
            notes.append(
                f"{name} {'starts late, and ' * bool(late)}is missing at "
                f"{listed(calendar, steps[unknown])}. It is put at its mean there, and those "
                "rows weigh less."
            )
        if len(kept[name].segments) <= len(kept[name].options.knots):
            notes.append(f"Knots of {name} outside its range in the history are left out.")
    for a, b in combinations(design.regressors, 2):
        pair = regressors[:, [a.column, b.column]]
        pair = pair[~np.isnan(pair).any(axis=1)]
        if len(pair) > 3 and pair.std(axis=0).all() and abs(np.corrcoef(pair.T)).min() > 1 - 1e-9:
            notes.append(f"{b.name} repeats {a.name}. Both are kept, and share one effect.")
    if spec.holidays and not design.holidays:
        notes.append("Holidays do not differ between the periods, so they are left out.")
    if spec.trend == "auto" and not design.trend.terms:
        notes.append("The series is long, so lags and fixed seasons stand in for a moving level.")
    return notes


def quirk_notes(system: System, series: Series, quirks: Quirks) -> list[str]:
    calendar, last, notes = system.calendar, last_observed(series), []
    if earlier := [step for step in quirks.outliers if step != last]:
        notes.append(f"Outliers count as unobserved: {listed(calendar, earlier)}.")
    if last in quirks.outliers:
        notes.append(
            f"The last observation, at {listed(calendar, [last])}, is an outlier and counts as "
            "unobserved. If the level has really shifted, the next observation will show it."
        )
    if quirks.shifts and "level" in system.design.trend.terms:
        notes.append(f"The level shifts at {listed(calendar, [at for at, _ in quirks.shifts])}.")
    if quirks.peaks:
        notes.append(
            f"These dates stand out, and are expected to every year: {', '.join(quirks.peaks)}. "
            "If one did by accident, put it in data.exclude."
        )
    return notes
