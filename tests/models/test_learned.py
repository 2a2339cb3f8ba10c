"""What a fit reports of itself, and the parts and changes of its forecasts."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError
from tests.models.examples import fitted, table

PLAIN = {"trend": "none", "seasons": [], "transform": "none", "outliers": "keep"}
ROWS = 200


@cache
def constant():
    """Of a variance of 14, a explains 9 and b explains 4."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, ROWS + 4))
    frame = table(50 + 3 * a + 2 * b + noise, a=10 * a, b=b)
    return frame, fitted(frame[:ROWS], regressors=["a", "b"], **PLAIN)


@cache
def fleet():
    """Enough members for an index, whose levels fall together toward the floor."""
    rng = np.random.default_rng(0)
    common = np.linspace(0, -12, 44) + rng.normal(0, 1, 44).cumsum()
    frames = []
    for n in range(22):
        price, noise = rng.normal(size=(2, 44))
        y = 30 + n + common - 2 * price + noise
        frames.append(table(y, "QS", price=price).assign(unique_id=n))
    frame = pd.concat(frames)
    options = {"trend": "level", "seasons": [], "regressors": ["price"], "floor": 20}
    return frame[frame.index >= 40].drop(columns="y"), fitted(frame[frame.index < 40], **options)


def means(learned, quantity):
    return learned[learned["quantity"] == quantity].groupby("term")["mean"].mean().to_dict()


def test_r2_and_constant_coefficients_match_least_squares():
    frame, model = constant()
    x, y = frame[["a", "b"]][:ROWS], frame["y"][:ROWS]
    beta = np.linalg.lstsq(x - x.mean(), y - y.mean())[0]
    shares = beta * x.apply(y.cov).to_numpy() / y.var()
    learned = model.learned()
    expected = {"total": shares.sum(), "regressor a": shares[0], "regressor b": shares[1]}
    assert means(learned, "r2") == pytest.approx(expected, abs=0.01)
    assert means(learned, "coefficient") == pytest.approx({"a": beta[0], "b": beta[1]}, rel=0.01)
    total, *parts = (finding.draws for finding in model.members[0].findings(["r2"]))
    assert sum(parts) == pytest.approx(total)
    assert len(learned.query("quantity == 'r2_over_time'")) == ROWS


def test_a_moving_coefficient_and_its_r2_are_followed_through_time():
    rng = np.random.default_rng(1)
    x, beta = rng.normal(0, 10, ROWS), 0.2 + 0.2 * np.cos(2 * np.pi * np.arange(ROWS) / ROWS)
    y = beta * x + rng.normal(0, 0.5, ROWS)
    y[30:34] = np.nan
    model = fitted(table(y, x=x), regressors={"x": {"effect": "varying"}}, **PLAIN)
    learned = model.learned(quantiles=[0.05, 0.95])
    path = learned.query("quantity == 'coefficient'")
    assert set(path["term"]) == {"x"} and np.abs(path["mean"] - beta).mean() < 0.02
    assert ((path["0.05"] < beta) & (beta < path["0.95"])).mean() > 0.8
    r2 = learned.query("quantity == 'r2_over_time'")["mean"].to_numpy()
    assert len(r2) == ROWS - 4 and r2[10] > 0.9 and r2[96] < 0.5


def test_components_are_the_effects_of_the_regressors():
    frame, model = constant()
    forecast = model.forecast(4, future=frame[ROWS:].drop(columns="y"), components=True)
    for name, beta in means(model.learned(), "coefficient").items():
        effect = beta * (frame[name][ROWS:] - frame[name][:ROWS].mean())
        assert forecast[f"from regressor {name}"].to_numpy() == pytest.approx(effect, abs=1e-4)
    assert forecast["from trend"].to_numpy() == pytest.approx(frame["y"][:ROWS].mean(), abs=0.02)
    with pytest.raises(InputError, match="components × periods, and the limit is 20,000"):
        model.forecast(7_000, future=table(np.zeros(7_200), "MS", a=0, b=0)[ROWS:], components=True)


@pytest.mark.parametrize("asked", [{}, {"total_by": []}, {"new_members": [{"unique_id": 99}]}])
def test_a_fleets_components_add_up_and_change_nothing(asked):
    future, model = fleet()
    if "new_members" in asked:
        future = future.query("unique_id == 0").assign(unique_id=99)
    plain = model.forecast(4, future=future, paths=3, **asked)
    split = model.forecast(4, future=future, paths=3, components=True, **asked)
    parts = split.filter(like="from ")
    assert list(parts) == ["from trend", "from regressor price", "from fleet index", "from noise"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(plain["mean"])
    assert parts["from fleet index"].abs().mean() > 10 * parts["from noise"].abs().median()
    pd.testing.assert_frame_equal(split[list(plain)], plain)


def test_a_members_findings_include_what_its_fleet_taught_it():
    future, model = fleet()
    assert (model.forecast(4, future=future)["0.1"] == 20).any()
    learned = model.learned(series=[{"unique_id": 10}])
    r2 = means(learned, "r2")
    assert r2["regressor price"] > 0.05 and r2["fleet index"] > 0.5 and r2["total"] > 0.85


@pytest.mark.parametrize("asked", [{"series": [{"unique_id": 3}]}, {"total_by": []}])
def test_changes_and_growth_are_those_of_the_paths(asked):
    future, model = fleet()
    level, change, growth = (
        model.forecast(4, future=future, paths=20, scale=scale, **asked).filter(like="path")
        for scale in ("level", "change", "growth")
    )
    last = {member.series.key: member.series.target[-1] for member in model.members}
    before = level.shift(fill_value=last["3",] if "series" in asked else sum(last.values()))
    assert change.to_numpy() == pytest.approx((level - before).to_numpy())
    assert growth.to_numpy() == pytest.approx(100 * (level / before - 1).to_numpy())


def test_a_new_member_without_history_changes_from_zero():
    future, model = fleet()
    asked = {"new_members": [{"unique_id": 99}], "future": future[:4].assign(unique_id=99)}
    change = model.forecast(4, scale="change", cumulative=True, **asked)
    assert change["mean"].to_numpy() == pytest.approx(model.forecast(4, **asked)["mean"])
    with pytest.raises(InputError, match="new member needs history"):
        model.forecast(4, scale="growth", **asked)
