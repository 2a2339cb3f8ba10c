"""Past a limit, a request or a model is refused before the work begins."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from posterity_models import ForecastRequest, InputError, limits
from posterity_models.effort import Workload
from posterity_models.fitting import check
from tests.models.examples import fitted, sales, spec, table

LARGE = Workload(("id",), series=10_000, targets=1, states=56, length=156, components=3, modelled=0)
ROW = {"unique_id": 0, "ds": "2015-03-01", "y": 1}


@pytest.fixture(scope="module")
def fleet():
    counts = np.random.default_rng(0).poisson(0.1, (300, 40))
    return fitted(pd.concat(table(y, "D").assign(unique_id=n) for n, y in enumerate(counts)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"horizon": 7_000}, "2,100,000 series × targets × periods, and the limit is 2,000,000"),
        ({"horizon": 100, "paths": 1_000}, "numbers in the answer.*Ask for fewer"),
        ({"horizon": 400, "total_by": ["unique_id"]}, "120,000 totals × periods"),
        ({"horizon": 1, "new_members": [{"unique_id": "x"}] * 10_001}, "10,001 new members"),
        ({"horizon": 1, "history": pd.DataFrame(ROW, range(2_000_001))}, "rows of history"),
    ],
)
def test_too_large_a_request_is_refused_before_any_member_is_read(fleet, fields, message):
    unreadable = replace(fleet, members=fleet.members[:1])
    with pytest.raises(InputError, match=message):
        unreadable.forecast(**fields)


def test_a_large_fleet_may_ask_for_a_year_of_weeks():
    deciles = list(np.arange(1, 10) / 10)
    request = ForecastRequest(horizon=52, quantiles=deciles)
    LARGE.check(request.model_copy(update={"future": [ROW] * 520_000}))
    each = [ROW | {"id": n} for n in range(10_000)]
    with pytest.raises(InputError, match="seconds of estimated work"):
        replace(LARGE, length=5_000).check(request.model_copy(update={"history": each}))


def test_effort_tells_small_requests_from_large_ones(fleet):
    one = {"series": [{"unique_id": 0}]}
    asked = [{"horizon": 12, **one}, {"horizon": 1_000, **one}, {"horizon": 1_000}]
    small, long, large = (fleet.effort(ForecastRequest(**fields)) for fields in asked)
    assert small < 5 < long < large / 100


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        ({"target": [f"y{n}" for n in range(61)]}, {}, "61 targets"),
        ({}, {"regressors": [f"x{n}" for n in range(201)]}, "201 regressors"),
        ({}, {"attributes": [f"x{n}" for n in range(101)]}, "101 groups and attributes"),
        ({}, {"seasons": list(range(2, 13))}, "11 seasons"),
        ({}, {"regressors": {"x": {"lags": list(range(300)), "knots": [1]}}}, "600 states"),
    ],
)
def test_too_large_a_spec_is_refused(data, model, message):
    with pytest.raises(ValidationError, match=message):
        spec(data, **model)


@pytest.mark.parametrize("series", [1, 2])
def test_states_are_counted_once_the_seasons_are_chosen(series):
    frame = pd.concat(table(sales(900), "D").assign(unique_id=n) for n in range(series))
    with pytest.raises(InputError, match=r"states .* the limit is 500\. Use fewer lags"):
        check(spec(lags=400, seasons=[53, 59]), frame)


def test_too_many_series_are_refused():
    frame = pd.DataFrame({"unique_id": range(50_001), "ds": "2020-01-01", "y": 1})
    with pytest.raises(InputError, match="50,001 series"):
        check(spec(), frame)


def test_the_manual_lists_each_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = dict(re.findall(r"^\| (.*) \| ([\d,]+) \|$", page.lower(), re.MULTILINE))
    for limit in (one for one in vars(limits).values() if isinstance(one, limits.Limit)):
        name = limit.of.lower().partition(" (")[0]
        assert f"{limit.most:,}" in [most for what, most in rows.items() if what.startswith(name)]
