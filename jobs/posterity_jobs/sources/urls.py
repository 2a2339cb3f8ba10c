"""Files in object stores and on web servers. A URL is repeated only once it is known to be safe."""

import re
import unicodedata
from urllib.parse import unquote

from posterity_jobs.sources.budget import CHUNK_BYTES, Budget
from posterity_models import InputError

EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
SCHEMES = (*EXTRAS, "http", "https")

_HOST = re.compile(r"[a-z0-9][\w.-]*(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_MOST_ENCODED = 4
_CAUSES: dict[type, str] = {
    FileNotFoundError: "there is no such file",
    IsADirectoryError: "it is a folder; name one file",
    PermissionError: "access is denied; check the store's credentials",
}


def is_url(source: str) -> bool:
    return "://" in source or bool(re.match(r"\s*[a-zA-Z][\w+.-]+:[/\\]", source))


def checked(url: str) -> str:
    """A URL that holds no secret, and leads to one file, below each of its own prefixes."""
    scheme, _, rest = url.partition("://")
    scheme, (host, _, path) = scheme.lower(), rest.partition("/")
    if scheme not in SCHEMES:
        raise InputError(
            f"a URL must start with one of {', '.join(f'{one}://' for one in SCHEMES)}. Name a "
            "local file by its path, and a database as {connection: NAME, query: SQL}."
        )
    if scheme.startswith("abfs"):  # container@account is no login.
        host = re.sub(r"^[a-z0-9-]+@", "", host)
    if not _HOST.fullmatch(host) or re.search(r"[?#]|;\w+=", path):
        raise InputError(
            "a URL must be a bucket or host and a path, with no login, query string or fragment, "
            "since a spec is stored and shown. Credentials go in the service's environment."
        )
    for _ in range(_MOST_ENCODED):
        path = unicodedata.normalize("NFKC", unquote(path))
    if re.search(r"(^|/)\s*\.\.|%[0-9a-fA-F]{2}|[\\*\ufffd]|::", path) or not path.isprintable():
        raise InputError("a URL must name one file outright, with no '..', '\\', '*' or '::'.")
    return f"{scheme}://{rest}"


def is_under(url: str, prefix: str) -> bool:
    """By whole segments: s3://sales is no prefix of s3://sales-private."""
    return is_url(prefix) and f"{url}/".startswith(prefix.rstrip("/") + "/")


def read(url: str, budget: Budget) -> bytes:
    extra = EXTRAS.get(url.partition(":")[0])
    try:
        return _from_store(url, budget) if extra else _from_web(url, budget)
    except InputError:
        raise
    except ImportError:
        raise InputError(f"to read {url}, install Posterity's extra `{extra}`.") from None
    except Exception as error:  # Its text may hold a key or a signature.
        unknown = f"{type(error).__name__}; check the address and the credentials"
        raise InputError(f"cannot read {url}: {_CAUSES.get(type(error), unknown)}.") from None


def _from_store(url: str, budget: Budget) -> bytes:
    import fsspec

    # `fsspec.open` would expand globs, and a cached filesystem remembers listings.
    store, path = fsspec.url_to_fs(url, skip_instance_cache=True)
    if store.info(path)["type"] == "directory":
        raise IsADirectoryError
    with store.open(path, "rb", cache_type="none") as file:
        return budget.join(iter(lambda: file.read(CHUNK_BYTES), b""))


def _from_web(url: str, budget: Budget) -> bytes:
    """A redirect is not followed, as it leads where nobody has allowed."""
    import httpx

    with httpx.stream("GET", url, timeout=budget.seconds, follow_redirects=False) as response:
        if response.status_code != httpx.codes.OK:
            remedy = " Name the address that it redirects to." * response.is_redirect
            raise InputError(f"{url} answered with status {response.status_code}.{remedy}")
        return budget.join(response.iter_bytes())
