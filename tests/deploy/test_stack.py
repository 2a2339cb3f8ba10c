"""The Compose stack as plain processes on loopback, less Grafana, whose queries are sent here."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import sqlalchemy as sa
import yaml

from tests.deploy.files import ALERTS, DASHBOARD, DEPLOY, DOCKERFILE, PANELS, SERVICES, read
from tests.service.harness import PATIENCE, Shell, free_port, until
from tests.service.scraping import FORECAST, Scrape, refit_monthly

pytestmark = [pytest.mark.prometheus, pytest.mark.postgresql]

# A name off loopback needs the token. New connections are spread over the replicas.
READER = {"Authorization": "Bearer look", "Host": "posterity:8000", "Connection": "close"}


@contextmanager
def started(command, ready, **options):
    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(ready, trust_env=False).is_success

    process = subprocess.Popen(command, **options)
    try:
        until(lambda: process.poll() is not None or answers())
        assert process.poll() is None
        yield psutil.Process(process.pid)
    finally:
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait(PATIENCE)


@pytest.fixture(scope="module")
def mlflow(postgresql, tmp_path_factory):
    """Its URL and its process."""
    engine = sa.create_engine(postgresql, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.execute(sa.text("create database mlflow"))
    port, admin, compose = str(free_port()), engine.url, SERVICES["mlflow"]

    def moved(text):
        text = text.replace("mlflow@postgres:5432", f"{admin.username}@127.0.0.1:{admin.port}")
        return re.sub(r"\b5000\b", port, text).replace("0.0.0.0", "127.0.0.1")

    image = {
        name: value.strip('"') for name, value in re.findall(r"(MLFLOW_\w+)=(\S+)", DOCKERFILE)
    }
    own = {name: moved(value) for name, value in compose["environment"].items()}
    shell = Shell(tmp_path_factory.mktemp("mlflow"), image | own | {"PGPASSWORD": admin.password})
    program, *arguments = map(moved, compose["command"])
    command, url = [Path(sys.executable).with_name(program), *arguments], f"http://127.0.0.1:{port}"
    with started(command, f"{url}/health", **shell.options()) as process:
        yield url, process


@pytest.fixture(scope="module")
def service(mlflow, tmp_path_factory):
    variables = {
        "POSTERITY_TOKEN": "change",
        "POSTERITY_READ_TOKEN": "look",
        "POSTERITY_REPLICAS": "2",
        "POSTERITY_ALLOWED_SOURCES": "",
        "MLFLOW_TRACKING_URI": mlflow[0],
    }
    assert variables.keys() == SERVICES["posterity"]["environment"].keys()
    with Shell(tmp_path_factory.mktemp("service"), variables).serving() as service:
        for months in (96, 102):
            refit_monthly(service, "monthly", months)
        yield service


@pytest.fixture(scope="module")
def config(service, tmp_path_factory):
    """deploy/'s, but for the target, the token's file and the interval."""
    folder, config = tmp_path_factory.mktemp("prometheus"), read("prometheus/prometheus.yml")
    shutil.copytree(DEPLOY / "prometheus", folder, dirs_exist_ok=True)
    (folder / "token").write_text("look")
    (job,) = config["scrape_configs"]
    job["static_configs"][0]["targets"] = [f"127.0.0.1:{service.port}"]
    job["authorization"]["credentials_file"] = str(folder / "token")
    config["global"]["scrape_interval"] = "2s"
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


@pytest.fixture(scope="module")
def query(config):
    """From an expression to its values in a real Prometheus."""
    address = f"127.0.0.1:{free_port()}"

    def ask(expression):
        url = f"http://{address}/api/v1/query"
        answer = httpx.get(url, params={"query": expression}, timeout=PATIENCE, trust_env=False)
        return [
            float(one["value"][1]) for one in answer.raise_for_status().json()["data"]["result"]
        ]

    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"]
    command.append(f"--storage.tsdb.path={config.parent / 'data'}")
    with started(command, f"http://{address}/-/ready"):
        until(lambda: ask("posterity_model_hindsight_wql"))
        yield ask


class Caller:
    """It keeps its own count of the forecasts that it got."""

    def __init__(self, url):
        self.statuses = []
        self.http = httpx.Client(base_url=url, headers=READER, timeout=PATIENCE, trust_env=False)

    def forecast(self, horizon=1):
        response = self.http.post(FORECAST.format(name="monthly"), json={"horizon": horizon})
        self.statuses.append(response.status_code)
        return response.status_code

    def scrape(self):
        return Scrape.of(self.http.get("/metrics"))

    def agreed(self):
        """A scrape with the caller's own count, once every replica has reported."""
        until(lambda: answered(self.scrape()) >= self.statuses.count(200))
        found = self.scrape()
        assert answered(found) == self.statuses.count(200)
        return found


@pytest.fixture(scope="module")
def caller(service):
    with closing((caller := Caller(service.url)).http):
        yield caller


def answered(found):
    return found.requests(route=FORECAST, status="200")


def by_replica(found):
    return {one.labels["replica"]: one.value for one in found.find("replica_requests_total")}


def test_promtool_accepts_the_config_and_the_alerts_pass_their_tests(config):
    subprocess.run(["promtool", "check", "config", config], check=True)
    subprocess.run(["promtool", "test", "rules", config.with_name("alerts.test.yml")], check=True)


def test_prometheus_counts_the_requests_of_two_replicas_exactly(caller, query):
    def count(status, name="posterity_http_requests_total"):
        labels = f'route="{FORECAST}", model="monthly", status="{status}"'
        return query(f"last_over_time({name}{{{labels}}}[1h])")  # A scrape may time out.

    before, seen = by_replica(caller.scrape()), []
    with ThreadPoolExecutor(4) as pool:
        sent = [pool.submit(caller.forecast, horizon) for horizon in [1, 1, 1, 0] * 100]
        while not all(one.done() for one in sent):
            seen.append(answered(caller.scrape()))
    assert [one.result() for one in sent] == [200, 200, 200, 422] * 100
    assert seen == sorted(seen)

    good, bad = map(caller.statuses.count, (200, 422))
    until(lambda: count(200) >= [good] and count(422) >= [bad])
    assert {answered(caller.scrape()) for _ in range(12)} == {good}
    assert (count(200), count(422)) == ([good], [bad])
    assert count(200, "posterity_http_request_duration_seconds_count") == [good]
    assert set(query("resets(posterity_http_requests_total[1h])")) == {0}
    shares = [total - before.get(name, 0) for name, total in by_replica(caller.scrape()).items()]
    assert len(shares) == 2 and min(shares) > 100  # A fair coin gives each 200, give or take 10.


def test_every_panel_has_data(caller, query):
    def has_data(expression):
        assert (caller.forecast(), caller.forecast(0)) == (200, 422)
        return any(value == value for value in query(expression))  # NaN is no data.

    (variable,) = DASHBOARD["templating"]["list"]
    assert query(re.sub(r"label_values\((\w+), (\w+)\)", r'\1{\2="monthly"}', variable["query"]))
    for target in (target for panel in PANELS for target in panel["targets"]):
        for model in (variable["allValue"], "monthly"):
            text = target["expr"].replace("$model", model).replace("$__rate_interval", "1m")
            until(lambda text=text: has_data(text))


def test_every_alert_selects_series_that_exist(caller, query):
    assert caller.forecast() == 200
    for rule in ALERTS:
        selectors = re.findall(r'\b(?:up|posterity_\w+)\b(?:{(?:"[^"]*"|[^}"])*})?', rule["expr"])
        assert selectors
        for selector in selectors:  # No request has failed.
            until(lambda selector=selector: query(selector.replace('"5.."', '"2.."')))


def test_while_mlflow_hangs_requests_are_still_counted_and_the_store_is_down(caller, mlflow):
    family = [mlflow[1], *mlflow[1].children(recursive=True)]
    for process in family:
        process.suspend()
    try:
        until(lambda: caller.scrape().value("store_up") == 0)
        assert [caller.forecast() for _ in range(10)] == [200] * 10
        found = caller.agreed()
        assert found.value("store_up") == 0 and not found.find("model_held")
    finally:
        for process in family:
            process.resume()
    until(lambda: caller.scrape().find("model_held"))


def test_a_dead_replicas_requests_stay_counted(service, caller):
    assert [caller.forecast() for _ in range(20)] == [200] * 20
    dead, _ = by_replica(caller.agreed())
    replica = psutil.Process(int(dead.rpartition(":")[2]))
    assert service.process.pid in [parent.pid for parent in replica.parents()]
    replica.kill()
    replica.wait(PATIENCE)
    assert [caller.forecast() for _ in range(10)] == [200] * 10
    caller.agreed()


def test_a_new_ledger_counts_from_zero(service, caller):
    assert caller.forecast() == 200
    caller.agreed()
    ledger = service.ray_process("Ledger")
    ledger.kill()
    ledger.wait(PATIENCE)
    assert answered(caller.scrape()) == 0
    caller.statuses.clear()
    assert [caller.forecast() for _ in range(10)] == [200] * 10
    caller.agreed()
