"""The dashboard's files. They hold no data, so they need no token."""

import gzip
import hashlib
import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path, PurePath

from fastapi import APIRouter, HTTPException, Request, Response

from posterity_models import diagnostics

FOLDER = Path(__file__).parent.parent / "dashboard"
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
GATE = {
    "r_hat": diagnostics.MAX_R_HAT,
    "ess": diagnostics.MIN_ESS,
    "divergent": diagnostics.MAX_DIVERGENT,
    "k_hat": diagnostics.MAX_K_HAT,
}
# The hash of nothing: plotly adds an empty style element, and fills it by script.
_EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Kept, but checked by its ETag, so an upgrade shows at once.
    "Vary": "Accept-Encoding",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page(request: Request) -> Response:
    return file("index.html", request)


@router.get("/dashboard/{name:path}")
def file(name: str, request: Request) -> Response:
    if name not in _files():
        raise HTTPException(404)
    packed, tag = _packed(name)
    headers, media_type = HEADERS | {"ETag": tag}, MEDIA_TYPES[PurePath(name).suffix]
    if tag in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(_files()[name], 200, headers, media_type)


@cache
def _files() -> dict[str, bytes]:
    """All that can be asked for, so that no request names a path."""
    ours = (path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in ours} | {
        "plotly.min.js": Path(str(plotly)).read_bytes(),
        "gate.json": json.dumps(GATE).encode(),
    }


@cache
def _packed(name: str) -> tuple[bytes, str]:
    """A file compressed, and its ETag."""
    content = _files()[name]
    return gzip.compress(content, 6), f'W/"{hashlib.sha256(content).hexdigest()}"'
