"""A VAR, from the command line and over HTTP."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import yaml

from posterity_service import Client
from tests.service.harness import Shell
from tests.var.economy import FUTURE, PAST, SETTINGS, TARGETS, fit_var

RAGGED = PAST.assign(rate=PAST["rate"][:-1])
ROWS = json.loads(FUTURE.assign(rate=2.0)[:2].to_json(orient="records", date_format="iso"))


@pytest.fixture(scope="module")
def remote(service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("var")
    RAGGED.to_csv(folder / "economy.csv", index=False)
    spec = {"name": "economy", "data": {"source": "economy.csv", "target": TARGETS}}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | {"model": SETTINGS}))
    shell = Shell(folder, {"POSTERITY_URL": service.url, "POSTERITY_TOKEN": service.token})
    result = shell.run("fit", "spec.yaml")
    assert result.returncode == 0, result.stderr
    assert "output (log change), prices (log second difference), rate (level)" in result.stdout
    return shell


def printed(shell, *arguments):
    result = shell.run(*arguments)
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_a_scenario_and_a_nowcast_are_those_of_python(service, remote):
    request = {"horizon": 2, "future": ROWS}
    answer = service.http.post("/v1/models/economy/forecast", json=request).json()
    assert [one["target"] for one in answer["forecasts"]] == TARGETS
    assert answer["forecasts"][1]["quantiles"]["0.1"] == [2, 2]
    assert [(one["target"], one["time"]) for one in answer["nowcasts"]] == [
        ("rate", ["2019-10-01"])
    ]

    (remote.folder / "future.csv").write_text(pd.DataFrame(ROWS).to_csv(index=False))
    frame = printed(remote, "forecast", "economy", "--horizon", 2, "--future", "future.csv")
    expected = fit_var(RAGGED).forecast(**request)
    assert pd.to_datetime(frame["ds"]).tolist() == expected["ds"].tolist()
    assert frame["0.9"].to_numpy() == pytest.approx(expected["0.9"], rel=1e-6)
    asked = Client(service.url).forecast("economy", 2, future=pd.DataFrame(ROWS))
    pd.testing.assert_frame_equal(asked, expected, rtol=1e-6)


def test_impulse_responses(service, remote):
    url = "/v1/models/{}/impulse-responses"
    answer = service.http.post(url.format("economy"), json={"horizon": 3}).json()
    assert len(answer["responses"]) == 9
    frame = printed(remote, "impulse-responses", "economy", "--horizon", 3)
    assert frame["mean"].to_numpy() == pytest.approx(
        np.ravel([r["mean"] for r in answer["responses"]])
    )
    assert frame.query("impulse == response == 'rate'")["mean"].iloc[0] == pytest.approx(
        0.35, abs=0.05
    )
    refused = service.http.post(url.format("sales"), json={"horizon": 3})
    assert refused.status_code == 422 and "need a VAR" in refused.json()["detail"]


def test_what_was_learned(service, remote):
    frame = printed(remote, "learned", "economy", "--quantities", "coefficient")
    own = frame.query("target == 'rate' and term == 'rate lag 1'")
    assert own["mean"].item() == pytest.approx(0.5, abs=0.15)
    estimates = service.http.post("/v1/models/sales/learned").json()["estimates"]
    assert {one["quantity"] for one in estimates} == {"r2", "r2_over_time", "coefficient"}
