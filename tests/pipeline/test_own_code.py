"""The user's own code as an axis, and their own tests as a scenario."""

import os
import subprocess

from tests.support.index import source_tree
from tests.support.scripts import run_matrix, run_script

EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


def write_project(cli, folder, **facts):
    for name, text in source_tree("mine", facts.pop("version", "1.0"), **facts).items():
        cli.write(f"{folder}/{name}", text)


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.test", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_an_edit_reruns_just_the_cells_that_it_affects(cli, index):
    index.add("mine", "0.9", code="ANSWER = 42")
    write_project(cli, ".", code="ANSWER = 42")
    scenarios = {"answer": {"code": "import mine; assert mine.ANSWER == 42", "matrix": {"mine": [".", "0.9"]}}}
    assert run_matrix(cli, scenarios).by("mine") == {".": "pass", "0.9": "pass"}
    edited = {"profiles": ["default", "other"]}  # the matrix file and the results are no part of the code
    assert run_matrix(cli, scenarios, defaults=edited).by("mine", "cached") == {".": True, "0.9": True}
    write_project(cli, ".", code="ANSWER = 41")
    result = run_matrix(cli, scenarios)
    assert (result.by("mine"), result.by("mine", "cached")) == ({".": "fail", "0.9": "pass"}, {".": False, "0.9": True})


def test_a_record_names_the_commit_that_was_measured(cli):
    def measured():
        cell = run_matrix(cli, {"s": {"code": "import mine", "matrix": {"mine": ["./inner"]}}}).cell
        return cell["commits"], cell["tags"]

    write_project(cli, "inner")
    for step in (["init"], ["commit", "--allow-empty", "-m", "another project"]):
        git(cli.folder, *step)
    assert measured() == ({}, {})
    for step in (["add", "inner"], ["commit", "-m", "mine"], ["tag", "v1.0"]):
        git(cli.folder, *step)
    commit = git(cli.folder, "rev-parse", "HEAD")
    assert measured() == ({"mine": commit}, {"mine": "v1.0"})
    write_project(cli, "inner", code="EDITED = True")
    assert measured()[0] == {"mine": f"{commit}-dirty"}


def test_a_c_extension_builds_and_the_checkout_stays_clean(cli, backend):
    cli.add_public_index()
    cli.write("my côde/fast.c", EXTENSION)
    setup = "from setuptools import *; setup(name='fast', version='1', ext_modules=[Extension('fast', ['fast.c'])])"
    cli.write("my côde/setup.py", setup)
    result = run_script(cli, "import fast", "--axis", "fast=./my côde", "--as-of", "2024-01-01", python="3.6,3.11")
    assert result.by("python") == {"3.6": "pass", "3.11": "pass"}, result.by("python", "reason")
    assert sorted(os.listdir(cli.folder / "my côde")) == ["fast.c", "setup.py"]


def test_own_code_that_does_not_build_fails_with_its_log(cli):
    write_project(cli, "mine", build="print('compiling'); raise RuntimeError('bad header')")
    result = run_script(cli, "", "--axis", "mine=./mine")
    assert (result.cell["status"], result.cell["error"]["type"], result.code) == ("fail", "BuildFailed", 1)
    assert "bad header" in result.cell["error"]["message"]
    assert "compiling" in result.cell["log"]


def test_a_git_ref_is_its_commit(cli):
    repository = cli.folder / "repository"
    write_project(cli, "repository", code="raise ValueError('the bug')")
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "bug"], ["tag", "-am", "v1", "v1"]):
        git(repository, *step)
    refs = ["main", "v1", git(repository, "rev-parse", "--short", "HEAD"), "no-such-branch"]
    axis = "mine=" + ",".join(f"git+{repository.as_uri()}@{ref}" for ref in refs)
    before = run_script(cli, "import mine", "--axis", axis).cells
    assert [cell["status"] for cell in before] == ["fail", "fail", "fail", "unavailable"]
    write_project(cli, "repository", version="1.1")
    git(repository, "commit", "-am", "fix")
    after = run_script(cli, "import mine", "--axis", axis).cells
    assert [(cell["status"], cell["cached"]) for cell in after[:2]] == [("pass", False), ("fail", True)]


def test_a_wheel_by_url_or_path(cli, index):
    filename = index.add("mine", "7.0", requires=["lib"])
    index.pages.clear()
    index.add("lib", "1.0")
    (cli.folder / filename).write_bytes(index.files[filename])
    values = [f"{index.root}/files/{filename}", f"./{filename}", f"{index.root}/files/mine-8.0-py3-none-any.whl"]
    cells = run_script(cli, "import mine, lib", "--axis", f"mine={','.join(values)}").cells
    assert [cell["status"] for cell in cells] == ["pass", "pass", "unavailable"]


def test_setup_runs_once_and_its_data_lasts(cli, backend):
    fetch = "import os, uuid; open(os.environ['COMPATGRID_DATA'] + '/model', 'w').write(uuid.uuid4().hex)"
    read = "import os; print(open(os.environ['COMPATGRID_DATA'] + '/model').read())"
    scenarios = {
        "model": {"code": read, "setup": ["python", "-c", fetch]},
        "broken": {"setup": "sh -c 'echo gone; exit 1'"},
    }
    first, second = (run_matrix(cli, scenarios, "--timeout", seconds) for seconds in ("98", "99"))
    assert first.by("scenario") == {"model": "pass", "broken": "error"}
    assert first.cells[1]["reason"] == "setup failed: gone"
    assert (first.cells[0]["log"] == second.cells[0]["log"] != "", second.cells[0]["cached"]) == (True, False)


def test_what_compatgrid_writes_into_the_checkout_makes_nothing_stale(cli):
    write_project(cli, ".")
    cli.write("README.md", "# Mine\n<!-- compatgrid:start -->\nSoon.\n<!-- compatgrid:end -->\n")
    scenarios = {"whole": {"code": "import mine", "files": ["."], "matrix": {"mine": ["."]}}}
    cell = run_matrix(cli, scenarios).cell["id"]
    for command in ("report -o README.md", "report -o site/index.html", "render -o docker", "pack --survey -o s.pyz"):
        assert cli(*command.split()).code == 0
    assert cli("repro", cell, "--minimal", "-o", "Dockerfile").code == 0
    assert cli("report", "--json").cell["stale"] is False
    assert cli("render", "-o", "docker", "--check").code == 0


def test_a_cell_that_gets_a_report_runs_again_when_the_report_changes(cli):
    cli.write("README.md", "# Mine\n<!-- compatgrid:start -->\n<!-- compatgrid:end -->\n")
    scenarios = {"reads": {"code": "open('README.md', encoding='ascii').read()", "files": ["."]}}
    assert run_matrix(cli, scenarios).cell["status"] == "pass"
    assert run_matrix(cli, scenarios).cell["cached"]
    cli("report", "-o", "README.md")
    assert run_matrix(cli, scenarios).cell["error"]["type"] == "UnicodeDecodeError"
