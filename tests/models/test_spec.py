"""A spec means what was typed, and one that cannot be fitted is refused before sampling."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from posterity_models import InputError, Spec
from posterity_models.fitting import check
from tests.models.examples import sales, spec, table


def test_yaml_keeps_text_as_typed():
    parsed = Spec.from_yaml("""
        name: 007
        data: {target: no, where: {code: 010}}
        model:
          holidays: NO
          seasons: [week, 12]
          floor: none
          regressors: {on: , price: {lags: 1, knots: [1e3]}}
    """)
    assert (parsed.name, parsed.data.target, parsed.model.holidays) == ("007", "no", "NO")
    assert parsed.model.seasons == ("week", 12) and list(parsed.model.regressors) == ["on", "price"]
    assert parsed.model.regressors["price"].knots == (1000,)
    assert Spec.model_validate(parsed.model_dump(mode="json")) == parsed


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"season": []}, "model.season"),
        ({"holidays": "XX"}, "ISO 3166"),
        ({"regressors": ["y"]}, "names the target"),
        ({"regressors": {"x": {"lags": [1, 1]}}}, "twice"),
        ({"prior": {"r2_mean": 1}}, "r2_mean"),
    ],
)
def test_a_bad_spec_names_its_field(model, message):
    with pytest.raises(ValidationError, match=message):
        spec(**model)


@pytest.mark.parametrize(
    ("frame", "model", "message"),
    [
        (table([3, 0, 4]), {"transform": "log"}, "'y' is zero or negative at 2015-02-01"),
        (table([1, 2], x=[1, -1]), {"regressors": {"x": {"transform": "sqrt"}}}, "'x' is negative"),
        (table([1, 2, 3]), {"lags": 3}, "model.lags"),
        (table([1, 2, 3]), {"seasons": ["week"]}, "no 'week' season"),
        (pd.DataFrame({"ds": [1, 2], "y": [1, 2]}), {"holidays": "US"}, "need dates"),
    ],
)
def test_a_spec_that_does_not_suit_its_table_is_refused(frame, model, message):
    with pytest.raises(InputError, match=message):
        check(spec(**model), frame)


@pytest.mark.parametrize(
    ("frame", "transform", "trend", "seasons"),
    [
        (table(sales()), "sqrt", ("level", "slope", "drift", "ar"), ("year",)),
        (table(sales(12) - 100), "none", ("level", "ar"), ()),
        (table(sales(8), "YS"), "sqrt", ("level", "slope", "drift", "ar"), ()),
        (table(sales(800), "D"), "sqrt", ("level", "slope", "drift", "ar"), ("week", "year")),
        (table(np.r_[sales(30)], "D"), "sqrt", ("level", "ar"), ("week",)),
    ],
)
def test_what_auto_chooses(frame, transform, trend, seasons):
    chosen = check(spec(), frame).members[0]
    assert (chosen.transform, chosen.trend, chosen.seasons) == (transform, trend, seasons)
