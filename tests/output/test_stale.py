"""A verdict about an earlier definition of its scenario."""

import csv
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.scenario_files import find_files
from compatgrid.model.setting_roles import ROLES, Role
from compatgrid.model.settings import Settings
from compatgrid.project import trees
from compatgrid.results.input_digests import InputDigests
from compatgrid.results.recipes import recipe_of
from tests.support.made import record, store, unpacked

SCRIPT = {"script": "s.py", "files": ["data"], "with": ["a", "b"], "env": {"A": "1"}, "setup": ["true"]}
COMMAND = {"command": ["python", "s.py"], "files": ["s.py"]}


def define(settings, versions=("1",)):
    scenario = {**settings, "matrix": {"python": ["3.11"], "lib": list(versions)}}
    Path("matrix.yaml").write_text(json.dumps({"version": 1, "scenarios": {"s": scenario}}))


def measure(status="pass", night=1, flags=None, **fields):
    """Records the matrix's cells as they are defined now."""
    selection = Selection(settings=Settings.model_validate(flags or {}))
    for cell in expand(load_matrix(Path("matrix.yaml")), selection, SimpleNamespace(resolve=lambda *_: None)):
        files = find_files(cell, (), Path(cell.settings.files_from).resolve())
        known = {"recipe": recipe_of(cell), "script_digest": files.script_digest, "files_digest": files.files_digest}
        known |= {"input_digests": InputDigests([Path("results").resolve()]).of(cell), "from_flags": cell.from_flags}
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
        (SCRIPT, {"expect": ["fail"], "profiles": ["other"]}, False),
        (SCRIPT, {"title": "Import it", "description": "It imports the library."}, False),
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


OTHER_VALUES = {
    "torch_backend": "cpu",
    "setup": ["true"],
    "env": {"A": "1"},
    "pass_env": ["A"],
    "timeout": 5,
    "memory": "1G",
    "repeat": 2,
    "network": True,
    "keep": ["*.png"],
    "base_image": "ubuntu",
    "apt": ["git"],
    "with": ["a"],
    "groups": ["test"],
    "constraints": ["a<2"],
    "pins_from": ["pins.txt"],
    "as_of": "2020-01-01",
    "yanked_after": 3,
    "build_as_of": "release",
    "build_constraints": {"lib": ["cython<3"]},
    "override": ["a"],
    "ignore_bounds": {"lib": ["a"]},
    "resolution": "lowest-direct",
    "indexes": {"lib": "https://example.test/simple"},
    "conda": ["jq"],
    "files": ["data"],
    "files_from": "lib==1",
    "probe": True,
    "services": ["redis"],
}


@pytest.mark.parametrize("name", [name for name, role in ROLES.items() if role is not Role.NONE])
def test_each_setting_that_is_an_input_makes_a_cell_stale_and_is_named_in_a_diff(view, stale, name):
    Path("pins.txt").write_text("a==1")
    Path("pyproject.toml").write_text("[dependency-groups]\ntest = ['a']")
    define({"script": "s.py"})
    measure()
    define({"script": "s.py", name: OTHER_VALUES[name]})
    name = name.replace("groups", "with")  # which holds a group's requirements
    assert name in view("report", "--json").cell["edited"]
    measure("fail", night=2)
    assert name in view("diff", "--json").json["regressions"][0]["scenario_changed"]


def test_a_setting_that_a_flag_gave_is_no_edit(stale):
    define(SCRIPT)
    measure(flags={"timeout": 900, "as_of": "2020-01-01"})
    assert stale() == [False]


@pytest.mark.parametrize(
    ("settings", "edited", "expected"),
    [
        ({"pins_from": ["pins.txt"]}, "pins.txt", True),
        ({"files_from": "./lib", "files": ["src"]}, "lib/src/lib.py", True),
        ({}, "lib/src/lib.py", True),
        ({}, "lib/requirements.txt", True),
        ({}, "lib/README.md", False),
    ],
)
def test_an_edit_of_a_file_that_a_setting_or_an_axis_leads_to(stale, settings, edited, expected):
    Path("lib/src").mkdir(parents=True)
    for name in ("pins.txt", "lib/src/lib.py", "lib/pyproject.toml"):
        Path(name).write_text("")
    define({"script": "s.py", **settings}, versions=["1" if settings else "./lib"])
    measure()
    assert stale() == [False]
    Path(edited).write_text("a==2")
    assert stale() == [expected]


class TestAnEditThatWasUndone:
    def undo(self, **later):
        define(SCRIPT)
        self.cell = measure("fail", installed={"lib": "1", "a": "1"})
        Path("s.py").write_text("2")
        measure(night=2, **later)
        Path("s.py").write_text("1")

    def test_brings_back_the_result_for_todays_inputs(self, view, stale):
        self.undo()
        shown = view("report", "--json").cell
        assert (shown["status"], shown["stale"]) == ("fail", False)

    def test_is_no_fix(self, view, stale):
        self.undo()
        assert view("diff", "--json").json["fixes"] == []

    def test_is_undone_for_show_too(self, view, stale):
        self.undo()
        assert view("show", self.cell.id, "--json").json["status"] == "fail"

    def test_brings_back_nothing_once_a_newer_release_was_met(self, stale):
        self.undo(installed={"lib": "1", "a": "2"})
        assert stale() == [True]


def test_the_files_of_a_script_with_no_matrix_file_count_too(stale):
    define({"script": "s.py", "files": ["data"]})
    measure()
    Path("matrix.yaml").unlink()
    Path("data/x").write_text("2")
    assert stale() == [True]


class TestAStalePass:
    @pytest.fixture(autouse=True)
    def cell(self, stale):
        define(SCRIPT)
        cell = measure()
        Path("s.py").write_text("2")
        return cell

    @pytest.mark.parametrize("form", ["terminal", "markdown", "summary", "junit", "html"])
    def test_is_marked(self, view, form):
        assert "pass (stale)" in view("report", "--format", form).out

    @pytest.mark.parametrize("form", ["markdown", "summary", "html"])
    def test_is_recommended_only_once_the_edit_is_undone(self, view, form):
        assert "pip install" not in view("report", "--format", form).out
        Path("s.py").write_text("1")
        assert "pip install" in view("report", "--format", form).out

    def test_names_what_was_edited_on_the_page(self, view):
        assert '"edited":"script"' in unpacked(view("report", "--format", "html").out)

    def test_is_marked_in_csv(self, view):
        assert next(csv.DictReader(view("report", "--format", "csv").out.splitlines()))["stale"] == "true"

    def test_is_not_measured_on_a_badge(self, view):
        assert "0 pass, 1 not measured" in view("report", "--format", "badge").out

    def test_is_marked_by_show(self, view, cell):
        assert "stale" in view("show", cell.id).out
        assert view("show", cell.id, "--json").json["stale"]

    def test_changes_no_exit_code(self, view):
        assert view("report", "--since", "2026-01-01").code == 0

    def test_that_then_fails_is_a_regression_by_the_edit(self, view):
        measure("fail", night=2)
        Path("s.py").write_text("3")
        diff = view("diff", "--json")
        assert (diff.code, diff.json["regressions"][0]["scenario_changed"]) == (1, ["script"])

    @pytest.mark.parametrize("form", ["terminal", "markdown"])
    def test_that_then_fails_has_the_edit_named(self, view, form):
        measure("fail", night=2)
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
