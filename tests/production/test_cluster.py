"""Two Ray nodes and an MLflow server on PostgreSQL, each process with folders of its own."""

import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import sqlalchemy as sa

from tests.jobs import sales
from tests.service.harness import (
    Shell,
    connect,
    free_port,
    title_of,
    until,
    write_spec,
)

pytestmark = pytest.mark.postgresql

TOKEN = "the cluster's token"


@contextmanager
def machine(variables):
    with TemporaryDirectory(prefix="") as folder:  # Short, for Ray's sockets.
        own = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), folder)
        shell = Shell(Path(folder), variables | own)
        try:
            yield shell
        finally:
            for process in (processes := shell.processes()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(processes, timeout=5)


def launch(shell, ready, *command):
    with (log := shell.folder / "log").open("w") as output:
        command = [sys.executable, *map(str, command)]
        process = subprocess.Popen(command, stdout=output, stderr=output, **shell.options())
    until(lambda: ready in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    return process


@pytest.fixture(scope="module")
def cluster(postgresql):
    """The head has no CPUs, so fits run on the other node."""
    database = sa.make_url(postgresql).set(database="cluster").render_as_string(False)
    with sa.create_engine(postgresql, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE cluster")
    mlflow, gcs = free_port(), free_port()
    variables = {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "POSTERITY_TOKEN": TOKEN,
        "POSTERITY_REPLICAS": "2",
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    with ExitStack() as stack:
        store, head, worker, desk = (stack.enter_context(machine(variables)) for _ in range(4))

        def start_mlflow():
            where = ("--backend-store-uri", database, "--artifacts-destination", store.folder)
            server = ("-m", "mlflow", "server", "--port", mlflow, "--workers", 1)
            launch(store, "Uvicorn running", *server, *where)

        start_mlflow()
        launch(head, "Both nodes run", Path(__file__).with_name("nodes.py"), gcs, worker.folder)
        desk.variables["RAY_ADDRESS"] = f"127.0.0.1:{gcs}"
        yield store, start_mlflow, worker, desk


def test_the_whole_path_and_an_outage_of_mlflow(cluster, tmp_path):
    store, start_mlflow, worker, desk = cluster
    with desk.serving() as service:
        user = Shell(tmp_path, {"POSTERITY_URL": service.url, "POSTERITY_TOKEN": TOKEN})
        fit = user.run("fit", write_spec(tmp_path, "sales"))
        assert fit.returncode == 0, fit.stderr
        (tmp_path / "sales.csv").unlink()
        first = service.forecast("sales").json()
        assert first["forecasts"][0]["mean"] == pytest.approx([100, 100], abs=3)

        row = "week,units,price\n61,101,2\n"
        service.http.put("/v1/models/sales/data?mode=upsert", content=row).raise_for_status()
        service.fitting(refit := service.start("sales"))
        assert any(title_of(one).startswith("ray::refit") for one in worker.processes())
        assert service.finish(refit)["version"] == 2
        assert service.http.post("/v1/models/sales/rollback").json()["version"] == 1
        until(lambda: all(service.forecast("sales").json() == first for _ in range(20)))
        assert service.http.get("/v1/models/sales/diagnostics").json()["assessment"]
        assert 'model="sales"' in service.http.get("/metrics").text
        assert len(list(store.folder.rglob("arrays.npz"))) == 2
        assert not [path for node in (worker, desk) for path in node.folder.rglob("arrays.npz")]

        service.http.delete("/v1/models/sales/hold").raise_for_status()
        service.fitting(refit := service.start("sales", force=True))
        for process in store.processes():
            process.kill()
        assert service.http.get("/v1/models/sales").status_code == 503
        assert service.finish(refit)["status"] == "failed"
        assert all(service.forecast("sales").json() == first for _ in range(20))
        assert service.is_ready()

        start_mlflow()
        until(lambda: service.http.get("/v1/models").is_success)
        assert service.refit("sales")["version"] == 2
        assert service.status(refit)["status"] == "failed"


def test_the_application_that_a_rayservice_imports(cluster):
    desk, port = cluster[-1], free_port()
    code = (
        "from posterity_service.ingress import application; import ray, signal; "
        "from ray import serve; ray.init(); serve.shutdown(); "
        f"serve.start(http_options={{'host': '127.0.0.1', 'port': {port}}}); "
        "serve.run(application({})); print('deployed'); signal.pause()"
    )
    launch(desk, "deployed", "-c", code)
    with connect(port, TOKEN) as http:
        assert http.put("/v1/models/bare", json=sales.spec("bare")).is_success
        assert http.get("/v1/models/bare", headers={"Authorization": ""}).status_code == 401
