"""The MLflow flavor: `mlflow.pyfunc.load_model("models:/NAME@champion")`, without a pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from posterity_models import Model

DATA = "data/posterior"


def save(model: Model, folder: Path) -> None:
    import mlflow.pyfunc  # Slow, and only a fit needs it.

    # Posterity is on no index, so MLflow must not fetch whatever bears its name there.
    requirements = ["--no-index", f"posterity=={version('posterity')}"]
    with TemporaryDirectory() as scratch:
        posterior = Path(scratch, Path(DATA).name)
        posterior.mkdir()
        model.save(posterior)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(posterior),
            conda_env={"dependencies": [f"python={python_version()}", {"pip": requirements}]},
        )


@dataclass(frozen=True)
class Predictor:
    model: Model

    def predict(
        self, model_input: Mapping[Any, Any] | pd.DataFrame, params: None = None
    ) -> pd.DataFrame:
        """Answer a forecast request, given as a mapping, or as a frame with one in each row."""
        if isinstance(model_input, Mapping):
            return self.model.forecast(**model_input)
        requests = model_input.to_dict("records")
        return pd.concat(map(self.predict, requests), ignore_index=True)


def _load_pyfunc(path: str) -> Predictor:
    return Predictor(Model.load(Path(path)))
