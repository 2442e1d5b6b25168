"""The Python API, nox and the shell."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import compatgrid
from tests.support.scripts import write_matrix

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text()


@pytest.fixture
def grid(cli, index, monkeypatch):
    """A project, with this process set up as the command would be."""
    for version in ("1.0", "2.0", "3.0"):
        index.add("status", version)  # a package named like a column
    code = "import status; {'1.0': 1}[status.__version__]"
    known = {"second": {"error": "KeyError", "match": "2.0"}}
    write_matrix(cli, {"tests": {"code": code, "matrix": {"status": ["1.0", "2.0", "3.0"]}}}, known=known)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in os.environ.keys() - cli.env.keys():
        monkeypatch.delenv(name)
    for name, value in (cli.env | {"COMPATGRID_CACHE": str(cli.cache), "PATH": path}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(cli.folder)


def test_importing_it_loads_nothing():
    code = "import sys; before = set(sys.modules); import compatgrid; print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["compatgrid"]


@pytest.mark.usefixtures("grid")
def test_run_gives_a_row_for_each_cell_and_report_gives_the_same(cli):
    matrix = compatgrid.load()
    first = compatgrid.run(matrix, where="status<3")
    assert list(first.status) == ["pass", "known"]
    assert list(first.known.dropna()) == ["second"]
    assert first.attrs["exit_code"] == 0

    whole = compatgrid.run("matrix.yaml", scenarios="tests")
    assert list(whole["axis.status"]) == ["1.0", "2.0", "3.0"]
    assert list(whole.cached) == [True, True, False]
    assert list(whole.expected) == [True, True, False]
    assert whole.error.iloc[2] == "KeyError"
    assert whole.attrs["exit_code"] == 1
    assert compatgrid.report().status.to_dict() == cli("report", "--json").by("id") == whole.status.to_dict()


@pytest.mark.usefixtures("grid")
def test_run_takes_the_flags_of_every_day(capsys):
    compatgrid.run()
    gated = compatgrid.run(fail_on="regression")
    assert (gated.attrs["exit_code"], gated.attrs["regressions"]) == (0, [])
    assert list(compatgrid.run(exit_first=True)["axis.status"]) == ["3.0"]
    failed = compatgrid.run(failed=True, verbose=True)
    assert (list(failed["axis.status"]), failed.attrs["exit_code"]) == (["3.0"], 1)
    assert "KeyError: '3.0'" in capsys.readouterr().err
    with pytest.raises(compatgrid.CompatgridError, match="fail_on must be one of"):
        compatgrid.run(fail_on="never")


@pytest.mark.usefixtures("grid")
def test_a_report_before_any_run_is_empty():
    assert compatgrid.report(compatgrid.load()).empty


@pytest.mark.usefixtures("grid")
def test_a_cell_is_stale_once_its_inputs_change(cli):
    assert list(compatgrid.run(where="status=1.0").stale) == [False]
    assert list(compatgrid.report().stale) == [False]
    cli.write("edited.yaml", Path("matrix.yaml").read_text() + "\ndefaults: {env: {EDITED: '1'}}\n")
    assert list(compatgrid.report("edited.yaml").stale) == [True]


@pytest.mark.usefixtures("grid")
@pytest.mark.parametrize("arguments", [{"where": "status"}, {"backend": "podman"}, {"profile": "nightly"}, {"jobs": 0}])
def test_bad_input_raises(arguments):
    with pytest.raises(compatgrid.CompatgridError):
        compatgrid.run(**arguments)


@pytest.mark.usefixtures("grid")
def test_the_manual_s_python_runs(cli):
    api, noxfile = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(api, {})
    cli.write("noxfile.py", f"import nox\n{noxfile}")
    nox = [sys.executable, "-m", "nox", "-s", "grid", "--"]
    assert subprocess.run([*nox, "--where", "status<3"]).returncode == 0
    assert subprocess.run(nox).returncode == 1


def test_the_shell_completes_commands_and_options(cli):
    def complete(*words):
        line = {"COMP_WORDS": " ".join(["compatgrid", *words]), "COMP_CWORD": len(words)}
        return cli(env={"_COMPATGRID_COMPLETE": "complete_bash", **line}).out.split()

    assert (complete("ini"), complete("init", "--work"), complete("run", "--backend", "d")) == (
        ["init"],
        ["--workflow"],
        ["docker"],
    )


def test_version(cli):
    assert re.fullmatch(r"compatgrid \d+\.\d+\S*\n", cli("--version").out)
