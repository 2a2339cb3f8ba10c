"""The default model on series as they really are."""

import numpy as np
import pandas as pd
import pytest

from tests.models.examples import fitted, notes, priced, sales, table, width

QUANTILES = ["0.1", "0.5", "0.9"]


@pytest.mark.parametrize("value", [7, 0, -2.5])
def test_a_constant_series_stays_constant(value):
    forecast = fitted(table(np.full(36, value))).forecast(24)
    assert forecast[["mean", *QUANTILES]].to_numpy() == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("pattern", "cycles", "frequency"),
    [([1, 4, 2, 8, 5, 7, 3, 9, 2, 0, 6, 12], n, "MS") for n in (2, 5)]
    + [([5, 5, 6, 7, 9, 20, 0], 8, "D"), ([3, -1, 4, 1, 5], 8, "MS")],
)
def test_an_exact_pattern_repeats(pattern, cycles, frequency):
    forecast = fitted(table(pattern * cycles, frequency)).forecast(2 * len(pattern))
    for quantile in QUANTILES:
        assert forecast[quantile].to_numpy() == pytest.approx(pattern * 2, abs=0.1)


def test_a_straight_line_goes_on():
    forecast = fitted(table(np.arange(100.0) - 50)).forecast(12)
    assert forecast["0.9"].to_numpy() == pytest.approx(np.arange(50, 62), abs=0.01)
    assert forecast["0.1"].to_numpy() == pytest.approx(np.arange(50, 62), abs=1.1)


@pytest.mark.parametrize("length", [1, 2, 3, 6, 12, 13, 24])
def test_a_short_series_gets_a_sane_and_wide_forecast(length):
    y = sales(length + 60)
    forecast = fitted(table(y[:length]), {"frequency": "M"}).forecast(60)
    assert forecast["0.5"].between(70, 140).all()
    assert width(forecast)[0] > 6 and width(forecast)[-12:].mean() > width(forecast)[0]
    assert forecast["0.9"].max() < 600
    assert ((forecast["0.1"] < y[length:]) & (y[length:] < forecast["0.9"])).mean() > 0.5


def test_two_equal_points_do_not_mean_certainty():
    assert width(fitted(table([50, 50])).forecast(1))[0] > 5


def test_sales_that_are_never_negative_stay_so():
    y = np.maximum(np.linspace(30, -2, 60) + np.random.default_rng(0).normal(0, 3, 60), 0)
    for transform in ("auto", "none"):
        model = fitted(table(y), transform=transform)
        for cumulative in (False, True):
            forecast = model.forecast(24, quantiles=[0.001], paths=200, cumulative=cumulative)
            assert forecast.select_dtypes("float").min().min() == 0
    assert fitted(table(y), transform="none", floor="none").forecast(24)["0.1"].min() < 0
    assert fitted(table(y), floor=2).forecast(24)["0.1"].min() == 2


@pytest.mark.parametrize(("length", "at"), [(96, 88), (96, 95), (96, 0), (26, 20), (36, 30)])
def test_one_huge_spike_is_set_aside(length, at):
    y = sales(length)
    clean = fitted(table(y)).forecast(24)
    y[at] *= 10
    model = fitted(table(y))
    forecast = model.forecast(24)
    assert model.description.members[0].outliers == (f"{table(y).ds[at]:%F}",)
    assert (np.abs(forecast["0.5"] - clean["0.5"]) < 0.5 * width(clean)).all()
    assert width(forecast).mean() < 1.3 * width(clean).mean()
    assert ("last observation" in " ".join(forecast.attrs["notes"])) == (at == length - 1)


def test_several_spikes_do_not_hide_each_other():
    y = sales(72)
    y[[5, 20, 33, 47, 61, 68]] *= 10
    assert len(fitted(table(y)).description.members[0].outliers) == 6


@pytest.mark.parametrize("peaks", [[300, 300, 300, 300, 340, 380], [270, 330, 250, 340, 280, 390]])
def test_a_christmas_that_varies_in_size_is_no_outlier(peaks):
    y = sales(72)
    y[11::12] = peaks
    model, earlier = fitted(table(y)), fitted(table(y[:60]))
    assert model.description.members[0].outliers == ()
    assert model.forecast(12)["0.9"][11] > 350
    assert earlier.forecast(1, history=table(y)[60:]).attrs["notes"] == []


def test_a_peak_seen_once_leaves_the_other_months_alone():
    y = sales(18)
    y[8] *= 10
    model = fitted(table(y))
    assert "expected to every year: 09-15" in notes(model)
    assert width(model.forecast(2)).max() < 40


def test_with_lags_a_hole_does_not_hide_later_news():
    y = sales(72)
    y[64], y[65:] = np.nan, y[65:] - 50
    for forecast in (
        fitted(table(y), lags=12).forecast(1),
        fitted(table(y[:64]), lags=12).forecast(1, history=table(y)[65:]),
    ):
        assert forecast["0.5"][0] == pytest.approx(sales(73)[-1] - 50, abs=12)


def test_outliers_can_be_kept():
    y = sales()
    y[50] *= 10
    assert width(fitted(table(y), outliers="keep").forecast(1))[0] > 30


def test_a_spike_that_a_regressor_explains_is_no_outlier():
    promotion = np.isin(np.arange(98), [30, 71, 97]) * 1.0
    frame = table(sales(98) * (1 + 4 * promotion), promotion=promotion)
    model = fitted(frame[:96], regressors=["promotion"])
    assert model.forecast(2, future=frame[96:].drop(columns="y"))["0.5"][1] > 400


@pytest.mark.parametrize(
    ("frequency", "start", "end"),
    [
        ("MS", "2018-01-01", "2022-06-01"),
        ("MS", "2021-03-01", "2022-06-01"),
        ("W-MON", "2018-01-01", "2022-10-01"),
        ("D", "2020-11-01", "2022-01-31"),
    ],
)
def test_a_peak_that_comes_every_christmas_stays(frequency, start, end):
    times = pd.date_range(start, "2023-03-01", freq=frequency)
    christmas = pd.to_datetime([f"{year}-12-24" for year in range(2018, 2023)])
    peak = np.isin(range(len(times)), times.searchsorted(christmas[christmas > start], "right") - 1)
    y = 100 + 200 * peak + np.random.default_rng(0).normal(0, 4, len(times))
    past = times <= end
    model = fitted(pd.DataFrame({"ds": times, "y": y})[past])
    median = model.forecast((~past).sum())["0.5"].to_numpy()
    seen_once = peak[past].sum() == 1
    assert median[peak[~past]] == pytest.approx(300, abs=170 if seen_once else 25)
    assert median[peak[~past]] > 1.2 * np.median(median)
    assert np.median(median) == pytest.approx(100, abs=15 if seen_once else 5)


@pytest.mark.parametrize("since", [2, 4, 30])
def test_the_forecast_follows_a_level_that_halves(since):
    y = sales(108)
    y[96 - since :] -= 50
    earlier = fitted(table(y[:60]))
    refitted = fitted(table(y[:96]))
    for forecast in (refitted.forecast(12), earlier.forecast(12, history=table(y)[60:96])):
        assert abs((forecast["0.5"] - y[96:]).mean()) < 6
        assert width(forecast).mean() < 25
    assert "The level shifts" in notes(refitted)


def test_history_turns_an_outlying_last_point_into_a_shift():
    y = sales(100)
    y[95:] -= 50
    model = fitted(table(y[:96]))
    assert model.forecast(1)["0.5"][0] > 85
    assert model.forecast(1, history=table(y)[96:97])["0.5"][0] == pytest.approx(y[97], abs=10)


def test_a_spike_in_history_is_set_aside():
    frame = table(sales(100))
    model, spiked = fitted(frame[:96]), frame[96:].assign(y=frame["y"][96:] * [1, 10, 1, 1])
    forecast = model.forecast(12, history=spiked)
    clean = model.forecast(12, history=frame[96:])
    assert forecast["0.5"].to_numpy() == pytest.approx(clean["0.5"], abs=2)
    assert forecast.attrs["notes"] == ["Outliers count as unobserved: 2023-02-01."]


def test_occasional_sales_are_no_outliers():
    rng = np.random.default_rng(0)
    model = fitted(table(rng.poisson(3, 96) * (rng.random(96) < 0.25)))
    assert model.description.members[0].outliers == ()
    assert model.forecast(1)["0.9"][0] > 0.5


@pytest.mark.parametrize(
    ("unknown", "note"),
    [(slice(0, 70), "price starts late"), (slice(3, None, 5), "price is missing at")],
)
def test_a_regressor_with_holes_keeps_its_effect(unknown, note):
    frame = priced(97)
    past = frame[:96].copy()
    past.iloc[unknown, 2] = np.nan
    model = fitted(past, regressors=["price"], transform="none")
    effect = model.posterior.posterior["coefficient"].sel(term="price")
    assert abs(effect.mean() + 8) < 3 * effect.std() < 3
    assert width(model.forecast(1, future=frame[96:].drop(columns="y")))[0] < 14
    assert note in notes(model)


def test_constant_and_repeated_regressors_are_reported():
    frame = priced(97).assign(flat=3.0, cents=lambda f: 100 * f["price"])
    future = frame[96:][["ds", "price", "cents"]]
    model = fitted(frame[:96], regressors=["price", "flat", "cents"])
    plain = fitted(frame[:96], regressors=["price"]).forecast(1, future=future[["ds", "price"]])
    assert model.forecast(1, future=future)["0.5"][0] == pytest.approx(plain["0.5"][0], abs=1)
    assert "flat is constant" in notes(model) and "cents repeats price" in notes(model)


def test_daily_seasonality_follows_the_local_clock():
    times = pd.date_range("2024-03-24", "2024-04-02", freq="h", tz="Europe/Helsinki")
    y = 10 + 20 * (times.hour == 8) + np.random.default_rng(0).normal(0, 0.3, len(times))
    past = times < "2024-03-30"
    frame = pd.DataFrame({"ds": times.tz_convert("UTC"), "y": y})[past]
    forecast = fitted(frame, {"timezone": "Europe/Helsinki"}).forecast((~past).sum())
    assert forecast["0.5"].to_numpy() == pytest.approx(y[~past], abs=2)
