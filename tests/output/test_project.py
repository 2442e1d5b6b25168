"""A project's own grid: its name, the line to copy, and the table of its dependencies."""

from dataclasses import replace

import pytest

from compatgrid.output.dependencies import DependencyTable, tables_of
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_overview import cells_overview
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.working import working_sets
from tests.support.made import HOSTILE, own, project, record, store, suite, tables

COMMIT = "3f9a1c2e5b" + "0" * 30


def at(commit, tags=""):
    return {"commits": {"mine": commit}, "tags": {"mine": tags}}


def layout(*records):
    return tables_of([ReportCell(record=one) for one in records])


def ends(*records):
    [table] = layout(*records)
    return {row.name: (str(row.oldest), str(row.newest), row.exceptions) for row in table.rows}


class TestTheHeading:
    @pytest.fixture(autouse=True)
    def measured(self, tmp_path):
        (tmp_path / "pyproject.toml").write_text('[project]\nname = "renamed"\nversion = "9"')
        store(tmp_path / "results", [own("3.9", fields=at(COMMIT))])

    @pytest.fixture
    def edited(self, tmp_path):
        later = at("b" * 40 + "-dirty") | {"recorded": "2026-01-02T06:00:00Z"}
        store(tmp_path / "results", [own("3.10", version="1.1", fields=later)])

    def test_is_what_was_measured_and_not_todays_checkout(self, view):
        opening = "# Compatibility of mine 1.0\n\n1 cell, measured on 2026-01-01 at commit 3f9a1c2e5b: 1 pass."
        assert view("report", "--format", "markdown").out.startswith(opening)

    def test_leaves_the_project_to_the_first_line_if_a_title_is_given(self, view):
        assert "with mine 1.0 at commit 3f9a1c2e5b" in view("report", "--format", "markdown", "--title", "Ours").out

    def test_is_in_a_terminal_too(self, view):
        assert view("report").out.startswith("mine 1.0 at commit 3f9a1c2e5b\n")

    def test_names_the_newest_code(self, view, edited):
        assert "<h1>Compatibility of mine 1.1</h1>" in view("report", "--format", "html").out

    def test_is_followed_by_a_warning_if_the_cells_had_different_code(self, view, edited):
        warning = "1 cell of mine 1.0 at commit 3f9a1c2e5b; 1 cell of mine 1.1 at commit bbbbbbbbbb with uncommitted"
        assert warning in view("report", "--format", "html").out


@pytest.mark.parametrize(
    ("version", "fields", "pin"),
    [
        ("1.0", {}, "mine==1.0 "),
        ("1.0", at(COMMIT, "stable v1.0.0"), "mine==1.0 "),
        ("1.0", at(COMMIT, "mine-1.0"), "mine==1.0 "),
        ("1.0", at(COMMIT, "v2.1.0 v1.0rc1"), ""),
        ("1.0", at(COMMIT), ""),
        ("1.0", at(f"{COMMIT}-dirty", "v1.0"), ""),
        ("1.1.dev0", {}, ""),
        ("1.0+g3f9a1c2", {}, ""),
    ],
)
def test_the_line_has_no_path_and_no_test_tool_and_pins_the_project_only_as_a_release(version, fields, pin):
    [found] = working_sets([ReportCell(record=own("3.9", version=version, fields=fields))])
    assert found.pip == f"pip install {pin}lib==3.0 dep==3.0"
    assert ("install that from its source" in found.caveat) == (not pin)


def test_a_test_tool_stays_in_the_line_only_where_the_project_needs_it():
    plugin = own("3.9", pytest="8.0", fields={"declared": {"mine": {"pytest": ">=7"}}})
    extras = replace(own("3.9", pytest="8.0"), axes={"mine[test]": ".", "python": "3.9", "pytest": "8.0"})
    given = {"with": ["pytest", "helper", "near @ …/near"], "command": ["pytest"]}
    released = record(lib="1", also={"pytest": "8", "helper": "2", "near": "1"}, fields={"recipe": given})
    assert [working_sets([ReportCell(record=one)])[0].pip for one in (plugin, extras, released)] == [
        "pip install mine==1.0 pytest==8.0",
        "pip install mine==1.0 lib==3.0 dep==3.0",
        "pip install lib==1 helper==2",
    ]


def test_one_dependency_at_a_time_is_one_table(view, tmp_path):
    pythons = [own(python) for python in ("3.9", "3.10", "3.11")]
    varied = [own("3.9", "fail", lib="1.0"), own("3.9", lib="latest"), own("3.9", dep="1.0")]
    store(tmp_path / "results", [*pythons, *varied, own("3.11", lib="2.0", dep="1.0")])
    [table] = tables(view("report", "--format", "markdown").out.replace("&nbsp;", " "))
    assert sorted(table[1:]) == [
        ["Python", "3.9", "3.11", "✅ 3.9 · ✅ 3.10 · ✅ 3.11"],
        ["Several at once", "", "", "Python 3.11: ✅ lib 2.0, dep 1.0"],
        ["dep", "1.0 on Python 3.9, 3.11", "3.0", "Python 3.9: ✅ 1.0"],
        ["lib >=1", "2.0 on Python 3.11", "3.0", "Python 3.9: ❌ 1.0: fail · ✅ latest (3.0)"],
    ]


def test_the_opening_names_the_commonest_failure(view, tmp_path):
    results = store(tmp_path / "results", [suite(tmp_path, {"t::a": "failed", "t::b": "passed"}, lib=v) for v in "12"])
    assert "Every failing cell fails one test: `t::a`." in view("report", "--format", "markdown").out
    store(results, [record("fail", error="OSError: gone", lib=version) for version in "345"])
    assert "3 of the 5 failing cells fail with `OSError: gone`." in view("report", "--format", "markdown").out


def test_a_declared_range_starts_with_its_lower_bound():
    declared = {"declared": {"mine": {"lib": "<4,>=1"}}}
    [table] = layout(own("3.9"), own("3.10"), own("3.9", lib="1.0", fields=declared))
    assert table.rows[1].declared == ">=1,<4"


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_counts_of_tests_are_explained_where_there_are_any(view, tmp_path, form):
    results = store(tmp_path / "results", [record(lib="1")])
    assert "the rest were skipped" not in view("report", "--format", form).out
    store(results, [suite(tmp_path, {"t::a": "skipped", "t::b": "passed"}, lib="2")])
    assert "the rest were skipped" in view("report", "--format", form).out


def test_a_missing_cell_is_in_that_table_too(view, tmp_path):
    project(tmp_path, [own("3.9"), own("3.9", lib="1.0"), own("3.10", fields={"run": "lost"})])
    (tmp_path / "results" / "runs" / "lost.jsonl").unlink()
    assert "3 cells, 2 of them measured on 2026-01-01" in view("report", "--format", "markdown").out
    text = view("report", "--format", "markdown").out
    assert tables(text)[0][1] == ["Python", "3.9", "3.9", "✅\xa03.9 · ❔\xa03.10: missing"]
    assert "mine 1.0 (source)" in text


def test_a_failure_between_the_ends_or_on_one_python_is_not_hidden():
    pythons = [own(python) for python in ("3.9", "3.11", "3.12", "3.13")]
    found = ends(
        *pythons,
        own("3.10", "fail", also={"dep": "2.5"}),
        *(own("3.9", "fail" if lib == "2.0" else "pass", lib=lib) for lib in ("1.0", "2.0")),
        own("3.9", dep="1.0"),
        own("3.13", "fail", dep="1.0"),
    )
    assert found == {
        "Python": ("3.9", "3.13", "not 3.10"),
        "lib": ("1.0 on Python 3.9", "3.0 on Python 3.9, 3.11 to 3.13", "not 2.0 on Python 3.9"),
        "dep": ("1.0 on Python 3.9", "3.0 on Python 3.9, 3.11 to 3.13", "not 1.0 on Python 3.13; 2.5 on Python 3.10"),
    }


def test_only_a_plain_pass_of_a_release_is_an_end():
    weak = [own("3.9", lib="1.0", fields={"forced": True}), own("3.9", "skipped", lib="2.0")]
    from_git = own("3.9", lib="git+https://example.test/lib@main", also={"lib": "4.0"})
    assert ends(own("3.9"), *weak, from_git)["lib"] == ("3.0", "3.0", "")
    assert ends(own("3.9", "fail"), *weak)["lib"] == ("None", "None", "")


def test_where_one_release_breaks_every_row_the_others_say_what_they_need():
    records = [own("3.9", "fail"), own("3.9", lib="1.0"), own("3.9", "fail", dep="latest")]
    assert ends(*records) == {
        "Python": ("3.9 with lib 1.0", "3.9 with lib 1.0", ""),
        "lib": ("1.0", "1.0", ""),
        "dep": ("3.0 with lib 1.0", "3.0 with lib 1.0", ""),
    }
    assert ends(*records, own("3.10", also={"lib": "4.0"}))["dep"] == ("3.0 on Python 3.10", "3.0 on Python 3.10", "")
    assert "The same error is in 1 cell of the other rows" in " ".join(layout(*records)[0].remarks)


def test_a_package_on_every_python_stays_one_grid_whatever_its_tests_need():
    def needing(tool):
        return {"recipe": {"command": ["true"], "with": [tool]}}

    crossed = [own(p, web=web, fields=needing(f"tool=={web}")) for p in ("3.9", "3.10") for web in ("5.0", "6.0")]
    grid, table = layout(*crossed, own("3.9", lib="1.0"), own("3.9", dep="1.0"))
    assert len(grid.cells) == 4 and grid.fixed == {"mine": "1.0 (source)"}
    assert isinstance(table, DependencyTable) and [row.name for row in table.rows] == ["lib", "dep"]


@pytest.mark.parametrize("width", [20, 60, 120])
def test_the_table_fits_a_terminal(width):
    records = [*(own(f"3.{n}") for n in range(9, 16)), own("3.9", "fail", lib="1.0"), own("3.9", lib="2.0")]
    overview = cells_overview([ReportCell(record=one) for one in records], [])
    text = to_terminal(overview, Screen(width=width, colour=False))
    assert max(map(len, text.splitlines())) <= width
    assert text.count("✓") == 8 and "✗ 1.0: fail" in text


def test_its_text_stays_text(view, tmp_path):
    for n, text in enumerate(HOSTILE):
        fields = at(text) | {"declared": {"mine": {"lib": text}}}
        cells = [own("3.9", version=text, fields=fields), own("3.9", lib="latest", also={"lib": text}, fields=fields)]
        results = store(tmp_path / str(n), cells)
        page, markdown = (view("report", "--results", results, "--format", form).out for form in ("html", "markdown"))
        assert "<img" not in page and "\x1b" not in page + markdown + view("report", "--results", results).out
        assert [[len(row) for row in table] for table in tables(markdown)] == [[4, 4, 4]]
