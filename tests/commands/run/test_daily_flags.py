"""`run -x`, `--failed`, `-v` and `--fail-on regression`."""

import shutil

import pytest

from tests.support.scripts import write_matrix

SUITE = """
    import os, unittest
    class T(unittest.TestCase):
        def test_good(self): pass
        def test_known(self): raise KeyError
        def test_bad(self): assert os.environ["N"] not in {broken!r}
"""
KNOWN = {"old": {"error": "KeyError"}}
TOKEN = "q7Wz4Kx9Lm2Pv"


def write_suite(cli, broken, values=("1", "2"), **top):
    cli.write("test_it.py", SUITE.format(broken=broken))
    suite = {"command": ["python", "-m", "unittest"], "files": ["test_it.py"], "matrix": {"env.N": list(values)}}
    write_matrix(cli, {"suite": suite}, **top)


def test_failed_runs_only_the_tests_that_were_news_and_changes_no_report(cli):
    write_suite(cli, "2", known=KNOWN)
    assert cli("run", "--failed").code == 2
    whole = cli("run", "--json").by("env.N", None)
    before = cli("report", "--format", "csv").out

    again = cli("run", "--failed", "--json")
    assert (again.code, again.cell["part_of"]) == (1, whole["2"]["id"])
    assert again.cell["tests"] == {"passed": 0, "failed": 1, "skipped": 0}
    assert cli("report", "--format", "csv").out == before

    write_suite(cli, "", known=KNOWN)
    mended = cli("run", "--failed", "--json")
    assert (mended.code, mended.cell["status"], "partial run" in mended.err) == (0, "pass", True)
    assert cli("report", "--json").by("env.N")["2"] == "fail"

    assert cli("run").code == 0
    nothing = cli("run", "--failed", "--json")
    assert (nothing.code, nothing.cells, "No cell failed" in nothing.err) == (0, [], True)


def test_failed_finds_the_tests_of_a_mended_module_and_names_those_that_are_gone(cli):
    write_suite(cli, "1", values=["1"])
    cli.write("test_other.py", "import absent")
    write_matrix(cli, {"suite": {"command": "python -m unittest", "files": ["test_*.py"], "env": {"N": "1"}}})
    cli("run")
    cli.write("test_other.py", "import unittest\nclass Other(unittest.TestCase):\n    def test_new(self): pass")
    cli.write("test_it.py", SUITE.format(broken="").replace("test_known", "test_renamed"))
    result = cli("run", "--failed", "--json")
    assert result.cell["tests"] == {"passed": 2, "failed": 0, "skipped": 0}
    assert "were not found now: test_it.T::test_known." in result.err


def test_failed_runs_a_script_again_and_a_whole_run_reuses_that(cli):
    write_matrix(cli, {"s": "raise KeyError"})
    cli("run")
    assert cli("run", "--failed", "--json").cell["cached"] is False
    write_matrix(cli, {"s": "pass"})
    assert cli("run", "--failed").code == 0
    assert cli("report", "--json").cell["status"] == "fail"
    whole = cli("run", "--json").cell
    assert (whole["status"], whole["cached"], whole["notes"], whole["part_of"]) == ("pass", True, [], None)


def test_x_stops_at_the_first_surprise_and_starts_with_it_next_time(cli):
    def write(comment):
        code = f"import os, time\nN = os.environ['N']\nassert N != '2'\ntime.sleep(600 * (N == '3'))  # {comment}"
        write_matrix(cli, {"s": {"code": code, "matrix": {"env.N": ["1", "2", "3"]}}})

    write("")
    cli("run", "--where", "env.N=2")
    write("edited")
    result = cli("run", "-x", "-j", 1, "--json")
    assert (result.code, result.by("env.N"), "with 2 cells left" in result.err) == (1, {"2": "fail"}, True)

    shutil.rmtree(cli.folder / "results")
    result = cli("run", "-x", "-j", 3, "--json")  # which must end the cell that sleeps
    assert (result.code, result.by("env.N")["2"]) == (1, "fail")
    assert '"env.N":"3"' not in "".join(path.read_text() for path in cli.folder.glob("results/runs/*"))


def test_v_shows_masked_lines_while_the_cell_runs(cli, backend):
    code = """
        import os, sys, time
        token = os.environ["TOKEN"]
        print("start", token[:6], end="", flush=True)
        time.sleep(0.2)
        print(token[6:], os.path.abspath("a.txt"), "\\x1b[2J", file=sys.stderr)
        print("::error::x")
        time.sleep(600)
    """
    write_matrix(cli, {"s": {"code": code, "pass_env": ["TOKEN"]}})
    process = cli.start("run", "-v", env={"TOKEN": TOKEN})
    try:
        first = next(line for line in process.stderr if "start" in line)
        second = process.stderr.readline()
    finally:
        process.terminate()
        cli.finish(process)
    assert first == "start *** a.txt \n"
    assert "error" in second and not second.startswith("::error::")


def test_v_names_each_cell_and_shows_the_log_of_one_that_is_reused(cli, backend):
    code = "import os; print('one'); print('N is', os.environ['N'], end='')"
    write_matrix(cli, {"s": {"code": code, "matrix": {"env.N": ["1", "2"]}}})
    for is_reused in (False, True):
        result = cli("run", "-v", "--json")
        assert ("[reused" in result.err) is is_reused
        for value, cell in result.by("env.N", None).items():
            name = f"{cell['id']} env.N={value}"
            assert result.err.count(f"{name} | one\n") == result.err.count(f"{name} | N is {value}\n") == 1
            assert cell["log"] == f"one\nN is {value}"


def test_a_regression_fails_every_gated_run_until_it_is_mended_or_accepted(cli):
    gated = ("run", "--fail-on", "regression")
    write_suite(cli, "", values=["1"])  # test_known fails from the start
    first = cli(*gated)
    assert (first.code, "No earlier result" in first.err) == (0, True)
    shutil.copytree(cli.folder / "results", cli.folder / "main")

    write_suite(cli, "1", values=["1"])
    broken = cli(*gated)
    assert (broken.code, "test_bad" in broken.out, cli("diff").code) == (1, True, 1)
    assert cli(*gated).code == 1
    assert cli("run").code == 1
    assert cli(*gated).code == 0
    assert cli(*gated, "--baseline", "main").code == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--fail-on regression --failed", "compares whole cells"),
        ("--fail-on regression -- -k x", "compares whole cells"),
        ("--baseline results", "goes with --fail-on"),
        ("--fail-on regression --baseline absent", "nothing is recorded in absent"),
    ],
)
def test_a_gate_that_could_never_fail_is_refused(cli, words, message):
    write_matrix(cli, {"s": ""})
    result = cli("run", *words.split())
    assert (result.code, message in result.err) == (2, True)
