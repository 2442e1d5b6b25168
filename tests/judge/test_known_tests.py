from dataclasses import replace

import pytest

from compatgrid.commands.check.occurrences import find_occurrence
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.commands.check.signatures import signatures_of
from compatgrid.judge import known
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_condition
from compatgrid.model.record import Failure
from compatgrid.model.test_ids import matches_test
from compatgrid.project.pasted.reader import parse_text
from compatgrid.rules.evidence_sources import Evidence
from tests.support.made import record

ID = "tests.test_io.TestRead::test_csv[a-b]"


@pytest.mark.parametrize(
    ("glob", "holds"),
    [
        (ID, True),
        ("*::test_csv[*]", True),
        ("*test_csv[?-b]", True),
        ("tests/test_io.py::TestRead::test_csv[a-b]", True),
        ("tests/test_io.py::*", True),
        ("tests/test_i.py::*", False),
        ("*::test_csv", False),
        ("*::test_cs[u-w]*", False),
    ],
)
def test_brackets_are_literal_and_pytests_spelling_is_understood(glob, holds):
    assert matches_test(glob, ID) is holds


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        ([{"test": "m::*"}], "known"),
        ([{"test": "m::a"}], "fail"),
        ([{"test": "m::a"}, {"test": "m::b", "error": "KeyError"}], "known"),
        ([{"test": "m::*", "error": "KeyError"}], "fail"),
        ([{"test": "m::*", "scenarios": ("other",)}], "fail"),
        ([{"test": "m::*", "error": "Exit"}], "known"),
        ([{"test": "m::a", "error": "Exit"}], "fail"),
    ],
)
def test_a_cell_is_known_only_if_every_failure_is_covered(entries, status):
    failures = Failure(type="ValueError", message="", test="m::a"), Failure(type="KeyError", message="", test="m::b")
    red = replace(record("fail"), error=failures[0], failures=failures, exit=Failure(type="Exit", message="1"))
    assert apply_known(red, [Known(name="k", **entry) for entry in entries]).status == status


def test_of_many_entries_only_those_that_may_cover_a_cell_are_tried(monkeypatch):
    tried, covers = [], known.covers
    monkeypatch.setattr(known, "covers", lambda entry, red: tried.append(entry.name) or covers(entry, red))
    values = [*(f"1.{n}" for n in range(200)), "pre"]
    entries = [Known(name=value, where=(read_condition("lib", [value]),)) for value in values]
    cells = record("fail", lib="1.150"), record("fail", lib="pre", also={"lib": "2.0rc1"}), record("fail", lib="3.0")
    assert [apply_known(cell, entries).known for cell in cells] == ["1.150", "pre", None]
    assert tried == ["1.150", "pre"]


def test_a_crash_belongs_to_no_test():
    assert apply_known(record("fail", error="Signal: SIGSEGV"), [Known(name="k", test="*")]).status == "fail"


def test_an_entry_with_only_a_test_fits_only_a_traceback_that_names_it():
    def fits(text):
        (signature,) = signatures_of([Known(name="k", test=ID)], [], {})
        return bool(find_occurrence(signature, [parse_text(text, "report", RecordedCatalogue(Evidence(records=[])))]))

    assert fits("FAILED tests/test_io.py::TestRead::test_csv[a-b] - ValueError: [1]")
    assert not fits("Traceback (most recent call last):\nValueError: [1]")
