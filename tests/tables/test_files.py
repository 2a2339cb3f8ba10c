"""Files as people save them give the clean file's panel, or a message that names the cause."""

import gzip
import io
import json
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from posterity_models import InputError
from posterity_models.tables import read_table
from tests.tables.reading import labels, read

CLEAN = "unique_id,ds,y\nÅland,2020-01-01,1234.5\nÅland,2020-02-01,\nÅland,2020-03-01,-2\n"
FRAME = pd.DataFrame(
    {
        "unique_id": "Åland",
        "ds": pd.date_range("2020-01-01", periods=3, freq="MS"),
        "y": [1234.5, np.nan, -2],
    }
)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def sheet_of(frame):
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), None).values.tolist()]


def test_the_clean_file():
    panel = read(CLEAN)
    assert panel.series[0].key == ("Åland",)
    assert labels(panel) == ["2020-01-01", "2020-02-01", "2020-03-01"]
    assert_array_equal(panel.series[0].target, [1234.5, np.nan, -2])


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("Å", "A\u030a"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "padding": CLEAN.replace(",", " , ").replace("Åland ,", "Åland\xa0,", 1),
    "headers": CLEAN.replace("unique_id,ds,y", "Unique ID, DS ,Y"),
    "titles": "Sales, monthly\nAs of,2024-05-06\ny\n\n" + CLEAN,
    "footers": CLEAN + "\nTotal,,1232.5\nSource: our till, 2020 edition\n3 rows\n",
    "units row": CLEAN.replace("y\n", "y\ntext,month,EUR\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("5\n", "5\nunique_id,ds,y\n"),
    "newest first": FRAME[::-1].to_csv(),
    "unused column": FRAME.assign(note=["a, b", "1,5", 'say "x"\ny']).to_csv(index=False),
    "Parquet": FRAME.to_parquet(),
    "Parquet with an index": FRAME.set_index(["unique_id", "ds"]).to_parquet(),
    "JSON Lines": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "JSON array": FRAME.to_json(orient="records", date_format="iso", indent=1),
    "xlsx": workbook(Notes=[["Read me"]], Data=[["Sales"], [], *sheet_of(FRAME)]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_as_the_clean_one(form):
    assert read(SAVED[form]).digest() == read(CLEAN).digest()


@pytest.mark.parametrize(
    "footer",
    [
        *("\nExported on\n2021-03-15\n", "Total,9\n2021-03-01\n", "2021-07-03 10:00,\n"),
        *("2021-03-15\n", "2021-03-31,\n", "2020-12-15\n", "2021-07-03T10:00Z\n"),
    ],
)
@pytest.mark.parametrize("data", [{}, {"frequency": "M"}, {"layout": "wide"}, {"series": "shop"}])
def test_a_dated_footer_is_no_row(footer, data):
    key = ",7" if "series" in data else ""
    text = f"ds,y{key and ',shop'}\n" + "".join(f"2020-{m:02}-01,{m}{key}\n" for m in range(1, 13))
    panel = read(text + footer, **data)
    assert panel.digest() == read(text, **data).digest()
    assert "Ignored" in panel.notes[0]


def test_a_dated_footer_below_periods():
    assert labels(read("ds,y\n2020 Q3,1\n2020 Q4,2\n2021-04-01,\n"))[-1] == "2020-10-01"


def test_blank_periods_at_the_end_stay():
    panel = read("ds,y\n2020-01-01,1\n2020-02-01,2\n2020-03-01,\nExported on\n2020-06-01\n")
    assert_array_equal(panel.series[0].target, [1, 2, np.nan])


def column(*cells, separator="\t", **data):
    rows = (f'{at}{separator}"{cell}"' for at, cell in enumerate(cells))
    return read(f"ds{separator}y\n" + "\n".join(rows), **data).series[0].target


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(mark, np.nan) for mark in ("", ".", "..", "…", "-", "NA", "n/a", "#N/A", "NULL", ":")],
        *{"TRUE": 1, "false": 0, "1e-9": 1e-9, "1,5E+3": 1500, "−3": -3, "(3.5)": -3.5}.items(),
        *{"3-": -3, "$1,234.50": 1234.5, "1 234,5 €": 1234.5, "1'234.5": 1234.5}.items(),
        *{"1.234.567": 1234567, "12,34,567": 1234567, "0,123": 0.123, "5.3%": 0.053}.items(),
        *{"1\u202f234": 1234, "１２.５": 12.5, "0.30000000000000004": 0.1 + 0.2}.items(),
    ],
)
def test_numbers_as_people_write_them(cell, value):
    assert_array_equal(column("7", cell, "8"), [7, value, 8])


def test_the_file_settles_a_doubtful_mark():
    assert column("1,234", separator=",") == 1234
    assert column("1,234", separator=";") == 1.234
    assert column("1.234", separator=",") == 1.234
    assert list(column("1,234", "2,5")) == [1.234, 2.5]
    assert read("ds;y;x\n1;1.234;0,5\n").series[0].target == 1234
    assert read("ds;y;x\n1;1.234;0.5\n").series[0].target == 1.234


@pytest.mark.parametrize(
    ("cells", "separator", "mark", "last"),
    [
        (["1,234"], "\t", ",", 1.234),
        (["1,234"], "\t", ".", 1234),
        (["1.234"], ";", ",", 1234),
        (["470", "1,295"], ";", ".", 1295),
        (["980", "995", "1.010"], "\t", ",", 1010),
    ],
)
def test_an_ambiguous_mark_is_refused_until_the_spec_gives_it(cells, separator, mark, last):
    with pytest.raises(InputError, match=rf"'y', row {len(cells) + 1}: .*data\.decimal"):
        column(*cells, separator=separator)
    assert column(*cells, separator=separator, decimal=mark)[-1] == last


@pytest.mark.parametrize(
    ("separator", "cell", "value"),
    [("\t", "3.590", 3.59), (",", "3.590", 3.59), (";", "3,590", 3.59), (",", "3,590", 3590)],
)
def test_a_guessed_mark_is_noted_for_the_columns_in_use(separator, cell, value):
    text = f'ds|y|x\n1|"{cell}"|7\n'.replace("|", separator)
    for panel in (read(text), read(text, layout="wide"), read(text, ["y"], target="x")):
        assert "decimal mark of 'y';" in panel.notes[0]
        assert "data.decimal" in panel.notes[0]
    assert read(text).series[0].target == value
    assert read(text, target="x").notes == read(text, decimal=".").notes == ()
    assert read(text.replace("7", "0.5")).notes == ()


def test_thousands_beside_hundreds():
    assert list(column("470", "1,295", separator=",")) == [470, 1295]
    assert list(read("ds;y;unused\n1;5;470\n2;6;1,295\n").series[0].target) == [5, 6]


def test_keys_survive_with_or_without_a_spec():
    keys = ["007", "1.10", "7", "NA", "a/b", "null"]
    text = "shop,ds,y\n" + "".join(f"{key},1,2\n" for key in keys)
    lines = "\n".join(json.dumps({"shop": key, "ds": 1, "y": 2}) for key in keys)
    for content in (text, lines):
        assert list(read_table(content.encode())["shop"]) == keys
        assert [series.key[0] for series in read(content, series="shop").series] == keys


def test_a_central_bank_export():
    days = pd.date_range("2021-01-04", periods=14)
    rows = (
        f"{day:%Y-%m-%d};{'.;Kein Wert' if day.weekday() > 4 else f'1,{day.day:04};'}\n"
        for day in days
    )
    text = '\ufeff"";USD;USD_FLAGS\n"";Kurs, täglich;\nDezimalstellen;4;\n' + "".join(rows)
    for target in ("USD", 2):
        panel = read(text, time=1, target=target)
        assert panel.schema.calendar.frequency == "weekdays"
        assert list(panel.series[0].target[4:6]) == [1.0008, 1.0011]
        assert "'Dezimalstellen'" in panel.notes[0]


def test_columns_by_position():
    assert list(read("1,5\n2,6\n", time=1, target=2).series[0].target) == [5, 6]
    assert list(read("ds,a,2\n1,5,8\n2,6,9\n", target=2).series[0].target) == [8, 9]
    assert list(read("ds,y,y\n1,5,8\n2,6,9\n", target=3).series[0].target) == [8, 9]


def test_sheets():
    rows = [["ds", "y"], [datetime(2020, 1, 31), 1.234], [43890, "2,5"]]
    book = workbook(North=rows, South=[["ds", "y"], [1, 9]])
    with pytest.raises(InputError, match=r"'North', 'South'.*data\.sheet"):
        read(book)
    with pytest.raises(InputError, match="no 'East' among"):
        read(book, sheet="East")
    assert read(book, sheet=3).series[0].target == 9
    panel = read(book, sheet="north")
    assert labels(panel) == ["2020-01-31", "2020-02-29"]
    assert list(panel.series[0].target) == [1.234, 2.5]


def test_a_wide_sheet_with_a_staggered_header():
    rows = [["Prices"], [None, "Oil", "Gas"], [None, None, None, "Tea"], ["1960M01", 1, "…", 3]]
    panel = read(workbook(Data=[*rows, ["1960M02", 4, 5, 6]]), time=1, layout="wide")
    found = {series.key[0]: list(series.target) for series in panel.series}
    assert found == {"Gas": [5], "Oil": [1, 4], "Tea": [3, 6]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        ("ds,y\n", "no rows"),
        ("ds,y\n1,\n", "no values of 'y'"),
        ("ds,sales\n1,2\n", r"no column 'y' \(data.target\).*'ds', 'sales'"),
        ("ds,y,y\n1,2,3\n", "Columns 2 and 3 are both headed 'y'"),
        ("ds,y\n1,2\n2,about 3\n", "'y', row 3: 'about 3' is not a number"),
        ("ds,y\n1,2\n2,inf\n", "row 3 is infinite"),
        ("ds;y\n1;2,5\n2;3.5\n", "row 3: '3.5' is not a number. Other cells have ','"),
        ("ds,y\n1,900\n2,950\n3,1,234\n", "Row 4 has 3 cells, but the header has 2"),
        ("ds,y,note\n1,900,\n2,1,234,\n3,950,\n", "Row 3 has 4 cells"),
        (gzip.compress(b"ds,y\n1,2\n" * 50, mtime=0), "binary data"),
        ('ds,y\n1,"2\n2,3\n', "quotation mark"),
        ("ds,y\n1,2\n,3\n3,4\n", "row 3: it is blank"),
        ("ds,y\n2020-01-01,2\n2020-01-0x,3\n", "row 3: '2020-01-0x'"),
        ('{"ds": 1, "y": 2}\n{"ds": 2,}\n', "Line 2 is not valid JSON"),
        (FRAME.to_parquet()[:-9], "Parquet file cannot be read"),
        (SAVED["xlsx"][:-99], "no readable workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=14, max_size=20),
    key=st.text("ab07Åé/ ,;\"'", min_size=1, max_size=6).filter(lambda key: key == key.strip()),
    first=st.dates(datetime(1951, 1, 1).date(), datetime(2040, 1, 1).date()),
    spelling=st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%b %d, %Y", "%Y%m%d"]
    ),
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([",.", ".,", " ,"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Report, final\n\n"]),
    random=st.randoms(use_true_random=False),
)
def test_any_way_of_saving_gives_the_same_panel(
    cents, key, first, spelling, separator, marks, ending, encoding, title, random
):
    days = pd.date_range(first, periods=len(cents))
    clean = pd.DataFrame({"unique_id": key, "ds": days, "y": np.array(cents) / 100})
    saved = clean.assign(
        ds=days.strftime(spelling),
        y=[f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in clean["y"]],
    ).iloc[random.sample(range(len(days)), len(days))]
    text = title + saved.to_csv(sep=separator, index=False)
    assert read(text.replace("\n", ending).encode(encoding)).digest() == read(clean).digest()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*',,;\t\n\n"1129-./: Q', "2020", "2020-01-", "NA"]), max_size=25))
def test_any_text_is_read_or_refused(pieces):
    try:
        assert read("ds,y\n" + "".join(pieces)).series
    except InputError as error:
        assert str(error).endswith(".")
