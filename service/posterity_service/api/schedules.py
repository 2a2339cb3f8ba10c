"""When a model is refitted. The schedule is the one in its stored spec."""

from fastapi import APIRouter

from posterity_jobs import schedules
from posterity_jobs.records import ScheduleState
from posterity_models.spec.schedule import Schedule
from posterity_service.api.access import READS, WRITES
from posterity_service.api.context import Service

router = APIRouter(tags=["Schedules"])


@router.get("/models/{name}/schedule", dependencies=[READS])
def get_schedule(name: str, service: Service) -> ScheduleState:
    return schedules.get(service.registry, name)


@router.put("/models/{name}/schedule", dependencies=[WRITES])
def put_schedule(name: str, schedule: Schedule, service: Service) -> ScheduleState:
    schedules.put(service.registry, name, schedule)
    return get_schedule(name, service)


@router.delete("/models/{name}/schedule", status_code=204, dependencies=[WRITES])
def delete_schedule(name: str, service: Service) -> None:
    schedules.put(service.registry, name, None)


@router.post("/models/{name}/schedule/pause", dependencies=[WRITES])
def pause_schedule(name: str, service: Service) -> ScheduleState:
    schedules.pause(service.registry, name, True)
    return get_schedule(name, service)


@router.post("/models/{name}/schedule/resume", dependencies=[WRITES])
def resume_schedule(name: str, service: Service) -> ScheduleState:
    """Times that passed during the pause are not made up for."""
    schedules.pause(service.registry, name, False)
    return get_schedule(name, service)
