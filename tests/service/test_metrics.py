from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from posterity_service.metrics.collector import MODEL_GAUGES
from tests.service.harness import until
from tests.service.scraping import FORECAST, MONTHS, refit_monthly, scrape


def test_requests_are_counted_and_timed_by_route_model_and_status(service):
    before = scrape(service)
    answers = [service.forecast("sales") for _ in range(5)]
    answers += [service.forecast("sales", horizon=0) for _ in range(2)]
    after, labels = scrape(service), {"method": "POST", "route": FORECAST, "model": "sales"}

    def added(name, **more):
        return after.value(name, **labels, **more) - sum(
            sample.value for sample in before.find(name, **labels, **more)
        )

    for status, count in (("200", 5), ("422", 2)):
        assert added("http_requests_total", status=status) == count
        assert added("http_request_duration_seconds_bucket", status=status, le="+Inf") == count
    assert added("http_request_duration_seconds_sum", status="200") > 0
    buckets = after.find("http_request_duration_seconds_bucket", **labels, status="200")
    assert [one.value for one in buckets] == sorted(one.value for one in buckets)
    assert [answer.status_code for answer in answers] == [200] * 5 + [422] * 2


def test_what_a_caller_invents_becomes_no_label(service):
    before = scrape(service)
    for n in range(3):
        assert service.forecast(f"invented{n}").status_code == 404
        assert service.http.get(f"/invented{n}").status_code == 404
        assert service.http.get(f"/v1/refits/invented{n}").status_code == 404
    assert service.http.request("PROPFIND", "/v1/models").status_code == 405
    after = scrape(service)
    assert "invented" not in repr(after) and "PROPFIND" not in repr(after)
    for route, count in ((FORECAST, 3), ("/v1/refits/{refit_id}", 3), ("other", 4)):
        assert (
            after.requests(route=route, model="") - before.requests(route=route, model="") == count
        )


def test_a_request_that_is_refused_at_the_door_is_counted_under_its_route(service):
    labels = {"method": "PUT", "route": "/v1/models/{name}", "model": "sales", "status": "413"}
    before = scrape(service).requests(**labels)
    assert service.http.put("/v1/models/sales", content=bytes(17 * 2**20)).status_code == 413
    assert scrape(service).requests(**labels) == before + 1


def test_the_metrics_are_read_like_any_other_route(service):
    def status(**headers):
        return httpx.get(f"{service.url}/metrics", headers=headers, trust_env=False).status_code

    assert status() == 200
    assert status(Host="forecasts.test") == 401
    assert status(Host="forecasts.test", Authorization="Bearer look") == 200


def test_a_models_gauges_are_its_diagnostics(service):
    found, stated = scrape(service), service.http.get("/v1/models/sales/diagnostics").json()
    assert found.value("store_up") == 1
    same = {key: stated[key] for key in ("version", "r_hat", "ess_bulk", "ess_tail", "divergences")}
    step = ["diag", "low_rank", "flow"].index(stated["members"][0]["attempts"][-1]["adaptation"])
    others = {"fit_seconds": stated["seconds"], "gate_passed": 1, "sampler_step": step + 1}
    for key, value in (same | others).items():
        assert found.value(f"model_{key}", model="sales", fit="champion") == pytest.approx(value)
    statuses = found.find("model_refit_status", model="sales")
    assert [one.labels["status"] for one in statuses if one.value] in (["promoted"], ["unchanged"])
    for absent in ("data_age_seconds", "schedule_paused", "hindsight_wql"):
        assert not found.find(f"model_{absent}", model="sales")


def test_a_rejected_fit_shows_and_a_deleted_model_does_not(service):
    service.define("unsound", sampler={"adaptation": "diag", "max_draws": 8})
    assert service.refit("unsound")["status"] == "rejected"
    found = scrape(service, "model_gate_passed", model="unsound", fit="latest")
    assert found.value("model_gate_passed", model="unsound") == 0
    assert found.value("model_champion_version", model="unsound") == 0
    service.http.delete("/v1/models/unsound").raise_for_status()
    until(lambda: not scrape(service).find("model_held", model="unsound"))


def test_served_versions_are_scored_again_as_more_truth_arrives(service):
    for months in (96, 98, 102):
        refit_monthly(service, "monthly", months)
    service.http.post("/v1/models/monthly/rollback").raise_for_status()
    service.http.post("/v1/models/monthly/schedule/pause").raise_for_status()
    found = scrape(service, "model_hindsight_version", model="monthly", back="2")

    def value(key, **labels):
        return found.value(f"model_{key}", model="monthly", **labels)

    levels = np.arange(1, 10) / 10
    for back, version, months in (("1", 2, 98), ("2", 1, 96)):
        y = MONTHS["y"].to_numpy()[months:]
        request = {"horizon": len(y), "version": version, "quantiles": list(levels)}
        (answer,) = service.http.post("/v1/models/monthly/forecast", json=request).json()[
            "forecasts"
        ]
        errors = y[:, None] - np.array(list(answer["quantiles"].values())).T
        loss = 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1).sum() / y.sum()
        assert value("hindsight_version", back=back) == version
        assert value("hindsight_observations", back=back) == len(y)
        assert value("hindsight_wql", back=back) == pytest.approx(loss)

    assert (value("champion_version"), value("version", fit="latest")) == (2, 3)
    assert value("held") == value("schedule_paused") == 1
    age = datetime.now(UTC) - MONTHS["ds"][97].tz_localize(UTC)
    assert value("data_age_seconds") == pytest.approx(age.total_seconds(), abs=86_400)
    absent = [key for key in MODEL_GAUGES if not found.find(f"model_{key}", model="monthly")]
    assert absent == ["k_hat"]
    service.http.delete("/v1/models/monthly").raise_for_status()


def test_a_damaged_version_that_cannot_be_scored_costs_the_refit_nothing(service):
    for months in (96, 98):
        refit_monthly(service, "scarred", months)

    def versions():
        return service.http.get("/v1/models/scarred/versions").json()["versions"]

    (arrays,) = service.shell.home.glob(f"artifacts/**/{versions()[0]['run_id']}/**/arrays.npz")
    arrays.write_bytes(b"damaged")
    refit_monthly(service, "scarred", 102)
    scores = [version["hindsight"] for version in versions()]
    assert scores[:2] == [None, None] and scores[2]["observations"] == 6
    service.http.delete("/v1/models/scarred").raise_for_status()
