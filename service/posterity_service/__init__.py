"""The HTTP API, the command line and the Python client."""

from typing import TYPE_CHECKING

import posterity_jobs  # noqa: F401  It must come before any import of Ray or MLflow.

__all__ = ["Client", "ServiceError"]

if TYPE_CHECKING:
    from posterity_service.client import Client
    from posterity_service.remote import ServiceError
else:

    def __getattr__(name):
        """Imported on first use, so that `posterity --help` does not wait for pandas."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from posterity_service import client

        return getattr(client, name)
