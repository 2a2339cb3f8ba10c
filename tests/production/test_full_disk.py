"""The home folder is a small file system of its own, which is then filled."""

import shutil
import subprocess

import pytest

from tests.jobs import sales

pytestmark = pytest.mark.mount


@pytest.fixture
def small(shell):
    shell.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", shell.home], check=True)
    yield shell
    subprocess.run(["umount", "--lazy", shell.home], check=True)


def fill(shell, leaving):
    ballast = shell.home / "ballast"
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(shutil.disk_usage(shell.home).free - leaving))


def served(service):
    answer = service.forecast("sales").raise_for_status().json()
    return answer["version"], round(answer["forecasts"][0]["mean"][0], -1)


def test_a_full_disk_loses_nothing(small):
    with small.serving() as service:
        service.define("sales")
        service.http.put("/v1/models/sales/schedule", json={"cron": "@yearly"}).raise_for_status()
        service.refit("sales")
        service.define("sales", level=130)

        fill(small, leaving=200_000)  # Room for the database, but not for the files.
        refit = service.refit("sales")
        assert (refit["status"], refit["reasons"][0][:16]) == ("failed", "The disk is full")

        service.fitting(last := service.start("sales"))
        fill(small, leaving=0)
        assert service.finish(last)["status"] == "failed"
        fill(small, leaving=0)
        before = service.http.get("/v1/models/sales").raise_for_status().json()
        for response in (
            service.http.put("/v1/models/sales/data", content=sales.csv(160)),
            service.http.put("/v1/models/sales/schedule", json={"cron": "@daily"}),
            service.http.post("/v1/models/sales/refits"),
        ):
            assert response.status_code == 507, response.text
        assert served(service) == (1, 100)

    (small.home / "ballast").unlink()
    with small.serving() as service:
        assert service.http.get("/v1/models/sales").json() == before
        assert service.status(last)["status"] == "failed"
        assert served(service) == (1, 100)
        assert service.refit("sales")["status"] == "promoted"
        assert served(service) == (2, 130)
