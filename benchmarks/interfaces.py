"""The same questions through Python, HTTP, the client and the command line, in milliseconds.

    uv run python benchmarks/interfaces.py FITS_FOLDER

The folder is the one that forecasts.py fills with `--fits`. Each question has new quantiles.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import pandas as pd

from posterity_jobs.catalog import Catalog
from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import Model
from posterity_service import Client
from service import BIN, free_port, started

QUESTIONS = {
    "One series, 18 steps": ("monthly", "forecast", {"horizon": 18}),
    "The same, 1,000 paths": ("monthly", "forecast", {"horizon": 18, "paths": 1000}),
    "What it learned": ("monthly", "learned", {}),
    "A VAR of 7, 12 steps": ("macro", "forecast", {"horizon": 12}),
    "Its impulse responses": ("macro", "impulse_responses", {"horizon": 12}),
    "Tourism's effects": ("tourism", "effects", {}),
    "Its totals by State": ("tourism", "forecast", {"horizon": 8, "total_by": ["State"]}),
    "1,428 series, 18 steps": ("m3", "forecast", {"horizon": 18}),
}


def register(home: Path, model: Model) -> None:
    registry, name = Registry(Store.in_folder(home)), model.spec.name
    Catalog(registry).put_spec(model.spec)
    run_id = registry.store.open_run("refit", name).info.run_id
    registry.promote(name, registry.register(run_id, model, "").version)
    registry.store.client.set_terminated(run_id)


def milliseconds(ask: Callable[..., object], fields: dict[str, Any]) -> float:
    """The median of a second's questions, and of at least three, after one to warm up."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 1:
        start = time.perf_counter()
        ask(**fields, quantiles=[round(random.uniform(0.01, 0.2), 9), 0.5, 0.9])
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def main(fits: Path, home: Path) -> None:
    models = {key: Model.load(fits / key) for key, _, _ in QUESTIONS.values()}
    for model in models.values():
        register(home, model)
    os.environ["POSTERITY_HOME"], port, rows = str(home), free_port(), {}
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/models", timeout=600, trust_env=False)

    def post(name: str, verb: str, **fields: object) -> None:
        http.post(f"/{name}/{verb}", json=fields).raise_for_status()

    def command(name: str, verb: str, **fields: object) -> None:
        (file := home / "request.json").write_text(json.dumps(fields))
        line = [BIN / "posterity", verb, name, "--request", file]
        subprocess.run(line, check=True, capture_output=True)

    with started("Serving at", BIN / "posterity", "serve", "--port", port):
        for title, (key, method, fields) in QUESTIONS.items():
            name, verb = models[key].spec.name, method.replace("_", "-")
            ways = {
                "Python": getattr(models[key], method),
                "HTTP": partial(post, name, verb),
                "Client": partial(getattr(Client(), method), name),
                "Command": partial(command, name, verb),
            }
            rows[title] = {way: milliseconds(ask, fields) for way, ask in ways.items()}
    print(pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
