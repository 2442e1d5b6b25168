"""Bounds, dependents and writers in a report. The tests of `bounds` and `downstream` check that they store theirs."""

import pytest

from compatgrid.output.study_sections import BoundsSummary, DependentRow, DownstreamSummary, RangeRow, stored_bounds
from tests.support.made import HOSTILE, own, record, store, tables


def bounds(day, oldest, only=(), scenario="demo"):
    rows = tuple(
        RangeRow(name=name, pythons="3.9", declared=">=1", holds="no", oldest=version, newest="9", suggested=">=2")
        for name, version in oldest.items()
    )
    notes = tuple((name, f"{name} on day {day}") for name in oldest)
    return BoundsSummary(
        project="mine", scenario=scenario, only=only, time=f"2026-01-0{day}", title="mine 1.0", rows=rows, notes=notes
    )


@pytest.fixture(autouse=True)
def results(tmp_path):
    return store(tmp_path / "results", [record(lib="1")])


def test_each_dependency_has_its_newest_bounds(results):
    def shown():
        found = stored_bounds(results, {"demo"})
        return [(row.name, row.oldest) for one in found for row in one.rows], [n for one in found for _, n in one.notes]

    bounds(1, {"a": "1", "b": "1"}).save(results)
    bounds(2, {"a": "2"}, only=("a",)).save(results)
    bounds(3, {"z": "3"}, scenario="experiment").save(results)
    assert shown() == ([("a", "2"), ("b", "1")], ["a on day 2", "b on day 1"])
    bounds(4, {"b": "4"}).save(results)
    assert shown() == ([("b", "4")], ["b on day 4"])
    assert len(list(results.rglob("*.bounds.json"))) == 3


def test_a_damaged_summary_costs_only_itself(view, results):
    bounds(1, {"a": "1"}).save(results)
    next(results.rglob("*.bounds.json")).write_text("{")
    result = view("report", "--format", "markdown")
    assert result.code == 0 and "Declared ranges" not in result.out and "✅ pass" in result.out


@pytest.mark.parametrize("text", [HOSTILE[0], HOSTILE[1], HOSTILE[6], HOSTILE[-1]])
def test_each_has_a_section_in_which_text_stays_text(view, results, text):
    bounds(1, {text: text}).save(results)
    row = DependentRow(name=text, state="fail", outcome="broken", details=text)
    DownstreamSummary(package="p", time="", title=text, conclusion=text, rows=(row,), causes=((text, text),)).save(
        results
    )
    store(results, [record(scenario="a_load", axes={"writer.lib": "1"}, fields={"recipe": {"writer": {}}})])
    page, markdown = (view("report", "--format", form).out for form in ("html", "markdown"))
    headings = ["Data across versions", "Declared ranges", "Dependents"]
    assert all(f"<h2>{heading}</h2>" in page and f"\n## {heading}\n" in markdown for heading in headings)
    assert "<img" not in page and "\x1b" not in page + markdown
    assert [len(table[1]) for table in tables(markdown)[-2:]] == [7, 3]
    assert "Dependents" not in view("report", "demo", "--format", "markdown").out
    store(results, [own("3.9")])
    assert "Dependents" not in view("report", "--format", "markdown").out, "they are another package's"
