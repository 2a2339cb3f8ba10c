"""What a request may ask, and how a bad one is refused."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from posterity_models import ForecastRequest, InputError, NotFoundError
from tests.models.examples import fitted, priced, sales, table, width

TABLE = priced(104)
FUTURE = TABLE[96:].drop(columns="y")


@pytest.fixture(scope="module")
def model():
    return fitted(TABLE[:96], regressors=["price"])


@pytest.fixture(scope="module")
def fleet():
    lengths = {"007": 96, "NA": 94, "a/b": 60, "Åland": 96}
    frames = [
        table(sales(length, seed) * 10**seed).assign(shop=shop)
        for seed, (shop, length) in enumerate(lengths.items())
    ]
    return fitted(pd.concat(frames), {"series": ["shop"]})


def test_quantiles_keep_their_labels_and_never_cross(model):
    forecast = model.forecast(8, future=FUTURE, quantiles=[0.29, 0.025, 0.00001, 0.2900001])
    assert list(forecast) == ["ds", "target", "mean", "0.00001", "0.025", "0.29", "0.2900001"]
    assert (np.diff(forecast.iloc[:, 3:], axis=1) >= 0).all()


def test_sums_are_taken_along_each_path(model):
    single, summed = (
        model.forecast(8, future=FUTURE, paths=1_000, cumulative=flag) for flag in (False, True)
    )
    paths = single.filter(like="path").to_numpy().cumsum(axis=0)
    assert summed.filter(like="path").to_numpy() == pytest.approx(paths)
    assert summed["0.9"].to_numpy() == pytest.approx(np.quantile(paths, 0.9, axis=1), rel=0.01)
    assert width(summed)[-1] < 0.8 * width(single).sum()


def test_only_the_horizons_regressors_are_needed(model):
    pd.testing.assert_frame_equal(
        model.forecast(1, future=FUTURE[:1]), model.forecast(1, future=TABLE[["price", "ds"]])
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "future lacks price at 2023-01-01, 2023-02-01, 2023-03-01"),
        ({"future": FUTURE.drop(index=97)}, "future lacks price at 2023-02-01"),
        ({"future": TABLE[95:][["ds"]].assign(price=9)}, "future has values at 2022-12-01"),
        ({"future": FUTURE, "history": TABLE[96:98][["ds", "y"]]}, "no values of price"),
        ({"future": FUTURE.assign(price=1e300)}, "'price' is beyond ±1e\\+50 at 2023-01-01"),
        ({"history": [{"ds": "2999-01-01", "y": 1, "price": 1}]}, "history reaches 2999-01-01"),
    ],
)
def test_a_bad_request_names_its_fault(model, fields, message):
    with pytest.raises(InputError, match=message):
        model.forecast(3, **fields)


def test_a_frame_may_be_laid_out_as_the_fitted_one(model):
    forecast = model.forecast(8, future=TABLE[96:].assign(remark="x").set_index("ds"))
    pd.testing.assert_frame_equal(forecast, model.forecast(8, future=FUTURE))
    assert forecast.attrs["notes"] == ["y in future is not used. Observations go in history."]


def test_a_regressor_far_out_of_range_is_answered_with_a_note(model):
    forecast = model.forecast(2, future=FUTURE.assign(price=[10, 18] * 4))
    assert forecast["0.5"][1] < forecast["0.5"][0] - 30
    assert "price is far outside its fitted range" in forecast.attrs["notes"][0]
    assert "at 2023-02-01." in forecast.attrs["notes"][0]
    assert model.forecast(8, future=FUTURE).attrs["notes"] == []


def test_a_regressor_can_hold_its_last_value(model):
    holding = fitted(TABLE[:96], regressors={"price": {"future": "last"}})
    held = FUTURE.assign(price=[TABLE["price"][95]] * 2 + [12] * 6)
    pd.testing.assert_frame_equal(
        holding.forecast(8, future=held[2:3]), model.forecast(8, future=held)
    )


def test_a_gap_before_history_is_unobserved(model):
    blank = TABLE[96:101].assign(y=[np.nan] * 4 + [TABLE["y"][100]])
    gap, blanks = (model.forecast(2, history=h, future=FUTURE[5:]) for h in (blank[4:], blank))
    assert gap["ds"][0] == FUTURE["ds"][101]
    pd.testing.assert_frame_equal(gap, blanks)


def test_with_gaps_zero_a_period_absent_inside_history_is_zero():
    frame = table(sales(100))
    model = fitted(frame[:96], {"gaps": "zero"}, outliers="keep")
    explicit = frame[97:].assign(y=frame["y"][97:] * [1, 0, 1])
    absent, zero = (model.forecast(2, history=h) for h in (explicit.drop(index=98), explicit))
    pd.testing.assert_frame_equal(absent, zero)


@pytest.mark.parametrize("cell", ["\ud800", [1], {"a": 1}])
def test_a_cell_holds_one_value(cell):
    with pytest.raises(ValidationError, match=r"future\.0\.ds"):
        ForecastRequest(horizon=1, future=[{"ds": cell}])


def test_history_corrects_a_fitted_value(model):
    corrected = TABLE[90:96].assign(y=TABLE["y"][90:96] + 6)
    forecast = model.forecast(1, history=corrected, future=FUTURE)
    assert 2 < forecast["0.5"][0] - model.forecast(1, future=FUTURE)["0.5"][0] < 7
    assert "history replaces the fitted values" in forecast.attrs["notes"][0]


def test_a_fleet_has_one_origin(fleet):
    answer = fleet.answer(ForecastRequest(horizon=2)).answer
    assert answer.origin == "2022-12-01"
    assert [item.series["shop"] for item in answer.forecasts] == ["007", "NA", "Åland"]
    assert {tuple(item.time) for item in answer.forecasts} == {("2023-01-01", "2023-02-01")}
    assert [item.mean[0] for item in answer.forecasts] == pytest.approx([100, 1e3, 1e5], rel=0.15)
    assert [(s.series, s.reason) for s in answer.skipped] == [({"shop": "a/b"}, "ended 2019-12-01")]
    assert fleet.posterior.posterior["r2"].dims == ("chain", "draw", "member")


def test_a_series_is_the_same_alone_or_among_others(fleet):
    everyone = fleet.forecast(3).query("shop == 'NA'").reset_index(drop=True)
    pd.testing.assert_frame_equal(fleet.forecast(3, series=[{"shop": "NA"}]), everyone)


def test_an_unknown_series_gets_the_nearest_names(fleet):
    with pytest.raises(NotFoundError, match=r"no series shop=Aland\. The nearest are: shop=Åland"):
        fleet.forecast(1, series=[{"shop": "Aland"}])
    with pytest.raises(InputError, match="history has rows of an unknown series, shop=7"):
        fleet.forecast(1, history=[{"shop": 7, "ds": "2023-01-01", "y": 1}])


def test_a_rehearsal_loads_the_kernels_of_a_forecast_without_pymc():
    code = (
        "import sys; from posterity_models import warming; "
        "from posterity_models.kernels import forward, ranks, updating; warming.rehearse(); "
        "assert all(k.signatures for k in (forward.simulate, ranks.summarise, updating.advance)); "
        "assert 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
