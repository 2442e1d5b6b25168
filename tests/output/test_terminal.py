import re
from itertools import product

import pytest
import wcwidth

from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_overview import cells_overview
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from tests.support.made import HOSTILE, record


def drawn(records, known=(), width=100, colour=False):
    entries = [ReportCell(record=apply_known(one, known)) for one in records]
    return to_terminal(cells_overview(entries, known), Screen(width=width, colour=colour))


def rows(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.split("\n")]


def test_a_grid_says_fixed_axes_once_and_sorts_versions_as_versions():
    versions = ["1.10.0", "latest", "1.9.0", "none", "1.9.*", "1.10.0rc1"]
    cells = product(["2.10", "2.2"], versions)
    text = drawn([record("fail" if (a, b) == ("2.2", "1.9.0") else "pass", python="3.9", a=a, b=b) for a, b in cells])
    assert text.count("python=3.9") == 1
    assert rows(text)[2:4] == [["b"], ["a", "none", "1.9.0", "1.9.*", "1.10.0rc1", "1.10.0", "latest"]]
    assert rows(text)[5:7] == [["2.2", "✓ pass", "✗ fail", *["✓ pass"] * 4], ["2.10", *["✓ pass"] * 6]]


@pytest.mark.parametrize("width", [16, 24, 33, 47, 60, 80, 200])
def test_it_fits_any_width_and_cuts_no_verdict(width):
    statuses = ["pass", "unavailable", "conflict"]
    cells = product(range(3), range(7), ["短い", "a-rather-long-value"])
    text = drawn(
        [record(statuses[a], axes={"a": f"1.{a}", "b": f"2.{b}.0", "env.X": x}) for a, b, x in cells],
        width=width,
        colour=True,
    )
    assert max(map(wcwidth.width, text.split("\n"))) <= width
    assert [text.count(word) for word in ("✓ pass", "○ unavailable", "⊘ conflict")] == [14] * 3


def test_colour_adds_nothing_but_colour():
    records = [record(status, a=f"1.{n}") for n, status in enumerate(["pass", "fail", "flaky", "error", "skipped"])]
    assert re.sub(r"\x1b\[[\d;]*m", "", drawn(records, colour=True)) == drawn(records) != drawn(records, colour=True)


@pytest.mark.parametrize("mark", ["probe", "forced", "inferred"])
def test_marks_are_shown_and_explained(mark):
    text = drawn([record(a="1"), record(a="2", fields={mark: True})])
    assert ["2", f"✓ pass ({mark})"] in rows(text)
    assert f"\n{mark}: " in text
    assert text.endswith(f"2 cells: 1 pass, 1 pass ({mark})")


def test_blocks_with_other_axes_get_a_table_each():
    others = [record("fail", b="1", c="1"), record(b="2", c="1"), record(d="1", e="1")]
    text = drawn([record(a="1"), record(a="2"), *others])
    assert [row for row in rows(text) if row[-1] == "result"] == [["a", "result"], ["b", "result"]]
    assert text.count("✓ pass") == 4


@pytest.mark.parametrize(
    ("fields", "telling"),
    [
        ({"recipe": {"script": "scenarios/demo.py", "env": {"FAST": "1"}}}, "FAST=1"),
        ({"platform": "linux-aarch64"}, "linux-aarch64"),
        ({}, "twin"),
    ],
)
def test_cells_with_the_same_axes_are_told_apart(fields, telling):
    text = drawn([record(a="1"), record("fail", a="1", fields={"id": "twin", **fields})])
    assert [telling, "✗ fail"] in rows(text)
    assert text.count("✓ pass") == 1


def test_settings_that_decide_what_is_installed_are_said():
    recipes = [{"with": [f"numpy=={n}"], "as_of": "2024-10-15"} for n in (1, 2)]
    text = drawn([record(a="1", fields={"recipe": recipes[0]}), record("fail", a="2", fields={"recipe": recipes[1]})])
    assert "a=1 with=numpy==1 as_of=2024-10-15\n✓ pass" in text
    assert "a=2 with=numpy==2 as_of=2024-10-15\n✗ fail" in text


def test_latest_shows_its_version_only_where_that_holds_for_every_cell():
    new = record(python="3.12", a="latest", also={"a": "2.0"})
    assert "latest (2.0)" in drawn([new])
    assert "(2.0)" not in drawn([new, record(python="3.8", a="latest", also={"a": "1.0"})])
    assert "(2.0)" not in drawn([new, record("conflict", python="3.8", a="latest")])


def test_failures_are_grouped_by_cause_with_their_ids():
    errors = ["KeyError: at 0x7f3a in 1.2", "KeyError: at 0x55d0 in 1.3", "OSError: gone"]
    records = [record("fail", a=f"1.{n}", error=error) for n, error in enumerate(errors)]
    _, twice, once, _ = drawn(records).split("\n\n")
    assert twice.startswith("fail, 2 cells\n  KeyError: at 0x7f3a")
    assert re.findall(r"demo-\w+", twice) == [records[0].id, records[1].id]
    assert re.findall(r"demo-\w+", once) == [records[2].id]


@pytest.mark.parametrize("part", ["known abi", "Use numpy 1.", "https://example.test/1", record(a="1").id])
def test_a_known_issue_has_its_name_workaround_link_and_cells(part):
    known = [Known(name="abi", match="size changed", link="https://example.test/1", workaround="Use numpy 1.")]
    _, issue, _ = drawn([record("fail", a="1", error="ValueError: size changed")], known).split("\n\n")
    assert part in issue


def test_a_large_map_is_a_chart_with_a_letter_for_every_cell():
    records = [
        record("fail" if a > b else "pass", a=f"1.{a}", b=f"2.{b}", fields={"inferred": a != b})
        for a, b in product(range(100), repeat=2)
    ]
    text = drawn(records, width=80)
    letters = "".join(re.findall(r"^1\.\d+ +(\S+)$", text, re.MULTILINE))
    assert [letters.count(letter) for letter in "+.f"] == [100, 4950, 4950]
    assert max(map(len, text.split("\n"))) <= 80
    assert ". pass (inferred)" in text and "demo-" not in text  # an inferred cell has no record to show


@pytest.mark.parametrize("width", [20, 100])
def test_no_text_reaches_the_terminal_or_a_ci_log_as_a_command(width):
    records = [record("fail", s, error=f"E: aaaaaaaaaaaaaa {t}", axes={"env.X": t}) for t in HOSTILE for s in (t, "x")]
    text = drawn(records, width=width)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\udcff]|^\s*::|##\[", text, re.MULTILINE)
    assert max(map(wcwidth.width, text.split("\n"))) <= width
    assert "日本語" in text
