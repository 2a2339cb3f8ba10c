"""The service and the command line, each beside its peer in the same run.

    uv run python benchmarks/service.py [throughput] [refit] [commands] [start]

It fails if a target is missed. Run it with nothing else on the machine.
"""

import asyncio
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

import posterity_service

BIN = Path(sys.executable).parent
EXAMPLES = Path(posterity_service.__file__).with_name("examples")
MODEL = "demo-unemployment"
ROUNDS, SECONDS, CLIENTS = 3, 4, 16

EMPTY_APP = """
from posterity_jobs import cluster
from ray import serve
import httpx, sys
with cluster.connect(None):
    serve.start(http_options={"port": int(sys.argv[1])})
    serve.run(serve.deployment(lambda: "ok").bind())
    print(httpx.get(f"http://127.0.0.1:{sys.argv[1]}", trust_env=False).text, flush=True)
"""
TWO_FITS = """
import sys, time
from pathlib import Path
from posterity_models import Spec, fit
from posterity_models.tables import read_table
import pymc
path = Path(sys.argv[1])
spec = Spec.from_yaml(path.read_text())
table = read_table(path.with_suffix(".csv").read_bytes(), spec.data)
for _ in range(2):
    start = time.perf_counter()
    fit(spec, table)
    print(time.perf_counter() - start)
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(ready: str, *command: object, **variables: str) -> Iterator[float]:
    """Run a command, and give the seconds until it prints `ready`."""
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while ready not in log.read_text():
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            yield time.perf_counter() - start
        finally:
            os.killpg(process.pid, signal.SIGINT)
            process.wait()


def request() -> dict[str, object]:
    """A new one each time, so that no cache could answer."""
    return {"horizon": 18, "quantiles": [round(random.uniform(0.01, 0.2), 9), 0.5, 0.9]}


def latencies(
    port: int,
    path: str,
    body: Callable[[], object],
    clients: int,
    going: Callable[[], bool],
    pause: float = 0,
) -> list[float]:
    """On bare sockets, as a client library would take more CPU than the server."""

    async def client() -> list[float]:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
        times = []
        while going():
            text, start = json.dumps(body()), time.perf_counter()
            writer.write(f"{head}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            length = int(headers.partition(b"content-length:")[2].split()[0])
            answer = await reader.readexactly(length)
            assert headers.startswith(b"http/1.1 200"), answer
            times.append(time.perf_counter() - start)
            if pause:
                await asyncio.sleep(pause)
        writer.close()
        return times

    async def together() -> list[float]:
        return [t for ts in await asyncio.gather(*(client() for _ in range(clients))) for t in ts]

    return asyncio.run(together())


def lasting(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


def judge(what: str, figures: str, ratio: float, met: bool) -> bool:
    print(f"{what}: {figures}; ratio {ratio:.2f}{'' if met else '  MISSED'}", flush=True)
    return met


def throughput(port: int, home: Path) -> bool:
    peer = free_port()
    serve = ("models", "serve", "-m", f"models:/{MODEL}@champion", "--env-manager", "local")
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db"}
    with started("Uvicorn running", BIN / "mlflow", *serve, "--port", peer, **store):
        servers = [
            (port, f"/v1/models/{MODEL}/forecast", request),
            (peer, "/invocations", lambda: {"dataframe_records": [request()]}),
        ]
        rates = [
            [len(latencies(*server, CLIENTS, lasting(SECONDS))) / SECONDS for server in servers]
            for _ in range(ROUNDS + 1)
        ]
    ours, theirs = np.median(rates[1:], axis=0)
    figures = f"{ours:.0f} a second, and mlflow models serve {theirs:.0f}"
    return judge(f"Forecasts for {CLIENTS} clients", figures, ours / theirs, ours > 2 * theirs)


def refit(port: int, home: Path) -> bool:
    route, met = (port, f"/v1/models/{MODEL}/forecast", request), True
    for clients, pause in (1, 0.005), (CLIENTS, 0):
        idle, busy = [], []
        for _ in range(ROUNDS):
            idle += latencies(*route, clients, lasting(SECONDS), pause)
            fit = subprocess.Popen(
                [BIN / "posterity", "refit", MODEL, "--force"], stdout=subprocess.DEVNULL
            )
            os.setpriority(os.PRIO_PROCESS, fit.pid, 19)  # It only watches.
            busy += latencies(*route, clients, lambda fit=fit: fit.poll() is None, pause)
            assert fit.returncode == 0
        calm, loaded = (1000 * np.quantile(times, 0.99) for times in (idle, busy))
        figures = f"{loaded:.2f} ms during refits, and {calm:.2f} ms between them"
        met &= judge(f"p99 for {clients} clients", figures, loaded / calm, loaded <= 3 * calm)
    return met


def commands(port: int, home: Path) -> bool:
    def seconds(*arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([BIN / "posterity", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    met = True
    for target, *arguments in (0.5, "--help"), (1.5, "forecast", MODEL, "--horizon", "18"):
        took = statistics.median(seconds(*arguments) for _ in range(5))
        figures = f"{took:.2f} s, and the target is {target} s"
        met &= judge(f"posterity {arguments[0]}", figures, took / target, took < target)
    return met


def start() -> bool:
    """Each with empty caches of machine code, and an empty home folder."""

    @contextmanager
    def cold() -> Iterator[dict[str, str]]:
        with TemporaryDirectory() as folder:
            yield {
                "POSTERITY_HOME": f"{folder}/home",
                "NUMBA_CACHE_DIR": f"{folder}/numba",
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
            }

    with started("ok", sys.executable, "-c", EMPTY_APP, free_port()) as empty:
        pass
    with cold() as variables:
        fits = [sys.executable, "-c", TWO_FITS, min(EXAMPLES.glob("*.yaml"))]
        printed = subprocess.check_output(fits, env=os.environ | variables)
    first, second = map(float, printed.split())
    demo = (BIN / "posterity", "demo", "--port", free_port())
    with cold() as variables, started("curl ", *demo, **variables) as took:
        allowed = 2 * empty + first - second
    figures = f"{took:.1f} s; an empty app {empty:.1f} s, and a compile {first - second:.1f} s"
    return judge("The demo's first forecast", figures, took / allowed, took <= allowed)


def main(parts: list[str]) -> bool:
    met = "start" not in parts or start()
    if running := [part for part in (throughput, refit, commands) if part.__name__ in parts]:
        with TemporaryDirectory() as home:
            os.environ["POSTERITY_HOME"], port = home, free_port()
            with started("Serving at", BIN / "posterity", "demo", "--port", port):
                httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).raise_for_status()
                for part in running:
                    met &= part(port, Path(home))
    return met


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or ["throughput", "refit", "commands", "start"]))
