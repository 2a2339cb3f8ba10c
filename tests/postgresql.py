"""A real PostgreSQL server on loopback, for the tests that are marked `postgresql`."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy as sa

from tests.service.harness import PATIENCE, free_port, until


@pytest.fixture(scope="session")
def postgresql():
    """The SQLAlchemy URL of an empty database, with its password."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    password, port = secrets.token_hex(8), free_port()
    url = f"postgresql+psycopg://posterity:{password}@127.0.0.1:{port}/postgres"
    with TemporaryDirectory() as folder:  # Only pytest's user may enter pytest's folders.
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        account = ["--username=posterity", "--pwfile=password", "--auth=scram-sha-256"]
        initdb = [_program("initdb"), "data", *account, "--encoding=UTF8", "--locale=C", "-N"]
        subprocess.run(initdb, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
        options = ["-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        server = subprocess.Popen(
            [_program("postgres"), "-D", "data", *options], cwd=folder, user=user
        )
        try:
            until(lambda: server.poll() is not None or _answers(url))
            assert server.poll() is None
            yield url
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait(PATIENCE)


def _program(name):
    """Debian keeps the server's programs off the PATH."""
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"PostgreSQL's {name} is not installed"
    return found


def _answers(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with suppress(sa.exc.OperationalError), engine.connect():
        return True
    return False
