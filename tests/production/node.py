"""`ray start`, without the dashboard's process, which would ask cloud metadata services."""

import posterity_jobs  # noqa: F401  It turns usage reports off.

from ray._private.node import Node  # isort: skip
from ray.scripts.scripts import cli

Node.start_api_server = lambda *_, **__: None
cli()
