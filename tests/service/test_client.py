"""The Python client."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest

from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import InputError, NotFoundError
from posterity_service import Client, ServiceError, remote
from tests.jobs import sales


@pytest.fixture
def client(service, monkeypatch):
    monkeypatch.setenv("POSTERITY_HOME", str(service.shell.home))
    monkeypatch.delenv("POSTERITY_URL", raising=False)
    with Client() as client:
        yield client


def stored(service, name):
    registry = Registry(Store.in_folder(service.shell.home))
    return registry.load(registry.version(name).run_id)


def test_answers_are_the_models_own_frames(service, client):
    model, days = stored(service, "demo-cafe"), pd.date_range("2024-07-01", periods=4)
    table = pd.DataFrame({"Promotion": [0, 1, 0, 1], "cups": 200, "remark": "x"}, days)
    rows = [{"day": day, "promotion": np.int64(1), "cups": np.nan} for day in days]
    for fields in (
        {"history": table[:1], "future": table[1:].drop(columns="cups"), "exceeds": [210]},
        {"future": rows, "history": table[:0], "quantiles": np.array([0.25, 0.75]), "paths": 2},
    ):
        ours, theirs = client.forecast("demo-cafe", 3, **fields), model.forecast(3, **fields)
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        assert ours.attrs == theirs.attrs | {"model": "demo-cafe", "version": 1}
        assert ours["day"].dtype.kind == "M"
    pd.testing.assert_frame_equal(client.learned("demo-cafe"), model.learned())


def test_errors_are_those_of_python(service, client, tmp_path, monkeypatch):
    with pytest.raises(NotFoundError, match="no model 'sale'"):
        client.forecast("sale", 1)
    with pytest.raises(NotFoundError):
        client.delete("sales/schedule")
    with pytest.raises(InputError, match="horizn"):
        client.forecast("sales", 1, horizn=2)
    with pytest.raises(InputError, match="need a VAR"):
        client.impulse_responses("sales", 1)
    monkeypatch.setenv("POSTERITY_HOME", str(tmp_path / "nothing"))
    with pytest.raises(ServiceError, match="posterity serve"):
        Client()
    with pytest.raises(ServiceError, match="POSTERITY_TOKEN"):
        Client(service.url, "wrong").lift("sales")


def test_a_models_life(service, client):
    table, future = sales.table(), pd.DataFrame({"week": [61], "price": [2.0]})
    assert client.fit(sales.spec("lived"), table[:-2]).status == "promoted"
    assert "added 2 rows" in client.upsert("lived", table[-3:]).notes[-1]
    assert client.refit("lived").version == 2
    hashes = [client.versions(name)["data_hash"][0] for name in ("lived", "sales")]
    assert hashes[0] == hashes[1]

    assert (client.rollback("lived").version, client.model("lived").held) == (1, True)
    assert not client.lift("lived").held
    assert client.promote("lived", client.versions("lived")["version"].max()).version == 2
    assert client.forecast("lived", 1, future=future).attrs["version"] == 2
    assert client.cancel(client.refit("lived", force=True, wait=False)).status == "cancelled"
    assert client.refits("lived")["status"].tolist() == ["cancelled", "promoted", "promoted"]

    assert client.schedule("lived") is None
    client.schedule("lived", "0 3 1 1 *", timezone="Europe/Helsinki", paused=True)
    state = client.schedule("lived", "0 4 1 1 *")
    assert (state.cron, state.timezone, state.paused) == ("0 4 1 1 *", "Europe/Helsinki", True)
    listed = client.models().set_index("name").loc["lived"]
    assert (listed["version"], listed["data_end"], listed["paused"]) == (2, 60, True)
    with pytest.raises(InputError, match="no column 'units'"):
        client.fit(sales.spec("lived"), table.drop(columns="units"))
    with pytest.warns(UserWarning, match="no schedule"):
        assert client.fit(sales.spec("lived")).status == "unchanged"
    client.delete("lived")
    assert "lived" not in client.models()["name"].tolist()


def test_the_manuals_example_runs(client, capsys):
    page = (Path(__file__).parents[2] / "docs/client.md").read_text()
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "2024-07-02" in capsys.readouterr().out


def test_a_busy_service_is_asked_again_but_only_to_read(monkeypatch, tmp_path):
    statuses, pauses = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(b'{"models": []}')

        do_DELETE = do_GET

    monkeypatch.setenv("POSTERITY_HOME", str(tmp_path))
    monkeypatch.setattr(remote, "sleep", pauses.append)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        client = Client(f"http://127.0.0.1:{server.server_port}")
        statuses += [429, 503, 503, 200]
        assert client.models().empty
        assert len(pauses) == 3 and min(pauses) >= 1 and pauses[2] >= 2
        for call, count in ((client.models, remote.RETRIES + 1), (lambda: client.lift("a"), 1)):
            statuses += [503] * count
            with pytest.raises(ServiceError, match="503"):
                call()
            assert not statuses
        server.shutdown()


def test_a_fit_whose_upload_fails_leaves_the_stored_table(service, monkeypatch):
    def cut_off(*_):
        raise ServiceError("The connection broke.")

    service.define("spared")
    client = Client(service.url, service.token)
    monkeypatch.setattr(client.backend, "put_table", cut_off)
    with pytest.raises(ServiceError):
        client.fit(sales.spec("spared"), sales.table(130))
    assert client.model("spared").uploaded
