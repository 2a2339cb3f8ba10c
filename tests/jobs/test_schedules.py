from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from posterity_jobs import schedules
from posterity_jobs.registry import LAST_SCHEDULED
from posterity_models import NotFoundError, Spec
from posterity_models.spec.schedule import Schedule
from tests.jobs import sales


def times(schedule, start, count):
    found = [datetime.fromisoformat(start)]
    for _ in range(count):
        found.append(schedule.after(found[-1]))
    return [f"{time.astimezone(UTC):%d %H:%M}" for time in found[1:]]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 3 * * MON", "2027-03-20T00:00Z", ["22 01:00", "29 00:00"]),
        # In Helsinki, 03:30 is skipped on 28 March, and comes twice on 31 October.
        ("30 3 * * *", "2027-03-27T00:00Z", ["27 01:30", "28 01:00", "29 00:30"]),
        ("30 3 * * *", "2027-10-30T00:00Z", ["30 00:30", "31 00:30", "01 01:30"]),
        ("30 3 * * *", "2027-10-31T01:10Z", ["01 01:30"]),
        ("@hourly", "2027-10-30T23:30Z", ["31 00:00", "31 01:00", "31 02:00"]),
    ],
)
def test_a_schedule_follows_its_zones_clocks(cron, start, expected):
    schedule = Schedule(cron=cron, timezone="europe/helsinki")
    assert times(schedule, start, len(expected)) == expected


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "day-of-month"),
        ({"cron": "0 0 3 * * MON"}, "minute, hour, day"),
        ({"cron": "0 0 * * ²L"}, "minute, hour, day"),
        ({"cron": "0 0 * * *", "timezone": "../UTC"}, "time zone"),
    ],
)
def test_a_bad_schedule_says_what_is_wrong(fields, named):
    with pytest.raises(ValidationError, match=named):
        Schedule(**fields)


def put(catalog, name, **schedule):
    catalog.put_spec(Spec.model_validate(sales.spec(name) | {"schedule": schedule or None}))


def test_a_pause_outlasts_a_spec_that_does_not_end_it(catalog):
    put(catalog, "paused", cron="@daily")
    schedules.pause(catalog.registry, "paused", True)
    put(catalog, "paused", cron="@hourly")
    state = schedules.get(catalog.registry, "paused")
    assert (state.cron, state.paused, state.next) == ("0 * * * *", True, None)
    put(catalog, "paused", cron="@hourly", paused=False)
    assert schedules.get(catalog.registry, "paused").next > datetime.now(UTC)
    put(catalog, "paused")
    with pytest.raises(NotFoundError, match="no schedule"):
        schedules.pause(catalog.registry, "paused", False)


def test_a_schedule_counts_from_its_last_change_or_its_last_refit(catalog):
    registry = catalog.registry
    put(catalog, "counted", cron="* * * * *")
    since = registry.definition("counted").scheduled
    catalog.put_table("counted", sales.csv())
    put(catalog, "counted", cron="* * * * *")
    assert registry.definition("counted").scheduled == since
    minute = since.replace(second=0, microsecond=0)
    assert schedules.get(registry, "counted").next == minute + timedelta(minutes=1)
    registry.tag("counted", LAST_SCHEDULED, (since + timedelta(minutes=9)).isoformat())
    assert schedules.get(registry, "counted").next == minute + timedelta(minutes=10)
