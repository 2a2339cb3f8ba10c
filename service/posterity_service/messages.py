"""Pydantic's list of errors as one message, for HTTP and the command line alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from posterity_models import InputError

MAX_FIELDS = 5

# Pydantic puts the member of a union that it tried, such as literal['auto'], into the location.
_UNION_MEMBER = re.compile(r"(constrained-)?(str|int|float|bool)|[\w-]+\[.*\]|\[key\]", re.DOTALL)
_WORDING = {
    "extra_forbidden": "unknown key; check its spelling",
    "missing": "is required",
    "model_type": "should be a mapping of keys to values",
    "model_attributes_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
}


@contextmanager
def validating(subject: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(explain(error.errors(), subject)) from None


def explain(errors: Sequence[Mapping[str, Any]], subject: str) -> str:
    """Name each wrong field of `subject` once, with what it should be. Values are not echoed."""
    complaints: dict[str, list[str]] = {}
    for error in errors:
        text = _WORDING.get(error["type"]) or re.sub("^(Value error,|Input) ", "", error["msg"])
        complaints.setdefault(_field(error), []).append(text)
    # Where one member of a union got further in than the others, it is the one that was meant.
    fields = [
        field
        for field in complaints
        if not any(other.startswith((f"{field}.", f"{field}[")) for other in complaints)
    ]
    sentences = [
        f"{field or subject}: {', or '.join(dict.fromkeys(complaints[field])).rstrip('.')}."
        for field in fields[:MAX_FIELDS]
    ]
    if len(fields) > MAX_FIELDS:
        sentences.append(f"{len(fields) - MAX_FIELDS} more fields are wrong.")
    return " ".join(sentences)


def _field(error: Mapping[str, Any]) -> str:
    path = ""
    for step in error["loc"]:
        if isinstance(step, int):
            path += f"[{step}]"
        elif not _UNION_MEMBER.fullmatch(step):
            path += f".{step}"
    return path.removeprefix(".")
