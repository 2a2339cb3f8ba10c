"""The HTTP API and the command line."""

import posterity_jobs  # noqa: F401  It must come before any import of Ray or MLflow.
