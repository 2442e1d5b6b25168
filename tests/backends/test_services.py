"""`services`, with conda-forge's real servers."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.support.scripts import run_matrix, write_matrix
from tests.support.waiting import wait_for

CLIENTS = """
import os, subprocess

def ask(*command, **variables):
    return subprocess.check_output(command, env=dict(os.environ, **variables), universal_newlines=True).strip()

def sql(text):
    return ask("psql", "-Atc", text, os.environ["DATABASE_URL"])

def redis(*words):
    return ask("redis-cli", "-u", os.environ["REDIS_URL"], *words)
"""
# A second run in the same server would find the table and the counter.
USES_BOTH = CLIENTS + "sql('create table mine (a int)'); assert redis('incr', 'runs') == '1'"
ANY_PORTS = {"postgresql": {"port": "any"}, "redis": {"port": "any"}}


@pytest.fixture
def own_network(backend):
    isolate = ["unshare", "--net", *["--map-root-user"] * bool(os.getuid()), "true"]
    if backend == "local" and subprocess.run(isolate, capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")


@pytest.fixture
def hosts_server():
    """Stands for a server of the host's."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()[1]
        with pytest.raises(BlockingIOError):  # nothing has connected
            server.accept()


def statuses(result):
    return [(cell["status"], cell["reason"] or cell["log"]) for cell in result.cells]


def test_cells_that_run_at_once_each_have_their_own_on_the_usual_ports(cli, own_network):
    as_in_a_projects_code = """
assert (os.environ["PGPORT"], os.environ["PGUSER"], sql("select current_database()")) == ("5432", "app", "first")
assert ask("psql", "-Atc", "select 1", "postgresql://postgres:anything@localhost:5432/second") == "1"
assert ask("redis-cli", "-h", "localhost", "-p", "6379", "get", "runs") == "1"
assert "CONDA_PREFIX" not in os.environ
"""
    services = {"postgresql": {"database": ["first", "second"], "user": "app"}, "redis": {}}
    section = {"code": USES_BOTH + as_in_a_projects_code, "services": services, "matrix": {"env.N": [1, 2]}}
    section["pass_env"] = ["DATABASE_URL"]
    result = run_matrix(cli, {"s": section}, "-j2", env={"DATABASE_URL": "postgresql:///of_the_host"})
    assert statuses(result) == [("pass", "")] * 2
    assert list(result.cells[0]["conda"]) == ["postgresql", "redis-server"]
    assert "openldap" not in result.cells[0]["runtime"], "the servers' libraries stay apart from the cell's Python"


@pytest.mark.slow
def test_each_repeat_starts_from_what_setup_left(cli):
    cli.write("fill.py", CLIENTS + "sql('create table t as select 7 as a'); redis('set', 'k', 'v')")
    code = USES_BOTH + "\nassert (sql('select a from t'), redis('get', 'k')) == ('7', 'v')"
    code += "\nassert os.listdir(os.environ['COMPATGRID_DATA']) == []"
    section = {"code": code, "services": ANY_PORTS, "setup": "python fill.py", "files": "fill.py", "repeat": 2}
    assert statuses(run_matrix(cli, {"s": section})) == [("pass", "")]


def test_a_server_of_the_hosts_is_never_reached(cli, own_network, hosts_server):
    section = {"code": CLIENTS + "assert redis('ping') == 'PONG'", "services": {"redis": {"port": hosts_server}}}
    scenarios = {"apart": section, "sharing": section | {"network": True}}
    cells = run_matrix(cli, scenarios, env={"COMPATGRID_DOCKER_NETWORK": "host"}).by("scenario", None)
    assert (cells["apart"]["status"], cells["sharing"]["status"]) == ("pass", "error")
    assert f"port {hosts_server} of this host is in use" in cells["sharing"]["reason"]


@pytest.mark.slow
def test_in_the_hosts_network_cells_take_turns_at_a_port(cli):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = CLIENTS + "import time; assert redis('incr', 'runs') == '1'; time.sleep(0.5)"
    section = {"code": code, "services": {"redis": {"port": port}}, "network": True, "matrix": {"env.N": [1, 2]}}
    assert statuses(run_matrix(cli, {"s": section}, "-j2")) == [("pass", "")] * 2


def test_trouble_with_a_server_is_an_error(cli):
    kill = "import time; os.kill(int(redis('info').split('process_id:')[1].split()[0]), 9); time.sleep(0.2); 1 / 0"
    guess = "ask('psql', '-c', 'select 1', PGPASSWORD='guess')"
    scenarios = {
        "no_start": {"services": {"postgresql": {"port": "any", "locale": "xx_XX.UTF-8"}}},
        "killed": {"code": CLIENTS + kill, "services": {"redis": {"port": "any"}}},
        "password": {"code": CLIENTS + guess, "services": {"postgresql": {"port": "any"}}, "network": True},
    }
    result = run_matrix(cli, scenarios)
    reasons = result.by("scenario", "reason")
    assert (result.code, set(result.by("scenario").values())) == (3, {"error"})
    assert reasons["no_start"].startswith("postgresql did not start: ") and "xx_XX" in reasons["no_start"]
    assert reasons["killed"].startswith("redis crashed or was killed")
    assert reasons["password"].startswith("postgresql refused the scenario's password")


@pytest.mark.parametrize("victim", ["compatgrid", pytest.param("the servers' parent", marks=pytest.mark.slow)])
def test_no_server_outlives_a_kill(cli, tmp_path, victim):
    started = tmp_path / "started"
    write_matrix(cli, {"s": {"code": f"import time; open('{started}', 'w'); time.sleep(300)", "services": ANY_PORTS}})
    process = cli.start("run")
    wait_for(lambda: started.exists() or process.poll() is not None)
    family = psutil.Process(process.pid).children(recursive=True)
    servers = [child for child in family if child.name() in ("postgres", "redis-server")]
    assert {server.name() for server in servers} == {"postgres", "redis-server"}
    os.kill(process.pid if victim == "compatgrid" else servers[0].ppid(), signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, servers)), 60)
    process.kill()
    process.communicate()


@pytest.mark.docker
def test_a_container_with_servers_ends_when_compatgrid_is_killed(cli):
    marker = f"marker-{os.getpid()}"
    write_matrix(cli, {"s": {"command": ["sh", "-c", "sleep 300; :", marker], "services": ["redis"]}})
    process = cli.start("run", "--backend=docker")

    def scenarios():
        return [found for found in psutil.process_iter(["cmdline"]) if marker in (found.info["cmdline"] or ())]

    wait_for(lambda: time.sleep(0.2) or scenarios() or process.poll() is not None)
    cell = scenarios()[0].parent().parent().children(recursive=True)
    assert "redis-server" in [child.name() for child in cell]
    process.kill()
    process.communicate()
    wait_for(lambda: not any(map(is_running, cell)), 60)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_shell_has_the_servers_and_a_dockerfile_is_refused(cli):
    cell = run_matrix(cli, {"s": {"services": {"redis": {"port": "any"}}}}).cell
    assert "PONG" in cli("shell", cell["id"], stdin="redis-cli -u $REDIS_URL ping").out
    refused = cli("repro", cell["id"], "--minimal")
    assert (refused.code, "it needs `services`" in refused.err) == (2, True)
    cli("render")
    (rendered,) = Path(cli.folder).glob("images/**/*Dockerfile")
    assert "It cannot be built" in rendered.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "env"),
    [
        pytest.param(["--backend=docker", "--bake"], {}, marks=pytest.mark.docker, id="baked"),
        pytest.param(["--cluster=local"], {}, id="cluster"),
        pytest.param([], {"COMPATGRID_ISOLATION": "copy"}, id="copies"),
    ],
)
def test_servers_start_however_the_cell_is_laid_out(cli, flags, env):
    result = run_matrix(cli, {"s": {"code": USES_BOTH, "services": ANY_PORTS}}, *flags, env=env)
    assert statuses(result) == [("pass", "")]


@pytest.mark.slow
def test_old_servers_start_beside_the_oldest_python(cli):
    code = USES_BOTH + "\nassert sql('show server_version').startswith('9.6.') and 'version:6.2.' in redis('info')"
    matrix = {"python": ["3.6"], "conda/postgresql": ["9.6"], "conda/redis-server": ["6.2"]}
    assert statuses(run_matrix(cli, {"s": {"code": code, "services": ANY_PORTS, "matrix": matrix}})) == [("pass", "")]


@pytest.mark.slow
@pytest.mark.docker
def test_the_folder_of_repro_starts_the_servers(cli):
    cell = run_matrix(cli, {"s": {"code": USES_BOTH + "; print('used')", "services": ANY_PORTS}}).cell
    assert cli("repro", cell["id"], "-o", "bug", "--backend=docker").code == 0
    tag = f"services-test-{os.getpid()}"
    subprocess.run(["docker", "build", "-q", "--force-rm", "-t", tag, cli.folder / "bug"], check=True)
    ran = subprocess.run(["docker", "run", "--rm", "--network", "none", tag], capture_output=True, text=True)
    subprocess.run(["docker", "rmi", tag], capture_output=True)
    assert (ran.returncode, ran.stdout) == (0, "used\n"), ran.stderr
