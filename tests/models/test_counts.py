"""The model for mostly-zero counts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import nbinom

from posterity_models import InputError, Model
from posterity_models.fitting import check
from tests.models.examples import fitted, spec, table

TRUTH = nbinom(0.4, 0.4 / (0.4 + 1.0))
SALES = TRUTH.rvs(300, random_state=0)


def test_forecasts_are_whole_and_follow_the_true_distribution(tmp_path):
    fitted(table(SALES, "D")).save(tmp_path)
    forecast = Model.load(tmp_path).forecast(3, exceeds=[0, 2], paths=20)
    whole = forecast.filter(regex=r"^(0\.|path)")
    assert (whole == whole.round()).all(axis=None)
    # The posterior rests on about 33 recent observations.
    for threshold in (0, 2):
        chance = TRUTH.sf(threshold)
        error = 2 * np.sqrt(chance * (1 - chance) / 33)
        assert forecast[f"P(>{threshold})"].to_numpy() == pytest.approx(chance, abs=error)


def test_a_launch_is_followed_by_a_fit_and_by_history():
    frame = table([0] * 60 + [40, 300, 430, 450, 480, 440, 470, 460, 490, 450])
    for forecast in (fitted(frame).forecast(1), fitted(frame[:60]).forecast(1, history=frame[60:])):
        assert forecast["0.5"][0] == pytest.approx(460, rel=0.15)


def test_a_new_member_among_counts_gets_counts():
    frame = pd.concat(table(np.roll(SALES, n)[:60]).assign(unique_id=n) for n in range(0, 90, 15))
    forecast = fitted(frame).forecast(1, new_members=[{"unique_id": 99}])
    assert forecast["0.1"][0] == 0 and forecast["0.9"][0] in (2, 3, 4)


@pytest.mark.parametrize(
    ("y", "options", "model"),
    [
        (SALES, {}, "counts"),
        (SALES, {"counts": "never"}, "regression"),
        (SALES, {"holidays": "US"}, "regression"),
        (SALES / 2, {}, "regression"),
        (SALES + 1, {}, "regression"),
        (SALES + 1, {"counts": "always"}, "counts"),
    ],
)
def test_auto_takes_it_for_mostly_zero_counts_alone(y, options, model):
    assert check(spec(**options), table(y, "D")).members[0].model == model


def test_it_refuses_fractions():
    with pytest.raises(InputError, match="whole numbers"):
        check(spec(counts="always"), table(SALES / 2))
