"""Spellings of time, and the grid that is inferred from them."""

import numpy as np
import pandas as pd
import pytest

from posterity_models import InputError
from tests.tables.reading import ahead, labels, read, timed

MONTHS = ["2019-12-01", "2020-01-01", "2020-02-01"]
QUARTERS = ["2019-10-01", "2020-01-01", "2020-04-01"]
DAYS = ["2020-01-12", "2020-01-13", "2020-01-14"]
HOURS = ["2020-01-13T11:00:00", "2020-01-13T12:00:00", "2020-01-13T13:00:00"]


def spelled(times, form):
    return list(pd.DatetimeIndex(times).strftime(form))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        *[
            (spelled(MONTHS, form), MONTHS)
            for form in (
                *("%Y-%m", "%YM%m", "%b %Y", "%B %Y", "%Y%b", "%Y %b", "%b-%y", "%m/%Y", "%Y%m"),
                *("%Y.%m", "%m.%Y", "%m/%d/%Y", "%d/%m/%Y"),
            )
        ],
        *[
            (spelled(DAYS, form), DAYS)
            for form in (
                *("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y", "%Y%m%d"),
                *("%A, %B %d, %Y", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z"),
            )
        ],
        *[
            (spelled(HOURS, form), HOURS)
            for form in ("%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %I:%M %p", "%Y%m%d%H")
        ],
        (["2019 Q4", "2020Q1", "Q2 2020"], QUARTERS),
        ([2019.75, 2020.0, 2020.25], QUARTERS),
        (pd.period_range("2019Q4", periods=3, freq="Q"), QUARTERS),
        (pd.DatetimeIndex(DAYS).date, DAYS),
        (pd.DatetimeIndex(DAYS).as_unit("s"), DAYS),
        (pd.Categorical(DAYS), DAYS),
        ([43842, 43843, 43844], DAYS),
        ([1578787200, 1578873600, 1578960000], DAYS),
        ([1578787200000, 1578873600000, 1578960000000], DAYS),
        (["2019-H2", "2020-H1"], ["2019-07-01", "2020-01-01"]),
        (["2020-W53", "2021-W01"], ["2020-12-28", "2021-01-04"]),
        ([202053, 202101], ["2020-12-28", "2021-01-04"]),
        (["2010-11", "2011-12"], ["2010-01-01", "2011-01-01"]),
        ([1700, 1701], ["1700-01-01", "1701-01-01"]),
        (["12/31/68", "1/1/69"], ["1968-12-31", "1969-01-01"]),
        (["01.02.2020", "02.02.2020"], ["2020-02-01", "2020-02-02"]),
        (["40", "41.0", "42"], [40, 41, 42]),
        ([-5, 0, 5], [-5, 0, 5]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_spellings(cells, expected):
    assert labels(timed(cells)) == expected


def test_the_spec_or_the_header_keeps_integers_that_look_like_dates():
    assert labels(timed([2001, 2002], date_format="integer")) == [2001, 2002]
    assert labels(read("week,y\n2001,1\n2002,1", time="week")) == [2001, 2002]
    assert "as years" in timed([2001, 2002]).notes[0]


def test_day_or_month_first_is_never_guessed():
    cells = ["01/02/2020", "01/03/2020", "01/04/2020"]
    with pytest.raises(InputError, match=r"'01/02/2020'.*data\.date_format"):
        timed(cells)
    assert ahead(timed(cells, date_format="%d/%m/%Y"), 1) == ["2020-05-01"]
    assert ahead(timed(cells, date_format="%m/%d/%Y"), 1) == ["2020-01-05"]


def test_an_unusual_spelling_takes_a_format():
    panel = read("ds,y\nFY2019,1\nFY2020,2\nSum,3", date_format="FY%Y")
    assert labels(panel) == ["2019-01-01", "2020-01-01"]


def test_two_frequencies_in_one_column():
    cells = ["2019", "2020", "2019 Q4", "2020 Q1"]
    with pytest.raises(InputError, match=r"'2019' .*'2019 Q4'.*data\.frequency"):
        timed(cells)
    assert list(timed(cells, frequency="Q").series[0].target) == [2, 3]
    assert list(timed(cells, frequency="A").series[0].target) == [0, 1]


@pytest.mark.parametrize(
    ("slow", "count", "fast"), [("MS", 8, "D"), ("QS", 9, "MS"), ("YS", 5, "QS"), ("D", 6, "h")]
)
def test_a_short_stretch_of_a_slower_frequency(slow, count, fast):
    early = pd.date_range("2018-01-01", periods=count + 1, freq=slow)
    late = pd.date_range(early[-1], periods=30, freq=fast)
    after = pd.date_range(late[-1], periods=count + 1, freq=slow)
    for times in (early.union(late), late.union(after)):
        with pytest.raises(InputError, match=r"mixes frequencies.*data\.start"):
            timed(times)
    assert len(labels(timed(early.union(late), start=str(late[0].date())))) == 30


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.9])
def test_holes_are_no_second_frequency(share):
    days, rng = pd.date_range("2020-01-01", periods=200), np.random.default_rng(0)
    for _ in range(25):
        assert timed(days[rng.random(200) < share]).schema.calendar.frequency == "daily"


@pytest.mark.parametrize(
    ("made", "asked"),
    [
        *[("MS", "M"), ("ME", "MS"), ("BME", "BM"), ("BMS", "monthly"), ("W-MON", "W")],
        *[("QS-DEC", "Q"), ("QE", "QS"), ("YE-JUN", "A"), ("2W-FRI", "2W"), ("28D", "4W")],
        *[("B", "B"), ("D", "D"), ("h", "H"), ("15min", "15T"), ("500ms", "500ms")],
    ],
)
def test_forecast_dates_keep_the_anchor(made, asked):
    times = pd.date_range("2019-03-01", periods=30, freq=made)
    for frequency in ("auto", asked):
        panel = timed(times[:24], frequency=frequency)
        assert list(panel.schema.calendar.times(panel.series[0].start + np.arange(30))) == list(
            times
        )
        assert panel.notes == ()


def test_blank_weekends_are_skipped_unless_days_are_asked_for():
    days = pd.date_range("2024-01-01", "2024-01-12")
    frame = pd.DataFrame({"ds": days, "y": np.where(days.day_of_week < 5, 1.0, np.nan)})
    assert ahead(read(frame)) == ["2024-01-15", "2024-01-16"]
    assert ahead(read(frame, frequency="D")) == ["2024-01-13", "2024-01-14"]


def test_a_shop_that_closes_on_sundays():
    panel = timed(pd.bdate_range("2024-01-01", "2024-01-27", freq="C", weekmask="1111110"))
    assert ahead(panel, 1) == ["2024-01-29"]
    assert panel.schema.calendar.period("week") == 6


def test_last_trading_days_are_months():
    panel = timed(["2024-01-31", "2024-02-29", "2024-03-28", "2024-04-30", "2024-05-31"])
    assert ahead(panel, 1) == ["2024-06-28"]
    assert list(panel.series[0].target) == [0, 1, 2, 3, 4]


def test_a_stray_time_is_refused_until_the_frequency_is_given():
    weeks = spelled(pd.date_range("2024-01-05", periods=20, freq="W-FRI"), "%Y-%m-%d")
    weeks[12] = "2024-03-28"
    with pytest.raises(InputError, match=r"row 12: '2024-03-28' is off .*weekly.*data\.frequency"):
        timed(weeks)
    assert list(timed(weeks, frequency="W").series[0].target) == list(range(20))


def test_jittered_readings_need_a_frequency():
    hours = pd.date_range("2024-01-01", periods=8, freq="h")
    times = hours + pd.to_timedelta([1, -2, 0, 5, 3, -1, 2, 4], "s")
    with pytest.raises(InputError, match="not evenly spaced"):
        timed(times)
    assert labels(timed(times, frequency="h")) == labels(timed(hours))


def test_rare_sales_are_daily():
    assert ahead(timed(["2020-01-01", "2020-01-09", "2020-02-20"], gaps="zero"), 1) == [
        "2020-02-21"
    ]


def test_one_point_says_what_it_assumed():
    assert ahead(timed(["2020 Q2"]), 1) == ["2020-07-01"]
    assert "assumed monthly" in timed(["2020-03-01"]).notes[0]
    assert "assumed daily" in timed(["2020-03-05"]).notes[0]


@pytest.mark.parametrize(
    ("cells", "data", "message"),
    [
        (["2020-12-01", "2020-13-01"], {}, "row 1: '2020-13-01' is not a date"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], {}, "row 2: '01/15/2020'"),
        (["Jan-20", "Jan-21", "Jan-22"], {}, "a day with no year"),
        (["20-01-29", "20-01-30", "20-01-31", "20-02-01"], {}, "year first or last"),
        (["20/11/01", "20/12/01", "21/01/01", "21/02/01"], {}, "data.date_format"),
        (["Jan 2020", "Feb 2020", "Mär 2020"], {}, "row 2: 'Mär 2020'"),
        (
            [
                *pd.date_range("2019-01-01", periods=12, freq="MS"),
                *pd.date_range("2020", periods=30),
            ],
            {},
            r"mixes frequencies.*data\.start",
        ),
        (["1.5", "2.5"], {}, "row 0"),
        (DAYS, {"date_format": "%Y-%d-%m"}, "does not fit the date format"),
        (DAYS, {"frequency": "M"}, "data.frequency does not"),
        (DAYS, {"frequency": "B"}, "off the table's grid"),
        (["2020 Q1", "2020 Q2"], {"frequency": "M"}, "holds longer periods"),
        (["1970-01-01 00:00:00", "1970-01-01 00:00:01", "2020-01-01 00:00:00"], {}, "spread over"),
        ([*DAYS, "2202-01-15"], {}, "none between 2020-01-14 and 2202-01-15"),
        (["2020-01-01 10:00Z", "2020-01-01 11:00"], {}, "with and without a UTC offset"),
    ],
)
def test_refusals_name_the_cause(cells, data, message):
    with pytest.raises(InputError, match=message):
        timed(cells, **data)
