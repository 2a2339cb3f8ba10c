"""Joining a request's keys and rows to a fitted table."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from posterity_models import InputError
from posterity_models.tables import Schema, read_table, select
from tests.tables.reading import read, spec_of, timed

TABLE = "store,sku,ds,y,price,deal\n2,007,2020-03-01,1,2,0\n2,007,2020-06-01,1,2,0\n"
DATA = {"series": ["store", "sku"], "exclude": [["2021 Q1", "2021 Q1"]]}
KEY = {"store": 2, "sku": "007"}
PANEL = read(TABLE, ["price", "deal"], **DATA)
SCHEMA = Schema.model_validate_json(PANEL.schema.model_dump_json())
NEXT = PANEL.series[0].start + 2


def test_keys_match_as_typed():
    for store in (2, 2.0, "2", np.int64(2)):
        assert SCHEMA.key({"sku": "007", "Store": store}, "series[0]") == ("2", "007")
    assert SCHEMA.key({"store": 2, "sku": 7}, "series[0]") == ("2", "7")
    assert SCHEMA.key_record(("2", "7")) == {"store": 2, "sku": "7"}
    with pytest.raises(InputError, match=r"series\[1\] lacks 'sku'"):
        SCHEMA.key({"store": 2}, "series[1]")


@pytest.mark.parametrize(
    "time",
    [
        *("2020-07-01", "2020-09-01", "2020-09-30", "2020 Q3", "Sep 2020", "30/09/2020"),
        *("2020-07-01T00:00:00Z", pd.Timestamp("2020-07-01"), pd.Period("2020Q3")),
    ],
    ids=str,
)
def test_any_spelling_of_a_quarter_is_the_same_period(time):
    assert SCHEMA.rows([{**KEY, "ds": time}], "future")["2", "007"].steps == NEXT


def test_rows_are_joined_by_name_key_and_time():
    records = [
        {"deal": True, "price": 4, "ds": "2020-10-01", **KEY},
        {**KEY, "store": 3, "ds": "2020-10-01", "price": None},
        {**KEY, "ds": "2020-07-01", "Price": "1,234.5"},
    ]
    rows = SCHEMA.rows(records, "future")
    assert list(rows["2", "007"].steps) == [NEXT, NEXT + 1]
    assert_array_equal(rows["2", "007"].regressors, [[1234.5, np.nan], [4, 1]])
    assert_array_equal(rows["3", "007"].target, [np.nan])
    assert "Price" in records[2]


def test_excluded_windows_apply_to_history():
    records = [{**KEY, "ds": time, "y": 5} for time in ("2020-12-01", "2021-03-01")]
    assert_array_equal(SCHEMA.rows(records, "history")["2", "007"].target, [5, np.nan])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"ds": "2020 Q3"},
            r"history\[0\] and history\[1\] both hold store 2, sku 007, ds 2020-09",
        ),
        ({"ds": "2020-10-17"}, r"history\[1\]: '2020-10-17' is off the model's grid"),
        ({"ds": "2021"}, r"history\[1\]: '2021' is longer than a period"),
        ({"ds": 7}, r"history\[1\]"),
        ({"ds": None}, r"history\[1\]: it is blank"),
        ({"ds": ["2020-10-01"]}, r"history\[1\]"),
        ({"prize": 1}, r"history\[1\] has the field 'prize'"),
        ({"y": "many"}, r"history\[1\]: 'many' is not a number"),
        ({"y": [1]}, r"history\[1\]: '\[1\]' is not a number"),
        ({"y": 10**400}, r"history\[1\] is infinite"),
        ({"sku": None}, r"history\[1\] lacks 'sku'"),
    ],
)
def test_a_row_that_matches_nothing_is_named(change, message):
    first = {**KEY, "ds": "2020-07-01", "y": 1}
    with pytest.raises(InputError, match=message):
        SCHEMA.rows([first, {**first, "ds": "2020-10-01", **change}], "history")


def test_integer_time():
    schema = timed([1, 2]).schema
    for time in (2020, 2020.0, "2020"):
        assert schema.rows([{"ds": time}], "future")[()].steps == 2020
    with pytest.raises(InputError, match="not an integer"):
        schema.rows([{"ds": "2020-01-01"}], "future")


def test_requests_follow_the_tables_order_of_day_and_month():
    schema = timed(["30/01/2020", "31/01/2020"]).schema
    steps = schema.rows([{"ds": "01/02/2020"}], "future")[()].steps
    assert schema.calendar.labels(steps) == ["2020-02-01"]


def test_offsets_in_requests():
    hours = ["2020-01-01T00:00Z", "2020-01-01T01:00Z"]
    schema = timed(hours, timezone="Asia/Tokyo").schema
    steps = schema.rows([{"ds": "2020-01-01T11:00+09:00"}], "future")[()].steps
    assert schema.calendar.labels(steps) == ["2020-01-01T02:00:00+00:00"]
    with pytest.raises(InputError, match="add its UTC offset"):
        schema.rows([{"ds": "2020-01-01T11:00"}], "future")
    with pytest.raises(InputError, match="has a UTC offset"):
        timed([hour[:-1] for hour in hours]).schema.rows([{"ds": hours[0]}], "future")


def test_a_future_file_reaches_the_model_through_json():
    spec = spec_of(["price", "deal"], **DATA)
    text = "Plan\nDeal;Note;SKU;Store;DS;Price\nTRUE;x;007;2;2020 Q3;1,234\n;y;007;2;2020 Q4;2\n"
    frame = read_table(text.encode(), spec.data)
    for records in (
        json.loads(json.dumps(select(frame, spec), allow_nan=False)),
        json.loads(json.dumps(frame.drop(columns="Note").to_dict("records"))),
    ):
        rows = SCHEMA.rows(records, "future")["2", "007"]
        assert_array_equal(rows.regressors, [[1.234, 1], [2, np.nan]])


def test_a_wide_model_takes_wide_or_long_files():
    spec = spec_of(layout="wide")
    for text in (b"ds,007\n3,5\n", b"unique_id,ds,y\n007,3,5\n"):
        assert select(read_table(text, spec.data), spec) == [
            {"ds": "3", "unique_id": "007", "y": 5}
        ]
