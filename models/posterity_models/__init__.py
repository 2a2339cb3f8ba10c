"""Bayesian forecasting models: from a spec and a table to predictive quantiles."""

from posterity_models.errors import InputError, NotFoundError
from posterity_models.fitting import fit
from posterity_models.model import Model
from posterity_models.request import ForecastRequest
from posterity_models.spec import Spec

__all__ = ["ForecastRequest", "InputError", "Model", "NotFoundError", "Spec", "fit"]
