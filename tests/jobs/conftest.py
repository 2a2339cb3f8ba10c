import pytest

from posterity_jobs.catalog import Catalog
from posterity_jobs.registry import Registry
from posterity_jobs.sources import Sources
from posterity_jobs.store import Store


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    return Registry(Store.in_folder(tmp_path_factory.mktemp("a home")))


@pytest.fixture
def catalog(registry, tmp_path):
    (tmp_path / "open").mkdir()
    return Catalog(registry, Sources([str(tmp_path / "open")]))
