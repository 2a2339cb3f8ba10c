"""Where a backtest cuts a table, and what it hands to each fit and request."""

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError, Spec
from posterity_models.evaluation import past
from posterity_models.evaluation.plan import Cut, Plan, schedule
from posterity_models.tables import read_panel
from tests.jobs import shops
from tests.tables.reading import spec_of

SPEC = Spec.model_validate(shops.spec("shops"))


def laid(frame=None, **plan):
    frame = shops.table() if frame is None else frame
    return schedule(Plan(**plan), SPEC, read_panel(frame, SPEC, shops.STORES))


def test_origins_roll_up_to_one_horizon_before_the_end():
    assert [cut.origin for cut in laid(horizon=4).cuts] == [18, 22, 26]
    assert [cut.origin for cut in laid(horizon=4, origins=2, step=1).cuts] == [25, 26]


def test_a_series_is_fitted_once_begun_and_scored_while_it_lasts():
    frame = shops.table().query("shop == 1 or shop == 2 and week > 22 or shop == 3 and week <= 26")
    assert laid(frame, horizon=4, origins=2).cuts == [
        Cut(22, [0, 2], [0, 2]),
        Cut(26, [0, 1, 2], [0, 1]),
    ]


def test_folds_deal_out_series_or_whole_levels():
    frame = shops.table().query("shop <= 5")
    assert [cut.scored for cut in laid(frame, folds=3).cuts] == [[0, 3], [1, 4], [2]]
    assert laid(frame, folds=2, fold_by="region").cuts[0] == Cut(29, [1, 3], [0, 2, 4])


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"horizon": 10}, "has 30 periods, and the backtest holds back 30"),
        ({"folds": 3, "fold_by": "region"}, "more than the table's 2 levels of 'region'"),
        ({"total_by": "area"}, "'area' is no factor"),
    ],
)
def test_a_plan_that_the_table_cannot_serve_is_refused(plan, message):
    with pytest.raises(InputError, match=message):
        laid(**plan)


@pytest.mark.parametrize(
    ("times", "data", "season"),
    [
        (range(1990, 2030), {"date_format": "integer"}, 1),
        (range(1990, 2030), {}, 1),
        (pd.period_range("1998Q1", periods=40, freq="Q").astype(str), {}, 4),
        (pd.date_range("2020-01-31", periods=40, freq="BME"), {}, 12),
        (pd.bdate_range("2020-01-01", periods=40).strftime("%d/%m/%Y"), {}, 5),
        (pd.date_range("2024-03-30", periods=40, freq="h", tz="UTC"), {"timezone": "CET"}, 24),
        (pd.date_range("2024-03-30", periods=40, freq="h", tz="+05:30"), {}, 24),
    ],
)
def test_the_table_of_a_fit_reads_back_as_the_panel_up_to_the_origin(times, data, season):
    spec = spec_of(["x"], gaps="zero", **data)
    frame = pd.DataFrame({"ds": times, "y": np.arange(40.0), "x": 1.0}).drop(index=17)
    panel = read_panel(frame, spec)
    known = past.until(panel.series[0], panel.series[0].start + 30)
    again = read_panel(past.table(panel.schema, [known]), past.spec_for_tables(spec, panel.schema))
    assert again.schema.calendar == panel.schema.calendar
    assert again.series[0].start == known.start
    assert again.series[0].target.tolist() == [n * (n != 17) for n in range(31)]
    (rows,) = again.schema.rows(
        past.rows(panel.schema, [past.latest(known, 2)]), "history"
    ).values()
    assert (rows.steps - known.start).tolist() == rows.target.tolist() == [29, 30]
    assert schedule(Plan(), spec, panel).season == season


def test_only_regressors_that_must_be_given_are_realised():
    spec = spec_of({"a": {}, "b": {"future": "last"}})
    frame = pd.DataFrame({"ds": [1, 2, 4], "y": 1, "a": [5, 6, 8], "b": 9})
    future = past.realised(read_panel(frame, spec).series[0], 3, 5, spec)
    assert future.regressors[:, 0].tolist() == [6, 8, 8]
    assert np.isnan(future.regressors[:, 1]).all()
    assert np.isnan(future.target).all()
