"""Seasons, holidays' days and time zones on the grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from posterity_models import InputError
from posterity_models.tables import Calendar
from posterity_models.tables.calendar import timestamps
from tests.tables.reading import ahead, labels, timed

ZONE = "Europe/Helsinki"


def grid(times, **data):
    panel = timed(times, **data)
    return panel.schema.calendar, panel.series[0].start + np.arange(len(panel.series[0].target))


@pytest.mark.parametrize(
    ("frequency", "periods"),
    [
        ("YS", [None, None, None]),
        ("MS", [None, None, 12]),
        ("W", [None, None, pytest.approx(52.1775)]),
        ("D", [None, 7, 365.2425]),
        ("B", [None, 5, pytest.approx(260.8875)]),
        ("h", [24, 168, pytest.approx(8765.82)]),
    ],
)
def test_steps_per_cycle(frequency, periods):
    calendar, _ = grid(pd.date_range("2024-01-01", periods=12, freq=frequency))
    assert [calendar.period(season) for season in ("day", "week", "year")] == periods


@pytest.mark.parametrize(
    ("frequency", "season", "n"),
    [("ME", "year", 12), ("QE", "year", 4), ("D", "week", 7), ("B", "week", 5), ("h", "day", 24)],
)
def test_phases_are_exact(frequency, season, n):
    calendar, steps = grid(pd.date_range("1962-01-01", periods=3 * n, freq=frequency))
    assert_array_equal(calendar.phase(season, steps), np.arange(3 * n) % n / n)


@pytest.mark.parametrize(
    ("frequency", "first", "last"),
    [
        ("QE", "2024-01-01", "2024-03-31"),
        ("W-MON", "2024-01-01", "2024-01-07"),
        ("W-SUN", "2024-01-01", "2024-01-07"),
        ("h", "2024-01-01", "2024-01-01"),
    ],
)
def test_the_days_of_a_period(frequency, first, last):
    calendar, steps = grid(pd.date_range("2024-01-01", periods=3, freq=frequency))
    assert [str(days[0]) for days in calendar.days(steps)] == [first, last]


def test_integer_time_has_no_seasons_or_days():
    calendar, steps = grid([1, 2, 3])
    assert calendar.period("year") is None
    with pytest.raises(InputError, match="need dates"):
        calendar.days(steps)


@pytest.mark.parametrize("start", ["2023-03-25", "2023-10-28"])
@pytest.mark.parametrize("form", ["aware", "offsets", "offsets alone", "UTC", "wall clock"])
def test_hours_across_a_clock_change(start, form):
    hours = pd.date_range(start, periods=72, freq="h", tz=ZONE)
    times, zone = {
        "aware": (hours, None),
        "offsets": (hours.astype(str), ZONE),
        "offsets alone": (hours.astype(str), None),
        "UTC": (hours.tz_convert("UTC").strftime("%Y-%m-%dT%H:%MZ"), ZONE),
        "wall clock": (hours.tz_localize(None), ZONE),
    }[form]
    assert_array_equal(timed(times, timezone=zone).series[0].target, np.arange(72))
    calendar, steps = grid(times, timezone=zone)
    assert list(calendar.times(steps)) == list(hours)
    assert_allclose(calendar.phase("day", steps), hours.hour / 24)
    assert list(calendar.days(steps)[0].astype(object)) == list(hours.date)


def test_a_repeated_hour():
    wall = pd.date_range("2023-10-29", periods=12, freq="h", tz=ZONE).tz_localize(None)
    with pytest.raises(InputError, match=r"2023-10-29T03:00:00.*data\.timezone"):
        timed(wall)
    assert_array_equal(timed(wall[::-1], timezone=ZONE).series[0].target, np.arange(12)[::-1])


def test_a_skipped_hour_suggests_the_zone():
    hours = pd.date_range("2023-03-26", periods=12, freq="h", tz=ZONE)
    wall = hours.tz_localize(None)
    for gaps in ("missing", "zero"):
        assert "data.timezone" in timed(wall, gaps=gaps).notes[0]
    assert timed(wall, timezone=ZONE).notes == ()
    for times in (hours.delete(5), pd.date_range("2023-03-26", periods=5).delete(2)):
        assert "data.timezone" not in timed(times).notes[0]


def test_a_clock_that_never_changes_is_kept():
    panel = timed(pd.date_range("2023-03-26", periods=8, freq="h"), timezone=ZONE)
    assert_array_equal(panel.series[0].target, np.arange(8))
    assert "kept them as written" in panel.notes[0]


def test_a_half_hour_offset():
    times = ["2024-01-01T22:00+05:30", "2024-01-01T23:00+05:30"]
    assert ahead(timed(times), 1) == ["2024-01-02T00:00:00+05:30"]
    calendar, steps = grid(times)
    assert_allclose(calendar.phase("day", steps), [22 / 24, 23 / 24])


def test_days_across_a_clock_change():
    days = pd.date_range("2023-03-20", periods=14, tz=ZONE)
    dates = list(days.strftime("%Y-%m-%d"))
    assert labels(timed(days)) == dates
    assert labels(timed(days.tz_convert("UTC"), timezone=ZONE)) == dates
    assert labels(timed([f"{day}T00:00Z" for day in dates], timezone="America/Denver")) == dates


def test_a_horizon_past_the_last_year_is_refused():
    calendar, steps = grid([2000, 2001])
    with pytest.raises(InputError, match="9999"):
        calendar.labels(steps + 9000)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    start=st.datetimes(pd.Timestamp("1972-01-01"), pd.Timestamp("2030-01-01")),
    frequency=st.sampled_from(
        ["YS", "YE-JUN", "QS-FEB", "QE", "MS", "ME", "W-WED", "2W", "B", "D", "6h", "h", "10min"]
    ),
    zone=st.sampled_from([None, "UTC", ZONE, "Asia/Kolkata", "America/New_York"]),
    absent=st.sets(st.integers(12, 28), max_size=5),
)
def test_the_grid_continues_as_pandas_would(start, frequency, zone, absent):
    times = pd.date_range(start.date(), periods=60, freq=frequency, tz=zone)
    kept = [at for at in range(30) if at not in absent]
    panel = timed(times[kept])
    calendar = Calendar.model_validate_json(panel.schema.calendar.model_dump_json())
    steps = panel.series[0].start + np.arange(60)
    assert list(np.flatnonzero(~np.isnan(panel.series[0].target))) == kept
    if frequency == "6h" and zone:  # Unless a clock change shows otherwise, the wall clock rules.
        steps, times = steps[:30], times[:30]
    assert list(calendar.times(steps)) == list(times)
    records = [{"ds": label} for label in calendar.labels(steps)]
    assert_array_equal(panel.schema.rows(records, "future")[()].steps, steps)
    phases = calendar.phase("year", steps)
    assert ((phases >= 0) & (phases < 1)).all()


@pytest.mark.parametrize("zone", [None, "Australia/Melbourne", "+05:30"])
@pytest.mark.parametrize("frequency", ["30min", "6h", "D", "ME"])
@pytest.mark.parametrize("start", ["2024-03-31", "2024-03-31 09:30"])
def test_labels_turn_back_into_the_calendars_times(start, frequency, zone):
    panel = timed(pd.date_range(start, periods=9, freq=frequency, tz=zone))
    calendar = panel.schema.calendar
    steps = panel.series[0].start + np.arange(400)
    again = timestamps(calendar.labels(steps), calendar.zone, calendar.time_of_day)
    pd.testing.assert_index_equal(again, calendar.times(steps))
