"""Bayesian forecasting models: from a spec and a table to predictive quantiles."""

from importlib import import_module
from typing import TYPE_CHECKING

from posterity_models.errors import InputError, NotFoundError

__all__ = ["ForecastRequest", "InputError", "Model", "NotFoundError", "Spec", "fit"]

_MODULES = {"ForecastRequest": "request", "Model": "model", "Spec": "spec", "fit": "fitting"}

if TYPE_CHECKING:
    from posterity_models.fitting import fit
    from posterity_models.model import Model
    from posterity_models.request import ForecastRequest
    from posterity_models.spec import Spec
else:

    def __getattr__(name):
        """Imported on first use, so that a client of the service does not wait for numba."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
