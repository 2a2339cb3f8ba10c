"""A model on disk: JSON and plain arrays, never a pickle.

manifest.json   the format's version, and the SHA-256 of the other two files
model.json      the spec, the schema, the description, the diagnostics and each member's design
arrays.npz      each member's data and draws, as "<position>/<name>"
"""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ValidationError

from posterity_models.description import Description
from posterity_models.diagnostics import Diagnostics
from posterity_models.errors import DamagedModelError
from posterity_models.regression.member import Draws, Member, Settled
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Series
from posterity_models.value import Value

if TYPE_CHECKING:
    from posterity_models.model import Model

FORMAT = 1
_FILES = ("model.json", "arrays.npz")


class _Manifest(BaseModel):
    format: int
    sha256: dict[str, str] = {}


class _Member(Value):
    key: tuple[str, ...]
    start: int
    settled: Settled


class _Contents(Value):
    spec: Spec
    columns: Schema
    digest: str
    description: Description
    diagnostics: Diagnostics
    members: tuple[_Member, ...]


def write(folder: Path, model: "Model") -> None:
    """The manifest comes last, so a folder that was cut short never reads as a model."""
    folder.mkdir(parents=True, exist_ok=True)
    contents = _Contents(
        spec=model.spec,
        columns=model.schema,
        digest=model.digest,
        description=model.description,
        diagnostics=model.diagnostics,
        members=tuple(
            _Member(key=m.series.key, start=m.series.start, settled=m.settled)
            for m in model.members
        ),
    )
    (folder / "model.json").write_bytes(contents.model_dump_json().encode())
    arrays: dict[str, Any] = {
        f"{position}/{name}": array
        for position, member in enumerate(model.members)
        for name, array in (
            ("target", member.series.target),
            ("regressors", member.series.regressors),
            *member.draws._asdict().items(),
        )
    }
    np.savez(folder / "arrays.npz", **arrays)
    manifest = _Manifest(format=FORMAT, sha256=_checksums(folder))
    (folder / "manifest.json").write_text(manifest.model_dump_json())


def read(folder: Path) -> dict[str, Any]:
    """The fields of the `Model`."""
    try:
        manifest = _Manifest.model_validate_json((folder / "manifest.json").read_bytes())
        if manifest.format != FORMAT:
            raise DamagedModelError(
                f"The model has format {manifest.format}, and this release reads {FORMAT}. "
                "Upgrade Posterity."
            )
        if manifest.sha256 != _checksums(folder):
            raise DamagedModelError("The model's files do not match their checksums. Refit it.")
    except (FileNotFoundError, ValidationError) as error:
        raise DamagedModelError("The model's files are incomplete. Refit it.") from error
    contents = _Contents.model_validate_json((folder / "model.json").read_bytes())
    with np.load(folder / "arrays.npz") as arrays:
        members = tuple(
            Member(
                contents.spec,
                contents.columns,
                Series(m.key, m.start, arrays[f"{n}/target"], arrays[f"{n}/regressors"]),
                m.settled,
                Draws(*(arrays[f"{n}/{name}"] for name in Draws._fields)),
            )
            for n, m in enumerate(contents.members)
        )
    fields = dict(contents) | {"members": members}
    return {"schema": fields.pop("columns"), **fields}


def _checksums(folder: Path) -> dict[str, str]:
    sums = {}
    for name in _FILES:
        with (folder / name).open("rb") as file:
            sums[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums
