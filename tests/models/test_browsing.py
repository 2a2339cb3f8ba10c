"""A model's outline, series and histories, against the table that it was fitted to."""

import numpy as np
import pandas as pd
import pytest

from posterity_models import NotFoundError
from posterity_models.browsing import HistoryRequest, SeriesQuery, history, outline, search
from tests.models.examples import fitted, priced
from tests.var.economy import PAST, TARGETS, reference

SPARES = pd.DataFrame(
    [
        {"depot": depot, "part": part, "ds": week, "y": (week + part) % 4 // 3 * week}
        for depot in ("Oslo", "Turku")
        for part in range(1, 251)
        for week in range(1, 21 if part > 1 else 16)
    ]
)


@pytest.fixture(scope="module")
def spares():
    return fitted(SPARES, {"series": ["depot", "part"]})


def test_an_outline_stays_small(spares):
    found = outline(spares)
    assert (found.series, found.key_columns, found.recent[-2:]) == (
        500,
        ["depot", "part"],
        [19, 20],
    )
    depot, part = found.factors
    assert (depot.levels, part.count, len(part.levels)) == (["Oslo", "Turku"], 250, 200)
    assert found.terms == []


def test_a_search_puts_whole_levels_first_and_pages_cover_it(spares):
    pages = [search(spares, SeriesQuery(search="25 turk", offset=n, limit=3)) for n in (0, 3, 6)]
    found = [(one["depot"], one["part"]) for page in pages for one in page.series]
    assert found[0] == ("Turku", 25)
    assert sorted(found) == [("Turku", part) for part in (25, 125, 225, 250)]
    assert {page.matches for page in pages} == {4}


def test_a_series_that_ends_early_is_forecast_from_the_fleets_origin(spares):
    found = history(spares, HistoryRequest(series={"depot": "Oslo", "part": 1}, horizon=2))
    rows = SPARES.query("depot == 'Oslo' and part == 1")
    assert (found.time, found.observed["y"]) == (rows["ds"].tolist(), rows["y"].tolist())
    assert found.ahead == [21, 22]
    with pytest.raises(NotFoundError, match="nearest"):
        history(spares, HistoryRequest(series={"depot": "Olso", "part": 1}))


def test_holes_are_null_and_a_regressor_keeps_its_last_known_value():
    table = priced()
    table.loc[93, "y"] = table.loc[95, "price"] = np.nan
    found = history(fitted(table, regressors=["price"]), HistoryRequest(periods=3, horizon=1))
    assert found.time + found.ahead == ["2022-10-01", "2022-11-01", "2022-12-01", "2023-01-01"]
    assert found.observed == {"y": [None, *table["y"][94:]]}
    assert found.regressors == {"price": table["price"][94]}


def test_each_target_of_a_var_has_its_own_history():
    assert outline(reference()).targets == TARGETS
    found = history(reference(), HistoryRequest(periods=5))
    assert found.observed == PAST[TARGETS][-5:].to_dict("list")
