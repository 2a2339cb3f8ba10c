import json
import os
import signal
import socket

from posterity_service.network import is_loopback
from tests.jobs import sales
from tests.service.harness import PATIENCE, command, error, imports, write_spec


def test_every_connection_stays_on_loopback(service):
    processes = service.shell.processes()
    peers = [c.raddr.ip for process in processes for c in process.net_connections() if c.raddr]
    assert peers
    assert all(is_loopback(peer.removeprefix("::ffff:")) for peer in peers)
    # Ray's dashboard process is the one that asks cloud metadata services.
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in processes)


def test_a_busy_port_is_refused_clearly(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in error(shell.run("serve", "--port", port))


def test_a_home_has_one_service(service):
    assert service.url in error(service.shell.run("serve"))
    assert (service.shell.home / "service.json").exists()


def test_a_cluster_needs_a_token(shell):
    assert "POSTERITY_TOKEN" in error(shell.run("serve", RAY_ADDRESS="127.0.0.1:0"))


def test_work_survives_every_way_of_stopping(shell):
    """One home, as each step needs what the last one left, and each start takes a while."""
    fit = shell.run("fit", write_spec(shell.folder, "sales"))
    assert fit.returncode == 0, fit.stderr
    assert shell.processes() == []
    (shell.folder / "request.json").write_text(json.dumps(sales.REQUEST))
    forecast = ("forecast", "sales", "--request", "request.json")
    alone = shell.run(*forecast).stdout
    assert len(alone.splitlines()) == 3
    assert "ray" not in imports(shell, command(*forecast))

    with shell.serving() as service:
        assert shell.run(*forecast).stdout == alone
        # The server closes this connection, which holds its port for a minute afterwards.
        service.http.get("/healthz", headers={"Connection": "close"})
        cut_off = service.start("sales", force=True)
        service.fitting(cut_off)
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(PATIENCE) == 0
        assert shell.processes() == []

    with shell.serving(port=service.port) as service:
        assert service.status(cut_off)["status"] == "failed"
        service.fitting(service.start("sales", force=True))
        os.killpg(service.process.pid, signal.SIGINT)  # As Ctrl-C in a terminal does.
        assert service.process.wait(PATIENCE) == 0
        assert shell.processes() == []
