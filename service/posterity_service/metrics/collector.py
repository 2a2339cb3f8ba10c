"""The metrics: their names, meanings and labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import get_args

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from posterity_jobs.records import Status, VersionSummary
from posterity_service.metrics.ledger import BOUNDS, LABELS, Totals
from posterity_service.metrics.survey import Reading

MODEL_GAUGES = {
    "champion_version": "The version that answers; 0 if there is none.",
    "champion_age_seconds": "Time since the champion was fitted.",
    "data_age_seconds": "Time since the last period of the champion's data.",
    "data_seen_age_seconds": "Time since the champion's data were first fitted.",
    "held": "1 while a rollback holds.",
    "schedule_paused": "1 while the schedule is paused.",
    "schedule_overdue_seconds": "Time since a scheduled refit that has not ended fell due.",
    "refit_status": "1 for the status of the refit under way, or else of the last.",
    "version": "The fit's version.",
    "r_hat": "The largest R-hat.",
    "ess_bulk": "The smallest bulk effective sample size.",
    "ess_tail": "The smallest tail effective sample size.",
    "k_hat": "The largest Pareto k of a fleet's importance weights.",
    "divergences": "Divergent transitions.",
    "sampler_step": "The highest step that the sampler needed: 1 diag, 2 low_rank, 3 flow.",
    "fit_seconds": "How long the fit took.",
    "gate_passed": "1 if the fit passed the gate.",
    "hindsight_version": "The version that was scored.",
    "hindsight_observations": "Observations that its forecast was scored on.",
    "hindsight_periods": "How far ahead those reach.",
    "hindsight_wql": "Its forecast's weighted quantile loss.",
    "hindsight_relative_wql": "That loss over seasonal naive's.",
    "hindsight_coverage": "The share of observations inside its 80% interval.",
}
_STEPS: dict[str | None, int] = {"diag": 1, "low_rank": 2, "flow": 3}

type Values = dict[str, float | None]


@dataclass(frozen=True)
class Scrape(Collector):
    requests: Totals
    models: list[Reading] | None
    """None while the store is down."""

    def collect(self) -> Iterator[Metric]:
        yield from self._traffic()
        up = self.models is not None
        yield Gauge("posterity_store_up", "1 if MLflow and the coordinator answered in time.", up)
        gauges = {key: Gauge(f"posterity_model_{key}", text) for key, text in MODEL_GAUGES.items()}
        for reading in self.models or ():
            for labels, values in _figures(reading):
                named = {"model": reading.health.name} | labels
                for key, value in values.items():
                    if value is not None:
                        gauges[key].add_sample(gauges[key].name, named, value)
        yield from gauges.values()

    def _traffic(self) -> Iterator[Metric]:
        counts = CounterMetricFamily(
            "posterity_http_requests", "Requests to all replicas.", labels=LABELS
        )
        times = HistogramMetricFamily(
            "posterity_http_request_duration_seconds", "Their time in a replica.", labels=LABELS
        )
        bounds = [*map(floatToGoString, BOUNDS), "+Inf"]
        for key, (*ranges, seconds) in self.requests.tally.items():
            labels = list(map(str, key))
            counts.add_metric(labels, sum(ranges))
            times.add_metric(labels, list(zip(bounds, accumulate(ranges), strict=True)), seconds)
        replicas = CounterMetricFamily(
            "posterity_replica_requests", "Requests to each live replica.", labels=["replica"]
        )
        for replica, count in self.requests.by_replica.items():
            replicas.add_metric([replica], count)
        yield from (counts, times, replicas)


def _figures(reading: Reading) -> Iterator[tuple[dict[str, str], Values]]:
    """Further labels, and the gauges that have them. What is None is left out."""
    health = reading.health
    yield {}, {"champion_version": health.version or 0, "held": health.held}
    if champion := health.champion:
        ages = {
            "champion_age_seconds": _age(champion.created),
            "data_age_seconds": _age(champion.data_until),
            "data_seen_age_seconds": _age(champion.data_seen),
        }
        yield {}, ages
    if schedule := health.schedule:
        overdue = _age(schedule.next) or 0
        yield {}, {"schedule_paused": schedule.paused, "schedule_overdue_seconds": overdue}
    if refit := health.refit:
        for status in get_args(Status.__value__):
            yield {"status": status}, {"refit_status": status == refit.status}
    for fit, version in (("champion", champion), ("latest", health.latest)):
        if version:
            yield {"fit": fit}, _convergence(version)
    for back, version in enumerate(reading.scored, 1):
        scores = dict(version.hindsight or {}) | {"version": version.version}
        yield {"back": str(back)}, {f"hindsight_{key}": value for key, value in scores.items()}


def _convergence(version: VersionSummary) -> Values:
    return {
        "version": version.version,
        "r_hat": version.r_hat,
        "ess_bulk": version.ess_bulk,
        "ess_tail": version.ess_tail,
        "k_hat": version.k_hat,
        "divergences": version.divergences,
        "sampler_step": _STEPS.get(version.adaptation),
        "fit_seconds": version.seconds,
        "gate_passed": version.passed,
    }


def _age(moment: datetime | None) -> float | None:
    return max((datetime.now(UTC) - moment).total_seconds(), 0) if moment else None
