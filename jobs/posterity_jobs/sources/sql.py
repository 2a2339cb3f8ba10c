"""Queries on the operator's connections. Their text is sent as it is, and never committed."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import SecretStr

from posterity_jobs.sources.budget import Budget
from posterity_models import InputError
from posterity_models.spec.data import Query
from posterity_models.tables import write_table

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_ROWS_AT_ONCE = 10_000
_MOST_SAID = 300  # Characters of a driver's message.


def read(query: Query, connections: Mapping[str, SecretStr], budget: Budget) -> bytes:
    from sqlalchemy import NullPool, create_engine

    variable = f"POSTERITY_CONNECTION_{query.connection.upper()}"
    url = _url(connections.get(query.connection), variable)
    try:
        connection = create_engine(url, poolclass=NullPool).connect()
    except ImportError as error:
        driver = "Posterity's extra `postgresql`" if error.name == "psycopg" else error.name
        raise InputError(f"{variable} needs a driver; install {driver}.") from None
    except Exception as error:
        # In a mistyped URL, any part may be a piece of the password.
        said = _scrubbed(error, url, url.username, url.host, url.database)
        raise InputError(f"cannot connect to {variable}: {said}") from None
    try:
        with connection:
            _restrict(connection, budget)
            frame = _fetch(connection, query.query, budget)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the query failed: {_scrubbed(error, url)}") from None
    return write_table(frame)


def _url(secret: SecretStr | None, variable: str) -> "URL":
    from sqlalchemy import exc, make_url

    if secret is None:
        raise InputError(f"there is no such connection. The operator sets {variable} to its URL.")
    try:
        url = make_url(secret.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise InputError(
            f"{variable} is no SQLAlchemy URL, such as postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None
    if url.get_backend_name() == "sqlite" and url.database:  # Or a missing file would be created.
        file = url.database if "uri" in url.query else Path(url.database).absolute().as_uri()
        return url.set(database=file).update_query_dict({"uri": "true", "mode": "ro"})
    return url


def _restrict(connection: "Connection", budget: Budget) -> None:
    """Have the database itself refuse writes, and drop a query that runs out of time."""
    match connection.dialect.name:
        case "postgresql":
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            milliseconds = math.ceil(budget.seconds * 1000)
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds:d}")
        case "mysql" | "mariadb" | "oracle":
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        case "sqlite":
            driver: Any = connection.connection.driver_connection
            driver.set_progress_handler(budget.expired, 10_000)


def _fetch(connection: "Connection", query: str, budget: Budget) -> pd.DataFrame:
    options = {"stream_results": True, "no_parameters": True}
    result = connection.exec_driver_sql(query, execution_options=options)
    rows: list[Any] = []
    for batch in result.partitions(_ROWS_AT_ONCE):
        budget.spend(sum(len(str(cell)) + 1 for row in batch for cell in row))
        rows += map(tuple, batch)
    return pd.DataFrame(rows, range(1, len(rows) + 1), list(result.keys()), object)


def _scrubbed(error: Exception, url: "URL", *further: str | None) -> str:
    """The first line of the driver's message, without what the URL holds."""
    options: Iterable[str] = (v for values in url.normalized_query.values() for v in values)
    hidden = sorted(filter(None, (url.password, *options, *further)), key=len, reverse=True)
    text = str(getattr(error, "orig", error))
    for secret in hidden:
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text, flags=re.IGNORECASE)
    return text.strip().partition("\n")[0][:_MOST_SAID].rstrip(".") + "."
