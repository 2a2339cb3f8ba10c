"""Whatever goes wrong with a refit's sampler, the old champion keeps answering."""

import numpy as np
import pytest

from posterity_jobs import task
from posterity_jobs.history import History
from posterity_models import ForecastRequest, InputError, Spec
from posterity_models.sampling import nuts
from posterity_service.shelf import Shelf
from tests.jobs import sales

REQUEST = ForecastRequest(**sales.REQUEST)


def short(trace):
    return trace.isel(draw=slice(900))


def padded(trace):
    for values in trace.posterior.values():
        values[3, 900:] = np.nan
    return trace


def stuck(trace):
    for values in trace.posterior.values():
        values[3] = values[3, 0]
    return trace


def divergent(trace):
    trace.sample_stats["diverging"][3, :10] = True
    return trace


def refit(catalog, name, level):
    """As the coordinator does it."""
    spec = sales.spec(name, {"adaptation": "diag", "max_draws": 4_000})
    catalog.put_spec(Spec.model_validate(spec), trusted=True, drop_data=True)
    catalog.put_table(name, sales.csv(level))
    run_id = History(catalog.registry).open(name).id
    outcome = task.refit(catalog, catalog.fittable(name), run_id, False, lambda _: None)
    if outcome.status == "promoted":
        catalog.registry.promote(name, outcome.version)
    return outcome


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (short, "only 3600 of 4000"),
        (padded, "only 3900 of 4000"),
        (stuck, "R-hat"),
        (divergent, "diverged"),
    ],
)
def test_a_spoilt_trace_is_rejected(catalog, monkeypatch, spoil, reason):
    name, shelf, run = spoil.__name__, Shelf(catalog.registry), nuts._run
    assert refit(catalog, name, 100).status == "promoted"
    before = shelf.forecast(name, REQUEST)

    monkeypatch.setattr(nuts, "_run", lambda *args, **settings: spoil(run(*args, **settings)))
    outcome = refit(catalog, name, 130)
    assert (outcome.status, outcome.version) == ("rejected", 2) and reason in outcome.reasons[0]
    shelf.refresh(name)
    assert shelf.forecast(name, REQUEST) == before
    with pytest.raises(InputError, match="did not pass the gate"):
        catalog.registry.servable(name, 2)
