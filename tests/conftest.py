import pytest

from tests.postgresql import postgresql

__all__ = ["postgresql"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a fixture go to one process, and those that start services go first."""
    items.sort(key=lambda item: item.path.parent.name not in ("production", "service"))
    for item in items:
        folder = item.path.parent.name
        group = folder if folder == "service" else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
