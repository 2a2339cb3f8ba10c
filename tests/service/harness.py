"""Real `posterity` processes, each with a home folder of its own."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import yaml

from tests.jobs import sales

POSTERITY = str(Path(sys.executable).with_name("posterity"))
PATIENCE = 600  # Seconds. Only a hang takes this long.


def until(condition, longest_pause=0.5):
    """Wait for `condition()` to give something true, and return that."""
    start = time.monotonic()
    while not (result := condition()):
        if (waited := time.monotonic() - start) > PATIENCE:
            raise TimeoutError(f"{condition} never held")
        time.sleep(min(0.05 + waited / 10, longest_pause))  # Asking takes CPU.
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect(port, token):
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Authorization": f"Bearer {token}"},
        timeout=PATIENCE,
        limits=httpx.Limits(keepalive_expiry=60),
        verify=False,  # There is no TLS, and loading the certificates is slow.
        trust_env=False,
    )


def title_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def write_spec(folder, name, level=100, sampler=None, **data):
    (folder / "sales.csv").write_bytes(sales.csv(level))
    path = folder / "spec.yaml"
    path.write_text(yaml.safe_dump(sales.spec(name, sampler, **{"source": "sales.csv"} | data)))
    return path


def error(result):
    """The one message of a command that failed."""
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.count("Error: ") == 1
    return result.stderr.partition("Error: ")[2]


def imports(shell, code):
    """The packages that a fresh interpreter has loaded after running `code`."""
    script = f"{code}\nimport sys; print(*{{name.split('.')[0] for name in sys.modules}})"
    output = subprocess.check_output([sys.executable, "-c", script], **shell.options())
    return set(output.splitlines()[-1].split())


def command(*arguments):
    return f"from posterity_service.cli import app; app({list(arguments)}, standalone_mode=False)"


@dataclass
class Shell:
    """Runs commands in `folder`, untouched by the developer's own settings."""

    folder: Path
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def home(self):
        return self.folder / "home"

    def options(self, **variables):
        ours = ("POSTERITY_", "MLFLOW_", "RAY_")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        environment = inherited | {"POSTERITY_HOME": str(self.home)} | self.variables | variables
        return {"cwd": self.folder, "env": environment, "text": True}

    def run(self, *arguments, **variables):
        command = [POSTERITY, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, timeout=PATIENCE, **self.options(**variables)
        )

    def processes(self):
        """Whatever was started with this home, even if it has lost its parent."""
        return [
            process
            for process in psutil.process_iter(["cwd", "status"])
            if process.info["cwd"] == str(self.folder) and process.info["status"] != "zombie"
        ]

    @contextmanager
    def serving(self, command="serve", *options, port=None):
        port, log = port or free_port(), self.folder / "service.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [POSTERITY, command, "--port", str(port), *map(str, options)],
                stdout=output,
                stderr=output,
                start_new_session=True,
                **self.options(),
            )
        try:
            until(lambda: "Serving at" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            token = self.variables.get("POSTERITY_TOKEN") or (self.home / "token").read_text()
            with connect(port, token) as http:
                yield Service(self, process, log, port, token, http)
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(PATIENCE)


@dataclass
class Service:
    shell: Shell
    process: subprocess.Popen
    log: Path
    port: int
    token: str
    http: httpx.Client

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def define(self, name, level=100, sampler=None):
        self.http.put(f"/v1/models/{name}", json=sales.spec(name, sampler)).raise_for_status()
        self.http.put(f"/v1/models/{name}/data", content=sales.csv(level)).raise_for_status()

    def start(self, name, **body):
        response = self.http.post(f"/v1/models/{name}/refits", json=body)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def status(self, refit_id):
        return self.http.get(f"/v1/refits/{refit_id}").raise_for_status().json()

    def finish(self, refit_id):
        until(lambda: self.status(refit_id)["status"] not in ("queued", "running"))
        return self.status(refit_id)

    def refit(self, name, **body):
        return self.finish(self.start(name, **body))

    def forecast(self, name, **fields):
        return self.http.post(f"/v1/models/{name}/forecast", json=sales.REQUEST | fields)

    def held_refit(self, name):
        """Start a refit that runs until its table is written to the pipe that this also returns."""
        source = self.shell.folder / f"open/{name}.csv"
        source.write_bytes(sales.csv())
        self.http.put(f"/v1/models/{name}", json=sales.spec(name, source=str(source)))
        source.unlink()
        os.mkfifo(source)
        return self.start(name), source

    def fitting(self, refit_id):
        """Wait until a worker is inside the fit."""
        early = (None, "Waiting for a worker", "Reading the table")
        until(lambda: (self.status(refit_id)["progress"] or {}).get("stage") not in early, 0.1)

    def ray_processes(self, title):
        family = psutil.Process(self.process.pid).children(recursive=True)
        return [p for p in family if title_of(p).startswith(f"ray::{title}")]

    def ray_process(self, title):
        (found,) = self.ray_processes(title)
        return found

    def is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    @contextmanager
    def connections(self, each=1):
        """As many connections to each replica as asked. The system picks who takes a new one."""
        replicas = {replica: [] for replica in self.ray_processes("ServeReplica")}
        with ExitStack() as stack:
            while any(len(clients) < each for clients in replicas.values()):
                client = stack.enter_context(connect(self.port, self.token))
                stream = client.get("/healthz").extensions["network_stream"]
                _, port = stream.get_extra_info("client_addr")
                for replica, clients in replicas.items():
                    if any(c.raddr and c.raddr.port == port for c in replica.net_connections()):
                        clients.append(client)
            yield [client for clients in replicas.values() for client in clients[:each]]
