"""The next cell is laid out while others run, which must not show in any cell."""

from tests.support.scripts import run_matrix, run_script

SIX = ("--axis", "env.N=1,2,3,4,5,6", "-j", "2")


def test_no_more_scenarios_run_at_once_than_were_asked_for(cli, backend):
    code = "import time; print(time.monotonic()); time.sleep(0.7); print(time.monotonic())"
    spans = [list(map(float, cell["log"].split())) for cell in run_script(cli, code, *SIX).cells]
    assert len(spans) == 6
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) <= 2


def test_a_package_that_is_damaged_after_a_cell_was_laid_out_does_not_decide_it(cli, index, own_cache):
    index.add("lib", "1.0")
    code = """
import lib, os, time
time.sleep(0.5)
if os.environ["N"] == "3":
    open(lib.__file__, "a").write("raise SystemExit('damaged')")
"""
    assert [cell["status"] for cell in run_script(cli, code, "--with", "lib", *SIX).cells] == ["pass"] * 6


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
