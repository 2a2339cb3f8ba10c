"""Load the kernels and libraries that a model's forecasts use, by running each once."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from posterity_models.assessment.probe import latest
from posterity_models.draws import DRAWS
from posterity_models.errors import InputError
from posterity_models.fleet.newcomers import ENOUGH, Newcomer
from posterity_models.kernels import forward
from posterity_models.paths import Paths
from posterity_models.request import ForecastRequest
from posterity_models.roster import AnyMember
from posterity_models.summaries import Summary
from posterity_models.tables import Rows
from posterity_models.timeline import between, last_observed, last_step

if TYPE_CHECKING:
    from posterity_models.model import Model


def warm(model: "Model") -> None:
    request = ForecastRequest(horizon=1)
    model.effort(request)
    Summary(request).ahead(Paths(np.zeros((2, 2 * DRAWS))), series={}, target="", time=[])
    _forecast(model.specimen)
    for position in [n for n, entry in enumerate(model.roster) if entry.rate is not None][:1]:
        _forecast(model.members[position])
    if not (population := model.population) or not model.coupling:
        return
    series, weights = model.specimen.series, model.coupling.weights
    forward.ranking(np.zeros(weights.shape[1], np.int64), weights[0], DRAWS)
    end, traits = last_observed(series), model.roster[model.positions[series.key]].traits
    for rows in (2, 3 * ENOUGH):  # A few are reweighted, and more are fitted.
        about_it = between(series, end + 1 - rows, end), traits, model.kin.siblings(traits), None
        with suppress(InputError):  # With lags, a new member needs more.
            Newcomer(model.spec, model.schema, population, *about_it).outlook()


def _forecast(member: AnyMember) -> None:
    """After a row of history, with the regressors that must be given at their last values."""
    series = member.series
    end, typical = last_step(series), latest(series.regressors)[None]
    observed = series.target[None, last_observed(series) - series.start]
    modelled = [one.future == "model" for one in member.spec.model.regressors.values()]
    history = Rows(np.array([end + 1]), observed, typical)
    future = Rows(np.array([end + 2]), observed * np.nan, np.where(modelled, np.nan, typical))
    member.outlook(history).paths(future, end + 1, 1)
