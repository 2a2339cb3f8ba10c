"""An upsert gives the series that the merged table would give."""

import io
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError, Spec
from posterity_models.tables import read_members, read_panel, read_table, write_table
from posterity_models.tables.upserts import upsert_members, upsert_table
from tests.jobs import shops
from tests.tables.reading import labels, read, spec_of


def upserted(stored, *files, regressors=(), **data):
    stored = stored.encode() if isinstance(stored, str) else stored
    for file in files:
        content = file.encode() if isinstance(file, str) else file
        stored = upsert_table(stored, content, spec_of(regressors, **data)).content
    return stored


def values(content, **data):
    return {"/".join(one.key): one.target.tolist() for one in read(content, **data).series}


def workbook(frame):
    frame.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


def dated(frame, form):
    return frame.assign(ds=frame["ds"].dt.strftime(form))


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


SAVES = {
    "csv": csv,
    "german": lambda frame: csv(dated(frame, "%d.%m.%Y"), sep=";", decimal=","),
    "american": lambda frame: csv(dated(frame, "%m/%d/%Y").iloc[::-1, ::-1], sep="\t"),
    "titled": lambda frame: b"Export\n\n" + csv(frame.rename(columns={"ds": "DS"})) + b"Source\n",
    "xlsx": workbook,
    "parquet": lambda frame: write_table(frame.set_index("ds")),
    "json": lambda frame: dated(frame, "%Y%m%d").to_json(orient="records", lines=True).encode(),
}
DAYS = pd.date_range("2024-01-01", periods=20)
FINAL = pd.DataFrame(product(["007", "7"], DAYS), columns=["unique_id", "ds"])
FINAL["y"], FINAL["price"] = np.arange(40) * 1.25, 2.5 + FINAL["ds"].dt.day
EARLIER = FINAL[FINAL["ds"] <= DAYS[16]].assign(y=lambda t: t["y"] + (t["ds"] >= DAYS[14]))
LATEST = FINAL[FINAL["ds"] >= DAYS[14]]


def widened(frame):
    return frame.pivot(index=["ds", "price"], columns="unique_id", values="y").reset_index()


@pytest.mark.parametrize(("first", "second"), list(product(SAVES, repeat=2)))
def test_either_file_may_be_saved_in_any_way(first, second):
    merged = upserted(SAVES[first](EARLIER), SAVES[second](LATEST), regressors=["price"])
    assert read(merged, ["price"]).digest() == read(FINAL, ["price"]).digest()


@pytest.mark.parametrize(("layout", "wide"), list(product(["long", "wide"], [False, True])))
def test_either_file_may_be_wide(layout, wide):
    stored = csv(widened(EARLIER) if layout == "wide" else EARLIER)
    new = csv(widened(LATEST) if wide else LATEST)
    merged = upserted(stored, new, regressors=["price"], layout=layout)
    assert read(merged, ["price"], layout=layout).digest() == read(FINAL, ["price"]).digest()


def test_a_long_upsert_leaves_a_wide_tables_other_series_alone():
    stored = ",ds,a,b\n0,1,10,20\n1,2,11,21\n"
    merged = upserted(stored, "unique_id,ds,y\na,2,12\nb,1,19\nc,3,5\n", layout="wide")
    assert values(merged, layout="wide") == {"a": [10, 12], "b": [19, 21], "c": [5]}


def test_the_padding_of_a_wide_upsert_adds_no_rows():
    merged = upserted("unique_id,ds,y\na,1,1\na,2,2\n", "ds,a,b\n3,3,\n4,4,9\n")
    assert values(merged) == {"a": [1, 2, 3, 4], "b": [9]}


@pytest.mark.parametrize(
    ("stored", "new", "whole", "data"),
    [
        ("1998 Q3|1998 Q4", "1998-12-31|1999-03-31", "1998 Q3|1998 Q4|1999 Q1", {}),
        ("2020-01-31|2020-02-29", "Feb 2020|Mar 2020", "2020-01-31|2020-02-29|2020-03-31", {}),
        ("202011|202012", "2020-12-01|2021-01-01", "202011|202012|202101", {}),
        ("2019|2020", "2020-12-31|2021-12-31", "2019|2020|2021", {}),
        ("2018-19|2019-20", "2019-20|2020-21", "2018-19|2019-20|2020-21", {}),
        ("2020-H1|2020-H2", "2020-07-01|2021-01-01", "2020-H1|2020-H2|2021-H1", {}),
        ("202052|202053", "2020-W53|2021-W01", "202052|202053|202101", {}),
        ("202052|202053", "202053|202101", "202052|202053|202101", {}),
        ("45000|45001", "20230316|20230317", "45000|45001|45002", {}),
        ("1598|1599", "1599|1600", "1598|1599|1600", {}),
        ("31/01/2024|01/02/2024", "01/02/2024|02/02/2024", "2024-01-31|2024-02-01|2024-02-02", {}),
        (
            "2024-01-02|2024-02-02",
            "2024-02-02|2024-03-02",
            "2024-01-02|2024-02-02|2024-03-02",
            {"date_format": "%Y-%d-%m"},
        ),
        (
            "2024-01-05T10:00+01:00|2024-01-05T11:00+01:00",
            "2024-01-05T10:00Z|2024-01-05T11:00Z",
            "2024-01-05T10:00+01:00|2024-01-05T11:00+01:00|2024-01-05T12:00+01:00",
            {},
        ),
        (
            "2024-03-31T00:00+01:00|2024-03-31T01:00+01:00",
            "2024-03-31T01:00+01:00|2024-03-31T03:00+02:00",
            "2024-03-31T00:00+01:00|2024-03-31T01:00+01:00|2024-03-31T03:00+02:00",
            {},
        ),
        (
            "2024-10-27 01:00|2024-10-27 02:00",
            "2024-10-27T00:00Z|2024-10-27T01:00Z",
            "2024-10-27 01:00|2024-10-27 02:00|2024-10-27 02:00",
            {"timezone": "Europe/Berlin"},
        ),
    ],
)
def test_a_period_is_the_same_however_it_is_written(stored, new, whole, data):
    def table(times, *ys):
        return "ds,y\n" + "".join(f"{t},{y}\n" for t, y in zip(times.split("|"), ys, strict=True))

    merged = upserted(table(stored, 1, 9), table(new, 2, 3), **data)
    assert read(merged, **data).digest() == read(table(whole, 1, 2, 3), **data).digest()


def test_rows_between_the_stored_ones_make_the_grid_finer():
    merged = upserted("ds,y\n2024-01-01,1\n2024-01-03,9\n", "ds,y\n2024-01-03,3\n2024-01-02,2\n")
    assert values(merged) == {"": [1, 2, 3]}


def test_the_order_of_day_and_month_is_remembered_through_upserts():
    merged = upserted("ds,y\n30/01/2024,1\n31/01/2024,2", "ds,y\n01/02/2024,3", "ds,y\n3/2/2024,5")
    assert labels(read(merged))[-1] == "2024-02-03"


def test_timestamps_keep_their_zone():
    hours = pd.date_range("2024-04-06 20:00", periods=12, freq="h", tz="Australia/Melbourne")
    frame = pd.DataFrame({"ds": hours, "y": range(12)})
    new = frame[5:].assign(ds=hours[5:].tz_convert("UTC"))
    assert read(upserted(write_table(frame[:7]), csv(new))).digest() == read(frame).digest()


def test_what_an_upsert_leaves_out_or_blank_keeps_its_value():
    stored = "ds,y,price\n1,10,1\n2,11,2\n3,12,3\n"
    sparse = '{"ds": 1, "y": 9}\n{"ds": 3, "price": 3.5}'
    merged = upserted(stored, "ds,price\n1,1.5\n4,4\n", "ds,y\n2,\n", sparse, regressors=["price"])
    assert "Kept 2 stored" in upsert_table(merged, sparse.encode(), spec_of(["price"])).notes[-1]
    (series,) = read(merged, ["price"]).series
    np.testing.assert_array_equal(series.target, [9, 11, 12, np.nan])
    assert series.regressors.ravel().tolist() == [1.5, 2, 3.5, 4]


def test_what_the_spec_ignores_is_there_for_a_later_one():
    stored = "ds;channel;zip;y;cost\n1;web;007;1;1,234\n2;web;007;2;2,5\n1;shop;010;5;3\n"
    new = "ds,channel,zip,y,cost\n1,shop,010,6,4.25\n2,shop,010,7,1\n"
    merged = upserted(stored, new, "ds,y\n2,20\n3,30\n", where={"channel": "web"})
    assert values(merged, series="channel") == {"shop": [6, 7], "web": [1, 20, 30]}
    later = values(merged, series="zip", target="cost", where={"ds": [1, 2]})
    assert later == {"007": [1.234, 2.5], "010": [4.25, 1]}


def test_rows_outside_where_may_repeat_a_period_or_hold_no_number():
    stored = "ds,kind,part,y\n1,all,,3\n2,all,,4\n1,some,a,secret\n1,some,b,2\n"
    new = "ds,kind,part,y\n1,some,b,2\n1,some,c,1.5\n3,all,,5\n"
    merged = upserted(stored, new, where={"kind": "all"})
    rows = read_table(merged).query("kind == 'some'")
    assert rows[["part", "y"]].to_numpy().tolist() == [["a", "secret"], ["b", "2"], ["c", "1.5"]]


def test_a_row_may_move_between_the_values_that_where_keeps():
    data = {"where": {"state": ["early", "final"]}}
    merged = upserted("ds,state,y\n1,final,1\n2,early,2\n", "ds,state,y\n2,final,3\n", **data)
    assert values(merged, **data) == {"": [1, 3]}
    with pytest.raises(InputError, match="needs a column 'state'"):
        upserted(merged, "ds,y\n3,4\n", **data)


def test_a_year_does_not_overwrite_its_first_quarter():
    stored = "ds,y\n2019,100\n2020,200\n2020 Q1,1\n2020 Q2,2\n"
    merged = upserted(stored, "ds,y\n2020,201\n2020 Q2,3\n", frequency="Q")
    assert values(merged, frequency="Q") == {"": [1, 3]}
    assert values(merged, frequency="Y") == {"": [100, 201]}


def test_columns_named_by_position_are_matched_by_header_if_they_have_one():
    data = {"time": "1", "target": "2"}
    merged = upserted("week,units\n1,5\n2,6\n", "units,week\n7,2\n", "3,8\n", **data)
    assert values(merged, **data) == {"": [5, 7, 8]}


def test_freds_codes_outlast_an_upsert():
    stored = "ds,a,b\nTransform:,5,2\n2020-01,1,2\n2020-02,2,3\n"
    merged = upserted(stored, "ds,a,b\n2020-03,3,4\n", target=["a", "b"])
    whole = read(stored + "2020-03,3,4\n", target=["a", "b"])
    assert whole.schema.codes and read(merged, target=["a", "b"]).digest() == whole.digest()


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("unique_id,y\na,1\n", "no column 'ds'"),
        ("ds,y\n2024-03-01,1\n", "no column 'unique_id'"),
        ("unique_id,ds,y\n", "no rows"),
        ("unique_id,ds,why\na,2024-03-01,1\n", "Row 2 .* has no 'y'"),
        ("unique_id,ds,y\na,2024-03-01,1\na,2024-03-31,2\n", "Rows 2 and 3"),
        ("unique_id,ds,y\na,2024-03-01,many\n", "row 2: 'many' is not a number"),
        ("unique_id\tds\ty\na\t2024-03-01\t1,234\n", "data.decimal"),
        ("unique_id;ds;y\na;2024-03-01;1,234\n", "data.decimal"),
        ('unique_id,ds,y\na,2024-03-01,"1,234"\n', "data.decimal"),
        ("unique_id,ds,y\na,03/04/2024,1\n", "data.date_format"),
        ("unique_id,ds,y\na,3,1\n", "row 2: '3' is not a date"),
        ("unique_id,ds,y,y\na,2024-03-01,1,2\n", "both headed 'y'"),
    ],
)
def test_a_bad_upsert_is_refused_with_its_cause(new, cause):
    with pytest.raises(InputError, match=cause):
        upserted("unique_id,ds,y\na,2024-01-01,1\na,2024-02-01,2\n", new)


def test_members_are_added_and_corrected_by_key():
    spec, stores = Spec.model_validate(shops.spec("shops")), shops.STORES
    stored = shops.csv(stores[:-1].assign(AREA=stores["AREA"].mask(stores["SHOP"] == 2, 9)))
    for new in (
        csv(stores[["AREA", "SHOP"]][1:2].rename(columns=str.lower), sep=";", decimal=","),
        workbook(stores[-1:]),
    ):
        stored = upsert_members(stored, new, spec).content
    merged = read_panel(shops.table(), spec, read_members(stored, spec))
    assert merged.digest() == read_panel(shops.table(), spec, stores).digest()
    for new, cause in ((b"region\nx\n", "no column 'SHOP'"), (b"shop,area\n1,1\n1,2", "2 and 3")):
        with pytest.raises(InputError, match=cause):
            upsert_members(stored, new, spec)


def test_a_frame_of_any_types_is_written_without_loss():
    frame = pd.DataFrame(
        {
            "unique_id": [Decimal(2**60 + 1)] * 3,
            "y": [Decimal("1.234"), 980, None],
            0: ["text", 1, [2]],
        },
        pd.period_range("2020Q1", periods=3, freq="Q"),
    )
    panel = read(write_table(frame), decimal=",")
    assert panel.digest() == read(frame).digest()
    assert panel.series[0].key == (str(2**60 + 1),)
