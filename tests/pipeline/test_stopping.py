"""A run that is stopped, gently or not, loses nothing and leaves nothing."""

import os
import random
import secrets
import signal
import threading
import time

import psutil
import pytest

from tests.support.containers import containers_of
from tests.support.scripts import write_matrix
from tests.support.waiting import recorded, wait_for


def marked(mark):
    return [process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or [])]


def write_slow_matrix(cli):
    """Its second cell sleeps in a process that bears the mark, until the file `go` exists."""
    mark = secrets.token_hex(8)
    sleep = f"subprocess.run([sys.executable, '-c', 'import time; time.sleep(200)', '{mark}'], start_new_session=True)"
    slow = {"code": f"import os, subprocess, sys\nos.path.exists('flags/go') or {sleep}", "files": ["flags"]}
    cli.write("flags/stay", "")
    write_matrix(cli, {"fast": "", "slow": slow})
    return mark


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_prints_what_it_has_and_the_next_does_the_rest(cli, backend, stop):
    mark = write_slow_matrix(cli)
    process = cli.start("run", "--json", "-j", "2", start_new_session=True)
    wait_for(lambda: marked(mark) and recorded(cli))
    assert any("[1/2]" in line for line in process.stderr), "the run has seen that record"
    os.killpg(process.pid, stop)  # as a terminal does
    result = cli.finish(process)
    assert (result.code, result.by("scenario")) == (130, {"fast": "pass"})
    assert "Interrupted after 1 of 2" in result.err
    assert not marked(mark)
    assert backend == "local" or containers_of(cli, finished=True) == []
    assert len(recorded(cli)) == 1, "the cell that was cut short has no verdict"
    cli.write("flags/go", "")
    assert cli("run", "--json").by("scenario", "cached") == {"fast": True, "slow": False}


def test_a_stalled_download_does_not_hold_up_an_interruption(cli, index):
    released = threading.Event()
    index.add("lib", "1.0")
    index.fail(r"\.whl$", lambda: released.wait(300))
    write_matrix(cli, {"one": {"with": ["lib"]}})
    process = cli.start("run", env={"COMPATGRID_HTTP_TIMEOUT": "3600"})
    wait_for(lambda: index.count(r"\.whl$"))
    process.terminate()
    try:
        assert process.wait(120) == 130
    finally:
        released.set()
        cli.finish(process)


def test_what_a_killed_run_left_running_is_cleared(cli, backend):
    mark = write_slow_matrix(cli)
    process = cli.start("run", "slow")
    wait_for(lambda: marked(mark))
    process.kill()
    cli.finish(process)
    assert cli("run", "fast").code == 0
    wait_for(lambda: not marked(mark), 60)
    assert backend == "local" or containers_of(cli, finished=True) == []


def test_kills_in_every_stage_lose_nothing_and_end_in_the_same_grid(cli, index, cold_cache):
    files = {f"lib/part{n}.py": f"N = {n}" for n in range(1500)}
    check = "import importlib, lib; [importlib.import_module(f'lib.part{n}') for n in range(0, 1500, 7)]"
    for version in "123":
        index.add("lib", version, files=files, requires=["built"])
    index.add("built", "1.0", sdist=True, build="import time; time.sleep(0.3)")
    write_matrix(cli, {"use": {"code": f"{check}; assert lib.__version__ != '2'", "matrix": {"lib": list("123")}}})

    def in_scratch(pattern):
        """Of the newest run; an older one's folder stays until the next has cleared it."""
        try:
            newest = max((path for path in cold_cache.glob("scratch/*") if path.is_dir()), default=None)
            return newest and newest not in before and any(newest.glob(pattern))
        except OSError:
            return False

    stages = {
        "installing Python": lambda: in_scratch("*/draft/lib"),
        "building": lambda: in_scratch("*/job/work/builder.py"),
        "downloading": lambda: index.count(r"\.whl$"),
        "unpacking": lambda: in_scratch("*/draft/files/lib/python/site-packages/lib/part1*"),
        "running": lambda: in_scratch("*/cell-*/work/scenarios"),
        "recording": lambda: recorded(cli),
    }
    chance = random.Random(5)
    for reached in stages.values():
        before = set(cold_cache.glob("scratch/*"))
        process = cli.start("run", "-j", "1")
        wait_for(lambda: reached() or process.poll() is not None)  # noqa: B023
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        cli.finish(process)
    finished = {record["id"] for record in recorded(cli)}
    result = cli("run", "--json")
    assert result.by("lib") == {"1": "pass", "2": "fail", "3": "pass"}
    assert finished
    assert {cell["id"] for cell in result.cells if cell["cached"]} == finished
    assert {record["status"] for record in recorded(cli)} == {"pass", "fail"}
    assert list((cold_cache / "scratch").iterdir()) == []
