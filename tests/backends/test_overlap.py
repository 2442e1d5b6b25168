"""Cells that run side by side."""

import os
import signal
import tempfile

from tests.support.containers import containers_of
from tests.support.overlays import written_by_cells
from tests.support.scripts import run_matrix, run_script, write_matrix
from tests.support.waiting import recorded, wait_for


def test_no_more_scenarios_run_at_once_than_were_asked_for(cli, backend):
    code = "import time; print(time.monotonic()); time.sleep(0.7); print(time.monotonic())"
    result = run_script(cli, code, "--axis", "env.N=1,2,3,4,5,6", "-j", "2")
    spans = [list(map(float, cell["log"].split())) for cell in result.cells]
    assert len(spans) == 6
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) <= 2


def test_an_interruption_leaves_nothing_of_the_running_cells(cli, backend, own_cache):
    code = "import os, sys, time; os.mkdir(sys.prefix + '/started'); time.sleep(200)"
    write_matrix(cli, {"wait": {"code": code, "matrix": {"env.N": [1, 2, 3]}}})
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        process = cli.start("run", "-j", "2", "--json", env={"TMPDIR": temporary})
        wait_for(lambda: len(written_by_cells(own_cache, "started")) == 2)
        process.send_signal(signal.SIGINT)
        assert cli.finish(process).code == 130
        assert os.listdir(temporary) == []
    assert recorded(cli) == []
    assert backend == "local" or containers_of(cli) == []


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
