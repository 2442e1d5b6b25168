"""The comparison behind `nox -s fidelity`. The real suites run only there."""

import subprocess
import sys

import pytest

from bench.fidelity import SuiteRun, compare, compare_until_settled, read_junit, read_unittest

SUITE = """
import unittest
class Case(unittest.TestCase):
    def test_passes(self): "A docstring takes a line of its own."
    def test_fails(self): self.fail()
    def test_skips(self): self.skipTest("no")
    @unittest.expectedFailure
    def test_is_expected_to_fail(self): self.fail()
    def test_breaks_afterwards(self): self.addCleanup(lambda: 1 / 0)
"""


def suite(succeeded=True, **tests):
    return SuiteRun(succeeded, {"sound": "passed", **tests})


def test_a_test_that_is_skipped_or_missing_on_one_side_differs_unless_it_is_a_stated_limit():
    plain = suite(idle="skipped", lost="passed", needs_bc="passed", odd="passed")
    found = compare([plain], [suite(idle="skipped", needs_bc="skipped", odd="skipped")], ["needs_*"])
    assert (found.agree, found.passed, found.accepted) == (["idle", "sound"], ["sound"], ["needs_bc"])
    assert found.faults == [
        "lost: passed in the venv, absent in the cell",
        "odd: passed in the venv, skipped in the cell",
    ]


@pytest.mark.parametrize(
    ("plain", "cell", "fault"),
    [
        (SuiteRun(True, {}), SuiteRun(True, {}), "no test passed in the venv"),
        (suite(), suite(False), "the suite as a whole fails only in the cell"),
        (suite(False, bad="failed"), suite(bad="failed"), "the cell passes though a test failed"),
    ],
)
def test_the_same_results_are_not_enough(plain, cell, fault):
    (found,) = compare([plain], [cell]).faults
    assert found.startswith(fault)


def test_a_difference_that_a_rerun_removes_is_flaky_and_no_agreement():
    cells = [suite(False, racy="failed"), suite(racy="passed")]
    found = compare_until_settled(lambda _: suite(racy="passed"), cells.__getitem__)
    assert (found.agree, found.flaky, found.faults) == (["sound"], ["racy"], [])


def test_both_readers_give_each_tests_result(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    said = subprocess.run([sys.executable, "-m", "unittest", "-v"], **options).stderr
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=junit.xml"], **options)
    results = {"passes": "passed", "skips": "skipped", "is_expected_to_fail": "skipped"}
    results |= {"fails": "failed", "breaks_afterwards": "failed"}
    expected = {f"test_it.Case::test_{name}": result for name, result in results.items()}
    assert read_unittest(said) == read_junit((tmp_path / "junit.xml").read_text()) == expected
