import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from posterity_jobs import retention, task
from posterity_jobs.history import History
from posterity_jobs.records import Definition
from posterity_jobs.registry import DEFINITION
from posterity_models import ForecastRequest, Spec, fit
from posterity_models.errors import DamagedModelError
from posterity_service.shelf import Shelf
from tests.jobs import sales


@pytest.fixture(scope="module")
def model():
    return fit(Spec.model_validate(sales.spec("sales")), sales.table())


@pytest.fixture
def promote(registry, model):
    """Store the model as a new champion, as a refit does up to its last step."""
    registry.edit("sales", lambda _: Definition(spec=model.spec))

    def promote():
        run_id = History(registry).open("sales").id
        registry.promote("sales", registry.register(run_id, model, "fingerprint").version)
        return registry.servable("sales")

    return promote


def files(registry, entry):
    return Path(registry.store.client.get_run(entry.run_id).info.artifact_uri)


def test_the_run_holds_the_spec_the_hash_and_the_diagnostics(registry, model, promote):
    entry = promote()
    run = registry.store.client.get_run(entry.run_id)
    assert run.data.params["data_hash"] == model.digest
    assert run.data.metrics["r_hat"] == model.diagnostics.r_hat
    assert json.loads(registry.store.read(entry.run_id, "spec.json"))["name"] == "sales"
    described = registry.describe("sales")
    assert (described.spec, described.diagnostics) == (model.spec, model.diagnostics)


def test_pyfunc_gives_the_models_own_forecast_without_a_pickle(registry, model, promote):
    entry = promote()
    mlflow.set_tracking_uri(registry.store.client.tracking_uri)
    loaded = mlflow.pyfunc.load_model("models:/sales@champion")
    expected = model.forecast(**sales.REQUEST)
    pd.testing.assert_frame_equal(loaded.predict(sales.REQUEST), expected)
    pd.testing.assert_frame_equal(loaded.predict(pd.DataFrame([sales.REQUEST])), expected)
    stored = {path.suffix for path in files(registry, entry).rglob("*")}
    assert not stored & {".pkl", ".pickle", ".lock", ".toml"}


@pytest.mark.parametrize("loss", ["one byte", "all files"])
def test_a_damaged_champion_is_not_served_and_the_last_one_answers(registry, promote, loss):
    request, shelf = ForecastRequest(**sales.REQUEST), Shelf(registry)
    whole = promote()
    assert shelf.forecast("sales", request).version == whole.version

    folder = files(registry, promote()) / "model"
    if loss == "all files":
        shutil.rmtree(folder)
    else:
        largest = max(folder.rglob("*.*"), key=lambda path: path.stat().st_size)
        content = bytearray(largest.read_bytes())
        content[len(content) // 2] ^= 1
        largest.write_bytes(content)
    shelf.refresh("sales")
    assert shelf.forecast("sales", request).version == whole.version
    with pytest.raises(DamagedModelError):
        Shelf(registry).forecast("sales", request)


def test_a_restart_settles_unfinished_refits_by_where_the_alias_points(registry, promote):
    history = History(registry)
    overtaken, champion, waiting = promote(), promote(), history.open("sales")
    history.settle()
    assert history.get(champion.run_id).status == "promoted"
    assert history.get(champion.run_id).version == champion.version
    assert {history.get(id).status for id in (overtaken.run_id, waiting.id)} == {"failed"}
    assert registry.store.unfinished_runs("refit") == []


def test_retention_spares_aliases_copies_and_the_way_back(registry, promote):
    client = registry.store.client
    gone, aliased, copied, previous, champion, also_gone, newest = (promote() for _ in range(7))
    client.set_registered_model_alias("sales", "audit", str(aliased.version))
    client.copy_model_version(f"models:/sales/{copied.version}", "a-copy")
    registry.promote("sales", champion.version, back=True)

    retention.prune(replace(registry, kept_versions=1), "sales")
    left = [one.version for one in registry.versions("sales")]
    assert left == [one.version for one in (newest, champion, previous, aliased)]
    for one in newest, champion, previous, aliased, copied:
        assert registry.load(one.run_id).diagnostics.passed
    for one in gone, also_gone:
        assert not list(files(registry, one).rglob("*.*"))


def test_retention_spares_the_uploads_in_use(catalog):
    registry, definitions = catalog.registry, []
    catalog.put_spec(Spec.model_validate(sales.spec("uploads")))
    for level in range(100, 104):
        catalog.put_table("uploads", sales.csv(level))
        definitions.append(registry.definition("uploads"))
    registry.store.keep("upload", "uploads", b"as a backtest would")
    retention.prune(replace(registry, kept_versions=1), "uploads", [definitions[1]])
    for n in 1, 3:
        assert catalog.table(definitions[n])["units"].mean() == pytest.approx(100 + n, abs=1)
    for n in 0, 2:
        with pytest.raises(DamagedModelError):
            catalog.table(definitions[n])


def test_an_upload_that_lost_its_end_is_not_fitted(catalog):
    catalog.put_spec(Spec.model_validate(sales.spec("cut")))
    catalog.put_table("cut", sales.csv())
    definition = catalog.fittable("cut")
    run = catalog.registry.store.client.get_run(definition.upload)
    Path(run.info.artifact_uri, "upload").write_bytes(sales.csv()[:-30])
    outcome = task.refit(catalog, definition, "", False, lambda _: None)
    assert outcome.status == "failed" and "damaged" in outcome.reasons[0]


def test_a_replica_follows_a_promotion_that_is_undone_between_two_listings(registry, promote):
    shelf, first = Shelf(registry), promote()
    marks = {"sales": registry.model("sales").mark}
    shelf.keep_up(marks)
    promote()
    shelf.refresh("sales")  # As the replica that took the request does.
    registry.promote("sales", first.version)
    shelf.keep_up(marks)
    assert shelf.at_hand("sales", None).entry.version == first.version


def test_a_refit_is_closed_though_its_run_is_deleted_or_its_files_cannot_be(registry, promote):
    history, client = History(registry), registry.store.client
    deleted = history.open("sales")
    client.delete_run(deleted.id)
    history.close(deleted.model_copy(update={"status": "failed"}))
    assert registry.model("sales").last_refit.id == deleted.id

    stuck = history.open("sales")
    with sqlite3.connect(client.tracking_uri.removeprefix("sqlite:///")) as database:
        database.execute("UPDATE runs SET artifact_uri = 'sealed:/' WHERE run_uuid = ?", [stuck.id])
    history.settle()
    assert history.get(stuck.id).status == "failed"


def test_a_damaged_definition_is_mended_by_a_new_spec(catalog):
    registry, spec = catalog.registry, Spec.model_validate(sales.spec("mended"))
    catalog.put_spec(spec)
    run = registry.store.client.get_run(registry.model("mended").tags[DEFINITION])
    Path(run.info.artifact_uri, "definition").write_bytes(b"{")
    with pytest.raises(DamagedModelError):
        catalog.put_table("mended", sales.csv())
    catalog.put_spec(spec)
    assert registry.definition("mended").spec == spec
