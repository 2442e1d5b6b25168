"""`run SCENARIO -- ARGUMENTS`."""

import pytest

from tests.support.scripts import write_matrix

SUITE = """
    import unittest
    class T(unittest.TestCase):
        def test_good(self): import lib
        def test_bad(self): self.fail()
"""


def test_a_partial_run_is_no_verdict(cli, index):
    index.add("lib", "1.0")
    cli.write("test_it.py", SUITE)
    suite = {"command": ["python", "-m", "unittest"], "files": ["test_it.py"], "matrix": {"lib": ["1.0"]}}
    write_matrix(cli, {"suite": suite})
    part = cli("run", "suite", "--json", "--", "-k", "good")
    assert (part.code, part.cell["tests"]["passed"], part.cell["arguments"]) == (0, 1, ["-k", "good"])
    assert "partial run" in part.err and "partial run" in cli("show", part.cell["id"]).out
    assert "nothing is recorded" in cli("report").err

    whole = cli("run", "--json").cell
    assert (whole["status"], whole["cached"]) == ("fail", False)
    views = [("report", "--format", "csv"), ("diff", "--json"), ("explain", "--json")]
    before = [cli(*view) for view in views]
    assert cli("run", "--cell", whole["id"], "--json", "--", "test_it.T.test_good").cell["status"] == "pass"
    assert [cli(*view) for view in views] == before
    again = cli("run", "suite", "--json").cell
    assert (again["id"], again["status"], again["cached"]) == (whole["id"], "fail", True)


def test_a_script_gets_its_arguments_and_a_shell_must_pass_them_on(cli):
    cli.write("repro.py", "import sys; print(sys.argv[1:])")
    cell = cli("run", "repro.py", "--axis", "python=3.11", "--json", "--", "a b", "--", "x.py").cell
    assert cell["log"] == "['a b', '--', 'x.py']\n"
    assert cli("show", cell["id"], "--json").json["rerun"].endswith("--rerun -- 'a b' -- x.py")

    write_matrix(cli, {"line": {"command": ["sh", "-c", "true"]}})
    refused = cli("run", "--", "-k", "x")
    assert (refused.code, "would drop the arguments" in refused.err) == (2, True)


def test_the_arguments_replace_the_default_of_the_command(cli):
    write_matrix(cli, {"echo": {"command": "echo {args:a 'b  c'} end"}})
    assert cli("run", "--json").cell["log"] == "a b  c end\n"
    assert cli("run", "--json", "--", "x").cell["log"] == "x end\n"


@pytest.mark.parametrize("word", ["tests/test_a.py", "echo"])
def test_a_word_after_the_dashes_is_an_argument_though_it_names_a_script_or_a_scenario(cli, word):
    cli.write("tests/test_a.py", "")
    write_matrix(cli, {"echo": {"command": ["echo"]}})
    assert cli("run", "--json", "--", word).cell["log"] == f"{word}\n"


@pytest.mark.parametrize("command", ["plan", "map"])
def test_a_command_that_passes_on_no_arguments_refuses_them(cli, command):
    cli.write("tests/test_a.py", "")
    assert "only `run` passes on" in cli(command, "--", "tests/test_a.py").err


def test_a_secret_among_the_arguments_is_not_recorded(cli):
    write_matrix(cli, {"s": {"pass_env": ["TOKEN"]}})
    result = cli("run", "--", "--token", "q7Wz4Kx9Lm2Pv", env={"TOKEN": "q7Wz4Kx9Lm2Pv"})
    (records,) = cli.folder.glob("results/runs/*")
    assert "--token '***'" in result.out
    assert "q7Wz4Kx9Lm2Pv" not in records.read_text()
