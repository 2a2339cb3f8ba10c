"""The commands that manage models, with a service and without one."""

import io
import sqlite3
from contextlib import closing

import pandas as pd

from posterity_jobs.catalog import Catalog
from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import Spec
from posterity_service.home import Home
from tests.jobs import sales
from tests.service.harness import Shell, command, error, imports, write_spec

QUERY = {"connection": "warehouse", "query": "SELECT * FROM sales"}


def said(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def listed(result):
    return pd.read_csv(io.StringIO(said(result)))


def stock(folder, table):
    with closing(sqlite3.connect(folder / "warehouse.db")) as connection:
        table.to_sql("sales", connection, index=False, if_exists="replace")


def test_a_query_stays_a_reference_that_the_service_rereads(service, tmp_path):
    """The commands' own environment has no such connection."""
    run = Shell(tmp_path, {"POSTERITY_URL": service.url, "POSTERITY_TOKEN": service.token}).run
    stock(service.shell.folder, sales.table()[:-1])
    spec = write_spec(tmp_path, "queried", source=QUERY)
    assert "Version 1 of queried passed" in said(run("fit", spec))
    stock(service.shell.folder, sales.table())
    assert "Version 2 of queried passed" in said(run("refit", "queried"))
    assert listed(run("versions", "queried"))["data_end"].tolist() == [60, 59]

    assert "Version 1 of queried is the champion.\nNo refit" in said(run("rollback", "queried"))
    assert listed(run("models")).set_index("name")["held"]["queried"]
    assert "No refit" not in said(run("lift", "queried"))
    assert "is cancelled" in said(run("cancel", service.held_refit("stalled")[0]))
    assert listed(run("refits", "stalled", "--limit", 1))["status"].tolist() == ["cancelled"]

    assert "-01-01 03:00" in said(run("schedule", "queried", "--cron", "0 3 1 1 *"))
    assert 'To keep it, add: schedule: {cron: "0 3 1 1 *"' in run("fit", spec).stderr
    assert service.http.get("/v1/models/queried/schedule").status_code == 404


def test_a_connection_is_used_only_if_allowed_and_its_password_goes_nowhere(service, tmp_path):
    spec = write_spec(tmp_path, "locked", source=QUERY | {"connection": "locked"})
    remote = Shell(tmp_path, {"POSTERITY_URL": service.url, "POSTERITY_TOKEN": service.token})
    assert "POSTERITY_ALLOWED_SOURCES" in error(remote.run("fit", spec))
    message = error(service.shell.run("fit", spec))
    assert "cannot connect to POSTERITY_CONNECTION_LOCKED" in message
    assert "hunter2" not in message + service.log.read_text()


def test_a_forecast_from_a_service_imports_no_kernel_or_store(service):
    loaded = imports(service.shell, command("forecast", "demo-unemployment", "--horizon", "2"))
    assert "httpx" in loaded
    assert not loaded & {"numba", "scipy", "ray", "mlflow", "fastapi", "sqlalchemy", "fsspec"}


def test_without_a_service_reading_and_editing_need_no_ray(shell):
    catalog = Catalog(Registry(Store.in_folder(Home(shell.home).folder)))
    catalog.put_spec(Spec.model_validate(sales.spec("alone")))
    (shell.folder / "sales.csv").write_bytes(sales.csv())
    commands = [
        ("upload", "alone", "sales.csv", "--upsert"),
        ("schedule", "alone", "--cron", "@daily", "--timezone", "asia/tokyo"),
        ("schedule", "alone", "--pause"),
        ("versions", "alone"),
        ("refits", "alone"),
    ]
    assert "ray" not in imports(shell, "\n".join(command(*one) for one in commands))
    assert len(catalog.table(catalog.fittable("alone"))) == sales.LAST_WEEK
    (model,) = listed(shell.run("models")).to_dict("records")
    assert (model["cron"], model["timezone"], model["paused"]) == ("0 0 * * *", "Asia/Tokyo", True)
    assert said(shell.run("schedule", "alone", "--remove")) == "alone has no schedule.\n"
    result = shell.run("rollback", "alon")
    assert "no model 'alon'" in error(result) and "Ray" not in result.stderr
