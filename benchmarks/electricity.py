"""Fit three years of half-hourly demand for electricity in Victoria, and forecast a day ahead.

    python benchmarks/electricity.py DATA_FOLDER

The folder holds vic_elec.csv. The whole table is fitted, and so are shorter stretches that end
eight weeks before it does. Each of those forecasts the next 48 half-hours from 50 origins, with the
rows since the fit as `history` and the true temperatures as `future`. Seasonal naive repeats the
last day or the last week, whichever is better. Each fit has a process of its own, and its time
includes compiling and the assessment.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posterity_models import Model, Spec, fit

DAY, HELD_OUT, ORIGINS = 48, 8 * 7 * 48, 50
MOST_SECONDS = 600
SPEC = Spec.from_yaml("""
name: electricity
data: {time: Time, target: Demand, timezone: Australia/Melbourne}
model:
  holidays: AU-VIC
  regressors: {Temperature: {knots: [15, 20, 25, 30]}}
""")


def day_ahead(model: Model, frame: pd.DataFrame, end: int) -> dict[str, float]:
    """The origins fall at all times of the day and of the week."""
    origins = np.linspace(end, len(frame) - DAY, ORIGINS).astype(int)
    start, forecasts = time.process_time(), []
    for origin in origins:
        future = frame[origin : origin + DAY].drop(columns="Demand")
        history = {"history": frame[end:origin]} if origin > end else {}
        forecasts.append(model.forecast(DAY, future=future, **history))
    seconds, forecast = (time.process_time() - start) / ORIGINS, pd.concat(forecasts)
    demand, rows = frame["Demand"].to_numpy(), np.add.outer(origins, np.arange(DAY)).ravel()
    actual = demand[rows]
    return {
        "MAE": np.abs(forecast["0.5"] - actual).mean(),
        "naive": min(np.abs(demand[rows - lag] - actual).mean() for lag in (DAY, 7 * DAY)),
        "80% covers": ((forecast["0.1"] <= actual) & (actual <= forecast["0.9"])).mean(),
        "CPU s a forecast": seconds,
    }


def run(frame: pd.DataFrame, length: int) -> dict[str, Any]:
    end = max(len(frame) - HELD_OUT, length)
    start = time.monotonic(), time.process_time()
    model = fit(SPEC, frame[end - length : end])
    assert model.assessment.loo
    seconds, cpu = np.subtract((time.monotonic(), time.process_time()), start)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        stored = sum(path.stat().st_size for path in Path(folder).iterdir())
    figures = {
        "rows": length,
        "gate": model.diagnostics.passed,
        "seconds": seconds,
        "CPU s": cpu,
        "ESS": min(model.diagnostics.ess_bulk or 0, model.diagnostics.ess_tail or 0),
        "explosive": model.diagnostics.members[0].explosive,
        "stored MB": stored / 1e6,
    }
    figures |= day_ahead(model, frame, end) if end < len(frame) else {}
    return figures | {"peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000, 12_000, 49_920, 52_608])
    arguments = parser.parse_args()
    frame = pd.read_csv(arguments.data / "vic_elec.csv")[["Time", "Demand", "Temperature"]]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(partial(run, frame), sorted(arguments.rows)))
    print(table.to_string(index=False, float_format="{:.3g}".format))
    per_row, scored = table["CPU s"] / table["rows"], table.dropna(subset="MAE")
    targets = {
        "Every fit passes the gate": table["gate"].all(),
        f"Every fit takes under {MOST_SECONDS} seconds": (table["seconds"] < MOST_SECONDS).all(),
        "Forecasts beat seasonal naive": (scored["MAE"] < scored["naive"]).all(),
        "Time grows no faster than the length": (per_row <= per_row[0]).all(),
    }
    for target, met in targets.items():
        print(f"{target}: {'yes' if met else 'NO'}")
    raise SystemExit(0 if all(targets.values()) else 1)


if __name__ == "__main__":
    main()
