"""The command line. `commands` declares it, and the modules beside that do the work."""

import atexit
import gc

import typer

from posterity_service.cli.commands import models, questions, service, specs

app = typer.Typer(
    help="Calibrated Bayesian forecasts from a table, served over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for subject in (service, specs, questions, models):
    app.add_typer(subject.app)


@app.callback()
def _spare_the_collector() -> None:
    """Or it would spend a third of a short command on imported modules, most of that at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
