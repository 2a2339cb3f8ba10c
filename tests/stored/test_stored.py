"""Models that were stored earlier still open, and give the forecasts that were recorded then."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from posterity_models import ForecastRequest, Model
from posterity_models.forecast import Answer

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
