"""A program that spreads work from a task holding all of Ray's CPUs, and prints what it saw."""

import json
import os
import time
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from posterity_jobs import cluster
from posterity_jobs.fanout import spread
from posterity_models import InputError

import ray  # isort: skip (it reads the settings that posterity_jobs makes)


def large(number):
    time.sleep(0.5 * (number == 0))  # So that later ones finish first.
    return np.full(2_000_000, float(number)), max(pool["num_threads"] for pool in threadpool_info())


def appears(pattern):
    for _ in range(600):
        if files := list(Path().glob(pattern)):
            return files
        time.sleep(0.1)
    raise TimeoutError(pattern)


def refuse(number):
    """The second fails while the first runs, whose worker must live on."""
    if number:
        appears("started")
        raise InputError("Chunks can be wrong.")
    Path("started").touch()
    appears("caught")
    time.sleep(1)  # Time for a kill to arrive.
    Path("finished").touch()


def hang(number):
    Path(f"{os.getpid()}.pid").touch()
    time.sleep(600)


def gather():
    arrays, threads = zip(*spread(large, range(20)), strict=True)
    seen = {
        "order": [array[0] for array in arrays],
        "writable": all(array.flags.writeable for array in arrays),
        "threads": max(threads),
    }
    try:
        list(spread(refuse, range(2)))
    except InputError as error:
        seen["error"] = str(error)
    Path("caught").touch()
    appears("finished")
    return seen


if __name__ == "__main__":
    with cluster.connect(None):
        holding_all = ray.remote(num_cpus=ray.cluster_resources()["CPU"], max_retries=0)
        seen = ray.get(holding_all(gather).remote())
        task = holding_all(lambda: list(spread(hang, range(2)))).remote()
        workers = [psutil.Process(int(file.stem)) for file in appears("*.pid")]
        ray.cancel(task, force=True)
        seen["survivors"] = len(psutil.wait_procs(workers, timeout=60)[1])
    print(json.dumps(seen))
