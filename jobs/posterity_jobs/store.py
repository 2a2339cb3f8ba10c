"""The connection to MLflow, and the runs that everything is kept in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run
from mlflow.store.entities import PagedList

from posterity_models import InputError, NotFoundError

EXPERIMENT = "posterity"
KIND = "posterity.kind"
MODEL = "posterity.model"

type Kind = Literal["definition", "upload", "refit", "backtest"]


class Store:
    """An MLflow tracking store and registry. It pickles as its address, to travel through Ray."""

    def __init__(self, uri: str, artifacts: str | None = None) -> None:
        self._uri = uri
        self.client = MlflowClient(uri, uri)
        found = self.client.get_experiment_by_name(EXPERIMENT)
        self._experiment = (
            found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts)
        )

    @classmethod
    def at(cls, uri: str) -> Self:
        """Open the operator's own server or database."""
        if uri.startswith("http") and urlsplit(uri).password:
            raise InputError(
                "MLFLOW_TRACKING_URI holds a password, which MLflow would write to the log. "
                "Use MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            )
        try:
            return cls(uri)
        except MlflowException as error:
            # The error's text repeats the URI.
            raise InputError(
                f"Cannot open the MLflow store at MLFLOW_TRACKING_URI ({error.error_code}). "
                "Check the address and the credentials, and that the server is running."
            ) from None

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """Open the SQLite store in `folder`, which is created on first use."""
        database = folder / "mlflow.db"
        with FileLock(folder / "mlflow.lock"):
            if not database.exists():
                # A store whose creation was cut off is broken, so it gets its name last.
                with TemporaryDirectory(dir=folder) as scratch:
                    draft = Path(scratch, database.name)
                    cls(f"sqlite:///{draft}", str(folder / "artifacts"))
                    draft.rename(database)
        return cls(f"sqlite:///{database}")

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._uri,)

    def open_run(self, kind: Kind, model: str, tags: dict[str, str] | None = None) -> Run:
        tags = {KIND: kind, MODEL: model, **(tags or {})}
        return self.client.create_run(self._experiment, tags=tags, run_name=f"{model} {kind}")

    def unfinished_runs(self, kind: Kind) -> list[Run]:
        query = f"tags.`{KIND}` = '{kind}' and attributes.status = 'RUNNING'"
        return every(
            lambda page: self.client.search_runs([self._experiment], query, page_token=page)
        )

    def keep(self, kind: Kind, model: str, content: bytes) -> str:
        """Store `content` in a run of its own, as an artifact named `kind`. Returns the run."""
        run_id: str = self.open_run(kind, model).info.run_id
        with TemporaryDirectory() as folder:
            Path(folder, kind).write_bytes(content)
            self.client.log_artifacts(run_id, folder)
        self.client.set_terminated(run_id)
        return run_id

    def read(self, run_id: str, artifact: str) -> bytes:
        with self.download(run_id, artifact) as path:
            return path.read_bytes()

    @contextmanager
    def download(self, run_id: str, artifact: str) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            yield Path(self.client.download_artifacts(run_id, artifact, folder))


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
def missing_means(message: str) -> Iterator[None]:
    """Raise NotFoundError if a lookup finds nothing, or its key is one that MLflow refuses."""
    try:
        yield
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise NotFoundError(message) from None
        raise
