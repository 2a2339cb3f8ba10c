import pytest

from tests.service.harness import Shell


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """One `posterity demo`, with a fitted model `sales` that no test changes."""
    folder = tmp_path_factory.mktemp("service")
    (folder / "open").mkdir()
    variables = {
        "POSTERITY_ALLOWED_SOURCES": f"{folder / 'open'},connection:warehouse",
        "POSTERITY_CONNECTION_WAREHOUSE": f"sqlite:///{folder}/warehouse.db",
        # The driver refuses this sslmode before it connects to anything.
        "POSTERITY_CONNECTION_LOCKED": "postgresql://me:hunter2@127.0.0.1/sales?sslmode=never",
        "POSTERITY_READ_TOKEN": "look",
    }
    with Shell(folder, variables).serving("demo") as service:
        service.define("sales")
        assert service.refit("sales")["status"] == "promoted"
        yield service


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
