"""The API as a Ray Serve application."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve._private import http_util, replica

from posterity_jobs.refits import Refits
from posterity_models import InputError
from posterity_service.api import create_app
from posterity_service.api.access import Access
from posterity_service.api.guard import LANES
from posterity_service.local import open_catalog
from posterity_service.settings import Settings

APPLICATION = "posterity"
LOGGING = {"log_level": "WARNING", "enable_access_log": False}


def application(arguments: dict[str, str]) -> serve.Application:
    """For `serve run` and a RayService. Each replica reads its settings from its environment."""

    def build() -> FastAPI:
        settings = Settings.read()
        if settings.token is None or settings.tracking_uri is None:
            raise InputError("On a Ray cluster, set POSTERITY_TOKEN and MLFLOW_TRACKING_URI.")
        access = Access.of(settings.token, settings.read_token, None, on_loopback=False)
        return create_app(Refits.start(open_catalog(settings)), access)

    return _bound(build, Settings.read().replicas)


def prepare_embedded() -> None:
    """Have the replicas listen themselves, as Serve's proxy costs more than a forecast.

    Ray's processes inherit these settings, so this comes before Ray starts.
    """
    os.environ |= {
        "RAY_SERVE_ENABLE_DIRECT_INGRESS": "1",
        "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
        "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
        # On a busy machine the proxy needs more than the default 5 s, and the start would fail.
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
        "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60",
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "0",
    }


@contextmanager
def deployed(
    refits: Refits, access: Access, replicas: int, host: str, port: int, embedded: bool
) -> Iterator[None]:
    def build() -> FastAPI:
        if embedded:
            _listen_on(port, shared=replicas > 1)
        return create_app(refits, access)

    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    # Serve starts a proxy in any case. Embedded, it idles on a port that the system picks.
    http = {"host": host, "port": 0 if embedded else port}
    serve.start(http_options=http, logging_config=LOGGING)
    try:
        serve.run(_bound(build, replicas), name=APPLICATION)
        yield
    finally:
        serve.delete(APPLICATION)


def _bound(build: Callable[[], FastAPI], replicas: int) -> serve.Application:
    api: serve.Deployment = serve.deployment(
        serve.ingress(build)(),
        name="api",
        num_replicas=replicas,
        ray_actor_options={"num_cpus": 0},  # Or fits would wait for the replicas' CPUs.
        # Above what the API admits, so that it is the one to refuse, and says why.
        max_ongoing_requests=2 * sum(lane.requests for lane in LANES),
        max_queued_requests=1000,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.2,
        logging_config=LOGGING,
    )
    return api.bind()


def _listen_on(port: int, shared: bool) -> None:
    """Serve would give each replica a port of its own; on one, the system spreads connections.

    It also omits SO_REUSEADDR, without which a restart would fail for a minute.
    """

    def reuse(sock: socket.socket) -> bool:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        return True

    def start(app: Any, http_options: Any, **options: Any) -> Any:
        options["enable_so_reuseport"] = True
        ours = http_options.model_copy(update={"port": port})
        return http_util.start_asgi_http_server(app, ours, **options)

    http_util.set_socket_reuse_port = reuse
    replica.start_asgi_http_server = start  # type: ignore[attr-defined]
