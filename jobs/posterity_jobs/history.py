"""Refits as MLflow runs: opened when one is asked for, closed with its outcome."""

from dataclasses import dataclass

from mlflow.entities import Run

from posterity_jobs.records import Outcome, Refit
from posterity_jobs.store import KIND, MODEL, Store, missing_means, moment
from posterity_models import NotFoundError

STATUS = "posterity.status"
VERSION = "posterity.version"
REASONS = "posterity.reasons"
MAX_TAG_LENGTH = 8000
RUN_STATUS = {"failed": "FAILED", "cancelled": "KILLED"}


@dataclass(frozen=True)
class History:
    store: Store

    def open(self, name: str) -> Refit:
        return _refit(self.store.open_run("refit", name, {STATUS: "queued"}))

    def close(self, refit_id: str, outcome: Outcome) -> None:
        client = self.store.client
        client.set_tag(refit_id, VERSION, outcome.version or "")
        client.set_tag(refit_id, REASONS, _tag(outcome.reasons))
        client.set_tag(refit_id, STATUS, outcome.status)
        client.set_terminated(refit_id, RUN_STATUS.get(outcome.status, "FINISHED"))

    def get(self, refit_id: str) -> Refit:
        unknown = f"There is no refit {refit_id!r}."
        with missing_means(unknown):
            run = self.store.client.get_run(refit_id)
        if run.data.tags.get(KIND) != "refit":
            raise NotFoundError(unknown)
        return _refit(run)

    def unfinished(self) -> list[Refit]:
        return [_refit(run) for run in self.store.unfinished_runs("refit")]


def _tag(reasons: tuple[str, ...]) -> str:
    """As many reasons as a tag holds. A version's diagnostics have them all."""
    text = "\n".join(reasons)
    if len(text) <= MAX_TAG_LENGTH:
        return text
    kept = text[: MAX_TAG_LENGTH - 50].rsplit("\n", 1)[0]
    return f"{kept}\n… ({len(reasons):,} reasons in all)"


def _refit(run: Run) -> Refit:
    tags = run.data.tags
    return Refit(
        id=run.info.run_id,
        model=tags[MODEL],
        created=moment(run.info.start_time),
        status=tags[STATUS],
        version=tags.get(VERSION) or None,
        reasons=tags.get(REASONS, "").splitlines(),
    )
