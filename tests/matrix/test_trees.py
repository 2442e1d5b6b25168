"""Reports are no part of a project's digest, and that hides no edit."""

import subprocess

import pytest

from harness.destinations import write_text
from harness.matrix.trees import project_files, tree_digest
from harness.written import Syntax

MARKED = "{}\n<!-- compatgrid:start -->\n{}\n<!-- compatgrid:end -->\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file as its author or as compatgrid, and tells whether that changed the digest."""
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "project"

    def written(name, text, *, ours=False, named=()):
        before = tree_digest(project_files(root, ()), named)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        if ours:
            write_text(root / name, [text], Syntax.TEXT)
        return tree_digest(project_files(root, ()), named) != before

    for name in ("mine/__init__.py", "tools/helper.py", "docs/conf.py"):
        written(name, "")
    return written


def test_a_report_counts_once_it_is_edited(write):
    assert [write("grid.csv", "1", ours=True), write("grid.csv", "2", ours=True)] == [False, False]
    assert [write("grid.csv", "by hand"), write("grid.csv", "3", ours=True)] == [True, True]
    assert not write("docs/grid.csv", "4", ours=True)


@pytest.mark.parametrize(
    "name", ["mine/data/grid.json", "src/grid.json", "tests/grid.json", "tools/grid.json", "named.json"]
)
def test_a_report_counts_where_a_test_may_read_it(write, name):
    assert write(name, "{}", ours=True, named=["named.json"])


@pytest.mark.parametrize("name", ["README.md"])
def test_all_around_a_marked_section_counts(write, name):
    write(name, MARKED.format("Mine", "old"))
    assert not write(name, MARKED.format("Mine", "new"))
    assert write(name, MARKED.format("Edited", "new"))
    write(name, MARKED.format("```", "an example"))
    assert write(name, MARKED.format("```", "another"))


@pytest.mark.parametrize("in_git", [False, True])
def test_the_folder_of_repro_is_left_out_by_any_name(write, tmp_path, in_git):
    if in_git:
        subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    assert write("bug/Dockerfile", "# Cell a, written by `compatgrid repro`.")
    write("bug/job/job.json", "{}")
    assert not write("bug/rest/lib.py", "")
    assert write("bugs.py", "")
