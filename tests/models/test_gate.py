"""The gate, and sampling until it is met."""

import numpy as np
import pytest

from posterity_models import InputError, fit
from posterity_models.diagnostics import gate
from tests.models.examples import sales, spec, table


def healthy(quantities=3):
    return np.random.default_rng(0).normal(size=(quantities, 4, 1_000))


def test_independent_draws_pass():
    verdict = gate(healthy(), divergences=4, expected=4_000)
    assert verdict.passed and verdict.ess_bulk == pytest.approx(4_000, rel=0.15)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda sample: sample[:, :, :900], "only 3600 of 4000"),
        (lambda sample: np.where(np.arange(1_000) < 999, sample, np.nan), "only 3996 of 4000"),
        (lambda sample: sample + np.array([0, 0, 0, 0.5])[:, None], "R-hat"),
        (lambda sample: sample * 0, "R-hat"),
        (lambda sample: sample[:, :, :50].repeat(20, axis=2), "bulk effective sample size"),
    ],
)
def test_a_spoilt_sample_is_refused(spoil, reason):
    verdict = gate(spoil(healthy()), divergences=0, expected=4_000)
    assert not verdict.passed and reason in " ".join(verdict.reasons)


def test_divergences_are_refused():
    assert gate(healthy(), 5, 4_000).reasons == ("5 of 4000 draws diverged",)


@pytest.mark.parametrize(
    ("spoilt", "offset", "passed"), [(2, 0.5, True), (3, 0.5, False), (1, 1.5, False)]
)
def test_among_many_quantities_one_in_a_hundred_may_mix_less_well(spoilt, offset, passed):
    sample = healthy(200)
    sample[:spoilt, 0] += offset
    assert any("R-hat" in reason for reason in gate(sample, 0, 4_000).reasons) != passed


def test_a_small_budget_fails_the_gate_and_forecasts_say_so():
    model = fit(spec(sampler={"max_draws": 100}), table(sales()))
    assert not model.diagnostics.passed and model.diagnostics.draws == 100
    assert "did not pass the gate" in model.forecast(1).attrs["notes"][0]


def test_sampling_stops_when_time_is_up():
    model = fit(spec(sampler={"max_seconds": 1e-3}), table(sales(600)))
    assert "max_seconds" in model.diagnostics.reasons[-1]
    with pytest.raises(InputError, match="cut short"):
        model.forecast(1)


def test_sampling_goes_on_until_the_gate_is_met(monkeypatch):
    monkeypatch.setattr("posterity_models.sampling.nuts._DRAWS", 50)
    reports = []
    diagnostics = fit(spec(), table(sales()), reports.append).diagnostics
    attempts = diagnostics.members[0].attempts
    assert diagnostics.passed and not any(attempt.passed for attempt in attempts[:-1])
    assert attempts[0].draws == 200 < attempts[-1].draws
    assert reports[0].done == 0 < max(report.done for report in reports) <= reports[-1].total
