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
ONE_OF_EACH = {"m::test_x[a-b]": "failed", "m::s": "skipped", "m::p": "passed"}
VIEWS = ["terminal", "markdown", "summary", "html", "junit", "csv", "show"]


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


class TestAKnownCell:
    COVERED = RED | {"m::x[a-b]": "failed"}

    @pytest.fixture(autouse=True)
    def two_nights(self, tmp_path):
        known = {"old": {"test": "m::old"}, "odd": {"test": "m::x[a-b]"}}
        results = project(tmp_path, [suite(tmp_path, RED, lib="1")], known=known)
        store(results, [suite(tmp_path, self.COVERED, night=2, lib="1")])

    @pytest.fixture
    def news(self, tmp_path, two_nights):
        store(tmp_path / "results", [suite(tmp_path, self.COVERED | {"n::b": "failed"}, night=3, lib="1")])

    def test_does_not_regress_by_a_failure_that_an_entry_covers(self, view):
        result = view("diff", "--json")
        assert (result.code, result.json["changed"][0]["tests"]["known"]) == (0, {"m::x[a-b]": "odd"})

    def test_counts_for_each_of_its_issues(self, view):
        assert view("report", "--format", "markdown").out.count("**Seen in:** 1 cell") == 2

    def test_regresses_by_any_other_failure(self, view, news):
        assert view("diff").code == 1

    @pytest.mark.parametrize("command", ["diff", "diff --format markdown", "report --format html"])
    def test_has_that_failure_counted(self, view, news, command):
        text = view(*command.split()).out
        assert "Newly failing (1)" in text
        assert "2 of 4 failed → 3 of 4 failed" in text

    def test_still_names_the_issue_of_its_older_failure(self, view, news):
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


class TestTwoCells:
    @pytest.fixture
    def ids(self, tmp_path):
        """By the version of lib. The second cell fails one more test than the others."""
        results = {"1": RED, "2": RED | {"m::a": "failed"}, "3": RED}
        cells = {lib: suite(tmp_path, tests, lib=lib) for lib, tests in results.items()}
        store(tmp_path / "results", cells.values())
        return {lib: cell.id for lib, cell in cells.items()}

    def test_may_be_a_regression(self, view, ids):
        assert view("diff", ids["1"], ids["2"][-8:]).code == 1

    @pytest.mark.parametrize("form", ["terminal", "markdown"])
    @pytest.mark.parametrize("part", ["lib 1 → 2", "2 of 3 failed", "m::a"])
    def test_have_their_packages_and_tests_compared(self, view, ids, form, part):
        assert part in view("diff", ids["1"], ids["2"], "--format", form).out

    def test_are_one_change_in_json_with_nothing_to_bisect(self, view, ids):
        [change] = view("diff", ids["2"], ids["1"], "--json").json["changed"]
        assert (change["old"]["id"], change["tests"]["newly_passing"], change["bisect"]) == (ids["2"], ["m::a"], None)

    def test_may_differ_only_in_their_packages(self, view, ids):
        assert "lib 1 → 3\n\nBoth have the same result." in view("diff", ids["1"], ids["3"]).out

    def test_may_be_the_same_cell(self, view, ids):
        assert view("diff", ids["1"], ids["1"], "--json").json["counts"]["unchanged"] == 1


def shown(view, tmp_path, form, tests):
    cell = suite(tmp_path, tests, lib="1")
    store(tmp_path / "results", [cell])
    if form == "show":
        return view("show", cell.id).out
    return view("report", "--format", form).out


@pytest.mark.parametrize("form", VIEWS)
def test_every_view_names_the_failed_test(view, tmp_path, form):
    assert "m::test_x[a-b]" in html.unescape(shown(view, tmp_path, form, ONE_OF_EACH))


@pytest.mark.parametrize("form", [form for form in VIEWS if form != "csv"])
def test_every_view_counts_the_failed_tests(view, tmp_path, form):
    assert "1 of 3" in shown(view, tmp_path, form, ONE_OF_EACH)


def test_csv_has_a_column_for_each_count(view, tmp_path):
    [row] = csv.DictReader(io.StringIO(shown(view, tmp_path, "csv", ONE_OF_EACH)))
    assert [row[f"tests_{result}"] for result in ("passed", "failed", "skipped")] == ["1", "1", "1"]


@pytest.mark.parametrize("form", VIEWS)
def test_the_id_of_a_test_stays_text(view, tmp_path, form):
    text = shown(view, tmp_path, form, {f"{text}::t": "failed" for text in HOSTILE[:-1]})
    forbidden = ["\x1b", "\0", "<img"] if form == "html" else ["\x1b", "\0"]
    assert [part for part in forbidden if part in text] == []
