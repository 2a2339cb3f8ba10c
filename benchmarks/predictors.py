"""The peers of forecasts.py. Each runs in a process, and if need be an environment, of its own.

    python benchmarks/predictors.py NAME FOLDER

It fits the peer to FOLDER/NAME.csv, and keeps the fit there if it can. Then, for each line of its
input, it prints the seconds that a forecast took, by variant.
"""

import json
import pickle
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import pandas as pd

type Work = Callable[[], object]


def seconds(work: Work, at_least: float = 0.2) -> float:
    """The median CPU time of calls that take `at_least` so long in all."""
    times: list[float] = []
    while sum(times) < at_least:
        start = process_time()
        work()
        times.append(process_time() - start)
    return median(times)


def kept(file: Path, fit: Callable[[], Any]) -> Any:
    if not file.exists():
        file.write_bytes(pickle.dumps(fit()))
    return pickle.loads(file.read_bytes())


def prophet(table: pd.DataFrame, file: Path) -> dict[str, Work]:
    from prophet import Prophet

    model = kept(file, lambda: Prophet().fit(table))
    future = model.make_future_dataframe(18, "MS", include_history=False)
    return {"predict": lambda: model.predict(future)}


def impulso(table: pd.DataFrame, file: Path) -> dict[str, Work]:
    from macro import impulso_fit

    model = impulso_fit(table.set_index(pd.to_datetime(table.pop("sasdate"))))  # Has no pickle.
    return {"forecast": lambda: model.forecast(12)}


def statsforecast(table: pd.DataFrame, file: Path) -> dict[str, Work]:
    from statsforecast.models import AutoETS

    series = [y.to_numpy(float) for _, y in table.groupby("unique_id")["y"]]
    models = kept(file, lambda: [AutoETS(season_length=12).fit(y) for y in series])

    def predict(level: list[int] | None) -> list[Any]:
        return [model.predict(18, level=level) for model in models]

    return {"80% intervals": partial(predict, [80]), "no intervals": partial(predict, None)}


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    peer = {one.__name__: one for one in (prophet, impulso, statsforecast)}[name]
    with redirect_stdout(sys.stderr):
        variants = peer(pd.read_csv(folder / f"{name}.csv"), folder / f"{name}.pickle")
    for _ in sys.stdin:
        print(json.dumps({name: seconds(work) for name, work in variants.items()}), flush=True)


if __name__ == "__main__":
    main()
