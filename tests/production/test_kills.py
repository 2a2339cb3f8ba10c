"""SIGKILL at each step of a refit loses nothing."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from posterity_jobs.registry import DEFINITION, Registry
from posterity_jobs.store import Store
from tests.service.harness import PATIENCE, Shell, until

MODEL = "/v1/models/sales"
SCHEDULE = {"cron": "0 0 1 1 *", "timezone": "Asia/Tokyo", "paused": False}
# A refit's writes, in order, and how it ends if it is cut off just before each.
STORING = "INSERT INTO params"
REGISTERING = "INSERT INTO model_versions"
PROMOTING = "(INSERT INTO|UPDATE) registered_model_aliases"
CLOSING = "UPDATE tags"
ENDING = "UPDATE runs"
OUTCOMES = {STORING: "failed", REGISTERING: "failed", PROMOTING: "failed"}


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    path = [str(Path(__file__).with_name("fuse")), os.environ.get("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, path))}
    return Shell(tmp_path_factory.mktemp("kills"), variables)


def cut_off(service, victim, write):
    """Start a refit, and wait until it has been killed. Returns it, and the champion before."""
    before, fuse = service.http.get(MODEL).json()["version"], service.shell.folder / "fuse"
    fuse.write_text(f"{victim} {write}")
    refit = service.start("sales", force=True)
    until(lambda: not fuse.exists())
    return refit, before


def assert_whole(service, refit, before, status):
    ended = service.finish(refit)
    assert ended["status"] == status
    model = service.http.get(MODEL).json()
    assert model["version"] == (ended["version"] if status == "promoted" else before)
    assert model["spec"]["schedule"] == SCHEDULE and model["schedule"]["next"]
    answer = service.forecast("sales").json()
    assert answer["version"] == model["version"]
    assert answer["forecasts"][0]["mean"] == pytest.approx([100, 100], abs=3)
    registry = Registry(Store.in_folder(service.shell.home))
    assert all(registry.load(one.run_id).diagnostics.passed for one in registry.versions("sales"))
    until(lambda: not registry.store.unfinished_runs("refit"))


def backdate_schedule(shell):
    """As if the service had been down for three years."""
    registry = Registry(Store.in_folder(shell.home))
    long_ago = {"scheduled": datetime.now(UTC) - timedelta(days=1100)}
    content = registry.definition("sales").model_copy(update=long_ago).model_dump_json().encode()
    registry.tag("sales", DEFINITION, registry.store.keep("definition", "sales", content))


def test_kills(shell):
    """One home, as each step needs what the last one left, and each start takes a while."""
    with shell.serving() as service:
        service.define("sales")
        service.http.put(f"{MODEL}/schedule", json=SCHEDULE).raise_for_status()
        service.refit("sales")
        for write in STORING, REGISTERING, PROMOTING, CLOSING, ENDING:
            outcome = OUTCOMES.get(write, "promoted")
            assert_whole(service, *cut_off(service, "process", write), outcome)

        for title, outcome in ("ServeReplica", "promoted"), ("refit", "failed"):
            before = service.http.get(MODEL).json()["version"]
            service.fitting(refit := service.start("sales", force=True))
            (victim := service.ray_process(title)).kill()
            victim.wait(PATIENCE)
            until(service.is_ready)
            assert_whole(service, refit, before, outcome)
        interrupted = cut_off(service, "service", REGISTERING)
        service.process.wait(PATIENCE)

    with shell.serving() as service:
        assert_whole(service, *interrupted, "failed")
        interrupted = cut_off(service, "service", CLOSING)
        service.process.wait(PATIENCE)

    backdate_schedule(shell)
    with shell.serving("serve", "--replicas", 2) as service:
        assert_whole(service, *interrupted, "promoted")
        now = datetime.now(UTC).isoformat()
        until(lambda: service.http.get(f"{MODEL}/schedule").json()["next"] > now)
        assert service.refit("sales")["status"] == "unchanged"
        refits = service.http.get(f"{MODEL}/refits").json()["refits"]
        assert [one["status"] for one in refits if one["trigger"] == "schedule"] == ["unchanged"]
