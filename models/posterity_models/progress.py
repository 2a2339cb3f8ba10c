"""How long work reports on itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from posterity_models.value import Value


class Progress(Value):
    stage: str
    done: int = 0
    total: int | None = None


type Reporter = Callable[[Progress], None]


@contextmanager
def progress_bar() -> Iterator[Reporter]:
    """Draw reports as one bar on standard error, if that is a terminal or a notebook."""
    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda now: bar.update(
            task, description=now.stage, completed=now.done, total=now.total
        )
