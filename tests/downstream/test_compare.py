"""What counts as a difference between the baseline's runs and the candidate's."""

import pytest

from harness.model.record import Record
from harness.model.status import Status
from harness.studies.downstream.compare import WHOLE_COMMAND, SuiteAttempt, differences

P, F, S = "passed", "failed", "skipped"


def attempt(tests):
    """A suite's results, or the status of a command that gave none."""
    status = Status(tests) if isinstance(tests, str) else Status.FAIL if F in tests.values() else Status.PASS
    return SuiteAttempt(Record(id="", scenario="", axes={}, status=status), {} if isinstance(tests, str) else tests)


@pytest.mark.parametrize(
    ("baseline", "candidate", "expected"),
    [
        ([{"a": F, "b": P}], [{"a": F, "b": P}], {}),
        ([{"a": F, "b": P}], [{"a": F, "b": F}], {"newly_failing": ("b",)}),
        ([{"a": F, "b": P}], [{"a": P, "b": S}], {"newly_passing": ("a",), "no_longer_run": ("b",)}),
        ([{"a": S, "b": P}], [{"a": F, "b": P}], {"newly_failing": ("a",)}),
        ([{"a": P}, {"a": P}], [{"a": F}, {"a": P}], {"flaky": ("a",)}),
        ([{"a": P}, {"a": F}], [{"a": F}, {"a": F}], {"flaky": ("a",)}),
        ([{"t.m::a": P}], [{"t.m": F}], {"newly_failing": ("t.m",), "no_longer_run": ("t.m::a",)}),  # no import
        ([{"t.m": F, "t.n::a": P}], [{"t.m.Case::a": F, "t.n::a": P}], {}),  # it never imported before
        ([{"unittest.loader._FailedTest.t::m": F, "t.n::a": P}], [{"t.m.Case::a": F, "t.n::a": P}], {}),
        ([{"a": F, "b": P}], ["fail"], {"newly_failing": (WHOLE_COMMAND,), "no_longer_run": ("b",)}),  # a crash
        ([{"a[1.0]": F, "a[x]": P}], [{"a[2.0]": F, "a[x]": P}], {}),  # the version is in its id
        ([{"a[1]": P}, {"a[2]": P}], [{"a[3]": F}, {"a[4]": F}], {"newly_failing": ("a[3]",)}),  # and the time
        ([{"a[x]": F, "a[y]": P}], [{"a[x]": F, "a[y]": P, "a[z]": F}], {"newly_failing": ("a[z]",)}),
        ([{"a[x]": P, "a[y]": P}], [{"a[x]": P}], {"no_longer_run": ("a[y]",)}),
        (["pass", "pass"], ["fail", "pass"], {"flaky": (WHOLE_COMMAND,)}),
        (["pass"], ["flaky"], {"flaky": (WHOLE_COMMAND,)}),
    ],
)
def test_differences(baseline, candidate, expected):
    found = differences(list(map(attempt, baseline)), list(map(attempt, candidate)))
    assert {name: tests for name, tests in vars(found).items() if tests} == expected
