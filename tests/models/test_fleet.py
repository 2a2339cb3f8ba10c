"""A fleet through its public interface: members, newcomers, effects and joint questions."""

import numpy as np
import pandas as pd
import pytest

from posterity_models import ForecastRequest, InputError, Model, fit
from posterity_models.fleet import members, newcomers, rescue, variances
from posterity_models.fleet.importance import Normal, Weighted
from tests.models.examples import fitted, spec, width

KEYS = ["store", "brand"]
QUARTERS = pd.date_range("2015-01-01", periods=28, freq="QS")
BRANDS = {"a": -1.5, "b": 0.0, "c": 0.5, "d": 1.0}
SEASON = np.array([0.2, 0, -0.2, 0])
OPTIONS = {"regressors": {"price": {"transform": "log"}}, "attributes": ["income"]}


def simulated():
    """12 stores by 4 brands. Price has elasticity -1.5, and most of the noise is common."""
    rng, rows = np.random.default_rng(0), []
    common = rng.normal(0, 0.06, len(QUARTERS))
    for store in range(12):
        income = rng.normal(10, 1)
        size = 6 + 0.8 * (income - 10) + rng.normal(0, 0.2)
        for brand, effect in BRANDS.items():
            price = np.exp(rng.normal(0, 0.1, len(QUARTERS)))
            log = size + effect + rng.normal(0, 0.1) + np.resize(SEASON, len(QUARTERS)) + common
            y = np.exp(log + rng.normal(0, 0.04, len(QUARTERS))) * price**-1.5
            known = {"store": store, "brand": brand, "income": income, "price": price}
            rows.append(pd.DataFrame({"ds": QUARTERS, "y": y, **known}))
    return pd.concat(rows, ignore_index=True)


TABLE = simulated()
PAST, FUTURE = TABLE[TABLE["ds"] < QUARTERS[24]], TABLE[TABLE["ds"] >= QUARTERS[24]]
NEW = TABLE.query("store == 11")[[*KEYS, "income"]].drop_duplicates()
PRICES = FUTURE[[*KEYS, "ds", "price"]]
KNOWN_PRICES, NEW_PRICES = PRICES.query("store < 11"), PRICES.query("store == 11")


@pytest.fixture(scope="module")
def model():
    """Store 11 is held out, and store 10 has opened two quarters ago."""
    rows = (PAST["store"] < 10) | ((PAST["store"] == 10) & (PAST["ds"] >= QUARTERS[22]))
    return fitted(PAST[rows], {"series": KEYS}, **OPTIONS)


def errors(forecast):
    joined = forecast.merge(FUTURE)
    return np.log(joined["0.5"] / joined["y"])


def test_members_are_forecast_at_every_size_and_age(model):
    forecast = model.forecast(4, future=KNOWN_PRICES)
    assert errors(forecast).abs().mean() < 0.1
    assert errors(forecast.query("store == 10")).abs().mean() < 0.12
    assert {member.method for member in model.diagnostics.members} == {"importance"}
    assert model.diagnostics.k_hat <= 0.7 and model.diagnostics.population.passed


def test_a_new_member_sharpens_with_its_first_observations(model):
    def forecast(count):
        history = PAST.query("store == 11").groupby("brand").tail(count)
        return model.forecast(4, new_members=NEW, history=history, future=NEW_PRICES)

    blind, informed = forecast(0), forecast(3)
    assert set(blind["store"]) == {11}
    assert errors(blind).abs().mean() < 0.4 and errors(informed).abs().mean() < 0.12
    assert (width(informed) < 0.7 * width(blind)).all()


def test_a_new_members_forecast_is_the_same_wherever_its_sizes_are_proposed(model, monkeypatch):
    monkeypatch.delattr(newcomers.Newcomer, "_fitted")
    history = PAST.query("store == 11 and brand == 'b'").tail(3)
    future = FUTURE.query("store == 11 and brand == 'b'").drop(columns="y")

    def quantiles(odd):
        monkeypatch.setattr(newcomers, "_ODD", odd)
        forecast = model.forecast(4, new_members=NEW[1:2], history=history, future=future)
        return forecast[["0.1", "0.5", "0.9"]].to_numpy()

    near_history, between = quantiles(0), quantiles(np.inf)
    assert (np.abs(between - near_history) < 0.1 * np.ptp(between, axis=1, keepdims=True)).all()


def test_an_attribute_moves_a_new_member_and_is_filled_in_for_a_known_store(model):
    def median(**member):
        future = [
            {"store": member["store"], "brand": member["brand"], "ds": "2021-01-01", "price": 1}
        ]
        return model.forecast(1, new_members=[member], future=future)["0.5"][0]

    poor, rich = (median(store=99, brand="b", income=income) for income in (9.5, 10.5))
    assert np.log(rich / poor) == pytest.approx(0.8, abs=0.25)
    income = TABLE.query("store == 3")["income"].iloc[0]
    assert median(store=3, brand="new") == median(store=3, brand="new", income=income)


def test_new_members_share_a_new_levels_draw_and_no_other(model):
    new = pd.DataFrame({"store": [0, 1, 2], "brand": ["x", "x", "z"]})
    future = new.assign(ds="2021-01-01", price=1.0)
    paths = model.forecast(1, new_members=new, future=future, paths=1_000).filter(like="path")
    correlation = paths.T.corr("spearman").to_numpy()
    assert correlation[0, 1] > 0.9 and abs(correlation[0, 2]) < 0.3


def test_effects_recover_the_brands_and_their_differences(model):
    truth = np.array(list(BRANDS.values()))
    observed, population = (
        model.effects(terms=["size"], relative_to=to).query("factor == 'brand'")
        for to in ("observed", "population")
    )
    assert observed["0.5"].to_numpy() == pytest.approx(truth - truth.mean(), abs=0.1)
    assert observed["mean"].sum() == pytest.approx(0, abs=1e-4)
    assert set(observed["scale"]) == {"log"} and (width(population) > 4 * width(observed)).all()
    versus = model.effects(terms=["size"], versus={"brand": "b"})
    assert versus["0.5"].to_numpy() == pytest.approx(truth, abs=0.12)
    new = model.effects(terms=["size"], new_members=[{"store": 99, "brand": "a"}])
    assert new[["factor", "level", "new"]].to_numpy().tolist() == [
        ["store", 99, True], ["brand", "a", False], ["income", None, False],
    ]  # fmt: skip
    assert new["0.5"][2] == pytest.approx(0.8, abs=0.25)


def test_a_total_carries_the_shocks_that_members_share(model):
    request = ForecastRequest(horizon=4, future=KNOWN_PRICES, total_by=["brand"], paths=50)
    answer = model.answer(request).answer
    parts = [item.paths for item in answer.forecasts if item.series["brand"] == "a"]
    assert answer.totals[0].series == {"brand": "a"}
    assert answer.totals[0].paths == pytest.approx(np.sum(parts, axis=0))
    total = model.forecast(4, future=KNOWN_PRICES, total_by=[])
    assert width(total) / total["0.5"].to_numpy() == pytest.approx(2.56 * 0.06, rel=0.4)


def test_uplift_and_thresholds_are_taken_path_by_path(model):
    one = {"series": [{"store": 0, "brand": "b"}], "future": KNOWN_PRICES.assign(price=0.9)}
    uplift = model.forecast(4, baseline=KNOWN_PRICES.assign(price=1.0), **one)
    cheap = model.forecast(4, **one)
    assert (uplift["0.5"] / cheap["0.5"]).to_numpy() == pytest.approx(1 - 0.9**1.5, abs=0.04)
    assert (width(uplift) < 0.5 * width(cheap)).all()
    chances = model.forecast(4, exceeds=[cheap["0.9"][0]], **one).filter(like="P(>")
    assert chances.iloc[0, 0] == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"new_members": [{"store": 0, "brand": "a"}]}, "is a fitted series"),
        ({"new_members": [{"store": 50}]}, "lacks 'brand'"),
        ({"new_members": [{"store": 50, "brand": "a"}] * 2}, "repeats"),
        ({"total_by": ["region"]}, "total_by: 'region'"),
        ({"future": KNOWN_PRICES, "baseline": []}, "baseline"),
    ],
)
def test_a_bad_joint_request_names_its_fault(model, fields, message):
    with pytest.raises(InputError, match=message):
        model.forecast(1, **fields)


def test_a_loaded_fleet_answers_the_same_within_any_memory_limit(model, tmp_path):
    model.save(tmp_path)
    small, large = Model.load(tmp_path, memory_limit=1), Model.load(tmp_path)
    (tmp_path / "arrays.npz").unlink()
    request = {"future": PRICES, "new_members": NEW, "series": PAST.query("store < 3")[KEYS]}
    pd.testing.assert_frame_equal(small.forecast(4, **request), model.forecast(4, **request))
    pd.testing.assert_frame_equal(small.effects(), model.effects())
    for loaded, kept in ((small, False), (large, True)):
        first, _ = loaded.members[0], loaded.members[1]
        assert (loaded.members[0] is first) == kept


def odd_fleet():
    rng = np.random.default_rng(1)
    series = {f"usual {n}": 10.0**n * np.exp(rng.normal(0, 0.1, 24)) for n in range(-2, 5)}
    series |= {"constant": np.full(24, 7.0), "zero": np.zeros(24), "one point": np.array([40.0])}
    series |= {"rare": rng.poisson(0.3, 24) * 1.0, "returns": rng.normal(1, 1, 24)}
    return pd.concat(
        pd.DataFrame({"unique_id": name, "ds": QUARTERS[24 - len(y) : 24], "y": y})
        for name, y in series.items()
    )


def test_odd_members_are_named_and_hold_back_no_other():
    model = fitted(odd_fleet())
    forecast = model.forecast(4).set_index("unique_id")[["0.1", "0.5", "0.9"]]
    notes = {m.series["unique_id"]: " ".join(m.notes) for m in model.description.members}
    assert forecast.loc["constant"].to_numpy() == pytest.approx(7, abs=1e-5)
    assert model.posterior.posterior["r2"].notnull().any(["chain", "draw"]).sum() == 10
    assert "no noise" in notes["constant"] and "always zero" in notes["zero"]
    assert "short" in notes["one point"] and "negative binomial" in notes["rare"]
    assert (forecast.loc["zero"] == 0).all(axis=None) and forecast.loc["returns", "0.1"].max() < 0.2
    assert forecast.loc["one point", "0.5"].between(25, 60).all()
    for n in range(-2, 5):
        usual = forecast.loc[f"usual {n}"] / 10.0**n
        assert usual.to_numpy() == pytest.approx(np.tile([0.87, 1, 1.15], (4, 1)), abs=0.17)


def test_nuts_steps_in_where_the_weights_fail_and_a_failing_member_is_skipped(monkeypatch):
    frame = odd_fleet().query("unique_id.str.startswith('usual')")
    expected, fit_member = fitted(frame).forecast(4), members.Fitter.member

    def member(self, task):
        if task.series.key == ("usual 4",):
            raise FloatingPointError("overflow")
        return fit_member(self, task)

    monkeypatch.setattr(members.Fitter, "member", member)
    monkeypatch.setattr(Weighted, "reliable", False)
    model = fit(spec(), frame)
    forecast = model.forecast(4)
    assert [m.method for m in model.diagnostics.members] == ["nuts"] * 6 + ["none"]
    assert "unique_id=usual 4: it could not be fitted" in model.diagnostics.reasons[0]
    assert forecast.attrs["skipped"][0]["series"] == {"unique_id": "usual 4"}
    assert width(forecast) == pytest.approx(width(expected)[:-4], rel=0.15)


def test_nuts_keeps_the_limits_on_a_members_variances():
    """Beyond them the likelihood is flat, so the posterior is the prior."""
    model = fitted(odd_fleet().query("unique_id.str.startswith('usual')"))
    member, size = model.members[0], len(variances.names(model.members[0].system))
    rows = member.system.rows(member.series, member.settled.quirks)
    prior = Normal(np.full(size, 30.0), 0.25 * np.eye(size))
    points, _ = rescue.sample(model.spec, member.system, rows, prior, np.random.default_rng(0))
    assert points.mean(axis=0) == pytest.approx(prior.mean, abs=0.1)


def test_holidays_and_a_repeated_regressor_reach_a_new_member():
    rng, days = np.random.default_rng(2), pd.date_range("2022-11-01", "2023-01-02")
    closed = days.isin(pd.to_datetime(["2022-11-11", "2022-11-24", "2022-12-25", "2022-12-26"]))

    def shop(name):
        price = rng.normal(size=len(days))
        y = 100 * np.exp(rng.normal(0, 0.1) + 0.1 * price - closed + rng.normal(0, 0.03, len(days)))
        return pd.DataFrame({"unique_id": name, "ds": days, "y": y, "price": price, "twin": price})

    frame = pd.concat(map(shop, range(8)))
    model = fitted(frame, holidays="US", regressors=["price", "twin"], trend="level")
    ahead = pd.date_range("2023-01-03", "2023-12-25")
    future = pd.DataFrame({"unique_id": 9, "ds": ahead, "price": 2.0, "twin": 2.0})
    forecast = model.forecast(len(ahead), new_members=[{"unique_id": 9}], future=future)
    assert forecast["0.5"].iloc[[0, -1]].to_numpy() == pytest.approx([122, 50], rel=0.2)
    assert width(forecast)[0] < 60


def test_a_trend_lost_in_each_members_noise_reaches_their_total():
    rng, rise = np.random.default_rng(3), 0.03 * np.maximum(np.arange(28) - 14, 0)
    y = 100 * np.exp(rise + rng.normal(0, 0.25, (60, 28)))
    frame = pd.DataFrame({"unique_id": np.arange(60).repeat(28), "ds": np.tile(QUARTERS, 60)})
    model = fitted(frame.assign(y=y.ravel())[frame["ds"] < QUARTERS[24]])
    expected = 60 * 100 * np.exp(rise[24:] + 0.25**2 / 2)
    total = model.forecast(4, total_by=[])
    assert model.population.index and total["0.5"].to_numpy() == pytest.approx(expected, rel=0.1)
    later = model.forecast(
        1, total_by=[], history=frame.assign(y=2 * y.ravel())[frame["ds"] >= QUARTERS[24]]
    )
    assert later["0.5"][0] > 1.4 * expected[-1]


@pytest.mark.parametrize(
    ("factor", "spike", "length"), [(30, 1, 8), (1e-4, 1, 8), (0, 1, 8), (1, 12, 8), (1, 1, 24)]
)
def test_a_new_members_own_history_wins_over_the_population(model, factor, spike, length):
    history = PAST.query("store == 11 and brand == 'b'").tail(length).copy()
    history["y"] *= factor * np.where(np.arange(length) == 2, spike, 1)
    future = FUTURE.query("store == 11 and brand == 'b'")
    forecast = model.forecast(
        4, new_members=NEW[1:2], history=history, future=future.drop(columns="y")
    )
    assert forecast["0.5"].to_numpy() == pytest.approx(factor * future["y"], rel=0.25, abs=1e-6)


@pytest.mark.parametrize(
    ("lengths", "transform"),
    [([1] * 3, "auto"), ([2] * 3, "auto"), ([24, 1], "auto"), ([24, 24], "log")],
)
def test_a_tiny_fleet_gives_usable_means(lengths, transform):
    rng = np.random.default_rng(4)
    frame = pd.concat(
        pd.DataFrame(
            {"unique_id": n, "ds": QUARTERS[24 - k : 24], "y": rng.normal(100, 8, k) * (n + 1)}
        )
        for n, k in enumerate(lengths)
    )
    model = fitted(frame, {"frequency": "Q"}, transform=transform)
    for forecast in (model.forecast(8), model.forecast(8, new_members=[{"unique_id": 9}])):
        assert (forecast["mean"] / forecast["0.5"]).between(0.9, 2).all()
        assert forecast["0.5"].between(70, 400).all() and (width(forecast) > 5).all()


def test_a_wild_attribute_is_bounded_and_noted(model):
    forecast = model.forecast(4, new_members=NEW.assign(income=1e5), future=NEW_PRICES)
    assert forecast["0.9"].max() < 20 * PAST["y"].max()
    assert "income is far from" in forecast.attrs["notes"][0]


def test_a_new_member_has_its_own_usual_price_where_members_differ():
    rng = np.random.default_rng(5)
    relative = np.exp(rng.normal(0, 0.1, (8, 24)))
    frame = pd.DataFrame({"unique_id": np.arange(8).repeat(24), "ds": np.tile(QUARTERS[:24], 8)})
    frame["price"] = (relative * 2.0 ** np.arange(8)[:, None]).ravel()
    frame["y"] = (100 / relative * np.exp(rng.normal(0, 0.05, (8, 24)))).ravel()
    future = [{"unique_id": 9, "ds": "2021-01-01", "price": 1}]
    model = fitted(frame, regressors={"price": {"transform": "log"}})
    forecast = model.forecast(1, new_members=[{"unique_id": 9}], future=future)
    assert forecast["0.5"][0] == pytest.approx(100, rel=0.1)


def test_a_mistyped_year_in_history_does_not_empty_a_total(model):
    late = [{"store": 0, "brand": "a", "ds": "2031-01-01", "y": 1, "price": 1}]
    future = [{"store": 0, "brand": "a", "ds": "2031-04-01", "price": 1}]
    with pytest.raises(InputError, match="history reaches 2031-01-01"):
        model.forecast(1, history=late, future=future, total_by=[])
    nothing = model.forecast(1, history=late, series=[{"store": 1, "brand": "a"}])
    assert nothing.empty and nothing.attrs["skipped"][0]["reason"] == "ended 2020-10-01"
