"""Doing the service's work in this process, when none is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from posterity_jobs.catalog import Catalog
from posterity_jobs.records import Refit, Version
from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import Spec
from posterity_service.home import Home
from posterity_service.schemas import ModelDetail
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
    return Catalog(open_registry(settings), settings.allowed_sources)


@contextmanager
def refit_queue(settings: Settings) -> Iterator["Refits"]:
    from posterity_jobs import cluster, refits  # A forecast does not wait for Ray's import.

    catalog = open_catalog(settings)
    with cluster.connect(settings.ray_address):
        yield refits.Refits.start(catalog)


class LocalReader(Shelf):
    def model(self, name: str) -> ModelDetail:
        return ModelDetail.of(self._registry, name)

    def version(self, name: str, number: int | None) -> Version:
        return self._registry.describe(name, number)


class LocalFitter(LocalReader):
    def __init__(self, refits: "Refits", shares_files: bool) -> None:
        super().__init__(refits.catalog.registry)
        self.refits, self.shares_files = refits, shares_files

    def put_spec(self, spec: Spec, drop_data: bool) -> None:
        self.refits.catalog.put_spec(spec, trusted=True, drop_data=drop_data)

    def put_table(self, name: str, content: bytes) -> None:
        self.refits.catalog.put_table(name, content)

    def put_members(self, name: str, content: bytes) -> None:
        self.refits.catalog.put_members(name, content)

    def start_refit(self, name: str, force: bool) -> Refit:
        return self.refits.submit(name, force=force)

    def promote(self, name: str, version: int) -> None:
        self.refits.promote(name, version)

    def refit(self, refit_id: str) -> Refit:
        return self.refits.get(refit_id)
