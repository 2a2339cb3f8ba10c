"""Bayesian forecasting models: from a spec and a table to predictive quantiles."""

from posterity_models.errors import InputError, NotFoundError
from posterity_models.request import ForecastRequest
from posterity_models.spec import Spec

__all__ = ["ForecastRequest", "InputError", "NotFoundError", "Spec"]
