"""Files, URLs and queries, against servers on loopback that the tests start."""

import os
import pickle
import sqlite3
import sys
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import boto3
import pandas as pd
import pytest
import sqlalchemy as sa
from moto.server import ThreadedMotoServer
from pydantic import SecretStr

from posterity_jobs.catalog import Catalog
from posterity_jobs.sources import Sources, allowance
from posterity_models import InputError, Spec
from posterity_models.tables import read_panel, read_table
from posterity_service.messages import validating
from posterity_service.settings import Settings
from tests.jobs import sales, shops
from tests.service.harness import until

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def spec(source, name="sourced"):
    with validating("The spec"):
        return Spec.model_validate(sales.spec(name, source=source))


def query(text, connection="warehouse"):
    return {"connection": connection, "query": text}


def allowing(*entries, **fields):
    return Sources([allowance(str(entry)) for entry in entries], **fields)


def connected(url, **fields):
    return allowing("connection:Warehouse", connections={"warehouse": SecretStr(url)}, **fields)


def read(sources, source):
    return sources.read(spec(source), "source", trusted=False)


def refusal(sources, source):
    """All that a log could show of it."""
    with pytest.raises(InputError, match=r"^data\.source") as raised:
        read(sources, source)
    lines = traceback.format_exception(raised.value)
    return "".join(line for line in lines if not line.startswith("  File"))


def digest(content):
    return read_panel(read_table(content, spec(None).data), spec(None)).digest()


@pytest.mark.parametrize(
    "url",
    [
        "s3://sales-private/open/a.csv",
        "s3://sales/open-too/a.csv",
        "s3://sales/a.csv",
        "gs://sales/open/a.csv",
        "s3://sales/open/../a.csv",
        "s3://sales/open/%2e%2e/a.csv",
        "s3://sales/open/%252E%252E%252Fa.csv",
        "s3://sales/open/．．/a.csv",
        "s3://sales/open/x\\..\\..\\a.csv",
        "s3://sales/open/.\t./a.csv",
        "s3://sales/open/*.csv",
        "s3://sales/open/a.csv::file:///a.csv",
        "simplecache::s3://sales/open/a.csv",
        "file:///open/a.csv",
        "https://data.test.other.test/a.csv",
        "https://data.test:8443/a.csv",
        "https://data.test@other.test/a.csv",
        "http://data.test/a.csv",
        query("SELECT 1", "warehouse2"),
    ],
)
def test_only_what_is_allowed_is_admitted(url):
    """Nothing is read: this is the decision alone."""
    sources = allowing("s3://sales/open", "https://data.test/", "/", "connection:warehouse")
    for good in ("s3://sales/open/2024/a b[1].csv", "HTTPS://data.test/a%20b", query("SELECT 1")):
        sources.admit(spec(good), trusted=False)
    with pytest.raises(InputError, match=r"^data\.source: "):
        sources.admit(spec(url), trusted=False)


@pytest.mark.parametrize(
    "source",
    [
        "https://me:hunter2@data.test/a.csv",
        "https:/me:hunter2@data.test/a.csv",
        "https://hunter2@data.test/a.csv",
        "s3://key:hunter2/x@sales/a.csv",
        "s3://sales/a.csv?X-Amz-Signature=hunter2",
        "https://data.test/a.csv#hunter2",
        "https://data.test/a.csv;session=hunter2",
        "postgresql://me:hunter2@db.test/sales",
        query("SELECT 1", "postgresql://me:hunter2@db.test/sales"),
    ],
)
def test_even_the_operator_cannot_put_a_secret_in_a_spec(source):
    with pytest.raises(InputError, match=r"^data\.source") as raised:
        Sources().admit(spec(source), trusted=True)
    assert "hunter2" not in str(raised.value)


def test_the_settings_name_sources_and_keep_connections_secret(monkeypatch, tmp_path):
    url = "postgresql://me:hunter2@db.test/sales"
    monkeypatch.setenv("POSTERITY_CONNECTION_DATA_LAKE", url)
    monkeypatch.setenv("POSTERITY_ALLOWED_SOURCES", f"s3://a/b, {tmp_path},connection:Data_Lake")
    monkeypatch.setenv("POSTERITY_SOURCE_SIZE", "1kB")
    sources = pickle.loads(pickle.dumps(Settings.read().sources))
    assert sources.allowed == ("s3://a/b", str(tmp_path), "connection:data_lake")
    assert (sources.connections["data_lake"].get_secret_value(), sources.max_bytes) == (url, 1000)
    assert "hunter2" not in repr(sources)

    monkeypatch.setenv("POSTERITY_ALLOWED_SOURCES", url)
    with pytest.raises(InputError, match="POSTERITY_ALLOWED_SOURCES") as raised:
        Settings.read()
    assert "hunter2" not in str(raised.value)


def test_a_file_has_a_size_limit_and_a_timeout(tmp_path):
    (tmp_path / "a.csv").write_bytes(content := sales.csv())
    assert read(allowing(tmp_path, max_bytes=len(content)), "a.csv") == content
    assert "SOURCE_SIZE" in refusal(allowing(tmp_path, max_bytes=len(content) - 1), "a.csv")
    os.mkfifo(tmp_path / "silent")
    assert "SOURCE_TIMEOUT" in refusal(allowing(tmp_path, timeout=0.1), "silent")
    (tmp_path / "silent").write_bytes(b"")  # Frees the thread that waits for it.


@pytest.mark.parametrize(
    ("url", "package", "extra"), [("gs", "gcsfs", "gcs"), ("az", "adlfs", "azure")]
)
def test_a_missing_extra_is_named(monkeypatch, url, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    assert f"extra `{extra}`" in refusal(allowing(f"{url}://sales"), f"{url}://sales/a.csv")


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "hunter2",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    yield boto3.Session().client("s3")
    server.stop()


def test_an_object_is_read_again_each_time(s3, registry):
    sources, url = allowing("s3://sales/open"), "s3://sales/open/weeks/a b[1].csv"
    catalog, where = Catalog(registry, sources), {"Bucket": "sales", "Key": url.split("/", 3)[3]}
    s3.create_bucket(Bucket="sales")
    assert "no such file" in refusal(sources, url)
    s3.put_object(**where, Body=sales.csv())
    catalog.put_spec(spec(url, "in-s3"))
    s3.put_object(**where, Body=sales.csv(1600))
    assert catalog.table(catalog.fittable("in-s3"))["units"].min() > 1500
    assert "name one file" in refusal(sources, "s3://sales/open/weeks")
    assert "SOURCE_SIZE" in refusal(allowing("s3://sales", max_bytes=100), url)


@pytest.fixture
def web(monkeypatch):
    """A server's URL, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response({"/open/moved.csv": 302, "/open/gone.csv": 404}.get(self.path, 200))
            self.send_header("Location", "/private.csv?signature=hunter2")
            self.end_headers()
            self.wfile.write(sales.csv())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_web_server_is_read_but_not_followed_elsewhere(web):
    url, asked = web
    sources = allowing(f"{url}/open")
    assert read(sources, f"{url}/open/a.csv") == sales.csv()
    assert "404" in refusal(sources, f"{url}/open/gone.csv")
    moved = refusal(sources, f"{url}/open/moved.csv")
    assert "redirects" in moved and "hunter2" not in moved
    assert "POSTERITY_ALLOWED_SOURCES" in refusal(sources, f"{url}/private.csv")
    assert asked == ["/open/a.csv", "/open/gone.csv", "/open/moved.csv"]
    assert "SOURCE_SIZE" in refusal(allowing(url, max_bytes=100), f"{url}/a.csv")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)])
def database(request, tmp_path):
    """An engine whose table `sales` holds the usual weeks."""
    url = f"sqlite:///{tmp_path}/a 100%.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql")
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    table = sales.table().assign(note="5% :off ?")
    table.to_sql("sales", engine, index=False, dtype={"units": sa.Numeric(9, 3)})
    yield engine, url
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE sales")


def test_a_query_is_sent_as_written_and_gives_the_files_series(database):
    text = "-- Weekly.\n/* All. */ select * from sales where note = '5% :off ?' order by price;\n"
    assert digest(read(connected(database[1]), query(text))) == digest(sales.csv())


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM sales",
        "SELECT 1; COMMIT; DELETE FROM sales; COMMIT",
        "/* SELECT */ DELETE FROM sales",
        "WITH one AS (SELECT 1) DELETE FROM sales RETURNING week",
        "WITH gone AS (DELETE FROM sales RETURNING week) SELECT * FROM gone",
        "SELECT * INTO copied FROM sales",
    ],
)
def test_a_query_cannot_write(database, text):
    engine, url = database
    refusal(connected(url), query(text))
    assert len(pd.read_sql("sales", engine)) == sales.LAST_WEEK
    assert not sa.inspect(engine).has_table("copied")


def test_a_query_has_a_size_limit_and_a_timeout_and_its_errors_are_told(database):
    url = database[1]
    assert "SOURCE_SIZE" in refusal(connected(url, max_bytes=10**5), query(ENDLESS.format("i")))
    assert "SOURCE_TIMEOUT" in refusal(connected(url, timeout=0.3), query(ENDLESS.format("max(i)")))
    assert "wek" in refusal(connected(url), query("SELECT wek FROM sales"))


def test_a_connection_that_is_wrong_is_named_without_its_url(tmp_path):
    for url, cause in (
        (f"sqlite:///{tmp_path}/hunter2.db", "unable to open"),
        ("me:hunter2@db.test", "no SQLAlchemy URL"),
        ("postgresql://me:hunter2/sales", "no SQLAlchemy URL"),
        ("nosuch://me:hunter2@db.test/sales", "nosuch"),
    ):
        said = refusal(connected(url), query("SELECT 1"))
        assert "POSTERITY_CONNECTION_WAREHOUSE" in said and cause in said and "hunter2" not in said
    assert not list(tmp_path.iterdir())
    assert "no such connection" in refusal(allowing("connection:warehouse"), query("SELECT 1"))


def test_the_members_table_may_be_a_query_too(registry, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        shops.table().to_sql("sales", connection, index=False)
        shops.STORES.to_sql("stores", connection, index=False)
    tables = {"source": query("SELECT * FROM sales"), "members": query("SELECT * FROM stores")}
    fleet = Spec.model_validate(shops.spec("queried", **tables))
    catalog = Catalog(registry, connected(f"sqlite:///{tmp_path}/a.db"))
    catalog.put_spec(fleet)
    definition = catalog.fittable("queried")
    panel = read_panel(catalog.table(definition), fleet, catalog.members(definition))
    assert panel.digest() == read_panel(shops.table(), fleet, shops.STORES).digest()


@pytest.mark.postgresql
def test_postgresqls_own_types_are_read(postgresql):
    text = """SELECT timestamptz '2024-01-01 00:00Z' + n * interval '1 hour' AS week,
        (n / 8.0)::numeric(9, 3) AS units, n % 2 = 0 AS price, gen_random_uuid(), '{"a": 1}'::json
        FROM generate_series(0, 29) n"""
    hours = pd.date_range("2024-01-01", periods=30, freq="h", tz="UTC")
    panel = read_panel(read_table(read(connected(postgresql), query(text))), spec(None))
    (series,) = panel.series
    assert list(panel.schema.calendar.times(range(series.start, series.start + 30))) == list(hours)
    assert series.target.tolist() == [n / 8 for n in range(30)]
    assert series.regressors[:2, 0].tolist() == [1, 0]


@pytest.mark.postgresql
def test_postgresql_itself_refuses_writes_and_ends_a_slow_query(postgresql):
    engine = sa.create_engine(postgresql, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE counter")  # No rollback would undo its steps.
        assert "read-only" in refusal(connected(postgresql), query("SELECT nextval('counter')"))
        assert "TIMEOUT" in refusal(connected(postgresql, timeout=1), query("SELECT pg_sleep(9e4)"))
        sleeping = sa.text("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        until(lambda: connection.scalar(sleeping) == 0)


@pytest.mark.postgresql
def test_no_password_is_told_or_stored(postgresql, registry):
    url = sa.make_url(postgresql)
    wrong = url.set(password="hunter2").render_as_string(hide_password=False)
    said = refusal(connected(wrong), query("SELECT 1"))
    assert "authentication failed" in said and "hunter2" not in said
    assert url.password not in refusal(
        connected(postgresql), query(f"SELECT '{url.password}'::int")
    )

    text = "SELECT n AS week, sin(n) AS units, cos(3 * n) AS price FROM generate_series(1, 30) n"
    Catalog(registry, connected(postgresql)).put_spec(spec(query(text), "secretive"))
    home = Path(registry.store.client.tracking_uri.removeprefix("sqlite:///")).parent
    kept = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert text.encode() in kept and url.password.encode() not in kept
