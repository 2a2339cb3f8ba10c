"""Refits as MLflow runs: opened when one is asked for, closed with its outcome."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import starmap

from mlflow.entities import Run, RunTag

from posterity_jobs.records import Refit, Trigger
from posterity_jobs.registry import LAST_REFIT, Registry
from posterity_jobs.store import KIND, MODEL, missing_means, moment
from posterity_models import NotFoundError

STATUS = "posterity.status"
TRIGGER = "posterity.trigger"
VERSION = "posterity.version"
REASONS = "posterity.reasons"
MAX_TAG_LENGTH = 8000
RUN_STATUS = {"failed": "FAILED", "cancelled": "KILLED"}


@dataclass(frozen=True)
class History:
    registry: Registry

    def open(self, name: str, trigger: Trigger = "request") -> Refit:
        tags = {STATUS: "queued", TRIGGER: trigger}
        return _refit(self.registry.store.open_run("refit", name, tags))

    def close(self, refit: Refit) -> None:
        """The run ends last, so that `settle` finishes a closing that was cut off."""
        store, reasons = self.registry.store, _tag(refit.reasons)
        if refit.status in RUN_STATUS and not self.registry.uses(refit.id):
            store.discard_files(refit.id)  # First, as the disk may be full of them.
        first = tuple(reason[:500] for reason in refit.reasons[:2])
        brief = {"reasons": first, "finished": datetime.now(UTC)}
        with suppress(NotFoundError):  # Its model has been deleted.
            text = refit.model_copy(update=brief).model_dump_json()
            self.registry.tag(refit.model, LAST_REFIT, text)
        tags = {VERSION: str(refit.version or ""), REASONS: reasons, STATUS: refit.status}
        with suppress(NotFoundError), missing_means("Someone has deleted its run."):
            store.client.log_batch(refit.id, tags=list(starmap(RunTag, tags.items())))
            store.client.set_terminated(refit.id, RUN_STATUS.get(refit.status, "FINISHED"))

    def settle(self) -> None:
        """Close what a restart cut off, by where the alias points."""
        for refit in map(_refit, reversed(self.registry.store.unfinished_runs("refit"))):
            self.close(refit if refit.ended else refit.model_copy(update=self._cut_off(refit)))

    def get(self, refit_id: str) -> Refit:
        unknown = f"There is no refit {refit_id!r}."
        with missing_means(unknown, refit_id):
            run = self.registry.store.client.get_run(refit_id)
        if run.data.tags.get(KIND) != "refit":
            raise NotFoundError(unknown)
        return _refit(run)

    def latest(self, name: str, limit: int) -> list[Refit]:
        """Newest first, without those of a deleted model of the same name."""
        listing = self.registry.model(name)
        runs = self.registry.store.latest_runs("refit", listing.name, limit)
        return [_refit(run) for run in runs if run.info.start_time >= listing.created]

    def _cut_off(self, refit: Refit) -> dict[str, object]:
        with suppress(NotFoundError):
            if (champion := self.registry.version(refit.model)).run_id == refit.id:
                return {"status": "promoted", "version": champion.version}
        return {"status": "failed", "reasons": ("A restart cut this refit off.",)}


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
        trigger=tags[TRIGGER],
        created=moment(run.info.start_time),
        finished=moment(run.info.end_time) if run.info.end_time else None,
        status=tags[STATUS],
        version=tags.get(VERSION) or None,
        reasons=tags.get(REASONS, "").splitlines(),
    )
