"""Which of the user's files a cell and a build get, and which edits make a record stale."""

import os
import subprocess
import venv
from pathlib import Path

import pytest

from compatgrid.base.destinations import write_text
from compatgrid.base.errors import HarnessError
from compatgrid.base.stamps import Syntax
from compatgrid.matrix.scenario_files import find_files
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.project.generated import ours_in_results
from compatgrid.project.trees import source_files

MARKED = "{}\n<!-- compatgrid:start -->\n{}\n<!-- compatgrid:end -->\n"
RUN = "20260101T000000Z-abcdef.jsonl"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def link(name, target):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    os.symlink(target, name)


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def found(*patterns, script=None, fetched=None):
    scenario = Scenario(name="s", root=Path.cwd(), script=script)
    cell = Cell(id="s", scenario=scenario, axes={}, settings=Settings(files=patterns))
    return find_files(cell, ours_in_results(Path.cwd() / "results"), fetched=fetched)


def in_cell(*patterns, **options):
    """The working folder as `ls -F` would list it."""
    folder = Path.cwd().parent / "cell"
    found(*patterns, **options).copy_to(folder)
    listed = set()
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                listed.add(f"{name} -> {path.readlink()}")
            elif path.is_file():
                listed.add(name)
            elif not any(path.iterdir()):
                listed.add(f"{name}/")
    return listed


@pytest.mark.parametrize("pattern", ["tests", "."])
@pytest.mark.parametrize(
    "name",
    [
        "tests/env/pyvenv.cfg",
        "tests/.venv/a",
        "tests/.tox/a",
        "tests/build/a",
        "tests/repro-1/a",
        "tests/job.pyz",
        "tests/matrix.yaml",
        "tests/__pycache__/sourceless.cpython-311.pyc",
    ],
)
def test_no_file_is_left_out_for_its_name(pattern, name):
    write(name)
    assert in_cell(pattern) == {name}


@pytest.mark.parametrize("name", ["images/a.Dockerfile", "results/runs/loss.jsonl", "dist/a", "matrix.yaml", "job.pyz"])
def test_nor_is_a_file_that_is_named_like_our_output(name):
    write(name, "mine")
    assert in_cell(".") == {name}


@pytest.mark.parametrize("pattern", ["tests", ".", "tests/**"])
def test_links_and_empty_folders_arrive_as_they_are(pattern):
    write("tests/real")
    write("../private/key")
    Path("tests/empty").mkdir()
    links = {"tests/link": "real", "tests/dangling": "nowhere", "tests/out": "../../private"}
    for name, target in links.items():
        link(name, target)
    assert in_cell(pattern) == {"tests/real", "tests/empty/", *(f"{name} -> {to}" for name, to in links.items())}


def test_a_link_brings_its_target_within_the_project():
    write("shared/table")
    write("unrelated")
    link("tests/data", "../shared")
    link("tests/up", "..")
    assert in_cell("tests") == {"tests/data -> ../shared", "tests/up -> ..", "shared/table"}


def test_a_path_that_the_user_typed_may_lead_through_a_link():
    write("../disk/table")
    link("data", "../disk")
    assert in_cell("data/*") == {"data/table"}


@pytest.mark.parametrize("pattern", ["data/*", "data/table", "../disk"])
def test_no_path_leads_out_of_a_strangers_repository(pattern):
    write("../disk/table")
    link("data", "../disk")
    with pytest.raises(HarnessError, match="out of the project"):
        found(pattern, fetched=Path.cwd())


@pytest.mark.parametrize("in_git", [False, True])
def test_the_whole_project_lacks_what_git_ignores(in_git):
    if in_git:
        git("init")
    write(".gitignore", ".env\nlogs/\n")
    for name in (".env", "new/.env", "new/kept", "logs/a"):
        write(name)
    link("config", ".env")
    assert in_cell(".") == {".gitignore", "new/kept", "config -> .env"}


def test_a_tracked_file_is_not_ignored():
    git("init")
    write(".gitignore", "data/\n")
    write("data/tracked")
    write("data/other")
    git("add", "--force", "data/tracked")
    assert in_cell(".") == {".gitignore", "data/tracked"}


def test_a_nested_repository_answers_for_its_own_files():
    git("init")
    git("init", "inner")
    write("inner/.gitignore", ".env\n")
    write("inner/.env")
    assert in_cell(".") == {"inner/.gitignore"}


def test_a_project_that_an_enclosing_repository_ignores_is_whole():
    git("init", "..")
    write("../.gitignore", "*\n")
    write("a")
    assert in_cell(".") == {"a"}


def test_without_git_nothing_that_it_would_ignore_is_risked(monkeypatch):
    write(".gitignore", ".env\n")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(HarnessError, match="git is needed"):
        found(".")


def test_an_ignored_file_comes_if_it_is_named_or_published():
    write(".gitignore", "*.mo\n")
    write("locale/fr.mo")
    assert "locale/fr.mo" in found("locale").paths
    assert "locale/fr.mo" in found(".", fetched=Path.cwd()).paths


def test_a_package_beside_the_script_comes_without_what_git_ignores():
    write(".gitignore", ".env\n")
    git("init")
    for name in ("helpers/__init__.py", "helpers/.env", "helpers/table"):
        write(name)
    write("repro.py", "import helpers")
    assert in_cell(script="repro.py") == {"repro.py", "helpers/__init__.py", "helpers/table"}


def test_what_bears_our_mark_or_a_tools_is_left_out():
    write("matrix.yaml", "version: 1\nscenarios: {}\n")
    write(f"results/runs/{RUN}")
    write("results/run-details/a")
    write("old/runs/merged.jsonl", '{"version":1,"id":"a"}')
    write("bug/Dockerfile", "# Cell a, written by `compatgrid repro`.")
    write("bug/job/job.json")
    write("a.py")
    write("__pycache__/a.cpython-311.pyc")
    venv.create("any name", symlinks=True)
    assert in_cell(".") == {"a.py"}


def test_a_build_sees_ignored_files_but_no_environment_or_earlier_build():
    write(".gitignore", "*.mo\nbuild/\n")
    for name in ("src/fr.mo", "build/bundle.js", "build/lib/old.py", "build/bdist.linux-x86_64/a"):
        write(name)
    venv.create(".tox/py311", symlinks=True)
    seen = {os.path.relpath(path) for path in source_files(Path.cwd(), ())}
    assert seen == {".gitignore", "src/fr.mo", "build/bundle.js"}


def test_a_build_keeps_source_among_which_cmake_has_run():
    for name in ("cpp/CMakeLists.txt", "cpp/CMakeCache.txt", "out/CMakeCache.txt"):
        write(name)
    assert {path.parent.name for path in source_files(Path.cwd(), ())} == {"cpp"}


def goes_stale(name, text, *patterns, ours=False):
    """Writes a file as its author or as compatgrid, and tells whether that changed the digest."""
    before = found(*patterns or ["."]).files_digest
    if ours:
        write_text(Path(name), [text], Syntax.TEXT, force=True)
    else:
        write(name, text)
    return found(*patterns or ["."]).files_digest != before


def test_a_report_outdates_nothing_until_it_is_edited():
    assert not goes_stale("grid.txt", "1", ours=True)
    assert goes_stale("grid.txt", "by hand")


def test_a_report_in_a_named_folder_counts():
    write("tests/a")
    assert goes_stale("tests/grid.txt", "1", ".", "tests", ours=True)


def test_all_around_a_marked_section_counts():
    write("README.md", MARKED.format("Mine", "old"))
    assert not goes_stale("README.md", MARKED.format("Mine", "new"))
    assert goes_stale("README.md", MARKED.format("Edited", "new"))
