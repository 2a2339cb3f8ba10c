import re

import httpx
import pytest
from fastapi import Request
from pydantic import SecretStr

from posterity_service.api.access import Access, Right
from tests.jobs import sales

QUESTIONS = ("/forecast", "/effects", "/learned", "/impulse-responses", "/history")
ELSEWHERE = {"Host": "forecasts.test"}  # Only a header: the connection is to loopback.


def routes(service):
    """Every route of the API, as (method, path, whether it changes anything)."""
    for path, methods in service.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            if path.startswith("/v1/"):
                changes = method != "get" and not path.endswith(QUESTIONS)
                yield method, re.sub("{.*?}", "1", path), changes


def call(service, method, path, token=None, headers=None):
    headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    return httpx.request(method, service.url + path, headers=headers, json={}, trust_env=False)


@pytest.mark.parametrize("token", [None, "wrong", "look"])
def test_on_loopback_only_changes_need_the_token(service, token):
    for method, path, changes in routes(service):
        assert (call(service, method, path, token).status_code == 401) == changes, path


def test_under_another_name_reading_needs_a_token_too(service):
    for method, path, changes in routes(service):
        for token, refused in ((None, True), ("look", changes), (service.token, False)):
            status = call(service, method, path, token, ELSEWHERE).status_code
            assert (status == 401) == refused, (path, token)
    for probe in ("/healthz", "/readyz"):
        assert call(service, "GET", probe, headers=ELSEWHERE).status_code == 200


def test_a_service_that_listens_off_loopback_trusts_no_caller():
    local = Request(
        {
            "type": "http",
            "path": "/",
            "client": ("127.0.0.1", 1),
            "headers": [(b"host", b"localhost")],
        }
    )
    tokens = {Right.READ: None, Right.WRITE: SecretStr("sécret")}
    assert Access(tokens, on_loopback=True).right(local, "") is Right.READ
    assert Access(tokens, on_loopback=False).right(local, "") is Right.NONE
    assert Access(tokens, on_loopback=False).right(local, "sécret") is Right.WRITE


def test_the_token_is_in_one_private_file_and_nowhere_else(service):
    files = [service.log, *(path for path in service.shell.home.rglob("*") if path.is_file())]
    holders = [path for path in files if service.token.encode() in path.read_bytes()]
    assert holders == [service.shell.home / "token"]
    for name in ("token", "service.json"):
        assert (service.shell.home / name).stat().st_mode & 0o777 == 0o600


def test_the_token_alone_does_not_open_the_services_files(service, tmp_path):
    (tmp_path / "sales.csv").write_bytes(sales.csv())
    spec = sales.spec("private", source=str(tmp_path / "sales.csv"))
    assert service.http.put("/v1/models/private", json=spec).status_code == 422
    assert service.http.get("/v1/models/private").status_code == 404
