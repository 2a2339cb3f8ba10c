"""The commands `backtest` and `compare`."""

from pathlib import Path
from typing import Any

from posterity_jobs.records import Definition
from posterity_jobs.sources import ROLES, Role, without
from posterity_models import Spec
from posterity_models.evaluation.comparison import compare
from posterity_models.evaluation.plan import Plan, schedule
from posterity_models.evaluation.report import Report
from posterity_models.fitting import check
from posterity_models.progress import progress_bar
from posterity_models.tables import read_panel
from posterity_service.cli import display
from posterity_service.cli.fitting import read_sources, tables_of
from posterity_service.messages import validating
from posterity_service.settings import Settings
from posterity_service.submissions import read_spec


def backtest_file(path: Path, options: dict[str, Any]) -> None:
    with validating("The backtest"):
        plan = Plan.model_validate(options)
    settings, spec = Settings.read(), read_spec(path)
    files = read_sources(spec)
    frame, members = tables_of(spec, files)
    check(spec, frame, members)  # Refuse before anything is started or stored.
    cuts = schedule(plan, spec, read_panel(frame, spec, members)).cuts
    display.notice(f"Starting Ray and MLflow for this backtest. Fits to make: {len(cuts)}.")
    run_id, report = _run(spec, files, plan, settings)
    display.backtest(report)
    display.notice(f"Logged to the MLflow run {run_id}.")


def _run(
    spec: Spec, files: dict[Role, bytes], plan: Plan, settings: Settings
) -> tuple[str, Report]:
    """The files travel through MLflow, which so keeps what was scored."""
    from posterity_jobs import backtests, cluster
    from posterity_jobs.catalog import Catalog
    from posterity_service.local import open_registry

    registry = open_registry(settings)
    kept = {file: registry.store.keep("upload", spec.name, files[file]) for file in files}
    definition = Definition(
        spec=without(spec, *ROLES), upload=kept["source"], members_upload=kept.get("members")
    )
    with cluster.connect(settings.ray_address), progress_bar() as tell:
        return backtests.run(Catalog(registry), definition, plan, tell)


def compare_files(paths: list[Path], origins: int, step: int | None) -> None:
    """In this process. Nothing is stored."""
    specs = list(map(read_spec, paths))
    frame, members = tables_of(specs[0], read_sources(specs[0]))
    with validating("The comparison"):
        table = compare(specs, frame, origins, step, members=members)
    display.table(table, "Leave-future-out log scores; higher is better")
