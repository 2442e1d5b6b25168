"""`bisect --test`, and the test that `bisect CELL` picks."""

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.one_test import find_test, verdict_on
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.record_reader import read_records
from compatgrid.results.suite_runs import suite_of
from tests.support.scripts import write_matrix
from tests.support.waiting import recorded

SUITE = """
    import unittest, lib
    minor, seen = int(lib.__version__[2:]), []
    class T(unittest.TestCase):
        def test_a_always(self): seen.append(1); self.fail("always")
        def test_b_early(self): self.assertLess(minor, 2)
        def test_c_late(self): self.assertLess(minor, 4)
        def test_d_after_others(self): self.assertFalse(seen and minor >= 3)
"""
OVER = ("suite", "--over", "lib", "--good", "1.0", "--bad", "1.5", "-j1", "--confirm", "1")


def publish(index, minors):
    for minor in minors:
        index.add("lib", f"1.{minor}", released=f"2020-01-{minor + 1:02}")


def write_suite(cli, command=("python", "-m", "unittest"), **more):
    cli.write("test_it.py", SUITE)
    write_matrix(cli, {"suite": {"command": list(command), "files": ["*.py"], "matrix": {"lib": ["latest"]}, **more}})


def test_one_test_is_followed_alone(cli, index):
    publish(index, range(6))
    write_suite(cli)
    found = cli("bisect", *OVER, "--test", "late", "--json").json
    assert (found["first_bad"], found["test"]["id"], found["test"]["alone"]) == ("1.4", "test_it.T::test_c_late", True)
    counts = [sum(record["tests"].values()) for record in recorded(cli)]
    assert counts == [4, 4] + [1] * (found["runs"] - 2)
    assert len(list(read_records(cli.folder / "results"))) == 2  # the others are no evidence for `explain`


def test_a_test_that_needs_the_others_is_followed_in_the_whole_suite(cli, index):
    publish(index, range(6))
    write_suite(cli)
    text = cli("bisect", *OVER, "--test", "test_d_after_others (test_it.T)").out
    assert "Broken by lib 1.3." in text
    assert "since when run on its own at the bad end, the test passes" in text


def test_an_unknown_test_is_refused_with_those_that_fail(cli, index):
    publish(index, [0, 5])
    write_suite(cli)
    missing = cli("bisect", *OVER, "--test", "test_e")
    assert (missing.code, "these fail: test_it.T::test_a_always" in missing.err) == (2, True)


def test_pytest_runs_the_test_though_another_module_ends_the_suite_at_both_ends(cli, index):
    publish(index, range(6))
    cli.add_public_index()
    cli.write("test_broken.py", "import absent")
    write_suite(cli, ["pytest", "-x"], **{"with": ["pytest"]})
    found = cli("bisect", *OVER, "--test", "test_it.py::T::test_b_early", "--json").json
    assert (found["first_bad"], found["test"]["alone"]) == ("1.2", True)
    assert cli("show", found["good_cell"], "--json").json["tests"] == {"passed": 1, "failed": 0, "skipped": 0}


def test_a_cell_that_was_red_already_is_searched_for_what_newly_fails(cli, index):
    write_suite(cli)
    publish(index, range(3))
    cell = cli("run", "--json").cell["id"]
    publish(index, range(3, 6))
    for _ in range(2):  # the run before the last shows nothing new
        assert cli("run", "--rerun", "--json").cell["tests"]["failed"] == 4
    found = cli("bisect", cell, "--confirm", "0", "--json").json
    assert (found["first_bad"], found["test"]["id"]) == ("1.4", "test_it.T::test_c_late")
    assert (found["test"]["alone"], found["test"]["others"]) == (True, ["test_it.T::test_d_after_others"])
    assert "test_b_early has never passed" in cli("bisect", cell, "--test", "early").err


TESTS = ["tests.test_a::test_x", "tests.test_a::test_x_more", "tests.test_a.Case::test_y[a/b.py::1]", "m.C::test_z"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("tests.test_a::test_x", 0),
        ("FAILED tests/test_a.py::test_x", 0),
        ("test_x", 0),
        ("more", 1),
        ("./tests/test_a.py::Case::test_y[a/b.py::1]", 2),
        ("m.C.test_z", 3),
        ("test_z (m.C.test_z)", 3),
    ],
)
def test_spellings_of_an_id(text, found):
    assert find_test(text, TESTS) == TESTS[found]


def test_a_part_must_be_unique():
    with pytest.raises(UsageError, match="matches 3 tests"):
        find_test("tests/test_a.py", TESTS)


@pytest.mark.parametrize(
    ("failed", "status"),
    [
        ("tests.test_a", Status.FAIL),
        ("unittest.loader._FailedTest.tests::test_a", Status.FAIL),
        ("tests.test_a.Case::setUpClass", Status.FAIL),
        ("tests.test", Status.SKIPPED),
        ("test_a", Status.SKIPPED),
        ("tests.test_a.Case::test_other", Status.SKIPPED),
    ],
)
def test_a_test_that_did_not_run_fails_only_with_its_own_module_or_class(failed, status):
    failure = Failure(type="ImportError", message="gone", test=failed)
    record = Record(id="s-1", scenario="s", axes={}, status=Status.FAIL, error=failure, failures=(failure,))
    assert verdict_on("tests.test_a.Case::test_x", suite_of(record, {failed: "failed"})).status is status
