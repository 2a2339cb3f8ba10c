from tests.service.conftest import shell  # noqa: F401
