"""Records from Linux, read on other systems. No real Mac or Windows takes part."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.scenario_files import find_files
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.recipes import recipe_of
from tests.support.made import record
from tests.support.scripts import run_matrix, write_matrix

STAND_IN = Path(__file__).parents[1] / "support/other_system.py"
FILES = {
    "data/text": b"one\ntwo\n",
    "data/tool.sh": b"#!/bin/sh\n",
    "data/binary": b"\0\r\n",
    "data/was-crlf": b"one\r\n",
    "data/ours.bat": b"one\r\n",
    ".gitattributes": b"*.bat eol=crlf\n",
}


def git(folder, *arguments):
    words = ["git", "-c", "user.name=t", "-c", "user.email=t@example.test", *arguments]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)


def write_files(cli):
    for name, data in FILES.items():
        cli.write(name, "").write_bytes(data)
    (cli.folder / "data/tool.sh").chmod(0o755)


def clone_as_on_windows(folder):
    for command in (["init"], ["add", "."], ["commit", "-m", "all"]):
        git(folder, *command)
    git(folder, "clone", "-c", "core.autocrlf=true", "-c", "core.symlinks=false", ".", "../clone")
    git(clone := folder.with_name("clone"), "config", "core.fileMode", "false")
    for path in clone.glob("data/*"):
        path.chmod(0o755)
    assert (clone / "data/text").read_bytes() == b"one\r\ntwo\r\n"
    return clone


def run_on(system, cli, *arguments, cwd):
    code_page = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"} if system == "win32" else {}
    env = cli.env | code_page | {"COMPATGRID_CACHE": str(cli.cache), "PYTHONWARNDEFAULTENCODING": "1"}
    command = [sys.executable, "-P", STAND_IN, system, *arguments]
    done = subprocess.run(command, cwd=cwd, env=env, input="lib==2.0\n", capture_output=True, encoding="utf-8")
    assert "Traceback (most recent call last):" not in done.stderr, done.stderr
    return done


def test_commands_that_read_give_what_they_give_on_linux(cli, index):
    index.add("lib", "1.0", code="name = 1")
    index.add("lib", "2.0")
    write_files(cli)
    cli.write("scenarios/helper.py", "import lib\n")
    scenario = {"code": "import helper\nprint('é✓')\nhelper.lib.name", "files": ["data"]}
    failing = run_matrix(cli, {"use": scenario | {"matrix": {"lib": ["1.0..2.0"]}}}).by("lib", "id")["2.0"]
    clone = clone_as_on_windows(cli.folder)
    assert b"\r\n" in next(clone.glob("results/runs/*.jsonl")).read_bytes()

    reading = [("report", "--format", "markdown"), ("diff",), ("show", failing), ("explain",), ("check", "-")]
    for arguments in [*reading, ("schema",), ("--help",), ("plan", "--no-costs")]:
        here, there = cli(*arguments, stdin="lib==2.0\n"), run_on("win32", cli, *arguments, cwd=clone)
        assert (there.returncode, there.stdout, there.stderr) == (here.code, here.out, here.err)
    for system in ("win32", "darwin"):
        assert run_on(system, cli, "report", "-o", "site/index.html", cwd=clone).stderr == ""


@pytest.mark.parametrize(
    ("system", "command"),
    [("darwin", "run"), ("win32", "run"), ("win32", "pack -o job.pyz"), ("win32", "doctor")],
)
def test_the_other_commands_point_to_the_container(cli, system, command):
    write_matrix(cli, {"use": ""})
    done = run_on(system, cli, *command.split(), cwd=cli.folder)
    assert (done.returncode, "docs/mac-and-windows.md" in done.stderr + done.stdout) == (3, True), done.stderr


def changes_after(cli, checkout):
    """What has changed between a record made in the project and the folder that `checkout` gives."""

    def cell_in(folder):
        return expand(load_matrix(folder / "matrix.yaml"), Selection(), SimpleNamespace(resolve=lambda *_: None))[0]

    write_matrix(cli, {"use": {"code": "pass\n", "files": ["data"]}})
    files = find_files(cell := cell_in(cli.folder), ())
    fields = {"recipe": recipe_of(cell), "script_digest": files.script_digest, "files_digest": files.files_digest}
    folder = checkout(cli.folder)
    return CurrentDefinitions(folder / "results").changes(record("pass", "use", fields=fields), cell_in(folder))


@pytest.mark.parametrize(
    ("edited", "expected"), [(None, []), ("data/text", ["files"]), ("scenarios/use.py", ["script"])]
)
def test_only_an_edit_makes_a_windows_checkout_stale(cli, edited, expected):
    def checkout(folder):
        clone = clone_as_on_windows(folder)
        if edited:
            (clone / edited).write_bytes(b"edited\r\n")
        return clone

    write_files(cli)
    assert changes_after(cli, checkout) == expected


def test_a_link_that_git_wrote_as_a_file_is_no_change(cli):
    write_files(cli)
    (cli.folder / "data/link").symlink_to("text")
    assert changes_after(cli, clone_as_on_windows) == []


def test_crlf_is_no_change_without_git(cli):
    def convert(folder):
        for name in ("data/text", "scenarios/use.py", "matrix.yaml"):
            (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
        return folder

    cli.write("data/text", "one\n")
    assert changes_after(cli, convert) == []
