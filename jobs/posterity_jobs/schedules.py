"""A model's schedule: changing it, and when it is next due."""

from datetime import datetime

from posterity_jobs.records import Definition, ScheduleState
from posterity_jobs.registry import LAST_SCHEDULED, Listing, Registry
from posterity_models import NotFoundError
from posterity_models.spec.schedule import Schedule


def state(registry: Registry, listing: Listing) -> ScheduleState | None:
    """However many times have passed since the last scheduled refit, one is due."""
    definition = registry.definition(listing)
    if (schedule := definition.spec.schedule) is None or (since := definition.scheduled) is None:
        return None
    if last := listing.tags.get(LAST_SCHEDULED):
        since = max(since, datetime.fromisoformat(last))
    return ScheduleState(
        cron=schedule.cron,
        timezone=schedule.timezone,
        paused=bool(schedule.paused),
        next=None if schedule.paused else schedule.after(since),
    )


def get(registry: Registry, name: str) -> ScheduleState:
    if found := state(registry, registry.model(name)):
        return found
    raise _unscheduled(name)


def put(registry: Registry, name: str, schedule: Schedule | None) -> None:
    registry.amend(name, lambda definition: definition.with_schedule(schedule))


def pause(registry: Registry, name: str, paused: bool) -> None:
    def change(definition: Definition) -> Definition:
        if definition.spec.schedule is None:
            raise _unscheduled(name)
        return definition.with_schedule(definition.spec.schedule.pausing(paused))

    registry.amend(name, change)


def _unscheduled(name: str) -> NotFoundError:
    return NotFoundError(f"The model {name!r} has no schedule. Give it one, with a cron line.")
