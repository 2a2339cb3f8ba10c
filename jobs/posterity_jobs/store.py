"""The connection to MLflow, and the runs that everything is kept in."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.entities import PagedList

from posterity_jobs.errors import Faults
from posterity_models import InputError, NotFoundError
from posterity_models.errors import DamagedModelError

EXPERIMENT = "posterity"
KIND = "posterity.kind"
MODEL = "posterity.model"
SHA256 = "posterity.sha256"

type Kind = Literal["definition", "upload", "refit", "backtest"]


class Store:
    """An MLflow tracking store and registry. It pickles as its address, to travel through Ray."""

    def __init__(self, uri: str) -> None:
        self._uri = uri

    @cached_property
    def client(self) -> MlflowClient:
        """Opened on first use, so that a process can start while MLflow is down."""
        return MlflowClient(self._uri, self._uri)

    @cached_property
    def _experiment(self) -> str:
        found = self.client.get_experiment_by_name(EXPERIMENT)
        return str(found.experiment_id if found else self.client.create_experiment(EXPERIMENT))

    @classmethod
    def at(cls, uri: str) -> Self:
        """Open the operator's own server or database."""
        if uri.startswith("http") and urlsplit(uri).password:
            raise InputError(
                "MLFLOW_TRACKING_URI holds a password, which MLflow would write to the log. "
                "Use MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            )
        try:
            store = cls(uri)
            store.unfinished_runs("refit")
        except MlflowException as error:
            # The error's text repeats the URI.
            raise InputError(
                f"Cannot open the MLflow store at MLFLOW_TRACKING_URI ({error.error_code}). "
                "Check the address and the credentials, and that the server is running."
            ) from None
        return store

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """Open the SQLite store in `folder`, which is created on first use."""
        database = folder / "mlflow.db"
        with FileLock(folder / "mlflow.lock"):
            if not database.exists():
                # A store whose creation was cut off is broken, so it gets its name last.
                with TemporaryDirectory(dir=folder) as scratch:
                    draft = Path(scratch, database.name)
                    client = cls(f"sqlite:///{draft}").client
                    client.create_experiment(EXPERIMENT, str(folder / "artifacts"))
                    draft.rename(database)
        return cls(f"sqlite:///{database}")

    def __reduce__(self) -> tuple[Callable[[str], "Store"], tuple[str]]:
        return _reopened, (self._uri,)

    def open_run(self, kind: Kind, model: str, tags: dict[str, str] | None = None) -> Run:
        tags = {KIND: kind, MODEL: model, **(tags or {})}
        return self.client.create_run(self._experiment, tags=tags, run_name=f"{model} {kind}")

    def unfinished_runs(self, kind: Kind) -> list[Run]:
        query = f"tags.`{KIND}` = '{kind}' and attributes.status = 'RUNNING'"
        return every(
            lambda page: self.client.search_runs([self._experiment], query, page_token=page)
        )

    def latest_runs(self, kind: Kind, model: str, limit: int) -> list[Run]:
        """Newest first. `model` is a spec's name, which holds no quote."""
        query = f"tags.`{KIND}` = '{kind}' and tags.`{MODEL}` = '{model}'"
        return list(self.client.search_runs([self._experiment], query, max_results=limit))

    def keep(self, kind: Kind, model: str, content: bytes) -> str:
        """Store `content` in a run of its own, as an artifact named `kind`. Returns the run."""
        tags = {SHA256: hashlib.sha256(content).hexdigest()}
        run_id: str = self.open_run(kind, model, tags).info.run_id
        try:
            with TemporaryDirectory() as folder:
                Path(folder, kind).write_bytes(content)
                self.client.log_artifacts(run_id, folder)
            self.client.set_terminated(run_id)
        except Exception:
            self.discard_files(run_id)  # On a full disk, they take what room is left.
            raise
        return run_id

    def kept(self, kind: Kind, run_id: str) -> bytes:
        """What `keep` stored. A table that lost its end would otherwise still be read."""
        with suppress(NotFoundError), missing_means(""):
            content, run = self.read(run_id, kind), self.client.get_run(run_id)
            if hashlib.sha256(content).hexdigest() == run.data.tags[SHA256]:
                return content
        raise DamagedModelError(f"The stored {kind}, in run {run_id}, is damaged. Send it again.")

    def discard_files(self, run_id: str) -> None:
        """Some stores forbid deleting, and that must stop nothing."""
        with Faults().logged(f"delete the files of run {run_id}"):
            uri = self.client.get_run(run_id).info.artifact_uri
            files: Any = get_artifact_repository(uri, self._uri, self._uri)
            files.delete_artifacts()

    def read(self, run_id: str, artifact: str) -> bytes:
        with self.download(run_id, artifact) as path:
            return path.read_bytes()

    @contextmanager
    def download(self, run_id: str, artifact: str) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            yield Path(self.client.download_artifacts(run_id, artifact, folder))


@cache
def _reopened(uri: str) -> Store:
    return Store(uri)


def every[T](search: Callable[[str | None], PagedList[T]]) -> list[T]:
    """Join the pages of an MLflow search."""
    page = search(None)
    found = list(page)
    while page.token:
        page = search(page.token)
        found += page
    return found


def moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


@contextmanager
def missing_means(message: str, key: str = "") -> Iterator[None]:
    """Raise NotFoundError if a lookup finds nothing, or its `key` is one that a store refuses."""
    if not key.isprintable():
        raise NotFoundError(message)
    try:
        yield
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise NotFoundError(message) from None
        raise
