"""Reading the files that a spec names, and deciding which files it may name."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from posterity_models import InputError, Spec

type File = Literal["source", "members"]
FILES: tuple[File, ...] = ("source", "members")


def named_files(spec: Spec) -> dict[File, str]:
    return {file: path for file in FILES if (path := getattr(spec.data, file)) is not None}


def without(spec: Spec, *files: File) -> Spec:
    return _with_data(spec, dict.fromkeys(files))


def located(spec: Spec, find: Callable[[str, File], Path]) -> Spec:
    """The spec with the path that `find` gives for each of its files."""
    paths = named_files(spec)
    return _with_data(spec, {file: str(find(path, file)) for file, path in paths.items()})


def locate(path: str, file: File, folder: Path) -> Path:
    """The absolute form of `path`, which may be relative to `folder`."""
    if "://" in path or "\0" in path:
        # Not echoed: a URL may hold a password.
        raise InputError(f"data.{file} must be the path of a file. Download the table first.")
    return (folder / path).absolute()


def permit(path: str, file: File, allowed: Sequence[Path]) -> Path:
    """Locate a file that an HTTP caller named. A relative one is in the first allowed folder."""
    if allowed:
        found = locate(path, file, allowed[0])
        if any(found.resolve().is_relative_to(folder.resolve()) for folder in allowed):
            return found
    raise InputError(
        f"data.{file} is outside the folders that this service may read. Leave it out and upload "
        "the table, or ask the operator to list its folder in POSTERITY_ALLOWED_SOURCES."
    )


def read_file(path: Path, label: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{label}: cannot read {path}: {error.strerror}.") from None


def _with_data(spec: Spec, paths: dict[File, str | None]) -> Spec:
    data = spec.data.model_copy(update={str(file): path for file, path in paths.items()})
    return spec.model_copy(update={"data": data})
