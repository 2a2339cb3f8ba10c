"""Spreading a fit's chunks of members over Ray, one CPU to each."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayTaskError
from threadpoolctl import threadpool_limits

from posterity_jobs.cluster import give_way

_dumps: Callable[[object], bytes] = cloudpickle.dumps


def spread[T, R](function: Callable[[T], R], chunks: Sequence[T]) -> Iterator[R]:
    """Like `map`, with a Ray task for each chunk.

    While the caller waits, Ray lends its CPUs to the tasks. They end with the caller's process.
    After an error those already sent are left to finish: Ray may give a worker that is being
    killed to another refit, which would die with it.
    """
    if len(chunks) < 2:  # The caller holds a CPU already, and is warm.
        yield from map(function, chunks)
        return
    shared, waiting = ray.put(_dumps(function)), enumerate(chunks)
    running: dict[Any, int] = {}
    finished: dict[int, R] = {}
    try:
        for turn in range(len(chunks)):
            while turn not in finished:
                for at, chunk in islice(waiting, max(_width() - len(running), 0)):
                    running[_run.remote(shared, _dumps(chunk))] = at
                (done,), _ = ray.wait(list(running))
                finished[running.pop(done)] = pickle.loads(ray.get(done))
            yield finished.pop(turn)
    except RayTaskError as error:
        raise error.cause from error


def _width() -> int:
    """Few results lie in the object store, and the task that waits lets an autoscaler grow."""
    return int(ray.cluster_resources().get("CPU", 0)) + 1


@ray.remote(num_cpus=1)
def _run(function: bytes, chunk: bytes) -> bytes:
    """As bytes, because Ray's own arrays are read-only and pin their place in the object store."""
    give_way()
    call, argument = pickle.loads(function), pickle.loads(chunk)
    with threadpool_limits(1):
        return pickle.dumps(call(argument))
