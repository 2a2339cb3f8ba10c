"""The API as a Ray Serve application."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve._private import http_util, replica

from posterity_jobs.coordinator import Refits
from posterity_service.api import create_app
from posterity_service.api.access import Access

APPLICATION = "posterity"
LOGGING = {"log_level": "WARNING", "enable_access_log": False}


def prepare_embedded(port: int) -> None:
    """Have the one replica listen on `port` itself, as Serve's proxy costs more than a forecast.

    Ray's processes inherit these settings, so this comes before Ray starts.
    """
    os.environ |= {
        "RAY_SERVE_ENABLE_DIRECT_INGRESS": "1",
        "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
        "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
        "RAY_SERVE_DIRECT_INGRESS_MIN_HTTP_PORT": str(port),
        "RAY_SERVE_DIRECT_INGRESS_MAX_HTTP_PORT": str(port + 1),
        # Or the idle proxy warns that the replica is slow while it loads its models.
        "RAY_SERVE_QUEUE_LENGTH_RESPONSE_DEADLINE_S": "30",
        # On a busy machine the proxy needs more than the default 5 s, and the start would fail.
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
        "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60",
        # A replica that replaces a dead one must get the same port, at once.
        "RAY_SERVE_PORT_QUARANTINE_S": "0",
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "0",
    }


@contextmanager
def deployed(
    refits: Refits, access: Access, host: str, port: int, embedded: bool
) -> Iterator[None]:
    def build() -> FastAPI:
        if embedded:
            _allow_rebinding()
        return create_app(refits, access)

    api = serve.deployment(
        serve.ingress(build)(),
        name="api",
        ray_actor_options={"num_cpus": 0},  # Or fits would wait for the replica's CPU.
        max_ongoing_requests=100,
        max_queued_requests=1000,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.2,
        logging_config=LOGGING,
    )
    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    # Serve starts a proxy in any case. Embedded, it idles on a port that the system picks.
    http = {"host": host, "port": 0 if embedded else port}
    serve.start(http_options=http, logging_config=LOGGING)
    try:
        serve.run(api.bind(), name=APPLICATION)
        yield
    finally:
        serve.delete(APPLICATION)


def _allow_rebinding() -> None:
    """Serve binds a replica's port without SO_REUSEADDR, so a restart would fail for a minute.

    Its only option adds SO_REUSEPORT, with which two services would share a port unnoticed.
    """

    def reuse_address(sock: socket.socket) -> bool:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return True

    def start(*args: Any, **options: Any) -> Any:
        options["enable_so_reuseport"] = True
        return http_util.start_asgi_http_server(*args, **options)

    http_util.set_socket_reuse_port = reuse_address
    replica.start_asgi_http_server = start  # type: ignore[attr-defined]
