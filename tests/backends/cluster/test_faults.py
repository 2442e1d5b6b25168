"""A worker's trouble costs time and nothing else, and the end of a run leaves nothing running."""

import os
import secrets
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support.containers import containers_of
from tests.support.scripts import run_matrix, system, write_matrix
from tests.support.waiting import recorded, wait_for

pytestmark = pytest.mark.xdist_group("cluster")


def marked(mark):
    return [process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or [])]


def hanging(condition):
    """A mark, and a script that sleeps in a daemon with that mark if the condition holds."""
    mark = secrets.token_hex(8)
    sleep = f"subprocess.run([sys.executable, '-c', 'import time; time.sleep(280)', '{mark}'], start_new_session=True)"
    return mark, f"import os, subprocess, sys, time\nif {condition}:\n    {sleep}\n"


def cells(count, code):
    return {"one": system({"env.N": list(map(str, range(count)))}, code=code)}


def test_the_cell_of_a_killed_worker_runs_on_one_of_another_kind(cli, cluster):
    cluster.add("0-doomed", OPENBLAS_DOOMED="1")  # which is one of a host's facts, and reaches its cells
    cluster.wait()
    mark, code = hanging("'OPENBLAS_DOOMED' in os.environ")
    write_matrix(cli, cells(3, code))
    process = cli.start(
        "run", "--json", "--cluster", cluster.file, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "15s"}
    )
    wait_for(lambda: marked(mark))
    cluster.kill("0-doomed")
    result = cli.finish(process)
    assert (result.code, {cell["host"] for cell in result.cells} <= {"a", "b"}) == (0, True), result.err
    assert [record["status"] for record in recorded(cli)] == ["pass"] * 3
    assert "The worker 0-doomed was lost" in result.err
    assert not marked(mark)


def test_a_cell_that_is_killed_once_is_no_failure(cli, cluster, tmp_path):
    """As when Slurm signals all of a job's processes, and the worker lives long enough to tell."""
    once = f"import os\nif not os.path.exists({str(tmp_path / 'x')!r}):\n    os.mkdir({str(tmp_path / 'x')!r})\n    "
    kill = "import os; os.kill(os.getpid(), 15)"
    result = run_matrix(cli, {"once": system(code=once + kill), "always": system(code=kill)}, "--cluster", cluster.file)
    assert result.by("scenario") == {"once": "pass", "always": "fail"}


def test_a_worker_with_a_full_disk_costs_no_cell(cli, index, cluster, small_disk):
    index.add("lib", "1.0", files={"lib/weights": os.urandom(3 * 10**6)})
    cluster.add("0-full", COMPATGRID_CACHE=small_disk(2))
    cluster.wait()
    result = run_matrix(cli, cells(3, "import lib"), "--cluster", cluster.file, defaults={"with": ["lib"]})
    assert (result.code, {cell["host"] for cell in result.cells} <= {"a", "b"}) == (0, True), result.err
    assert "is not used" not in result.err, "it was given a cell"
    assert [record["status"] for record in recorded(cli)] == ["pass"] * 3


def test_ctrl_c_ends_the_cells_and_the_next_run_does_the_rest(cli, cluster, tmp_path):
    mark, code = hanging(f"not os.path.exists({str(tmp_path / 'go')!r})")
    write_matrix(cli, {"fast": system(), "slow": system(code=code)})
    process = cli.start("run", "--json", "--cluster", cluster.file, start_new_session=True)
    wait_for(lambda: marked(mark))
    assert any("[1/2]" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    result = cli.finish(process)
    assert (result.code, result.by("scenario"), len(recorded(cli)), marked(mark)) == (130, {"fast": "pass"}, 1, [])
    (tmp_path / "go").touch()
    assert cli("run", "--json", "--cluster", cluster.file).by("scenario", "cached") == {"fast": True, "slow": False}


def test_a_lost_scheduler_ends_the_run_and_keeps_its_results(cli, own_cluster):
    cluster = own_cluster()
    cluster.add("a", threads=2)
    mark, code = hanging("True")
    write_matrix(cli, {"fast": system(), "slow": system(code=code)})
    process = cli.start("run", "--json", "--cluster", cluster.address)  # which waits for the worker
    wait_for(lambda: marked(mark))
    assert any("[1/2]" in line for line in process.stderr)
    cluster.kill("scheduler")
    result = cli.finish(process)
    assert (result.code, result.by("scenario"), len(recorded(cli))) == (3, {"fast": "pass"}, 1)
    assert "was lost" in result.err and "1 of 2 cells are kept" in result.err and "Traceback" not in result.err
    wait_for(lambda: not marked(mark), 60)


@pytest.mark.docker
def test_the_container_of_a_killed_worker_is_removed(cli, own_cluster):
    cluster = own_cluster()
    cluster.add("a", COMPATGRID_CACHE=cli.cache)  # for its images
    cluster.wait()
    mark, code = hanging("True")
    write_matrix(cli, {"one": code})
    env = {"COMPATGRID_BACKEND": None, "COMPATGRID_CLUSTER_WAIT": "1"}
    process = cli.start("run", "--cluster", cluster.file, env=env)
    wait_for(lambda: marked(mark))
    assert containers_of(cli), "a worker that has an engine uses it"
    cluster.kill("a")
    result = cli.finish(process)
    assert (result.code, "no worker to use" in result.err, recorded(cli)) == (3, True, [])
    wait_for(lambda: not marked(mark) and not containers_of(cli, finished=True), 60)


@pytest.fixture
def networks():
    """Two network namespaces, with nothing but a link between them. Each is the prefix of a command that runs in it."""
    names = [f"compatgrid-{secrets.token_hex(4)}" for _ in range(2)]
    if not (ip := shutil.which("ip")) or subprocess.run([ip, "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("network namespaces need root and `ip`")
    try:
        subprocess.run([ip, "netns", "add", names[1]], check=True)
        link = ["link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", names[1]]
        subprocess.run([ip, "-n", names[0], *link], check=True)
        for number, name in enumerate(names, 1):
            commands = f"address add 10.77.0.{number}/24 dev wire\nlink set wire up\nlink set lo up\n"
            subprocess.run([ip, "-n", name, "-batch", "-"], input=commands, text=True, check=True)
        yield [[ip, "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], check=False)


def test_the_cell_of_a_worker_that_is_cut_off_runs_elsewhere_and_ends_there(cli, networks, own_cluster, tmp_path):
    near, far = networks
    cluster = own_cluster(tls=False, host="10.77.0.1", prefix=near)
    cluster.add("near")
    cluster.add("far", host="10.77.0.2", prefix=far)
    cluster.wait()
    mark, code = hanging(f"not os.path.exists({str(tmp_path / 'cut')!r})")
    write_matrix(cli, cells(1, code))
    arguments = ("run", "--json", "--cluster", cluster.file, "--allow-unencrypted")
    process = cli.start(*arguments, prefix=near, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"})
    wait_for(lambda: marked(mark) or process.poll())  # on `far`, which is first by name
    (tmp_path / "cut").touch()
    subprocess.run([*far, far[0], "link", "set", "wire", "down"], check=True)
    result = cli.finish(process)
    assert (result.code, result.cell["host"], len(recorded(cli))) == (0, "near", 1), result.err
    wait_for(lambda: not marked(mark), 60)
