"""Models that were stored earlier still open, and give the forecasts that were recorded then."""

import gc
import json
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from posterity_models import ForecastRequest, Model
from posterity_models.components.trend import fading
from posterity_models.draws import DRAWS
from posterity_models.forecast import Answer
from posterity_models.paths import Paths
from posterity_models.regression import member
from posterity_models.summaries import Summary

FOLDER = Path(__file__).parent / "format-1"
NUMBERS = ["mean", "0.1", "0.5", "0.9"]
KINDS = ["regression", "counts", "fleet", "vector"]
WARMED = """
import json, sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from posterity_models import ForecastRequest, Model

def loaded():
    modules = dict(sys.modules)
    ours = [module for name, module in modules.items() if name.startswith("posterity_models.")]
    kernels = [one for mine in ours for one in vars(mine).values() if isinstance(one, Dispatcher)]
    return {*modules, *(f"{one.__name__}{kinds}" for one in kernels for kinds in one.signatures)}

for folder in map(Path, sys.argv[1:]):
    model = Model.load(folder)
    model.warm()
    before = loaded()
    for line in folder.with_suffix(".jsonl").read_text().splitlines():
        model.answer(ForecastRequest(**json.loads(line)["request"])).answer.model_dump_json()
    assert loaded() == before, (folder.name, loaded() - before)
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_gives_the_recorded_forecasts(kind):
    model = Model.load(FOLDER / kind)
    for recorded in map(json.loads, (FOLDER / f"{kind}.jsonl").read_text().splitlines()):
        now = model.answer(ForecastRequest(**recorded["request"])).answer.frame()
        then = Answer.model_validate(recorded["answer"]).frame()
        assert now.drop(columns=NUMBERS).equals(then.drop(columns=NUMBERS))
        # Another processor may round so that two paths trade places.
        room = 0.01 * (then["0.9"] - then["0.1"]).to_numpy()[:, None] + 1e-9
        assert (np.abs(now[NUMBERS] - then[NUMBERS]).to_numpy() <= room).all()


def test_a_warm_model_loads_no_more_code_to_answer():
    subprocess.run([sys.executable, "-c", WARMED, *(FOLDER / kind for kind in KINDS)], check=True)


def test_history_keeps_no_model_alive_and_is_the_same_without_a_kept_belief(monkeypatch):
    model = Model.load(FOLDER / "regression")
    recorded = json.loads((FOLDER / "regression.jsonl").read_text().splitlines()[1])
    kept = model.forecast(**recorded["request"])
    monkeypatch.setattr(member, "_BELIEF_BYTES", 0)
    anew = model.forecast(**recorded["request"])
    # A quantile's Monte Carlo error is 1.5% of this width in each.
    room = 0.08 * (kept["0.9"] - kept["0.1"]).to_numpy()[:, None]
    assert (np.abs(anew[NUMBERS] - kept[NUMBERS]).to_numpy() < room).all()
    assert not anew.equals(kept)

    alive = weakref.ref(model.members[0])
    del model
    gc.collect()
    assert alive() is None


def test_many_rows_of_one_series_cost_less_than_one_row_of_many():
    model = Model.load(FOLDER / "fleet")
    alike = [{"store": 0, "brand": "a"}] * 20
    apart = [{"store": store, "brand": brand} for store in range(5) for brand in "abcd"]
    efforts = [model.effort(ForecastRequest(horizon=1, history=rows)) for rows in (alike, apart)]
    assert efforts[0] < efforts[1] / 2


@pytest.mark.parametrize("count", [10, 100, 200, 1000])
def test_returned_paths_are_distinct_and_have_each_fading_of_the_drift_alike(count):
    numbered = Paths(np.tile(np.arange(2.0 * DRAWS), (2, 1)))
    request = ForecastRequest(horizon=1, paths=count)
    shown = Summary(request).ahead(numbered, series={}, target="y", time=[1]).paths
    at = np.unique(shown).astype(int)
    assert np.unique(fading(10)[at], return_counts=True)[1].tolist() == [count // 5] * 5
