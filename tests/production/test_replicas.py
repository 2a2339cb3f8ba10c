"""Two replicas, under load."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import pytest

from posterity_service.api.guard import FORECASTS, OTHERS
from tests.jobs import sales
from tests.service.harness import PATIENCE, Shell, until

FORECAST = "/v1/models/sales/forecast"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("replicas"))
    with shell.serving("serve", "--replicas", 2) as service:
        for level in 100, 130, 160:
            service.define("sales", level)
            assert service.refit("sales")["status"] == "promoted"
        yield service


def test_twenty_promotions_fail_no_request_and_mix_no_versions(pair):
    done, latest, answers = Event(), {}, set()

    def ask(http):
        while not done.wait(0.005):
            response = http.post(FORECAST, json=sales.REQUEST).raise_for_status()
            latest[http] = response.json()["version"]
            answers.add((latest[http], response.text))

    with pair.connections(each=2) as clients, ThreadPoolExecutor(len(clients)) as pool:
        asking = [pool.submit(ask, http) for http in clients]
        try:
            for version in [1, 2, 3, 2] * 5:
                pair.http.post(f"/v1/models/sales/versions/{version}/promote").raise_for_status()
                # One replica was told; the other must find it out.
                until(
                    lambda version=version: (
                        [latest.get(http) for http in clients] == [version] * 4
                        or any(one.done() for one in asking)
                    )
                )
        finally:
            done.set()
    assert [one.exception() for one in asking] == [None] * 4
    assert answers == {(n, pair.forecast("sales", version=n).text) for n in (1, 2, 3)}
    means = [pair.forecast("sales", version=n).json()["forecasts"][0]["mean"][0] for n in (1, 2, 3)]
    assert means == pytest.approx([100, 130, 160], abs=3)


def test_upserts_through_both_replicas_are_all_kept(pair):
    pair.define("growing")

    def add(http, weeks):
        for week in weeks:
            row = f"week,units,price\n{week},100,2\n"
            http.put("/v1/models/growing/data?mode=upsert", content=row).raise_for_status()

    with pair.connections() as clients, ThreadPoolExecutor(2) as pool:
        list(pool.map(add, clients, (range(61, 71, 2), range(62, 71, 2))))
    row = "week,units,price\n71,100,2\n"
    (read,) = pair.http.put("/v1/models/growing/data?mode=upsert", content=row).json()["members"]
    assert (read["observed"], read["unobserved"]) == (71, 0)


def head(path, length):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json", length]
    return "\r\n".join([*lines, "", ""]).encode()


def test_a_body_that_is_too_large_is_refused(pair):
    with socket.create_connection(("127.0.0.1", pair.port), PATIENCE) as connection:
        connection.sendall(head(FORECAST, f"Content-Length: {FORECASTS.body + 1}"))
        assert connection.recv(12) == b"HTTP/1.1 413"  # Though no byte of it has come.
    chunks = iter([b" " * OTHERS.body, b"{}"])
    response = pair.http.put("/v1/models/sales", content=chunks)
    assert response.status_code == 413 and "16 MiB" in response.json()["detail"]


def test_overload_is_refused_and_leaves_forecasts_their_room(pair):
    with pair.connections() as clients, ExitStack() as stalled:

        def crowded():
            for _ in range(OTHERS.requests // 4):
                connection = socket.create_connection(("127.0.0.1", pair.port))
                stalled.enter_context(connection)
                connection.sendall(head("/v1/models/sales/rollback", "Content-Length: 9"))
            return all(http.get("/v1/models").status_code == 503 for http in clients)

        until(crowded)
        for http in clients:
            refusal = http.get("/v1/models")
            assert refusal.headers["retry-after"] and "under way" in refusal.json()["detail"]
            assert http.post(FORECAST, json=sales.REQUEST).is_success
            assert http.get("/readyz").is_success
        stalled.close()
        until(lambda: all(http.get("/v1/models").is_success for http in clients))


@pytest.mark.parametrize("name", ["sales", None])
def test_schemathesis_finds_no_server_error(pair, tmp_path, name):
    """With a fitted model's name, and with any. It comes last, as it changes the model."""
    known = f'[parameters]\n"path.name" = "{name}"\n"body.name" = "{name}"\n'
    (tmp_path / "schemathesis.toml").write_text(known if name else "")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{pair.url}/openapi.json", "--header", f"Authorization: Bearer {pair.token}"),
        *("--checks", "not_a_server_error", "--phases", "fuzzing" if name else "coverage"),
        *("--seed", "0", "--max-examples", "25", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--exclude-operation-id", "delete_model" * bool(name)),
    ]
    result = subprocess.run(command, capture_output=True, **Shell(tmp_path).options())
    assert result.returncode == 0, result.stdout + result.stderr
    assert pair.http.get("/v1/models/sales").json()["version"]
