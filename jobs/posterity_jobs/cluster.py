"""Joining a Ray cluster, or running a private one for as long as a command lasts."""

import logging
import os
import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any

import psutil
import ray
from ray._private.node import Node

NAMESPACE = "posterity"
CPUS_PER_FIT = 2
FIT_NICENESS = 10
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Use the cluster at `address`, or an embedded one. SIGTERM acts as Ctrl-C meanwhile."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    earlier = set(psutil.Process().children(recursive=True))
    try:
        if address:
            ray.init(address, namespace=NAMESPACE, logging_level=logging.ERROR)
        else:
            _start_embedded()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        started = set(psutil.Process().children(recursive=True)) - earlier
        ray.shutdown()
        _end(started)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def the_one(kind: type, *arguments: object) -> Any:
    """The cluster's one actor of a kind, which is started if need be, and restarted if it dies."""
    actor: Any = ray.remote(kind).options(
        name=kind.__name__,
        namespace=NAMESPACE,
        get_if_exists=True,
        lifetime="detached",
        num_cpus=0,
        max_restarts=-1,
        max_task_retries=-1,
    )
    return actor.remote(*arguments)


def cpus_up_to(wanted: int) -> float:
    """A task that asks for more CPUs than any node has would wait for ever."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    largest: float = max(node["Resources"].get("CPU", 0) for node in nodes if node["Alive"])
    return min(wanted, largest or wanted)  # With no CPU yet, an autoscaler may add a node.


def fitting[**P, R](function: Callable[P, R]) -> Any:
    """A Ray task that gives way to the replicas. So do the tasks that it starts."""

    @wraps(function)
    def task(*args: P.args, **kwargs: P.kwargs) -> R:
        give_way()
        return function(*args, **kwargs)

    # Ray keeps workers apart by environment, so one that has given way never becomes a replica.
    return ray.remote(max_retries=0, runtime_env={"env_vars": {"POSTERITY_FITS": "1"}})(task)


@cache
def give_way() -> None:
    if "POSTERITY_FITS" in os.environ:
        os.nice(FIT_NICENESS)


def _start_embedded() -> None:
    # Even with the dashboard off, its process asks cloud metadata services where it runs.
    # Ray has no switch for that, and nothing here needs the process.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    os.environ.setdefault("RAY_worker_niceness", "0")  # Or the replicas would give way too.
    os.environ.setdefault("PYTHONWARNINGS", "ignore::DeprecationWarning")  # Ray's, about itself.
    ray.init(
        "local",
        namespace=NAMESPACE,
        include_dashboard=False,
        num_gpus=0,
        object_store_memory=2**27,  # Tables and posteriors travel through MLflow.
        logging_level=logging.ERROR,
    )


def _end(processes: set[psutil.Process]) -> None:
    """Ray leaves its workers to notice that it is gone, which a busy one does late."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)
