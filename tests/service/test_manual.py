"""The commands of the README and the tutorial work as written, against a running service."""

import io
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.service.harness import POSTERITY
from tests.test_docs import ROOT, blocks


def run(service, folder, script):
    path = f"{Path(POSTERITY).parent}{os.pathsep}{os.environ['PATH']}"
    options = service.shell.options(PATH=path) | {"cwd": folder}
    result = subprocess.run(["sh", "-ec", script], capture_output=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_readme(service, tmp_path):
    months = pd.period_range("2019-01", periods=60, freq="M")
    units = 100 + 20 * (months.month == 12) + np.random.default_rng(0).normal(0, 2, 60)
    pd.DataFrame({"month": months, "units": units}).to_csv(tmp_path / "orders.csv", index=False)
    (tmp_path / "orders.yaml").write_text(*blocks("README.md", "yaml"))
    fit, forecast, curl = blocks("README.md", "sh")[1].replace("uv run ", "").splitlines()
    run(service, tmp_path, fit)
    printed = pd.read_csv(io.StringIO(run(service, tmp_path, forecast)))
    assert list(printed["mean"]) == pytest.approx([100] * 11 + [120], abs=5)

    _, url, _, body = shlex.split(curl)
    answer = service.http.post(url.removeprefix("http://127.0.0.1:8000"), json=json.loads(body))
    assert answer.json()["forecasts"][0]["mean"] == pytest.approx(list(printed["mean"]))


def test_the_tutorial(service, tmp_path):
    (tmp_path / "service").symlink_to(ROOT / "service")
    (tmp_path / "cafe.yaml").write_text(*blocks("docs/tutorial.md", "yaml"))
    fit, _, added, fresh, *_ = (run(service, tmp_path, b) for b in blocks("docs/tutorial.md", "sh"))
    assert "week" in fit
    assert pd.read_csv(io.StringIO(added))["mean"].iloc[-1] == pytest.approx(40, abs=8)
    assert list(pd.read_csv(io.StringIO(fresh))["day"]) == ["2024-07-02"]
    model = service.http.get("/v1/models/cafe").json()
    assert (model["version"], model["held"], model["schedule"]["cron"]) == (1, False, "0 3 * * *")
    assert service.http.get("/v1/models/cafe/versions").json()["versions"][-1]["hindsight"]
