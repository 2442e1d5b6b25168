"""The rules of `bounds`, with no cells."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from compatgrid.base.errors import UsageError
from compatgrid.commands.bounds.judging import Attempt, confirmed, judge_trial
from compatgrid.commands.bounds.range_facts import bounds_facts
from compatgrid.commands.bounds.ranges import correction_for, widened
from compatgrid.commands.bounds.result import Bounds, FloorsTogether, FoundRange
from compatgrid.commands.bounds.scan import Coverage, Scan
from compatgrid.commands.bounds.subject import read_subject
from compatgrid.commands.bounds.write import corrected_lines, corrected_pyproject
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.model.target import Platform, Target
from compatgrid.results.suite_runs import suite_of
from compatgrid.results.test_changes import compare
from compatgrid.search.line import Mark

MARKS = {"+": Mark.GOOD, "-": Mark.BAD, "?": Mark.OTHER, "~": Mark.BAD}  # ~ fails only the first time


def scan(line, admitted, working, coverage=Coverage.SAMPLE):
    asked, again = [], []

    def confirm(point):
        again.append(point)
        return Mark.OTHER if line[point] == "~" else MARKS[line[point]]

    marks = Scan(len(line), admitted, lambda p: asked.append(p) or MARKS[line[p]], confirm).run(working, coverage)
    assert len(asked) == len(set(asked))
    return marks, set(again)


@given(st.data())
def test_both_ends_are_found_and_confirmed_in_about_two_log2_runs(data):
    count = data.draw(st.integers(1, 200))
    low, high = sorted(data.draw(st.tuples(*[st.integers(0, count - 1)] * 2)))
    working = data.draw(st.integers(low, high))
    admitted = range(data.draw(st.integers(0, working)), data.draw(st.integers(working, count - 1)) + 1)
    marks, again = scan("-" * low + "+" * (high - low + 1) + "-" * (count - high - 1), admitted, working)
    good = [point for point, mark in marks.items() if mark is Mark.GOOD]
    assert (min(good), max(good)) == (low, high)
    assert again == ({low - 1, low} if low else set()) | ({high, high + 1} if high < count - 1 else set())
    assert len(marks) <= 2 * math.ceil(math.log2(count)) + 8


@given(st.text("+-?", max_size=30), st.text("+-?", max_size=30))
def test_linear_tries_every_declared_release(below, above):
    line = f"{below}+{above}"
    assert scan(line, range(len(line)), len(below), Coverage.DECLARED)[0] == dict(enumerate(map(MARKS.get, line)))


@given(st.text("+-?", max_size=30), st.text("+-?", max_size=30), st.data())
def test_every_release_that_the_corrected_range_admits_is_tried(below, above, data):
    line = f"{below}+{above}"
    first, last = data.draw(st.integers(0, len(below))), data.draw(st.integers(len(below), len(line) - 1))
    marks, _ = scan(line, range(first, last + 1), len(below), Coverage.CLAIMED)
    assert not found_range(len(line), marks, f">={first},<={last}").untried


def found_range(count, marks, declared=""):
    """Its releases are 0, 1 and so on."""
    attempts = {str(n): Attempt(mark=marks[n], undecided=marks[n] is Mark.OTHER) for n in sorted(marks)}
    return FoundRange(
        name="lib",
        python="3.11",
        target=Target("3.11.0", Platform("x86_64", "2.36")),
        declared=SpecifierSet(declared),
        attempts=attempts,
        releases=[str(n) for n in range(count)],
    )


@pytest.mark.parametrize(
    ("lines", "holds"),
    [(["+++"], True), (["+.+"], None), (["+?+"], None), (["+++", "+.+"], None), (["+.+", "-.+"], False)],
)
def test_a_range_holds_only_if_every_release_works_on_every_python(lines, holds):
    """A dot is a release that was not tried."""
    ranges = [found_range(3, {n: MARKS[sign] for n, sign in enumerate(line) if sign != "."}) for line in lines]
    bounds = Bounds(project="", as_of="", pythons=[], ranges=ranges, together=[], unmeasured={}, notes=[], runs=0)
    assert bounds_facts(bounds, "app").dependencies[0].declared_holds is holds


def test_a_release_in_the_middle_is_named_for_the_tests_that_it_skips():
    found = found_range(3, dict.fromkeys(range(3), Mark.GOOD))
    attempts = {**found.attempts, "1": Attempt(mark=Mark.GOOD, newly_skipped=frozenset("a"))}
    assert replace(found, attempts=attempts).skipping == {"1": ["a"]}


def test_a_lone_failure_is_not_taken_for_the_floor():
    marks, _ = scan("--++-++++", range(9), 8)
    assert [marks[point] for point in range(1, 6)] == list(map(MARKS.get, "-++-+"))


def test_a_failure_that_does_not_repeat_is_no_boundary():
    marks, again = scan("--~++", range(5), 4)
    assert (marks[2], marks[1], 1 in again) == (Mark.OTHER, Mark.BAD, True)


def test_ancient_source_is_given_up_on_and_a_gap_is_crossed():
    marks, _ = scan("?" * 100 + "+" * 10, range(105, 110), 109)
    assert (marks[100], len(marks) < 25) == (Mark.GOOD, True)
    assert scan("-++++++?++", range(8, 10), 9)[0][1] is Mark.GOOD


def seen(text):
    """`1.0- 1.1+ 1.2?` as working, failing and undecided."""
    return [[word[:-1] for word in text.split() if word[-1] == mark] for mark in "+-?"]


@pytest.mark.parametrize(
    ("declared", "results", "corrected", "suggested"),
    [
        (">=1", "1.0- 1.1- 1.2+ 2.0+", ">=1.2", ">=1.2"),
        ("", "1.0- 1.2+ 2.0- 2.1-", ">=1.2,<2.0", ">=1.2,<2.0"),
        (">=1.2,<2", "1.0- 1.1+ 1.2+ 2.0+ 3.0-", ">=1.2,<2", ">=1.1,<3.0"),
        (">=1,<2", "1.0+ 2.0+", ">=1,<2", ">=1"),
        (">=1,<2", "1.0+ 2.0- 2.1+", ">=1,<2", ">=1,<2"),
        (">=1", "1.0+ 1.1- 1.2+", ">=1,!=1.1", ">=1,!=1.1"),
        (">=1,!=1.1,!=1.5", "1.0- 1.2- 1.3+ 1.6+", ">=1.3,!=1.5", ">=1.3,!=1.5"),
        ("~=1.0", "1.0- 1.1+", ">=1.1,<2", ">=1.1,<2"),
        ("~=1.4.0", "1.4.0+ 1.4.2-", ">=1.4.0,<1.4.2", ">=1.4.0,<1.4.2"),
        ("==1.*", "1.0- 1.1+", ">=1.1,<2", ">=1.1,<2"),
        ("==1.1", "1.0+ 1.1+ 1.2-", "==1.1", ">=1.0,<=1.1"),
        ("==1.1", "1.1- 1.2+", "==1.1", ">=1.2"),
        (">=1", "1.0? 1.1? 1.2+ 1.3?", ">=1", ">=1"),
        (">=1", "1.0- 1.1? 1.2+", ">=1.1", ">=1.1"),
        (">=1", "1.0+ 1.1? 1.2-", ">=1,<1.2", ">=1,<1.2"),
        (">=1", "1.0+ 1.1- 1.2?", ">=1,!=1.1", ">=1,!=1.1"),
    ],
)
def test_what_to_declare(declared, results, corrected, suggested):
    working, failing, undecided = seen(results)
    assert (
        correction_for(SpecifierSet(declared), working, failing, undecided).apply(SpecifierSet(declared)) == corrected
    )
    assert widened(corrected, working, failing) == suggested


def measured(tests="", status=Status.FAIL, kind="ValueError", **fields):
    results = {name: result for names, result in zip(seen(tests), ["passed", "failed"], strict=False) for name in names}
    failures = tuple(Failure(type=kind, message="", test=name) for name in seen(tests)[1])
    error = next(iter(failures), Failure(type=kind, message="")) if status is Status.FAIL else None
    record = Record(id="", scenario="", axes={}, status=status, error=error, failures=failures, **fields)
    return suite_of(record, results)


OFFLINE = ("A connection failed (refused). If it needs the network, set `network: true`.",)


@pytest.mark.parametrize(
    ("trial", "reference", "mark"),
    [
        (measured("a- b+"), measured("a- b+"), Mark.GOOD),
        (measured("a+ b-"), measured("a- b+"), Mark.BAD),
        (measured("a-"), measured("a- b+"), Mark.OTHER),
        (measured(kind="Signal"), measured("a- b+"), Mark.BAD),
        (measured("a- b-", host_suspicions=OFFLINE), measured("a- b+"), Mark.OTHER),
        (measured("a- b-", host_suspicions=OFFLINE), measured("a- b+", host_suspicions=OFFLINE), Mark.BAD),
        (measured(kind="Timeout"), measured(status=Status.PASS, seconds=1), Mark.BAD),
        (measured(kind="Timeout"), measured(status=Status.PASS, seconds=50), Mark.OTHER),
        *((measured(status=s), measured(status=Status.PASS), Mark.OTHER) for s in (Status.ERROR, Status.SKIPPED)),
    ],
)
def test_only_a_new_failure_of_its_own_counts_against_a_release(trial, reference, mark):
    assert judge_trial(trial, reference, timeout=60).mark is mark


def test_a_suite_that_stopped_at_a_failure_is_no_reference():
    assert measured("a+ b-").ran_through
    assert not measured("a+ b-", stopped_early=True).ran_through


def test_floors_that_gave_no_answer_together_leave_the_question_open():
    floors = FloorsTogether(
        python="3.11", floors={}, attempt=Attempt(mark=Mark.BAD).as_undecided("is flaky"), is_declared=True
    )
    bounds = Bounds(project="", as_of="", pythons=[], ranges=[], together=[floors], unmeasured={}, notes=[], runs=0)
    assert bounds.exit_code == 3


@pytest.mark.parametrize(("again", "mark"), [("a+ b- c+", Mark.BAD), ("a+ b+ c-", Mark.OTHER)])
def test_a_suite_must_fail_in_the_same_test_again(again, mark):
    changes = compare([measured("a+ b+ c+", status=Status.PASS)], [measured("a- b- c+"), measured(again)])
    assert confirmed(Attempt(mark=Mark.BAD), Attempt(mark=Mark.BAD), changes).mark is mark


def written(text, axis="app", **pythons):
    ranges = [
        FoundRange(
            name="my-lib",
            python=f"3.{key[2:]}",
            target=Target(f"3.{key[2:]}.0", Platform("x86_64", "2.36")),
            declared=SpecifierSet(">=1"),
            attempts={word[:-1]: Attempt(mark=MARKS[word[-1]]) for word in results.split()},
            releases=[],
        )
        for key, results in pythons.items()
    ]
    bounds = Bounds(project="", as_of="", pythons=[], ranges=ranges, together=[], unmeasured={}, notes=[], runs=0)
    return corrected_pyproject(text, bounds, axis)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[\r\n  'My_Lib[x] >= 1, <9',  # why\r\n  'b',\r\n]", "[\r\n  'My_Lib[x] >= 1.2, <9',  # why\r\n  'b',\r\n]"),
        ('["my-lib (>=1)"]', '["my-lib (>=1.2)"]'),
        ("[\"my-lib ; os_name == 'posix'\"]", "[\"my-lib>=1.2 ; os_name == 'posix'\"]"),
        ("['my-lib>=1; os_name==\"nt\"', 'my-lib>=1']", "['my-lib>=1; os_name==\"nt\"', 'my-lib>=1.2']"),
    ],
)
def test_only_the_range_is_rewritten(before, after):
    start = "# mine\n[project]\ndependencies = "
    assert written(start + before, py11="1.0- 1.2+").after == start + after


def test_pythons_get_a_line_each_only_where_they_need_it():
    text = '[project]\ndependencies = ["my-lib>=1"]'
    assert written(text, py9="1.0- 1.2+", py12="1.5+").after.endswith('["my-lib>=1.2"]')
    assert written(text, py9="1.0+ 1.2+", py11="1.0+", py12="1.0- 1.2+").after.endswith(
        """["my-lib>=1; python_version < '3.12'", "my-lib>=1.2; python_version >= '3.12'"]"""
    )


def test_a_python_that_was_not_measured_is_left_a_release():
    old, new = (Target(f"3.{minor}.0", Platform("x86_64", "2.36")) for minor in (9, 12))
    attempts = {"1.0": Attempt(mark=Mark.BAD), "1.2": Attempt(mark=Mark.GOOD)}
    found = FoundRange(
        name="a", python="3.12", target=new, declared=SpecifierSet(">=1"), attempts=attempts, releases=[]
    )
    assert corrected_lines("a>=1", [replace(found, other_pythons={old: ["1.0", "1.2"]})]) == ["a>=1.2"]
    assert corrected_lines("a>=1", [replace(found, other_pythons={old: ["1.0"]})]) == [
        "a>=1; python_version < '3.12'",
        "a>=1.2; python_version >= '3.12'",
    ]


def test_a_line_that_is_split_stays_under_its_own_comment():
    def text(*lines):
        return "\r\n".join(["[project]", "dependencies = [", "  # mine", *lines, "  # other", '  "b",', "]"])

    assert written(text('  "my-lib>=1",'), py11="1.0+", py12="1.0- 1.2+").after == text(
        """  "my-lib>=1; python_version < '3.12'",""", """  "my-lib>=1.2; python_version >= '3.12'","""
    )


def test_an_extra_is_corrected_in_place_and_dynamic_metadata_is_left():
    text = "[project]\ndependencies = ['my-lib>=1']\n[project.optional-dependencies]\nall = ['app[x]']\nx = ['my-lib']"
    assert written(text, "app[all]", py11="1.0- 1.2+").after == text.replace("['my-lib']", "['my-lib>=1.2']")
    edit = written("[project]\ndynamic = ['dependencies']", py11="1.0- 1.2+")
    assert (edit.after, edit.elsewhere) == (edit.before, ["my-lib>=1.2"])


def test_the_ways_to_name_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text("[project]\nname = 'App'")
    (tmp_path / "lib-1.0-py3-none-any.whl").touch()
    for text, axis, value in [
        (None, "app", str(tmp_path)),
        (".[x]", "app[x]", str(tmp_path)),
        ("app[x]", "app[x]", str(tmp_path)),
        ("1.2", "app", "1.2"),
        ("latest", "app", "latest"),
        ("Pint", "pint", "latest"),
        ("pint[numpy]==0.24.4", "pint[numpy]", "0.24.4"),
        ("pint @ git+https://example.test/p.git@main", "pint", "git+https://example.test/p.git@main"),
        ("lib-1.0-py3-none-any.whl", "lib", str(tmp_path / "lib-1.0-py3-none-any.whl")),
    ]:
        subject = read_subject(text, tmp_path)
        assert (subject.axis, subject.value) == (axis, value)
    for text in ("", "pint>=1", "pint=1..2", "pint=none", "python=3.11", "./gone", "git+https://example.test/p.git"):
        with pytest.raises(UsageError, match="--of"):
            read_subject(text, tmp_path)
