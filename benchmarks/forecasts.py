"""How fast forecasts are in Python, beside Prophet, Impulso and statsforecast.

    uv run --group benchmarks python benchmarks/forecasts.py DATA_FOLDER [--fits FOLDER] [PART ...]

The data folder holds fred-qd.csv, bike_day.csv, tourism.csv and orange_juice.csv. Fits, the peers'
included, are kept in `--fits`, so that a second run only times. Times are CPU time on one thread:
medians of rounds in which both sides take turns. Posterity's are of `Model.forecast`, from data
frames to a data frame, and no two of its requests are alike.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import competitions
import macro
import members
import pandas as pd
from predictors import Work, seconds
from threadpoolctl import threadpool_limits

from posterity_models import Model, Spec, fit

ROUNDS = 5
WEATHER = ["temp", "hum", "windspeed"]


class Row(NamedTuple):
    work: str
    ms: float
    against: str
    its_ms: float
    most: float | None
    """The target for ms / its_ms, if there is one."""


@dataclass
class Bench:
    data: Path
    fits: Path

    def model(self, name: str, table: pd.DataFrame, data: dict[str, Any], **model: Any) -> Model:
        if not (self.fits / name / "manifest.json").exists():
            fit(Spec(name=name, data=data, model=model), table).save(self.fits / name)
        return Model.load(self.fits / name)

    @contextmanager
    def peer(self, name: str, table: pd.DataFrame) -> Iterator[Callable[[], dict[str, float]]]:
        table.to_csv(self.fits / f"{name}.csv", index=False)
        apart = ["uv", "run", "-q", "--isolated", "--no-project", "--python", sys.executable]
        python = [sys.executable] if name == "impulso" else [*apart, "--with", name, "python"]
        with subprocess.Popen(
            [*python, Path(__file__).with_name("predictors.py"), name, self.fits],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        ) as process:

            def timed() -> dict[str, float]:
                print(file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield timed


def asking(model: Model, horizon: int, **fields: Any) -> Work:
    """Each call has other quantiles, and the next of any field's `variants`."""
    calls = count()

    def ask() -> pd.DataFrame:
        low = 0.1 + 1e-7 * next(calls)
        now = {name: next(v) if isinstance(v, cycle) else v for name, v in fields.items()}
        return model.forecast(horizon, quantiles=[low, 0.5, 1 - low], **now)

    return ask


def variants(table: pd.DataFrame, column: str) -> Iterator[pd.DataFrame]:
    """The table, with a column scaled a little differently each time."""
    return cycle([table.assign(**{column: table[column] * (1 + n / 1e5)}) for n in range(500)])


def race(
    work: str, ours: Work, name: str, theirs: Callable[[], dict[str, float]], *most: float | None
) -> Iterator[Row]:
    """The first round warms both sides."""
    rounds = [(seconds(ours), theirs()) for _ in range(1 + ROUNDS)][1:]
    own = 1e3 * median(own for own, _ in rounds)
    for variant, target in zip(rounds[0][1], most, strict=True):
        other = 1e3 * median(other[variant] for _, other in rounds)
        yield Row(work, own, f"{name} {variant}", other, target)


def beside(plain: Work, work: str, ours: Work) -> Iterator[Row]:
    return race(work, ours, "a plain", lambda: {"forecast": seconds(plain)}, 5)


def single(bench: Bench) -> Iterator[Row]:
    series = competitions.load("m3-monthly")[700]
    table = competitions.table([series]).drop(columns="unique_id")
    model = bench.model("monthly", table, {})
    plain = asking(model, 18)
    with bench.peer("prophet", table) as peer:
        yield from race("One series, 18 steps", plain, "Prophet", peer, 1 / 10)
    months = pd.date_range(table["ds"].max(), periods=9, freq="MS")[1:]
    history = variants(pd.DataFrame({"ds": months, "y": series.xx[:8]}), "y")
    yield from beside(plain, "One series, 8 rows of history", asking(model, 18, history=history))


def regressors(bench: Bench) -> Iterator[Row]:
    table = pd.read_csv(bench.data / "bike_day.csv")[["dteday", "cnt", *WEATHER]]
    data = {"time": "dteday", "target": "cnt"}
    model, later = bench.model("bikes", table[:-60], data, regressors=WEATHER), table[-60:]
    usual = later[:18].drop(columns="cnt")
    plain = asking(model, 18, future=variants(usual, "temp"))
    warmer = variants(usual.assign(temp=usual["temp"] + 0.1), "temp")
    yield from beside(plain, "Bikes, a scenario", asking(model, 18, future=warmer, baseline=usual))
    fields = {"history": variants(later[:8], "cnt"), "future": later[8:26].drop(columns="cnt")}
    yield from beside(plain, "Bikes, 8 rows of history", asking(model, 18, **fields))


def var(bench: Bench) -> Iterator[Row]:
    fred = macro.Data(bench.data)
    data = {"time": "sasdate", "target": macro.SEVEN, "start": "1960-01-01", "end": "2019-12-31"}
    model = bench.model("macro", fred.file, data)
    plain = asking(model, 12)
    with bench.peer("impulso", fred.stationary(fred.levels).reset_index()) as peer:
        yield from race("VAR of 7, 12 steps", plain, "Impulso", peer, 1 / 20)
    later = fred.file[2:][["sasdate", *macro.SEVEN]].astype({"sasdate": "M8[us]"})
    later = later[later["sasdate"] > "2020"]
    rates = variants(later[:4][["sasdate"]].assign(FEDFUNDS=[1.75, 2, 2.25, 2.5]), "FEDFUNDS")
    yield from beside(plain, "VAR, 4 conditions", asking(model, 12, future=rates))
    history = variants(later[:8], "FEDFUNDS")
    yield from beside(plain, "VAR, 8 rows of history", asking(model, 12, history=history))


def newcomers(bench: Bench) -> Iterator[Row]:
    table, keys = members.read_tourism(bench.data), members.TOURISM["series"]
    new = table["Region"] == "Adelaide"
    model = bench.model("tourism", table[~new], members.TOURISM)
    rows = table[new & (table["Purpose"] == "Holiday")][-8:][[*keys, "Quarter", "Trips"]]
    fields = {"new_members": rows[keys][:1], "history": variants(rows, "Trips")}
    plain = asking(model, 8, series=table[~new][keys][:1])
    yield from beside(plain, "Tourism, a new member with 8 rows", asking(model, 8, **fields))

    table, keys = pd.read_csv(bench.data / "orange_juice.csv"), ["store", "brand"]
    data = {"time": "week", "target": "units", "series": keys}
    columns = {"price": {"transform": "log"}, "deal": {}, "feat": {}}
    known = table.query("store < 30 and brand < 6 and week <= 152")
    model, table = bench.model("juice", known, data, regressors=columns), table.query("brand == 1")
    future = table.query("week > 152")[[*keys, "week", *columns]]
    own, its = future.query("store == 8"), future.query("store == 32")
    rows = table.query("store == 32 and week <= 152")[-8:][[*keys, "week", "units", *columns]]
    fields = {"new_members": its[keys][:1], "history": variants(rows, "units"), "future": its}
    plain = asking(model, 8, series=own[keys][:1], future=variants(own, "price"))
    yield from beside(plain, "Juice, a new member with 8 rows", asking(model, 8, **fields))


def fleet(bench: Bench) -> Iterator[Row]:
    table = competitions.table(competitions.load("m3-monthly"))
    everyone = asking(bench.model("m3", table, {}), 18)
    with bench.peer("statsforecast", table) as peer:
        yield from race("1,428 series, 18 steps", everyone, "AutoETS,", peer, 1, None)


def main() -> None:
    parts = {part.__name__: part for part in (single, regressors, var, newcomers, fleet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--fits", type=Path)
    arguments = parser.parse_intermixed_args()
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(arguments.data, arguments.fits or Path(scratch))
        bench.fits.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame(row for name in arguments.parts or parts for row in parts[name](bench))
    table.insert(4, "ratio", table["ms"] / table["its_ms"])
    table["missed"] = table["ratio"] > table["most"]
    print(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    raise SystemExit(int(table["missed"].any()))


if __name__ == "__main__":
    main()
