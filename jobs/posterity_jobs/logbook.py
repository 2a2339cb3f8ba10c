"""What a fit leaves in its MLflow run: figures, reports, plots and the model's files."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowException
from mlflow.entities import Metric, Param
from pydantic import ValidationError

from posterity_jobs import flavor
from posterity_jobs.records import Version, VersionSummary
from posterity_jobs.store import Store
from posterity_models import Model
from posterity_models.assessment.report import Assessment
from posterity_models.errors import DamagedModelError

FOLDER = "model"
_METRICS = ("r_hat", "ess_bulk", "ess_tail", "divergences", "draws", "seconds", "skill")
_REPORTS = ("spec", "description", "diagnostics")
_ASSESSMENT = "assessment.json"
_STEPS = ("diag", "low_rank", "flow")
_REASONS = 3

log = logging.getLogger(__name__)


def figures(model: Model) -> dict[str, Any]:
    """The fields of a `VersionSummary` that the fit itself settles."""
    verdict, calendar = model.diagnostics, model.schema.calendar
    kinds = {member.model for member in model.description.members}
    tries = [member.attempts for member in verdict.members if member.attempts]
    steps = [attempts[-1].adaptation for attempts in tries] + ["diag"] * bool(verdict.population)
    skills = [one.skill for one in verdict.skill]
    end: Any = calendar.times([model.end])[0]
    until = end.replace(tzinfo=end.tzinfo or UTC) if isinstance(end, datetime) else None
    return verdict.model_dump(include=set(VersionSummary.model_fields)) | {
        "kind": max(kinds, key=("counts", "regression", "var").index),
        "series": len(model.roster),
        "reasons": [reason[:500] for reason in verdict.reasons[:_REASONS]],
        "adaptation": max(steps, key=_STEPS.index, default=None),
        "attempts": max(map(len, tries), default=0),
        "skill": sum(skills) / len(skills) if skills else None,
        "data_hash": model.digest,
        "data_end": calendar.labels([model.end])[0],
        "data_until": until,
    }


def write(store: Store, run_id: str, model: Model) -> None:
    found, now = figures(model), int(datetime.now(UTC).timestamp() * 1000)
    metrics = [Metric(m, math.nan if found[m] is None else found[m], now, 0) for m in _METRICS]
    store.client.log_batch(run_id, metrics, [Param("data_hash", model.digest)])
    with TemporaryDirectory() as folder:
        for report in _REPORTS:
            text = getattr(model, report).model_dump_json(indent=2)
            Path(folder, f"{report}.json").write_text(text, "utf-8")
        flavor.save(model, Path(folder, FOLDER))
        store.client.log_artifacts(run_id, folder)


def assess(store: Store, run_id: str, model: Model) -> None:
    """It informs and does not decide, so its failure costs no version."""
    from posterity_models.assessment import plots

    with TemporaryDirectory() as folder:
        try:
            plots.save(model, Path(folder))
            text = model.assessment.model_dump_json(indent=2)
            Path(folder, _ASSESSMENT).write_text(text, "utf-8")
        except Exception:
            log.exception("The fit of %s could not be assessed", model.spec.name)
        store.client.log_artifacts(run_id, folder)


def assessment(store: Store, run_id: str) -> Assessment | None:
    if _ASSESSMENT not in (file.path for file in store.client.list_artifacts(run_id)):
        return None
    with _reading(run_id):
        return Assessment.model_validate_json(store.read(run_id, _ASSESSMENT))


def describe(store: Store, name: str, summary: VersionSummary) -> Version:
    run_id, shared = summary.run_id, summary.model_dump(include=set(Version.model_fields))
    with _reading(run_id):
        reports = {key: json.loads(store.read(run_id, f"{key}.json")) for key in _REPORTS}
        return Version(model=name, **shared, **reports)


def load(store: Store, run_id: str, memory_limit: int) -> Model:
    with _reading(run_id), store.download(run_id, f"{FOLDER}/{flavor.DATA}") as folder:
        return Model.load(folder, memory_limit)


@contextmanager
def _reading(run_id: str) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError):
        raise DamagedModelError(f"The reports of run {run_id} are damaged.") from None
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            raise DamagedModelError(f"The files of run {run_id} are gone.") from None
        raise
