"""A model of many series, from the command line and over HTTP."""

import io
import json

import pandas as pd
import pytest
import yaml

from posterity_jobs.store import Store
from posterity_service import Client
from tests.jobs import shops
from tests.service.harness import Shell, error, write_spec


def write_fleet(folder):
    (folder / "sales.csv").write_bytes(shops.csv(shops.table()))
    (folder / "stores.csv").write_bytes(shops.csv(shops.STORES))
    path = folder / "shops.yaml"
    path.write_text(yaml.safe_dump(shops.spec("shops", source="sales.csv", members="stores.csv")))
    return path


def printed(result):
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module")
def fleet(service, tmp_path_factory):
    """What `fit` prints when it uploads both tables of `shops` to the service."""
    folder = tmp_path_factory.mktemp("fleet")
    remote = Shell(folder, {"POSTERITY_URL": service.url, "POSTERITY_TOKEN": service.token})
    result = remote.run("fit", write_fleet(folder))
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_fit_sums_a_fleet_up_and_only_traits_in_use_call_for_a_refit(service, fleet):
    assert f"{shops.COUNT} series" in fleet
    assert "Population: r_hat" in fleet
    assert len(fleet.splitlines()) < 25
    assert service.http.get("/v1/models/shops").json()["members_uploaded"]

    url = "/v1/models/shops/data/members"
    assert service.http.put(url, content=b"region\nnorth\n").status_code == 422
    assert service.http.put(url, content=b"", headers={"Authorization": ""}).status_code == 401
    service.http.put(url, content=shops.csv(shops.STORES.assign(unused=1))).raise_for_status()
    described = Client(service.url, service.token).upsert_members("shops", shops.STORES[:2])
    assert "The upsert added 0 rows, and updated 2." in described.notes
    assert service.refit("shops")["status"] == "unchanged"


def test_new_members_and_totals_from_the_command_line(service, fleet, tmp_path):
    (tmp_path / "new.csv").write_text("Shop,Region,Area,Remark\n98,north,,x\n99,south,1.5,y\n")
    forecast = ("forecast", "shops", "--horizon", 1)
    new = printed(service.shell.run(*forecast, "--new-members", tmp_path / "new.csv"))
    assert new["shop"].tolist() == [98, 99]
    assert new["0.5"].tolist() == pytest.approx([100, 400], rel=0.25)

    totals = printed(service.shell.run(*forecast, "--total-by", "region", "--exceeds", 1500))
    assert totals["region"].tolist() == ["north", "south"]
    assert totals["P(>1500)"].tolist() == pytest.approx([0, 1], abs=0.01)


def test_effects_over_http_and_from_the_command_line(service, fleet):
    answer = service.http.post("/v1/models/shops/effects", json={"terms": ["size"]}).json()
    means = {effect["level"]: effect["mean"] for effect in answer["effects"]}
    assert (answer["model"], answer["version"]) == ("shops", 1)
    assert means["south"] > 0 > means["north"]
    frame = printed(service.shell.run("effects", "shops", "--terms", "size"))
    assert frame["mean"].tolist() == pytest.approx([one["mean"] for one in answer["effects"]])
    assert service.http.post("/v1/models/sales/effects").status_code == 422


def test_a_memory_limit_below_one_member_changes_no_answer(service, fleet, tmp_path):
    alone = Shell(tmp_path, {"MLFLOW_TRACKING_URI": f"sqlite:///{service.shell.home}/mlflow.db"})
    forecast = ("forecast", "shops", "--horizon", 2)
    tight = printed(alone.run(*forecast, POSTERITY_MEMBER_MEMORY="1kB"))
    pd.testing.assert_frame_equal(tight, printed(service.shell.run(*forecast)))
    assert "POSTERITY_MEMBER_MEMORY" in error(alone.run(*forecast, POSTERITY_MEMBER_MEMORY="lots"))


def test_backtest_prints_its_scores_and_logs_them(shell):
    result = shell.run("backtest", write_spec(shell.folder, "past"), "--horizon", 3, "--origins", 2)
    scores = printed(result).set_index(["method", "horizon"])
    assert scores["mase"]["model", "all"] < scores["mase"]["seasonal_naive", "all"]
    assert "realised values of 'price'" in result.stderr

    store, run_id = Store.in_folder(shell.home), result.stderr.split()[-1].rstrip(".")
    run = store.client.get_run(run_id)
    assert run.info.status == "FINISHED"
    assert run.data.metrics["series/model/wql"] == pytest.approx(scores["wql"]["model", "all"])
    steps = store.client.get_metric_history(run_id, "series/model/crps_by_horizon")
    assert {str(one.step): one.value for one in steps} == pytest.approx(
        scores["crps"]["model"].drop("all").to_dict()
    )
    assert json.loads(store.read(run_id, "report.json"))["origins"] == [54, 57]
    assert not store.client.search_registered_models()
    assert shell.processes() == []


def test_a_bad_backtest_is_refused_before_anything_is_started(shell):
    spec = write_fleet(shell.folder)
    assert "give folds too" in error(shell.run("backtest", spec, "--shown", 4))
    assert "holds back 60" in error(shell.run("backtest", spec, "--horizon", 20))
    assert not shell.home.exists()
