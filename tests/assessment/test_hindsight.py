"""A model's score by later data, against one worked out from its public forecast."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError, Model
from posterity_models.assessment.hindsight import score
from posterity_models.tables import read_panel
from tests.models.examples import fitted, priced, spec, table
from tests.var import economy

LEVELS = np.arange(1, 10) / 10
TABLE = priced(110).assign(region="north", other=np.arange(110.0))


@cache
def champion():
    return fitted(TABLE[:96], {"where": {"region": ["north"]}}, regressors=["price"])


def scored(frame, model=None, by=None):
    model = model or champion()
    return score(model, by or model.spec, read_panel(frame, by or model.spec))


def by_hand(model, known, later, season, target="y", keys=(), **request):
    """Observations, the model's loss, seasonal naive's, and coverage. `known` has no holes."""
    horizon = later["ds"].nunique()
    forecast = model.forecast(horizon, quantiles=list(LEVELS), **request)
    seasons = known.groupby(list(keys) or np.zeros(len(known)))[target]
    naive = np.concatenate([np.resize(values[-season:], horizon) for _, values in seasons])
    truth = later.assign(naive=naive).dropna(subset=target)
    rows = truth.merge(forecast[forecast["target"] == target], on=["ds", *keys])
    y, deciles = rows[[target]].to_numpy(), rows[list(map(str, LEVELS))].to_numpy()
    pinball = np.maximum(LEVELS * (y - deciles), (LEVELS - 1) * (y - deciles))
    return (
        len(rows),
        2 * pinball.mean(axis=1).sum() / np.abs(y).sum(),
        (rows[target] - rows["naive"]).abs().sum() / np.abs(y).sum(),
        rows[target].between(rows["0.1"], rows["0.9"]).mean(),
    )


def assert_agrees(found, expected):
    count, own, naive, coverage = expected
    figures = found.observations, found.wql, found.relative_wql, found.coverage
    assert figures == pytest.approx((count, own, own / naive, coverage))


def test_a_series_is_scored_with_its_realised_regressors_and_without_its_blanks():
    frame = TABLE.assign(y=TABLE["y"].mask(TABLE.index.isin([100, 109])))
    found, future = scored(frame), TABLE[96:][["ds", "price"]]
    assert_agrees(found, by_hand(champion(), TABLE[:96], frame[96:], 12, future=future))
    assert (found.observations, found.periods) == (12, 13)
    assert found.relative_wql < 0.5


def test_a_surprise_scores_badly():
    found = scored(TABLE.assign(y=TABLE["y"] + 40 * (TABLE.index >= 96)))
    assert found.coverage == 0 and found.wql > 5 * scored(TABLE).wql


def test_a_revised_past_a_moving_window_and_further_regressors_change_nothing():
    assert scored(TABLE.assign(y=TABLE["y"] + 40 * (TABLE.index < 96))) == scored(TABLE)
    assert scored(TABLE[90:]) == scored(TABLE)
    wider = spec({"where": {"region": ["north"]}}, regressors=["other", "price"])
    assert scored(TABLE, by=wider) == scored(TABLE)


@pytest.mark.parametrize(
    ("frame", "data", "regressors"),
    [
        (TABLE[:96], {}, ["price"]),
        (TABLE[:60], {}, ["price"]),
        (TABLE.assign(y=TABLE["y"] * (TABLE.index < 96)), {}, ["price"]),
        (TABLE, {}, []),
        (TABLE, {"target": "other"}, ["price"]),
        (TABLE.assign(region="south"), {"where": {"region": ["south"]}}, ["price"]),
        (TABLE.assign(ds=pd.date_range("1971-06-01", periods=110)), {}, ["price"]),
    ],
)
def test_nothing_new_or_nothing_comparable_gives_no_score(frame, data, regressors):
    by = spec({"where": {"region": ["north"]}} | data, regressors=regressors)
    assert scored(frame, by=by) is None


def test_a_vars_targets_count_alike_whatever_their_units():
    model, later = economy.reference(), economy.TABLE[200:]
    count, own, naive, coverage = np.transpose(
        [by_hand(model, economy.PAST, later, 4, t, future=economy.FUTURE) for t in economy.TARGETS]
    )
    ratio = np.exp(np.log(own / naive).mean())
    expected = count.sum(), own.mean(), own.mean() / ratio, coverage.mean()
    assert_agrees(scored(economy.TABLE, model), expected)


def test_a_fleet_is_scored_on_the_answer_that_it_serves_and_not_on_newcomers():
    rng, rise = np.random.default_rng(3), 0.03 * np.maximum(np.arange(28) - 14, 0)
    y = 100 * np.exp(rise + rng.normal(0, 0.25, (61, 28)))
    frame = pd.concat(table(values, "QS", unique_id=n) for n, values in enumerate(y))
    known, later = (frame.query(f"unique_id < 60 and index {side} 24") for side in ("<", ">="))
    model = fitted(known)
    assert model.population.index
    assert_agrees(scored(frame, model), by_hand(model, known, later, 4, keys=["unique_id"]))


def counts(members, length):
    y = np.random.default_rng(0).poisson(0.3, (members, length)) * 1.0
    return pd.concat(table(values, "D", unique_id=n) for n, values in enumerate(y))


def test_counts_are_scored_too():
    frame = counts(3, 90)
    known, later = frame[frame.index < 70], frame[frame.index >= 70]
    model = fitted(known)
    assert all(entry.rate is not None for entry in model.roster)
    assert_agrees(scored(frame, model), by_hand(model, known, later, 7, keys=["unique_id"]))


def test_a_large_fleet_and_a_long_gap_cost_a_bounded_sample(monkeypatch):
    frame, asked, answer = counts(210, 1_200), [], Model.answer
    model = fitted(frame[frame.index < 70])
    assert scored(frame[frame.index < 72], model).observations == 200 * 2

    def briefly(self, request):
        asked.append(request.horizon)
        if len(asked) > 1:
            raise InputError("One is enough to see the horizon.")
        return answer(self, request)

    monkeypatch.setattr(Model, "answer", briefly)
    assert scored(frame, model).periods == 1_000
    assert asked == [1_000] * 20
