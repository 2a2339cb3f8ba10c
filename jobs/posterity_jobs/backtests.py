"""A backtest as a Ray task, and its report as an MLflow run. No model or version changes."""

import time
from contextlib import suppress

import ray
from mlflow.entities import Metric, Param
from ray.exceptions import RayTaskError
from ray.util.queue import Empty, Queue

from posterity_jobs.catalog import Catalog
from posterity_jobs.cluster import CPUS_PER_FIT, cpus_up_to, fitting
from posterity_jobs.fanout import spread
from posterity_jobs.records import Definition
from posterity_jobs.store import Store
from posterity_models import InputError
from posterity_models.evaluation.backtest import backtest
from posterity_models.evaluation.plan import Plan
from posterity_models.evaluation.report import SCORES, Report, Result
from posterity_models.progress import Reporter

POLL_SECONDS = 0.2


def run(catalog: Catalog, definition: Definition, plan: Plan, tell: Reporter) -> tuple[str, Report]:
    """Run a backtest to its end. Returns its MLflow run and its report."""
    store, spec = catalog.registry.store, definition.spec
    run_id, status = store.open_run("backtest", spec.name).info.run_id, "FAILED"
    try:
        store.client.log_text(run_id, definition.model_dump_json(indent=2), "definition.json")
        report = _follow(catalog, definition, plan, tell)
        _log(store, run_id, report)
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        store.client.set_terminated(run_id, status)
    return run_id, report


@fitting
def _backtest(catalog: Catalog, definition: Definition, plan: Plan, news: Queue) -> Report:
    frame, members = catalog.table(definition), catalog.members(definition)
    return backtest(definition.spec, frame, plan, news.put, members=members, spread=spread)


def _follow(catalog: Catalog, definition: Definition, plan: Plan, tell: Reporter) -> Report:
    news = Queue(actor_options={"num_cpus": 0})
    cpus = cpus_up_to(CPUS_PER_FIT)
    task = _backtest.options(num_cpus=cpus).remote(catalog, definition, plan, news)
    try:
        while not ray.wait([task], timeout=0)[0]:
            with suppress(Empty):
                tell(news.get(timeout=POLL_SECONDS))
        report: Report = ray.get(task)
    except RayTaskError as error:
        raise error.cause if isinstance(error.cause, InputError) else error from None
    finally:
        ray.cancel(task, force=True)
    return report


def _log(store: Store, run_id: str, report: Report) -> None:
    now = int(time.time() * 1000)
    targets = list(dict.fromkeys(result.target for result in report.results))
    metrics = [
        Metric(_key(result, score, targets), value, now, result.horizon or 0)
        for result in report.results
        for score in SCORES
        if (value := getattr(result, score)) is not None
    ]
    facts = report.model_dump(include={"fits", "passed", "realised_regressors"})
    facts |= report.plan.model_dump(exclude_none=True, exclude_defaults=True)
    params = [Param(name, str(value)) for name, value in facts.items()]
    store.client.log_batch(run_id, metrics, params)
    store.client.log_text(run_id, report.model_dump_json(indent=2), "report.json")


def _key(result: Result, score: str, targets: list[str]) -> str:
    """Such as series/model/wql, or totals/shown_4/seasonal_naive/mase_by_horizon.

    A VAR's targets go by their place in the spec, as MLflow allows few characters in a key.
    """
    target = f"/target_{targets.index(result.target) + 1}" * (len(targets) > 1)
    shown = "" if result.shown is None else f"/shown_{result.shown}"
    score += "_by_horizon" * bool(result.horizon)
    return f"{result.subject}{target}{shown}/{result.method}/{score}"
