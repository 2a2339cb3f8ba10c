"""Files on this machine."""

import os
from pathlib import Path

from posterity_jobs.sources.budget import CHUNK_BYTES, Budget
from posterity_models import InputError


def absolute(path: str, folder: Path) -> str:
    if "\0" in path:
        raise InputError("a path cannot hold a null character.")
    return str((folder / path).absolute())


def is_under(path: str, folder: Path) -> bool:
    """Links are followed first. `Path.resolve` would raise for a loop of them."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def read(path: str, budget: Budget) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return budget.join(iter(lambda: file.read(CHUNK_BYTES), b""))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
