from pathlib import Path

import pytest

from posterity_jobs.coordinator import MAX_REFITS_OF_ONE
from posterity_jobs.store import Store
from tests.jobs import sales
from tests.service.harness import until


def mean(response):
    return response.raise_for_status().json()["forecasts"][0]["mean"][0]


def test_refits_of_one_model_take_turns_and_skip_what_is_unchanged(service):
    first, pipe = service.held_refit("turns")
    service.define("turns")
    second, forced = service.start("turns"), service.start("turns", force=True)
    assert service.start("turns") == second
    statuses = [service.status(id)["status"] for id in (first, second, forced)]
    assert statuses == ["running", "queued", "queued"]
    pipe.write_bytes(sales.csv())
    ends = [service.finish(id) for id in (first, second, forced)]
    expected = [("promoted", 1), ("unchanged", 1), ("promoted", 2)]
    assert [(end["status"], end["version"]) for end in ends] == expected
    assert service.forecast("turns").json()["version"] == 2


def test_a_rejected_fit_is_kept_but_never_served(service):
    service.define("gated")
    service.refit("gated")
    service.define("gated", level=500, sampler=sales.TOO_FEW_DRAWS)
    refit = service.refit("gated")
    assert (refit["status"], refit["version"]) == ("rejected", 2)
    diagnostics = service.http.get("/v1/models/gated/diagnostics?version=2").json()
    assert not diagnostics["passed"]
    assert diagnostics["reasons"] == refit["reasons"] != []
    assert service.forecast("gated").json()["version"] == 1
    assert "gate" in service.forecast("gated", version=2).json()["detail"]
    assert service.http.post("/v1/models/gated/versions/2/promote").status_code == 422
    again = service.refit("gated")
    assert (again["status"], again["version"]) == ("rejected", 2)
    assert "nothing has changed" in again["reasons"][-1]


def test_data_in_other_units_are_held_back_until_promoted_by_hand(service):
    service.define("units")
    service.refit("units")
    service.define("units", level=100_000)
    refit = service.refit("units")
    assert (refit["status"], refit["version"]) == ("rejected", 2)
    assert "its units may have changed" in refit["reasons"][0]
    assert "posterity promote units 2" in refit["reasons"][-1]
    assert service.forecast("units").json()["version"] == 1

    url = "/v1/models/units/versions/{}/promote"
    assert service.http.post(url.format(2), headers={"Authorization": ""}).status_code == 401
    assert service.http.post(url.format(3)).status_code == 404
    assert service.shell.run("promote", "units", 2).returncode == 0
    assert mean(service.forecast("units")) == pytest.approx(100_000, abs=3)
    assert service.refit("units")["status"] == "unchanged"


def test_a_version_comes_with_its_assessment_and_plots(service):
    answer = service.http.get("/v1/models/sales/diagnostics").json()
    assert answer["skill"][0]["skill"] > 0.5 and answer["members"][0]["forecast_ess"] > 400
    assert answer["assessment"]["loo"]["observations"] == sales.LAST_WEEK
    run_id = service.http.get("/v1/models/sales/versions/1").json()["run_id"]
    for name in ("trace.png", "rank.png"):
        assert Store.in_folder(service.shell.home).read(run_id, name).startswith(b"\x89PNG")


def test_a_refit_rereads_its_source_and_says_when_it_went_bad(service):
    source = service.shell.folder / "open/sales.csv"
    source.write_bytes(sales.csv())
    service.http.put("/v1/models/filed", json=sales.spec("filed", source=str(source)))
    source.write_bytes(sales.csv(160))
    assert service.refit("filed")["status"] == "promoted"
    source.unlink()
    refit = service.refit("filed")
    assert refit["status"] == "failed"
    assert str(source) in refit["reasons"][0]
    assert mean(service.forecast("filed")) == pytest.approx(160, abs=3)


def test_a_deleted_model_stops_its_refits_and_its_name_starts_afresh(service):
    service.define("brief")
    service.refit("brief")
    assert service.forecast("brief", version=1).is_success
    running, _ = service.held_refit("brief")
    queued = service.start("brief", force=True)
    assert service.http.delete("/v1/models/brief").status_code == 204
    assert {service.status(id)["status"] for id in (running, queued)} == {"cancelled"}
    assert service.forecast("brief").status_code == 404

    service.define("brief", level=500)
    assert service.refit("brief")["version"] == 1
    assert mean(service.forecast("brief", version=1)) == pytest.approx(500, abs=3)


def test_a_refit_can_be_cancelled_while_it_waits_or_runs(service):
    running, _ = service.held_refit("stopped")
    service.define("stopped")
    queued, last = service.start("stopped"), service.start("stopped", force=True)
    until(lambda: (service.status(running)["progress"] or {}).get("stage") == "Reading the table")
    for refit in queued, running:
        assert service.http.post(f"/v1/refits/{refit}/cancel").json()["status"] == "cancelled"
    assert service.finish(last)["version"] == 1
    assert service.http.post(f"/v1/refits/{last}/cancel").json()["status"] == "promoted"
    listed = service.http.get("/v1/models/stopped/refits").json()["refits"]
    assert [(one["id"], one["status"]) for one in listed] == [
        (last, "promoted"),
        (queued, "cancelled"),
        (running, "cancelled"),
    ]


def test_the_queue_of_refits_has_an_end(service):
    service.held_refit("crowded")
    statuses = []
    for seed in range(MAX_REFITS_OF_ONE):
        service.define("crowded", sampler={"seed": seed})
        statuses.append(service.http.post("/v1/models/crowded/refits").status_code)
    assert statuses == [202] * (MAX_REFITS_OF_ONE - 1) + [429]
    service.http.delete("/v1/models/crowded").raise_for_status()


def test_a_rollback_holds_until_it_is_lifted(service):
    http, model = service.http, "/v1/models/undone"
    service.define("undone")
    service.refit("undone")
    assert "no earlier champion" in http.post(f"{model}/rollback").json()["detail"]
    service.define("undone", level=130)
    service.refit("undone")

    assert http.post(f"{model}/rollback").json() == {"name": "undone", "version": 1, "held": True}
    assert service.refit("undone")["status"] == "unchanged"
    service.define("undone", level=160)
    refit = service.refit("undone")
    assert (refit["status"], refit["version"]) == ("rejected", 3)
    assert "rollback holds version 1" in refit["reasons"][0]
    assert mean(service.forecast("undone")) == pytest.approx(100, abs=3)
    versions = http.get(f"{model}/versions").json()["versions"]
    assert [(one["version"], one["aliases"], one["served"]) for one in versions] == [
        (3, [], False),
        (2, [], True),
        (1, ["champion"], True),
    ]

    assert http.delete(f"{model}/hold").json() == {"name": "undone", "version": 1, "held": False}
    refit = service.refit("undone")  # The fit that was held back is not made again.
    assert (refit["status"], refit["version"]) == ("promoted", 3)
    assert mean(service.forecast("undone")) == pytest.approx(160, abs=3)
    assert http.post(f"{model}/rollback").json()["version"] == 1  # Not the one it went back from.
    assert not http.post(f"{model}/versions/2/promote").json()["held"]
    assert service.refit("undone")["status"] == "unchanged"
    assert http.post(f"{model}/rollback", json={"version": 3}).json()["held"]


def test_a_schedule_is_set_paused_and_removed(service):
    http, url = service.http, "/v1/models/timed/schedule"
    assert http.put(url, json={"cron": "@yearly"}).status_code == 404
    spec = sales.spec("timed") | {"schedule": {"cron": "0 3 1 1 *", "timezone": "Asia/Tokyo"}}
    state = http.put("/v1/models/timed", json=spec).json()["schedule"]
    assert state == http.get(url).json() and state["next"].endswith("-12-31T18:00:00Z")
    assert http.post(f"{url}/pause").json() == state | {"paused": True, "next": None}
    assert http.post(f"{url}/resume").json() == state
    assert "cron" in http.put(url, json={"cron": "often"}).json()["detail"]
    assert http.put(url, json={"cron": "@yearly"}).json()["next"].endswith("-01-01T00:00:00Z")
    assert http.get("/v1/models/timed").json()["spec"]["schedule"]["cron"] == "0 0 1 1 *"
    assert http.delete(url).status_code == 204
    assert http.get(url).status_code == 404


def test_a_damaged_version_is_not_served_in_any_way(service):
    for level in 100, 130:
        service.define("broken", level)
        service.refit("broken")
    client = Store.in_folder(service.shell.home).client
    (arrays,) = Path(client.get_model_version("broken", "1").source).rglob("arrays.npz")
    arrays.write_bytes(arrays.read_bytes()[:-1])
    for response in (
        service.forecast("broken", version=1),
        service.http.post("/v1/models/broken/versions/1/promote"),
        service.http.post("/v1/models/broken/rollback"),
    ):
        assert response.status_code == 503 and "checksum" in response.json()["detail"]
    client.set_registered_model_alias("broken", "champion", "1")
    until(lambda: "Cannot load the champion of broken" in service.log.read_text())
    assert service.forecast("broken").json()["version"] == 2
    assert service.refit("broken")["status"] == "promoted"
    service.http.delete("/v1/models/broken")
