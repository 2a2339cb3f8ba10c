"""Sources, fits on Ray, and the MLflow registry.

Ray and MLflow read their settings when they are imported, and by default both contact other
hosts. Importing this package first turns that off.
"""

import os

os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    # A uv project in the working folder would be copied, with its index URLs, into each version.
    "MLFLOW_UV_AUTO_DETECT": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:0",
    # Under `uv run`, Ray would upload the working folder and build a second environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
# With MLflow's default of seven, each call to a server that is down holds a thread for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")

if not os.environ.get("RAY_ADDRESS"):
    # Keeps Ray on loopback, on Linux too. Otherwise it finds its address through public DNS.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Or Serve's idle proxy warns that a replica is slow while it loads its models.
    os.environ.setdefault("RAY_SERVE_QUEUE_LENGTH_RESPONSE_DEADLINE_S", "30")
