"""Fit, thin and store a model of each kind from simulated data, and record its forecasts.

    python -m tests.stored.make

Later releases must open these files, so a model that is there is never fitted again, and a new
format gets a new folder. Record the forecasts anew only after changing the simulation on purpose.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from posterity_models import ForecastRequest, Model
from posterity_models.regression.member import Member
from posterity_models.storage import FORMAT
from posterity_models.var import member as var
from tests.models.examples import fitted, priced, table
from tests.var import economy

FOLDER = Path(__file__).parent / f"format-{FORMAT}"
KEPT = 40  # Draws of a member.


def records(frame):
    return frame.astype({"ds": str}).to_dict("records")


def regression():
    frame = priced(56)
    future = records(frame[48:].drop(columns="y"))
    requests = [{"future": future}, {"history": records(frame[48:52]), "future": future[4:]}]
    return fitted(frame[:48], regressors=["price"]), requests


def counts():
    frame = table(np.random.default_rng(0).poisson(0.5, 64), "D")
    return fitted(frame[:60]), [{}, {"history": records(frame[60:])}]


def fleet():
    """Five stores by four brands, whose levels move together. Store 5 opens later."""
    rng, parts = np.random.default_rng(0), []
    common = rng.normal(0, 0.06, 28).cumsum() + np.resize([0.2, 0, -0.2, 0], 28)
    for store, size in enumerate(rng.normal(5, 0.3, 6)):
        for brand, effect in zip("abcd", (-1, 0, 0.3, 0.6), strict=True):
            y = np.exp(size + effect + rng.normal(0, 0.1) + common + rng.normal(0, 0.03, 28))
            parts.append(table(y, "QS").assign(store=store, brand=brand))
    model = fitted(pd.concat(parts[:20]), {"series": ["store", "brand"]})
    assert model.population.index
    new = {"new_members": [{"store": 5, "brand": "a"}]}
    one = {"series": [{"store": 0, "brand": "b"}]}
    histories = [new | {"history": records(parts[20][-rows:])} for rows in (3, 20)]
    return model, [one, {"total_by": ["brand"]}, new, *histories]


def vector():
    future = economy.FUTURE[:4]
    requests = [{"future": records(future)}, {"future": records(future.assign(rate=4))}]
    later = {"history": records(economy.TABLE[200:202]), "future": records(economy.FUTURE[2:])}
    return economy.reference(), [*requests, later]


def thinned(member):
    def some(array):
        return array[:1, :: array.shape[1] // KEPT][:, :KEPT]

    if isinstance(member, var.VarMember):
        return replace(member, draws=var.Draws.of(member.design, *map(some, member.draws[:3])))
    if isinstance(member, Member):
        return replace(member, draws=member.draws._make(map(some, member.draws)))
    return member


def store(name, model, requests):
    population = model.population
    population = population and replace(population, index=thinned(population.index))
    members = list(map(thinned, model.members))
    replace(model, members=members, population=population).save(FOLDER / name)
    record(name, [{"horizon": 4} | fields for fields in requests])


def record(name, requests):
    model = Model.load(FOLDER / name)
    with (FOLDER / f"{name}.jsonl").open("w") as file:
        for request in requests:
            answer = model.answer(ForecastRequest(**request)).answer.model_dump(mode="json")
            print(json.dumps({"request": request, "answer": answer}), file=file)


if __name__ == "__main__":
    for kind in (regression, counts, fleet, vector):
        if (recorded := FOLDER / f"{kind.__name__}.jsonl").exists():
            lines = recorded.read_text().splitlines()
            record(kind.__name__, [json.loads(line)["request"] for line in lines])
        else:
            store(kind.__name__, *kind())
