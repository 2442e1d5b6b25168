"""The next cell is laid out while others run, which must not show in any cell."""

import os
import signal
import tempfile
import time
from contextlib import suppress
from glob import glob
from pathlib import Path

import docker
import pytest

from tests.support.containers import containers_of
from tests.support.scripts import run_matrix, run_script, write_matrix
from tests.support.waiting import recorded, wait_for


def test_no_more_scenarios_run_at_once_than_were_asked_for(cli, backend):
    code = "import time; print(time.monotonic()); time.sleep(0.7); print(time.monotonic())"
    result = run_script(cli, code, "--axis", "env.N=1,2,3,4,5,6", "-j", "2")
    spans = [list(map(float, cell["log"].split())) for cell in result.cells]
    assert len(spans) == 6
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) <= 2


@pytest.mark.parametrize("victim", ["lib", "colorsys"])
def test_a_cell_that_waited_never_starts_on_what_was_damaged_meanwhile(cli, index, own_cache, tmp_path, victim):
    """The second to start holds one slot. The third damages a file while the fourth waits for the other."""
    index.add("lib", "1.0")
    code = f"""
import os, pathlib, sys, time, {victim} as victim
notes, file = pathlib.Path({str(tmp_path / "notes")!r}), pathlib.Path(victim.__file__)
with notes.open("ab", 0) as stream:
    stream.write(b"!" if "#damage" in file.read_text() else b".")
    turn = stream.tell()
while turn == 2 and notes.stat().st_size < 4:
    time.sleep(0.02)
if turn == 3:
    while len(list(pathlib.Path(sys.prefix).parents[1].glob("*/job/job.json"))) < 3:
        time.sleep(0.02)
    file.open("a").write("#damage")
"""
    result = run_script(cli, code, "--with", "lib", "--axis", "env.N=1,2,3,4", "-j", "2")
    assert [cell["status"] for cell in result.cells] == ["pass"] * 4
    assert (tmp_path / "notes").read_text() == "." * 6, "only the second and the third ran again"


def laid_out(cache):
    return [path.parents[1] for path in map(Path, glob(f"{cache}/scratch/*/*/job/job.json"))]


@pytest.fixture
def one_waiting(cli, backend, own_cache):
    """A run in which one cell has ended, two run until their environments get the file `go`, and one waits."""
    code = "import os, sys, time\nwhile not os.path.exists(sys.prefix + '/go'): time.sleep(0.02)"
    write_matrix(cli, {"wait": {"code": code, "matrix": {"env.N": [1, 2, 3, 4]}}})
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        process = cli.start("run", "-j", "2", "--json", env={"TMPDIR": temporary})
        try:
            wait_for(lambda: len(laid_out(own_cache)) == 2)
            (laid_out(own_cache)[0] / "cell/go").touch()
            wait_for(lambda: recorded(cli) and len(laid_out(own_cache)) == 3)
            yield process, temporary
        finally:
            process.kill()


def test_an_interruption_leaves_nothing_of_a_cell_that_waits(cli, backend, one_waiting):
    process, temporary = one_waiting
    process.send_signal(signal.SIGINT)
    assert (cli.finish(process).code, os.listdir(temporary), len(recorded(cli))) == (130, [], 1)
    assert backend == "local" or containers_of(cli) == []


@pytest.mark.parametrize("backend", [pytest.param("docker", marks=pytest.mark.docker)], indirect=True)
def test_a_container_that_is_pruned_while_it_waits_is_made_again(cli, own_cache, one_waiting):
    process, _ = one_waiting
    wait_for(lambda: sorted(found["State"] for found in containers_of(cli)) == ["created", "running", "running"])
    (waiting,) = (found for found in containers_of(cli) if found["State"] == "created")
    docker.from_env().api.remove_container(waiting["Id"], v=True)
    while process.poll() is None:
        for root in laid_out(own_cache):
            with suppress(FileNotFoundError):  # it has just ended
                (root / "cell/go").touch()
        time.sleep(0.05)
    assert [cell["status"] for cell in cli.finish(process).cells] == ["pass"] * 4


def test_no_copy_of_its_files_that_a_cell_can_reach_is_the_next_cells(cli, backend):
    cli.write("input.txt", "as it was")
    code = """
        import contextlib, pathlib, sys
        print(pathlib.Path("input.txt").read_text())
        for path in [pathlib.Path("input.txt"), *pathlib.Path(sys.prefix).parent.glob("job/**/input.txt")]:
            with contextlib.suppress(OSError), path.open("a") as stream:
                stream.write(", and more")
    """
    result = run_matrix(cli, {"edit": {"code": code, "files": ["input.txt"], "matrix": {"env.N": [1, 2]}}}, "-j", "1")
    assert [cell["log"] for cell in result.cells] == ["as it was\n"] * 2
