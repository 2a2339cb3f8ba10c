"""Doing the service's work in this process, when none is running."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from posterity_jobs import health, schedules
from posterity_jobs.catalog import Catalog
from posterity_jobs.history import History
from posterity_jobs.records import (
    Mode,
    ModelHealth,
    Refit,
    ScheduleState,
    Standing,
    Version,
    VersionSummary,
)
from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import Spec
from posterity_models.description import Description
from posterity_models.spec.schedule import Schedule
from posterity_service.home import Home
from posterity_service.schemas import ModelDetail, VersionSpec
from posterity_service.settings import Settings
from posterity_service.shelf import Shelf

if TYPE_CHECKING:
    from posterity_jobs.refits import Refits


def open_registry(settings: Settings) -> Registry:
    if settings.tracking_uri:
        store = Store.at(settings.tracking_uri.get_secret_value())
    else:
        store = Store.in_folder(Home(settings.home).folder)
    return Registry(store, int(settings.member_memory), settings.kept_versions)


def open_catalog(settings: Settings) -> Catalog:
    return Catalog(open_registry(settings), settings.sources)


@contextmanager
def refit_queue(settings: Settings) -> Iterator["Refits"]:
    from posterity_jobs import cluster, refits  # A forecast does not wait for Ray's import.

    catalog = open_catalog(settings)
    with cluster.connect(settings.ray_address):
        yield refits.Refits.start(catalog)


class Local(Shelf):
    """Answers as `Remote` does. Whoever changes anything must occupy the home folder."""

    def __init__(self, settings: Settings, tell: Callable[[str], None]) -> None:
        self._settings, self._tell, self._stack = settings, tell, ExitStack()
        self._catalog = open_catalog(settings)
        self.shares_files = settings.ray_address is None
        super().__init__(self._catalog.registry)

    def close(self) -> None:
        self._stack.close()

    def served_spec(self, name: str, version: int | None) -> VersionSpec:
        return VersionSpec.of(self, name, version)

    def models(self) -> list[ModelHealth]:
        return health.survey(self._registry)

    def model(self, name: str) -> ModelDetail:
        return ModelDetail.of(self._registry, name)

    def put_spec(self, spec: Spec, drop_data: bool) -> None:
        self._editor.put_spec(spec, trusted=True, drop_data=drop_data)

    def put_table(self, name: str, content: bytes, mode: Mode) -> Description:
        return self._editor.put_table(name, content, mode)

    def put_members(self, name: str, content: bytes, mode: Mode) -> Description | None:
        return self._editor.put_members(name, content, mode)

    def delete(self, name: str) -> None:
        self._queue_for(name).retire(name)

    def versions(self, name: str) -> list[VersionSummary]:
        return self._registry.versions(name)

    def version(self, name: str, number: int) -> Version:
        return self._registry.describe(name, number)

    def promote(self, name: str, version: int) -> Standing:
        return self._queue_for(name).promote(name, version)

    def roll_back(self, name: str, version: int | None) -> Standing:
        return self._queue_for(name).roll_back(name, version)

    def lift(self, name: str) -> Standing:
        return self._queue_for(name).lift(name)

    def start_refit(self, name: str, force: bool) -> Refit:
        return self._queue_for(name).submit(name, force=force)

    def refit(self, refit_id: str) -> Refit:
        return self._queue.get(refit_id)

    def refits(self, name: str, limit: int) -> list[Refit]:
        return History(self._registry).latest(name, limit)

    def cancel(self, refit_id: str) -> Refit:
        refit = History(self._registry).get(refit_id)
        return refit if refit.ended else self._queue.cancel(refit_id)

    def schedule(self, name: str) -> ScheduleState:
        return schedules.get(self._registry, name)

    def put_schedule(self, name: str, schedule: Schedule | None) -> None:
        schedules.put(self._editor.registry, name, schedule)

    def pause(self, name: str, paused: bool) -> None:
        schedules.pause(self._editor.registry, name, paused)

    @property
    def _editor(self) -> Catalog:
        """On a cluster, others may edit too, so its coordinator has to arbitrate."""
        return self._queue.catalog if self._settings.ray_address else self._catalog

    def _queue_for(self, name: str) -> "Refits":
        self._registry.model(name)  # A mistyped name does not wait for Ray.
        return self._queue

    @cached_property
    def _queue(self) -> "Refits":
        self._tell("Starting Ray for this command.")
        return self._stack.enter_context(refit_queue(self._settings))
