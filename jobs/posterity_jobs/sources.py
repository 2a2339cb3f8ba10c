"""Reading the file that a spec names, and deciding which files it may name."""

from collections.abc import Sequence
from pathlib import Path

from posterity_models import InputError, Spec


def with_source(spec: Spec, source: Path | None) -> Spec:
    data = spec.data.model_copy(update={"source": source and str(source)})
    return spec.model_copy(update={"data": data})


def locate(source: str, folder: Path) -> Path:
    """The absolute path of `source`, which may be relative to `folder`."""
    if "://" in source or "\0" in source:
        # Not echoed: a URL may hold a password.
        raise InputError("data.source must be the path of a file. Download the table first.")
    return (folder / source).absolute()


def permit(source: str, allowed: Sequence[Path]) -> Path:
    """Locate a source that an HTTP caller named. A relative one is in the first allowed folder."""
    if allowed:
        path = locate(source, allowed[0])
        if any(path.resolve().is_relative_to(folder.resolve()) for folder in allowed):
            return path
    raise InputError(
        "data.source is outside the folders that this service may read. Leave it out and upload "
        "the table, or ask the operator to list its folder in POSTERITY_ALLOWED_SOURCES."
    )


def read_file(path: Path, label: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{label}: cannot read {path}: {error.strerror}.") from None
