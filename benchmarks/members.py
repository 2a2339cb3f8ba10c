"""New members, totals and counts, each against a simple baseline.

    python benchmarks/members.py DATA_FOLDER [tourism] [juice] [totals] [counts]

The folder holds tourism.csv, orange_juice.csv, orange_juice_stores.csv and prescriptions.csv.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posterity_models import Spec, fit
from posterity_models.evaluation import scores
from posterity_models.evaluation.backtest import backtest
from posterity_models.evaluation.plan import Plan

LEVELS = list(map(str, scores.DECILES))
TOURISM = {"time": "Quarter", "target": "Trips", "series": ["State", "Region", "Purpose"]}


def spec(data: dict[str, Any], **model: Any) -> Spec:
    return Spec.model_validate({"name": "benchmark", "data": data, "model": model})


def scored(name: str, actual: pd.Series, quantiles: pd.DataFrame) -> dict[str, float]:
    y, q = actual.to_numpy(float), quantiles[LEVELS].to_numpy()
    return {f"{name} WQL": scores.wql(y, q), f"{name} 80%": scores.coverage(y, q[:, 0], q[:, -1])}


def empirical(rows: pd.DataFrame, by: list[str], target: str) -> pd.DataFrame:
    quantiles = rows.groupby(by)[target].quantile(np.array(scores.DECILES)).unstack()
    return quantiles.set_axis(LEVELS, axis=1).reset_index()


def normal(rows: pd.DataFrame, by: list[str], target: str) -> pd.DataFrame:
    from scipy.stats import norm

    moments = rows.groupby(by)[target].agg(["mean", "std"]).fillna(0)
    quantiles = {str(q): moments["mean"] + norm.ppf(q) * moments["std"] for q in scores.DECILES}
    return pd.DataFrame(quantiles).clip(lower=0).reset_index()


def held_out(
    model: Spec, frame: pd.DataFrame, folds: pd.Series, siblings: list[str], year: int,
    members: pd.DataFrame | None = None,
) -> None:  # fmt: skip
    """The last 8 periods are the test. A held-out member shows 0, 4 or 8 observations before them.

    The baseline is the quantiles of its siblings' last year, or else its own mean and spread.
    """
    clock, target, keys = model.data.time, model.data.target, list(model.data.series or ())
    periods, regressors = np.unique(frame[clock]), list(model.model.regressors)
    results: dict[int, list[tuple[pd.DataFrame, pd.DataFrame]]] = {0: [], 4: [], 8: []}
    for fold in np.unique(folds):
        past = frame[clock] < periods[-8]
        train, shown, test = (
            frame[rows]
            for rows in (past & (folds != fold), past & (folds == fold), ~past & (folds == fold))
        )
        fitted = fit(model, train, members=members)
        assert fitted.diagnostics.passed, fitted.diagnostics.reasons
        new = test[keys].drop_duplicates()
        future = new.merge(pd.DataFrame({clock: periods[-8:]}), how="cross").merge(test, how="left")
        future = future.fillna(train[regressors].mean())  # In weeks that are not scored.
        described = new if members is None else new.merge(members)
        for count, found in results.items():
            history = shown.groupby(keys).tail(count)
            forecast = fitted.forecast(
                8,
                quantiles=scores.DECILES,
                new_members=described,
                history=history,
                future=future[[*keys, clock, *regressors]],
            )
            if count:
                baseline = normal(history, keys, target)
            else:
                baseline = empirical(train[train[clock] >= periods[-8 - year]], siblings, target)
            truth = test[[*keys, clock, target]]
            found.append((truth.merge(forecast), truth.merge(baseline)))
    rows = []
    for count, found in results.items():
        ours, theirs = (pd.concat(side) for side in zip(*found, strict=True))
        figures = scored("model", ours[target], ours) | scored("baseline", theirs[target], theirs)
        rows.append({"observations": count, **figures})
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4f}".format), flush=True)


def read_tourism(folder: Path) -> pd.DataFrame:
    frame = pd.read_csv(folder / "tourism.csv")
    quarters = pd.PeriodIndex(frame["Quarter"].str.replace(" ", ""), freq="Q")
    return frame.assign(Quarter=quarters.to_timestamp())


def tourism(folder: Path) -> None:
    frame = read_tourism(folder)
    folds = frame.groupby(TOURISM["series"]).ngroup() % 5
    held_out(spec(TOURISM), frame, folds, ["State", "Purpose"], year=4)


def juice(folder: Path) -> None:
    frame = pd.read_csv(folder / "orange_juice.csv")
    stores = pd.read_csv(folder / "orange_juice_stores.csv").rename(columns=str.lower)
    data = {"time": "week", "target": "units", "series": ["store", "brand"]}
    regressors = {"price": {"transform": "log"}, "deal": {}, "feat": {}}
    model = spec(data, regressors=regressors, attributes=list(stores.columns[1:]))
    held_out(model, frame, frame.groupby("store").ngroup() % 3, ["brand"], 52, stores)


def totals(folder: Path) -> None:
    frame, start = read_tourism(folder), time.monotonic()
    passed = fit(spec(TOURISM), frame).diagnostics.passed
    print(f"All 304 series: {time.monotonic() - start:.0f} s; passed the gate: {passed}")
    plan = Plan(horizon=8, origins=8, step=4, total_by=("State",))
    results = backtest(spec(TOURISM), frame, plan).frame()
    print(results[results["horizon"].isna()].dropna(axis=1, how="all").to_string(index=False))


def counts(folder: Path) -> None:
    """Three origins a year apart. The series are those that were mostly zero by then."""
    frame = pd.read_csv(folder / "prescriptions.csv", parse_dates=["Month"])
    keys, months = ["Concession", "Type", "ATC2"], np.unique(frame["Month"])
    model, found = spec({"time": "Month", "target": "Scripts", "series": keys}), []
    for back in (36, 24, 12):
        past = frame[frame["Month"] < months[-back]]
        past = past[(past["Scripts"] == 0).groupby([past[k] for k in keys]).transform("mean") > 0.5]
        forecast = fit(model, past).forecast(12, quantiles=scores.DECILES, paths=10)
        whole = forecast.filter(regex=r"^(0\.|path)")
        assert (whole == whole.round()).all(axis=None)
        truth = frame[[*keys, "Month", "Scripts"]].merge(forecast)
        recent = [empirical(past.groupby(keys).tail(n), keys, "Scripts") for n in (12, 24)]
        found.append([truth, *(truth.drop(columns=LEVELS).merge(each) for each in recent)])
    names = ("model", "last 12 months", "last 24 months")
    for name, side in zip(names, map(pd.concat, zip(*found, strict=True)), strict=True):
        print(len(side) // 12, "forecasts", scored(name, side["Scripts"], side), flush=True)


def main() -> None:
    benchmarks = {run.__name__: run for run in (tourism, juice, totals, counts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", choices=list(benchmarks))
    arguments = parser.parse_args()
    for name in arguments.names or benchmarks:
        print(f"\n{name}", flush=True)
        benchmarks[name](arguments.data)


if __name__ == "__main__":
    main()
