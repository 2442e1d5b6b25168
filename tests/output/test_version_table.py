"""The table with which a report starts claims what was run, and nothing else."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_where
from compatgrid.output.entries import ReportCell
from compatgrid.output.version_table import MOST_SETS, version_table
from tests.support.made import own, record


def table_of(*cells, known=()):
    return version_table([cell if isinstance(cell, ReportCell) else ReportCell(record=cell) for cell in cells], known)


def lines(sets):
    return [" ".join(f"{axis} {values}" for axis, values in found.parts) for found in sets]


def rows(*cells, known=()):
    return {row.version: (lines(row.working), lines(row.broken)) for row in table_of(*cells, known=known).rows}


def spelled_out(table, side):
    """Every combination that a reader may take from one column."""
    found = set()
    for row in table.rows:
        for line in getattr(row, side):
            lists = {axis: [value] for axis, value in table.fixed.items()} | {table.axis: [row.version]} | line.values
            found.update(product(lists["lib"], lists["dep"], lists["python"]))
    return found


POINTS = list(product(["1.0", "1.1.0", "1.1.1"], ["1", "2", "3"], ["3.9", "3.10"]))


@settings(deadline=None, max_examples=60, derandomize=True)
@given(st.dictionaries(st.sampled_from(POINTS), st.sampled_from(["pass", "pass", "fail", "skipped"]), min_size=6))
def test_the_lines_hold_each_cell_that_ran_and_no_other_combination(grid):
    table = table_of(*(record(status, lib=lib, dep=dep, python=py) for (lib, dep, py), status in grid.items()))
    if not table:
        assert len([status for status in grid.values() if status != "skipped"]) < 2
        return
    assert spelled_out(table, "working") == {point for point, status in grid.items() if status == "pass"}
    assert spelled_out(table, "broken") == {point for point, status in grid.items() if status == "fail"}


def test_a_full_grid_takes_one_line_for_each_minor_release_of_the_package_that_has_most():
    cells = [record(dep=d, lib=v, python=p) for d, v, p in product("12", ["1.9", "1.10", "2.0"], ["3.9", "3.10"])]
    table = table_of(*cells)
    assert table.heads[0] == "lib"
    assert list(rows(*cells).items()) == [(v, (["dep 1, 2 Python 3.9, 3.10"], [])) for v in ("2.0", "1.10", "1.9")]


BASE = [record(lib="0.9", dep="1"), record(lib="1.0", dep="1"), record(lib="2.0", dep="1"), record(lib="3.0", dep="2")]
NO_PASSES = {
    "probe": record(lib="2.0", dep="2", fields={"probe": True}),
    "stub": record(lib="2.0", dep="2", device="stub"),
    "forced": record(lib="2.0", dep="2", fields={"forced": True}),
    "inferred": record(lib="2.0", dep="2", fields={"inferred": True}),
    "stale": ReportCell(record=record(lib="2.0", dep="2"), edited=["script"]),
    "stale failure": ReportCell(record=record("fail", lib="2.0", dep="2"), overdue=True),
    "missing": ReportCell(record=record("skipped", lib="2.0", dep="2"), missing=True),
    "error": record("error", lib="2.0", dep="2"),
}


@pytest.mark.parametrize("kind", NO_PASSES)
def test_what_shows_nothing_is_left_out(kind):
    assert rows(*BASE, NO_PASSES[kind]) == rows(*BASE)


def test_a_probes_failure_counts_and_says_that_it_is_one():
    table = table_of(*BASE, record("fail", lib="3.0", dep="1", fields={"probe": True}))
    assert [found.cause for found in table.rows[0].broken] == ["fail (probe)"]


def test_versions_that_fail_one_scenario_do_not_work_because_they_pass_another():
    assert rows(*BASE, record("fail", "other", lib="2.0", dep="1"))["2.0"] == ([], ["dep 1"])


def test_a_failure_on_the_versions_of_a_pass_rules_it_out_though_their_axes_differ():
    fewer_axes = record("fail", "other", lib="2.0")
    assert rows(*BASE, fewer_axes)["2.0"][0] == []
    passed = record(lib="4.0", dep="1", also={"extra": "1"})
    assert rows(*BASE, passed, record("fail", "other", lib="4.0", extra="1"))["4.0"][0] == []
    assert rows(*BASE, passed, record("fail", "other", lib="4.0", extra="2"))["4.0"][0] == ["dep 1"]


def test_a_pass_beside_another_scenarios_known_issue_stays_and_names_it():
    failed = record("fail", "other", lib="2.0", fields={"known": "clash"})
    by_version = {row.version: row for row in table_of(*BASE, failed, known=[Known(name="clash")]).rows}
    assert [found.reservation for found in by_version["2.0"].working] == [" (only in part: clash)"]
    assert {found.reservation for found in by_version["1.0"].working} == {""}


def test_a_pass_of_another_day_stays_if_it_lacks_the_failures_cause_and_names_its_day():
    earlier = record(lib="4.0", dep="1", also={"glue": "1"}, fields={"recipe": {"as_of": "2024-01-01"}})
    failed = record("fail", lib="4.0", dep="1", also={"glue": "2"}, fields={"known": "new-glue"})
    known = [Known(name="new-glue", where=(read_where("glue>=2"),))]
    assert rows(*BASE, earlier, failed, known=known)["4.0"] == (["dep 1 as of 2024-01-01"], ["dep 1"])
    assert rows(*BASE, earlier, record("fail", lib="4.0", dep="1"))["4.0"] == ([], ["dep 1"])


def test_a_pass_names_what_it_was_given_but_no_test_tool():
    helped = record(lib="4.0", dep="1", fields={"recipe": {"with": ["click<9", "pytest"]}})
    assert rows(*BASE, helped)["4.0"] == (["dep 1 with click<9"], [])


def test_a_cell_without_the_axis_goes_by_what_it_installed():
    found = rows(*BASE, record(dep="2", also={"lib": "2.0"}), record(dep="1"))
    assert found["2.0"] == (["dep 1, 2"], [])
    assert list(found)[-1] == "none"


def test_a_conflict_takes_the_release_that_latest_came_to_on_its_python():
    old = record(lib="latest", dep="1", python="3.9", also={"lib": "2.0"})
    new = record(lib="latest", dep="1", python="3.12", also={"lib": "3.0"})
    found = rows(*BASE, old, new, record("conflict", lib="latest", dep="2", python="3.9"))
    assert (list(found), found["2.0"][1]) == (["3.0", "2.0", "1.0", "0.9"], ["dep 2 Python 3.9"])


def test_a_project_that_varies_only_python_gets_a_row_for_each():
    table = table_of(own("3.9", "fail"), own("3.12"))
    assert [(row.version, len(row.working), len(row.broken)) for row in table.rows] == [("3.12", 1, 0), ("3.9", 0, 1)]
    assert "mine source" in table.caption


def test_every_row_starts_with_the_largest_scenario():
    extras = [record(scenario="a", lib="2.0", extra=n) for n in "12"]
    assert rows(*extras, *BASE)["2.0"][0] == ["dep 1", "extra 1, 2"]


def test_a_long_table_names_its_usual_python_once():
    cells = [record(lib=f"{n}.0", dep="1", python="3.11") for n in range(30)]
    cells += [record(lib="0.0", dep="1", python="3.12"), record("fail", lib="1.0", dep="2", python="3.9")]
    found = rows(*cells)
    assert "Python is 3.11 unless" in table_of(*cells).caption
    assert (found["0.0"], found["1.0"]) == ((["dep 1 Python 3.11, 3.12"], []), (["dep 1"], ["dep 2 Python 3.9"]))


def test_one_cell_makes_no_table():
    assert table_of(record(lib="1.0")) is None


def test_lines_beyond_the_limit_are_counted():
    diagonal = [record(lib=f"{n}.0", a=str(m), b=str(m)) for n in range(30) for m in range(MOST_SETS + 2)]
    row = table_of(*diagonal).rows[0]
    assert (len(row.working), row.working_left_out) == (MOST_SETS, 2)
