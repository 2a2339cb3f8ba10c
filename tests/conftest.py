import pytest

from tests.postgresql import postgresql

__all__ = ["postgresql"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a fixture go to one process, and the long ones go early.

    The tables need no kernel, so they run while the other process compiles.
    """
    early = {"service": -3, "tables": -2, "production": -1}
    items.sort(key=lambda item: early.get(item.path.parent.name, 0))
    for item in items:
        folder = item.path.parent.name
        group = folder if folder == "service" else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
