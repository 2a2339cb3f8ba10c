import re

import pytest

from tests.jobs import sales


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def test_a_forecast_names_its_version_and_follows_the_regressor(service):
    future = [{"week": 61, "price": 1.5}, {"week": 62, "price": 2.5}]
    answer = service.forecast("sales", future=future).json()
    assert (answer["model"], answer["version"], answer["origin"]) == ("sales", 1, sales.LAST_WEEK)
    (series,) = answer["forecasts"]
    assert series["time"] == [61, 62]
    assert series["mean"] == pytest.approx([105, 95], abs=3)
    assert service.forecast("sales", future=future).json() == answer


def test_history_moves_the_origin_without_a_refit(service):
    history = [{"week": 61, "units": 101, "price": 2}]
    answer = service.forecast(
        "sales", horizon=1, history=history, future=[{"week": 62, "price": 2}]
    ).json()
    assert (answer["version"], answer["origin"]) == (1, 61)


def test_a_model_is_listed_and_described(service):
    listed = {one["name"]: one for one in service.http.get("/v1/models").json()["models"]}["sales"]
    assert (listed["version"], listed["held"], listed["schedule"]) == (1, False, None)
    assert listed["champion"] == service.http.get("/v1/models/sales/versions").json()["versions"][0]
    model = service.http.get("/v1/models/sales").json()
    assert model["spec"]["data"]["target"] == "units"
    assert model["champion"] == service.http.get("/v1/models/sales/versions/1").json()
    diagnostics = service.http.get("/v1/models/sales/diagnostics").json()
    assert diagnostics["passed"] and diagnostics.pop("assessment")["members"] == 1
    assert diagnostics == model["champion"]["diagnostics"] | {"model": "sales", "version": 1}


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"horizon": 0}, 422, "horizon"),
        ({"quantiles": [0.5, 2]}, 422, "quantiles[1]"),
        ({"horizn": 2}, 422, "horizn"),
        ({"future": []}, 422, "price"),
        ({"version": 9}, 404, "version 9"),
        ({"version": 10**30}, 404, "version"),
    ],
)
def test_a_bad_request_names_the_field(service, fields, status, named):
    assert named in problem(service.forecast("sales", **fields), status)


def test_a_body_that_is_not_json_is_explained(service):
    url, json = "/v1/models/sales/forecast", {"content-type": "application/json"}
    assert "valid JSON" in problem(service.http.post(url, content="{1", headers=json), 422)
    assert "Content-Type" in problem(service.http.post(url, data={"horizon": 1}), 415)
    assert "body" in problem(service.http.post(url), 422)


def test_a_table_sent_as_a_form_is_refused(service):
    response = service.http.put("/v1/models/sales/data", files={"table": sales.csv()})
    assert "--data-binary" in problem(response, 415)


@pytest.mark.parametrize("name", ["nothing", "it's", "a:b", "%20", "%00"])
def test_what_does_not_exist_is_a_404(service, name):
    http, model = service.http, f"/v1/models/{name}"
    for response in (
        service.forecast(name),
        http.get(model),
        http.delete(model),
        http.get(f"{model}/diagnostics"),
        http.put(f"{model}/data", content=sales.csv()),
        http.post(f"{model}/refits"),
    ):
        assert "no model" in problem(response, 404)
    assert "no refit" in problem(http.get(f"/v1/refits/{name}"), 404)
    assert "/docs" in problem(http.get(f"/v2/{name}"), 404)


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("", {"json": sales.spec("other")}, "name"),
        ("", {"json": sales.spec("sales", target="sold")}, "sold"),
        ("", {"json": sales.spec("sales") | {"model": {"trend": "wavy"}}}, "model.trend"),
        ("", {"json": sales.spec("sales", source="../sales.csv")}, "POSTERITY_ALLOWED_SOURCES"),
        ("/data", {"content": sales.csv().replace(b"units", b"sold")}, "units"),
        ("/data", {"content": b""}, "empty"),
        ("/data?mode=append", {"content": sales.csv(5)}, "upsert"),
        ("/data?mode=upsert", {"content": b"week,units\n3,many"}, "many"),
    ],
)
def test_a_bad_spec_or_table_changes_nothing(service, path, body, named):
    before = service.http.get("/v1/models/sales").json()
    assert named in problem(service.http.put(f"/v1/models/sales{path}", **body), 422)
    assert service.http.get("/v1/models/sales").json() == before
    assert service.refit("sales")["status"] == "unchanged"


def test_a_model_without_data_says_what_it_lacks(service):
    assert service.http.put("/v1/models/bare", json=sales.spec("bare")).json()["version"] is None
    assert "/data" in problem(service.http.post("/v1/models/bare/refits"), 422)
    assert "Refit" in problem(service.forecast("bare"), 404)


def test_the_docs_load_from_the_service_alone(service):
    links = re.findall(r'(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/") and service.http.get(link).is_success for link in links)
    assert "/v1/models/{name}/forecast" in service.http.get("/openapi.json").json()["paths"]
