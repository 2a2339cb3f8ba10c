"""A stored model's versions, refits and schedule."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from posterity_service.cli.commands.options import Force, Name
from posterity_service.cli.errors import explained

app = typer.Typer()
command = partial(app.command, rich_help_panel="Manage a model")


@command()
def models() -> None:
    """List the models, each with its champion, last refit and schedule."""
    with explained():
        from posterity_service.cli import managing

        managing.models()


@command()
def versions(name: Name) -> None:
    """List a model's versions, newest first."""
    with explained():
        from posterity_service.cli import managing

        managing.versions(name)


@command()
def promote(name: Name, version: Annotated[int, typer.Argument(min=1)]) -> None:
    """Serve a version, such as one that was rejected because its data looked broken."""
    with explained():
        from posterity_service.cli import managing

        managing.crown(lambda client: client.promote(name, version))


@command()
def rollback(
    name: Name,
    version: Annotated[
        int | None, typer.Argument(min=1, help="Default: the last champion.")
    ] = None,
) -> None:
    """Serve an earlier version, and hold it against refits until `lift` or `promote`."""
    with explained():
        from posterity_service.cli import managing

        managing.crown(lambda client: client.rollback(name, version))


@command()
def lift(name: Name) -> None:
    """End a rollback's hold, so that a refit may replace the champion."""
    with explained():
        from posterity_service.cli import managing

        managing.crown(lambda client: client.lift(name))


@command()
def upload(
    name: Name,
    table: Annotated[Path, typer.Argument(help="A file in any format of a source.")],
    upsert: Annotated[bool, typer.Option("--upsert", help="Add or correct rows.")] = False,
    members: Annotated[bool, typer.Option("--members", help="It is the members table.")] = False,
) -> None:
    """Replace a model's table, or merge rows into it. Nothing is refitted."""
    with explained():
        from posterity_service.cli import managing

        managing.upload(name, table, upsert, members)


@command()
def refit(name: Name, force: Force = False) -> None:
    """Fit a stored model on its data as they are now."""
    with explained():
        from posterity_service.cli import fitting

        fitting.refit(name, force)


@command()
def refits(
    name: Name, limit: Annotated[int, typer.Option(min=1, max=1000, help="How many.")] = 20
) -> None:
    """List a model's refits, newest first."""
    with explained():
        from posterity_service.cli import managing

        managing.refits(name, limit)


@command()
def cancel(refit: Annotated[str, typer.Argument(metavar="ID", help="From `refits`.")]) -> None:
    """Stop a refit that is queued or running."""
    with explained():
        from posterity_service.cli import managing

        managing.cancel(refit)


@command()
def schedule(
    name: Name,
    cron: Annotated[str | None, typer.Option(help="Such as '0 3 * * MON'.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Helsinki.")] = None,
    paused: Annotated[
        bool | None, typer.Option("--pause/--resume", help="Skip refits, or stop skipping them.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the schedule.")] = False,
) -> None:
    """Show or change when a model is refitted."""
    if remove and (cron, timezone, paused) != (None, None, None):
        raise typer.BadParameter("give it without other options.", param_hint="--remove")
    with explained():
        from posterity_service.cli import managing

        managing.schedule(name, cron, timezone, paused, remove)
