"""`check` through the real command: in an interpreter with --run, and on what is piped to it."""

import subprocess

import pytest

from compatgrid.commands.check.runs import settings_for_own_python
from compatgrid.model.settings import Settings
from compatgrid.results.folder import to_line
from tests.support.evidence import CAPSULE, environment, record

SCRIPT = """
import app, dep
if app.__version__ == "1.0" and dep.__version__ >= "2":
    raise RuntimeError("dep has changed")
"""
MATRIX = """
version: 1
scenarios:
  pair:
    script: pair.py
    matrix: {app: [1.0, 1.1], dep: [1.0, 2.0]}
"""


def test_the_users_python_gets_the_settings_that_say_how_to_run_and_none_that_installs():
    how_to_run = {"repeat": 3, "timeout": 5.0, "files": ["tests"], "files_from": "app==1.0"}
    to_install = {"with": ["tool"], "torch_backend": "cpu", "apt": ["git"], "conda": ["ffmpeg"]}
    assert settings_for_own_python(Settings.model_validate(how_to_run | to_install)).as_written() == how_to_run


def test_check_runs_the_scenarios_in_the_users_interpreter_and_changes_nothing(cli, tmp_path):
    mine = environment(tmp_path / "my env", app="1.0", dep="2.5")
    cli.write("pair.py", SCRIPT)
    cli.write("switch.py", "import os, sys\nsys.exit({'go': 0, 'no': 77}[os.environ['MODE']])\n")
    cli.write("uses_tool.py", "import tool\n")
    more = """\
  switch: {script: switch.py, matrix: {env.MODE: [go, "no"]}}
  elsewhere: {script: pair.py, matrix: {other: [1]}}
  unequipped: {script: uses_tool.py, with: [tool]}
  suite: {command: [pytest], with: [pytest]}
  prepared: {script: pair.py, setup: [touch, ran]}
known:
  changed: {error: RuntimeError, match: dep has changed, workaround: Upgrade app.}
"""
    cli.write("matrix.yaml", MATRIX + more)
    before = sorted(tmp_path.rglob("*"))
    result = cli("check", "--run", "--python", mine, "--json")
    assert result.code == 1
    assert [(run["scenario"], run["answer"]) for run in result.json["runs"]] == [
        ("pair", "affected"),
        ("switch", "passes"),
        ("switch", "untested"),
        ("elsewhere", "unrelated"),
        ("unequipped", "untested"),
        ("suite", "untested"),
        ("prepared", "untested"),
    ]
    assert result.json["runs"][0]["issue"]["workaround"] == "Upgrade app."
    assert sorted(tmp_path.rglob("*")) == before

    cured = cli(
        "check", "--run", "--python", environment(tmp_path / "new", app="1.1", dep="2.5"), "--scenario", "pair.py"
    )
    assert cured.code == 0 and "pair: passed here" in cured.out
    assert cli("check", "--run", "--python", mine, "--scenario", "elsewhere").code == 3
    idle = cli("check", "--run", "--python", mine, "--scenario", "switch", "--device", "cuda", "--json")
    assert (idle.code, idle.json["answer"]) == (3, "untested")  # it does no work on a GPU, if there is one

    real = subprocess.run([mine / "bin/python", "-B", "pair.py"], cwd=cli.folder, capture_output=True, text=True)
    found = cli("check", "--python", mine, "--traceback", "-", stdin=real.stderr)
    for said in ("the text matches changed", "Upgrade app.", "is likely affected"):
        assert said in found.out


@pytest.fixture
def recorded(cli):
    records = [record({"lib": "1.0"}), record({"lib": "2.0"}, CAPSULE)]
    cli.write("results/runs/made.jsonl", "".join(map(to_line, records)))
    return cli


def test_a_piped_list_is_checked_though_a_version_of_python_is_named(recorded):
    answer = recorded("check", "--python", "3.9", "--json", stdin="lib==2.0\n").json
    assert (answer["answer"], answer["environment"]["source"]) == ("affected", "standard input")


def test_markdown_is_a_reply(recorded):
    result = recorded("check", "-", "--format", "markdown", stdin=f"I get `{CAPSULE}`")
    assert result.code == 1 and result.out.startswith("**This looks like a problem that we have reproduced.**")


def test_a_text_with_no_version_and_no_error_is_refused(recorded):
    result = recorded("check", "-", stdin="pip: command not found\n")
    assert result.code == 2 and "has no error, and no version" in result.err
