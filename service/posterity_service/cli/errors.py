"""How a command ends when it cannot go on."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def explained(on_interrupt: int = 130) -> Iterator[None]:
    """End with one message for an error that the user can mend. A bug keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        raise typer.Exit(on_interrupt) from None
    except Exception as error:
        from posterity_models import InputError
        from posterity_models.errors import DamagedModelError
        from posterity_service.remote import ServiceError

        expected = (InputError, DamagedModelError, ServiceError, OSError)
        if not isinstance(error, expected) or isinstance(error, BrokenPipeError):
            raise
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
