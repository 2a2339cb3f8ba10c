"""Load the kernels and libraries that a model's forecasts use, by running each once."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from posterity_models.assessment.probe import latest
from posterity_models.draws import DRAWS
from posterity_models.errors import InputError
from posterity_models.fleet import variances
from posterity_models.fleet.newcomers import ENOUGH, Newcomer
from posterity_models.kernels import forward
from posterity_models.paths import Paths
from posterity_models.regression import choices
from posterity_models.regression.design import Quirks, System
from posterity_models.regression.member import Member, Settled
from posterity_models.regression.outlook import Draws
from posterity_models.request import ForecastRequest
from posterity_models.roster import AnyMember
from posterity_models.spec import Spec
from posterity_models.summaries import Summary
from posterity_models.tables import Rows, read_panel
from posterity_models.timeline import between, last_observed, last_step

if TYPE_CHECKING:
    from posterity_models.model import Model


def warm(model: "Model") -> None:
    model.effort(ForecastRequest(horizon=1))
    _summarise()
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


def rehearse() -> None:
    """The same on a made-up series, which a new machine compiles while its first fit runs."""
    spec = Spec.model_validate({"name": "rehearsal", "data": {}, "model": {"outliers": "keep"}})
    rng = np.random.default_rng(0)
    panel = read_panel(pd.DataFrame({"ds": range(30), "y": rng.normal(size=30).cumsum()}), spec)
    series, calendar = panel.series[0], panel.schema.calendar
    design = choices.choose(spec.model, calendar, series, Quirks())
    settled = Settled(design=design, quirks=Quirks(), pilot={})
    system = System(design, calendar)
    drawn = variances.unpack(system, rng.normal(size=(DRAWS, len(variances.names(system)))))
    state = rng.normal(size=(DRAWS, len(system.states)))
    chain = (array[None] for array in variances.as_draws(system, *drawn, state))
    member = Member(spec, panel.schema, series, settled, Draws(*chain))
    member.outlook(None).paths(None, last_step(series), 1)  # First, as the fit's gate needs it.
    _summarise()
    _forecast(member)


def _summarise() -> None:
    paths = Paths(np.zeros((2, 2 * DRAWS)))
    Summary(ForecastRequest(horizon=1)).ahead(paths, series={}, target="", time=[])


def _forecast(member: AnyMember) -> None:
    """After a row of history, with the regressors that must be given at their last values."""
    series = member.series
    end, typical = last_step(series), latest(series.regressors)[None]
    observed = series.target[None, last_observed(series) - series.start]
    modelled = [one.future == "model" for one in member.spec.model.regressors.values()]
    history = Rows(np.array([end + 1]), observed, typical)
    future = Rows(np.array([end + 2]), observed * np.nan, np.where(modelled, np.nan, typical))
    member.outlook(history).paths(future, end + 1, 1)
