"""Suites, test by test: counts and names in every view, and what `diff` takes for a regression."""

import csv
import html
import io

import pytest

from tests.support.made import HOSTILE, project, store, suite

RED = {"m::old": "failed", "m::a": "passed", "n::b": "passed"}
BROKEN = {"m": "import"}
EDITED = {"fields": {"recipe": {"command": ["pytest", "more"]}}}
STOPPED = {"fields": {"stopped_early": True}}
OLDER = {"stored": False}


@pytest.mark.parametrize(
    ("old", "new", "options", "kind", "tests"),
    [
        (RED, RED, {}, "unchanged", {}),
        (RED, RED | {"m::a": "failed"}, {}, "regressions", {"newly_failing": ["m::a"]}),
        (RED, RED | {"m::added": "failed"}, {}, "regressions", {"newly_failing": ["m::added"]}),
        (
            RED,
            RED | {"m::old": "passed", "m::a": "failed"},
            {},
            "regressions",
            {"newly_failing": ["m::a"], "newly_passing": ["m::old"]},
        ),
        (RED, RED | {"m::old": "passed"}, {}, "fixes", {"newly_passing": ["m::old"]}),
        (RED, {"m::old": "failed", "m::a": "skipped"}, {}, "changed", {"now_skipped": ["m::a"], "vanished": ["n::b"]}),
        (
            {"m::a": "passed", "n::b": "passed"},
            {"m::a": "passed", "n": "skipped"},
            {},
            "changed",
            {"now_skipped": ["n::b"]},
        ),
        # A failing test was renamed, or the command selects more.
        (
            RED,
            {"m::new": "failed", "m::a": "passed", "n::b": "passed"},
            {},
            "changed",
            {"not_comparable": ["m::new"], "vanished": ["m::old"]},
        ),
        (RED, RED | {"o::c": "failed"}, EDITED, "changed", {"not_comparable": ["o::c"]}),
        (RED, RED | {"m::a": "failed"}, EDITED, "regressions", {"newly_failing": ["m::a"]}),
        # A module stands for its tests, and pytest runs no other once one is broken.
        (RED, BROKEN, {}, "regressions", {"newly_failing": ["m"], "not_run": ["m::a", "n::b"]}),
        (
            BROKEN,
            RED | {"n::b": "failed"},
            {},
            "changed",
            {"newly_passing": ["m"], "not_comparable": ["m::old", "n::b"]},
        ),
        (BROKEN, BROKEN | {"n": "import"}, {}, "regressions", {"newly_failing": ["n"]}),
        ({"m::a": "failed", "n::b": "passed"}, BROKEN | {"n::b": "passed"}, {}, "changed", {"not_comparable": ["m"]}),
        (
            RED,
            {"unittest.loader._FailedTest::n": "import", "m::old": "failed", "m::a": "passed"},
            {},
            "regressions",
            {"newly_failing": ["unittest.loader._FailedTest::n"], "not_run": ["n::b"]},
        ),
        (
            {"m::old": "failed"},
            {"m::old": "passed", "m::z": "failed"},
            STOPPED,
            "changed",
            {"newly_passing": ["m::old"], "not_comparable": ["m::z"]},
        ),
        (RED, None, {}, "regressions", {"not_run": ["m::a", "n::b"]}),
        (None, RED, {}, "changed", {"not_comparable": ["m::old"]}),
        (RED, RED, OLDER, "unchanged", {}),
        (RED, RED | {"m::a": "failed"}, OLDER, "regressions", {"newly_failing": ["m::a"]}),
        (BROKEN, RED, OLDER, "changed", {"newly_passing": ["m"], "not_comparable": ["m::old"]}),
    ],
)
def test_what_is_a_regression(view, tmp_path, old, new, options, kind, tests):
    """None is a crash. The options are the older record's."""
    store(tmp_path / "results", [suite(tmp_path, old, **options), suite(tmp_path, new, night=2)])
    result = view("diff", "--json")
    assert ([name for name, count in result.json["counts"].items() if count], result.code) == (
        [kind],
        kind == "regressions",
    )
    found = result.json[kind][0]["tests"] if tests else {}
    assert {name: ids for name, ids in found.items() if ids} == tests


def test_a_known_cell_regresses_only_by_a_failure_that_no_entry_covers(view, tmp_path):
    known = {"old": {"test": "m::old"}, "odd": {"test": "m::x[a-b]"}}
    covered = RED | {"m::x[a-b]": "failed"}
    results = project(tmp_path, [suite(tmp_path, RED, lib="1")], known=known)
    store(results, [suite(tmp_path, covered, night=2, lib="1")])
    assert (view("diff").code, view("diff", "--json").json["changed"][0]["tests"]["known"]) == (0, {"m::x[a-b]": "odd"})
    assert view("report", "--format", "markdown").out.count("**Seen in:** 1 cell") == 2
    store(results, [suite(tmp_path, covered | {"n::b": "failed"}, night=3, lib="1")])
    assert view("diff").code == 1
    for command in (("diff",), ("diff", "--format", "markdown"), ("report", "--format", "html")):
        assert all(text in view(*command).out for text in ("Newly failing (1)", "2 of 4 failed → 3 of 4 failed"))
    assert "m::old (known: old)" in view("report").out


def test_a_test_is_listed_once_though_it_is_known_in_only_some_cells(view, tmp_path):
    cells = [suite(tmp_path, RED, lib=lib) for lib in "12"]
    project(tmp_path, cells, known={"old": {"test": "m::old", "where": {"lib": 1}}})
    assert "Failed tests:\n\n- `m::old`\n\n" in view("report", "--compact").out


def test_runs_in_other_folders_bring_their_own_tests(view, tmp_path):
    for night, tests in ((1, RED), (2, {"m::old": "failed"})):
        store(tmp_path / f"{night}/results", [suite(tmp_path / str(night), tests, night=night)])
    [change] = view("diff", "1/results", "2/results/runs/night-02.jsonl", "--json").json["changed"]
    assert change["tests"]["vanished"] == ["m::a", "n::b"]


def test_any_two_cells_can_be_compared(view, tmp_path):
    cells = [
        suite(tmp_path, tests, lib=lib) for lib, tests in (("1", RED), ("2", RED | {"m::a": "failed"}), ("3", RED))
    ]
    store(tmp_path / "results", cells)
    one, two, three = (cell.id for cell in cells)
    for form in ("terminal", "markdown"):
        result = view("diff", one, two[-8:], "--format", form)
        assert result.code == 1 and all(text in result.out for text in ("lib 1 → 2", "2 of 3 failed", "m::a"))
    [change] = view("diff", two, one, "--json").json["changed"]
    assert (change["old"]["id"], change["tests"]["newly_passing"], change["bisect"]) == (two, ["m::a"], None)
    assert "lib 1 → 3\n\nBoth have the same result." in view("diff", one, three).out
    assert view("diff", one, one, "--json").json["counts"]["unchanged"] == 1
    assert "give two cells" in view("diff", one, "night-01").err


@pytest.mark.parametrize("form", ["terminal", "markdown", "summary", "html", "junit", "csv", "show"])
def test_every_view_gives_counts_and_names_as_text(view, tmp_path, form):
    tests = {"m::test_x[a-b]": "failed", "m::s": "skipped", "m::p": "passed"}
    hostile = suite(tmp_path, {f"{text}::t": "failed" for text in HOSTILE[:-1]}, lib="2")
    store(tmp_path / "results", [red := suite(tmp_path, tests, lib="1"), hostile])
    text = view(*(("show", red.id) if form == "show" else ("report", "--format", form))).out
    assert "m::test_x[a-b]" in html.unescape(text) and "\x1b" not in text and "\0" not in text
    if form == "csv":
        row = next(row for row in csv.DictReader(io.StringIO(text)) if row["id"] == red.id)
        assert [row[f"tests_{result}"] for result in ("passed", "failed", "skipped")] == ["1", "1", "1"]
    else:
        assert "1 of 3" in text
    assert form != "html" or "<img" not in text
