"""A verdict about an earlier definition of its scenario."""

import csv
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.matrix import trees
from harness.matrix.expand import Selection, expand
from harness.matrix.load import load_matrix
from harness.matrix.scenario_files import find_files
from harness.results.recipes import recipe_of
from tests.views.made import record, store, unpacked

SCRIPT = {"script": "s.py", "files": ["data"], "with": ["a", "b"], "env": {"A": "1"}, "setup": ["true"]}
COMMAND = {"command": ["python", "s.py"], "files": ["s.py"]}


def define(settings, versions=("1",)):
    scenario = {**settings, "matrix": {"python": ["3.11"], "lib": list(versions)}}
    Path("matrix.yaml").write_text(json.dumps({"version": 1, "scenarios": {"s": scenario}}))


def measure(status="pass", night=1, **fields):
    """Records the matrix's cells as they are defined now."""
    for cell in expand(load_matrix(Path("matrix.yaml")), Selection(), SimpleNamespace(resolve=lambda *_: None)):
        files = find_files(cell, ())
        known = {"recipe": recipe_of(cell), "script_digest": files.script_digest, "files_digest": files.files_digest}
        store(Path("results"), [made := record(status, "s", night=night, axes=cell.axes, fields=known | fields)])
    return made


@pytest.fixture
def stale(view):
    Path("data").mkdir()
    for name in ("s.py", "data/x"):
        Path(name).write_text("1")
    return lambda *arguments: [cell["stale"] for cell in view("report", "--json", *arguments).cells]


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        (SCRIPT, "s.py", True),
        (SCRIPT, "data/x", True),
        (SCRIPT, "data/new", True),
        (SCRIPT, {"with": ["a"]}, True),
        (SCRIPT, {"env": {"A": "2"}}, True),
        (SCRIPT, {"setup": ["false"]}, True),
        (SCRIPT, {"files": []}, True),
        (COMMAND, "s.py", True),
        (COMMAND, {"command": ["python", "-O", "s.py"]}, True),
        (SCRIPT, "unrelated.txt", False),
        (SCRIPT, {"with": ["b", "a"], "files": ["data/*"]}, False),
        (SCRIPT, {"as_of": "2020-01-01", "timeout": 5, "expect": ["fail"], "profiles": ["other"]}, False),
    ],
)
def test_what_makes_a_cell_stale(stale, before, change, expected):
    define(before)
    measure()
    assert stale() == [False]
    if isinstance(change, str):
        Path(change).write_text("2")
    else:
        define(before | change)
    assert stale() == [expected]


def test_every_view_marks_it_and_no_exit_code_changes(view, stale):
    define(SCRIPT)
    cell = measure()
    assert "pip install" in view("report", "--format", "markdown").out
    Path("s.py").write_text("2")
    texts = {
        form: view("report", "--format", form).out for form in ("terminal", "markdown", "summary", "junit", "html")
    }
    assert all("pass (stale)" in text and "pip install" not in text for text in texts.values())
    assert '"edited":"script"' in unpacked(texts["html"])
    assert next(csv.DictReader(view("report", "--format", "csv").out.splitlines()))["stale"] == "true"
    assert "0 pass, 1 not measured" in view("report", "--format", "badge").out
    assert "stale" in view("show", cell.id).out and view("show", cell.id, "--json").json["stale"]
    assert view("report", "--since", "2026-01-01").code == 0

    measure("fail", night=2)
    Path("s.py").write_text("3")
    diff = view("diff", "--json")
    assert (diff.code, diff.json["regressions"][0]["scenario_changed"]) == (1, ["script"])
    for form in ("terminal", "markdown"):
        assert "The scenario changed (script)." in view("diff", "--format", form).out


def test_a_published_report_does_not_blame_a_release_for_an_edit(view, stale):
    define({"script": "s.py", "env": {"A": "typo"}})
    measure("fail")
    define({"script": "s.py"}, versions="2")
    measure(night=2)
    define({"script": "s.py"}, versions="12")
    Path("grid.json").write_text(view("report", "--json").out)
    Path("mine.txt").write_text("lib==1")
    for source in ((), ("--report", "grid.json")):
        assert view("check", "mine.txt", "--json", *source).json["answer"] == "untested"


def test_it_is_not_stale_where_that_cannot_be_told(stale):
    define(SCRIPT)
    measure(files_digest=None)
    Path("data/x").write_text("2")
    assert stale() == [False]
    Path("matrix.yaml").unlink()
    Path("s.py").rename("data/s.py")
    assert stale() == [False]


def test_a_script_with_no_matrix_file_goes_stale_too(stale):
    define({"script": "s.py"})
    measure()
    Path("matrix.yaml").unlink()
    assert stale() == [False]
    Path("data/s.py").write_text("2")
    assert stale("data/s.py") == [True]
    Path("s.py").write_text("2")
    assert stale() == [True]


def test_a_new_report_among_the_files_is_no_edit_and_they_are_read_once(view, stale, monkeypatch):
    define({"script": "s.py", "files": ["."]}, versions="123")
    measure()
    read, file_digest = [], trees.file_digest
    monkeypatch.setattr(trees, "file_digest", lambda path: read.append(path.name) or file_digest(path))
    view("report", "-o", "grid.md")
    assert read == ["x"]
    assert view("report", "-o", "grid.md", "--check").code == 0


def test_credentials_are_neither_recorded_nor_a_change(stale):
    def settings(url):
        return {"command": ["fetch", url], "setup": ["fetch", f"--from={url}"], "env": {"SOURCE": url}}

    secret = settings("https://me:hush@example.test/a?token=hush")
    define(secret)
    assert measure().recipe == settings("https://example.test/a")
    assert stale() == [False]
    measure(night=2, recipe=secret)  # as earlier releases wrote it
    assert stale() == [False]
