"""What counts as a change between the runs of a suite, and that every command counts alike."""

import pytest

from compatgrid.commands.bisect.one_test import newly_failing
from compatgrid.commands.bounds.judging import improves_on, judge_trial
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.suite_runs import suite_of
from compatgrid.results.test_changes import compare
from compatgrid.search.line import Mark

P, F, S = "passed", "failed", "skipped"
OTHER = "failed in another way"
CRASH = {None: F}  # a failure that is no test's


def run(tests, version, command=("pytest",)):
    """A suite with this release of lib. In place of its results, it takes the status of a command that gave none."""
    facts = {"id": "", "scenario": "", "axes": {}, "installed": {"lib": version}, "recipe": {"command": command}}
    if isinstance(tests, str):
        error = None if tests == "pass" else Failure(type="Exit", message="")
        return suite_of(Record(status=Status(tests), error=error, **facts), None)
    failures = []
    results = {}
    for test, result in tests.items():
        if result in (F, OTHER):
            failures.append(Failure(type="ValueError", message=result, test=test))
        if test:
            results[test] = F if result == OTHER else result
    status = Status.FAIL if failures else Status.PASS
    error = failures[0] if failures else None
    counts = {"passed": list(results.values()).count(P)}
    return suite_of(Record(status=status, error=error, failures=tuple(failures), tests=counts, **facts), results)


def changes(before, after, **options):
    found = compare([run(one, "1.0", **options) for one in before], [run(one, "2.0", **options) for one in after])
    return {name: value for name, value in vars(found).items() if value and name != "only_failures"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": F, "b": P}, {"a": OTHER, "b": P}, {}),
        ({"a": F, "b": P}, {"a": F, "b": F}, {"newly_failing": ("b",)}),
        ({"a": S, "b": P}, {"a": F, "b": P}, {"newly_failing": ("a",)}),
        ({"a": F, "b": P}, {"a": P, "b": S}, {"newly_passing": ("a",), "now_skipped": ("b",), "no_longer_run": ("b",)}),
        ({"a": F, "b": P}, "fail", {"command_newly_fails": True, "not_run": ("b",), "no_longer_run": ("b",)}),
        ({"a": F, "b": P}, {"a": F, "b": P} | CRASH, {"command_newly_fails": True}),
        ("pass", "flaky", {"command_is_flaky": True}),
    ],
)
def test_tests_and_the_command_are_compared(before, after, expected):
    assert changes([before], [after]) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a[1.0]": F}, {"a[2.0]": OTHER}, {}),
        ({"C_1_0::a": F}, {"C_2_0::a": OTHER}, {}),
        ({"a[1.0]": P}, {"a[2.0]": F}, {"newly_failing": ("a[2.0]",)}),
        (
            {"a[1.0-x]": F, "a[1.0-y]": P},
            {"a[2.0-x]": P, "a[2.0-y]": F},
            {"newly_failing": ("a[2.0-y]",), "newly_passing": ("a[2.0-x]",)},
        ),
        ({"a[v1]": F, "a[x]": P}, {"a[v2]": F, "a[x]": P}, {}),
        ({"a[v1]": F}, {"a[v2]": F, "a[v3]": F}, {"newly_failing": ("a[v3]",)}),
        ({"a[x]": F}, {"a[x]": F, "a[z]": F}, {"newly_failing": ("a[z]",)}),
        ({"a[x]": P, "a[y]": P}, {"a[x]": P}, {"vanished": ("a[y]",), "no_longer_run": ("a[y]",)}),
        ({"a[csv]": F}, {"a[json]": OTHER}, {"in_doubt": ("a[json]",), "vanished": ("a[csv]",)}),
        ({"a": F}, {"b": OTHER}, {"newly_failing": ("b",), "vanished": ("a",)}),
        (
            {"a[p]": F, "a[q]": P},
            {"a[r]": F, "a[s]": P},
            {"in_doubt": ("a[r]",), "vanished": ("a[p]", "a[q]"), "no_longer_run": ("a[q]",)},
        ),
    ],
)
def test_an_id_that_changes_is_neither_blamed_nor_excused(before, after, expected):
    assert changes([before], [after]) == expected


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [
        ({"t.m::a": P}, {"t.m": F}, ("t.m",)),
        ({"t.m": F}, {"t.m.Case::a": F}, ()),
        ({"t.m::a": F}, {"t.m": F}, ()),
        ({"t.m::a": S}, {"t.m": F}, ("t.m",)),
        ({"unittest.loader._FailedTest.t::m": F}, {"t.m.Case::a": F}, ()),
        ({"t.m": F}, {"t.m": F, "plugin.t.m::a": F}, ("plugin.t.m::a",)),
        ({"t.m": F}, {"t.m": F, "t.mm::a": F}, ("t.mm::a",)),
        ({"m.C::a": P, "m.C::tearDownClass": F}, {"m.C::setUpClass": F}, ("m.C::setUpClass",)),
    ],
)
def test_a_module_stands_for_its_own_tests_only(before, after, blamed):
    assert changes([before], [after]).get("newly_failing", ()) == blamed


def test_a_module_that_unittest_names_in_part_is_known_from_the_command():
    before, after = {"unittest.loader._FailedTest::m": F}, {"t.m.Case::a": F}
    found = changes([before], [after], command=("python", "-m", "unittest", "t/m.py"))
    assert found["failing_anyway"] == ("t.m.Case::a",)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([{"a": P}, {"a": P}], [{"a": F}, {"a": P}], {"flaky": ("a",)}),
        ([{"a": P}, {"a": F}], [{"a": F}, {"a": F}], {"flaky": ("a",)}),
        ([{"a[1]": P}, {"a[2]": P}], [{"a[3]": F}, {"a[4]": F}], {"newly_failing": ("a[3]",)}),  # it holds the time
        ([{"a[0]": P}], [{"a[1]": F, "a[2]": P}, {"a[3]": F, "a[4]": P}], {"newly_failing": ("a[1]",)}),
        (["pass", "pass"], ["fail", "pass"], {"command_is_flaky": True}),
    ],
)
def test_a_change_counts_only_if_every_run_agrees(before, after, expected):
    assert changes(before, after) == expected


def test_bounds_leaves_open_what_cannot_be_compared():
    attempt = judge_trial(run({"a[json]": OTHER, "b": P}, "2.0"), run({"a[csv]": F, "b": P}, "1.0"), timeout=60)
    assert (attempt.mark, attempt.undecided) == (Mark.OTHER, True)


@pytest.mark.parametrize(("result", "is_better"), [(P, True), (F, False)])
def test_a_module_that_imports_again_is_a_gain_only_if_a_test_in_it_passes(result, is_better):
    assert improves_on(run({"m::a": result, "n::b": P}, "1.0"), run({"m": F, "n::b": P}, "2.0")) is is_better


def test_bisect_picks_a_new_failure_whose_id_holds_the_version():
    before, after = run({"a[1.0]": P, "b[1.0]": F}, "1.0"), run({"a[2.0]": F, "b[2.0]": F}, "2.0")

    def read(record):
        return before.results if record is before.record else after.results

    assert newly_failing(before.record, after.record, read) == ["a[2.0]"]
