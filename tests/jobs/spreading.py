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


def refuse(number):
    raise InputError("Chunks can be wrong.")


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
        list(spread(refuse, range(3)))
    except InputError as error:
        seen["error"] = str(error)
    return seen


if __name__ == "__main__":
    with cluster.connect(None):
        holding_all = ray.remote(num_cpus=ray.cluster_resources()["CPU"], max_retries=0)
        seen = ray.get(holding_all(gather).remote())
        task = holding_all(lambda: list(spread(hang, range(2)))).remote()
        while not (files := list(Path().glob("*.pid"))):
            time.sleep(0.1)
        workers = [psutil.Process(int(file.stem)) for file in files]
        ray.cancel(task, force=True)
        seen["survivors"] = len(psutil.wait_procs(workers, timeout=60)[1])
    print(json.dumps(seen))
