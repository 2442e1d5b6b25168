from dataclasses import replace

import pytest

from compatgrid.commands.bisect.releases_between import releases_between
from compatgrid.model.older_records import upgrade
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.causes import first_line, signatures
from compatgrid.search.same_failure import fails_alike, mentions


def failed(text, log="", cause=None, test=None):
    kind, _, message = text.partition(": ")
    error = Failure(type=kind, message=message, test=test)
    notes = (f"Caused by {cause}",) if cause else ()
    return upgrade(Record(id="", scenario="", axes={}, status=Status.FAIL, error=error, log=log, notes=notes), ())


def signature(text, log=""):
    return signatures(failed(text, log))


def alike(one, other):
    assert fails_alike(one, other) == fails_alike(other, one)
    return fails_alike(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("E: <Thing object at 0x7f3a9c>", "E: <Thing object at 0x10ab>"),
        ("E: cannot open /a/b/python3.9/x.so", "E: cannot open /c/python3.12/y.so"),
        ("E: Expected 96 from C header, got 88", "E: Expected 216 from C header, got -1"),
        ("E: needs lib v1.2.3rc1, found 2.1.0+cu118", "E: needs lib 2.0, found 3"),
        ("E: shape (3,) is wrong", "E: shape (3, 4, 5) is wrong"),
        ("E: job 3f9a1c2e-77aa-4b0c in tmpab_12cd3", "E: job deadbe01-0000-ffff in tmpzzzzzzzz"),
        ("ImportError: cannot import name 'x'", "ImportError: cannot import name 'x' from 'a.b' (/c/d.py)"),
        ("E: module 'a' has no attribute 'b'", "E: module 'a' has no attribute 'b'. Did you mean: 'c'?"),
        ("E: it broke\nadvice", "E: it broke\nbetter advice"),
        ("Exit: exit code 1: bad 1.0", "Exit: exit code 1: bad 2.0"),
    ],
)
def test_one_error(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("TypeError: no", "ValueError: no"),
        ("E: No module named 'click'", "E: No module named 'packaging'"),
        ("E: cannot import name 'a' from 'm' (/x)", "E: cannot import name 'b' from 'm' (/x)"),
        ("E: float32 is not supported", "E: float64 is not supported"),
        ("Exit: exit code 1", "Exit: exit code 2"),
        ("Exit: exit code 1: no frob", "Exit: exit code 1: no knob"),
        ("Signal: killed by SIGSEGV", "Signal: killed by SIGILL"),
    ],
)
def test_two_errors(one, other):
    assert signature(one) != signature(other)
    assert not alike(failed(one), failed(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("E: frob is gone", "E: frob is gone: call knob"),
        ("E: frob is gone.", "E: frob is gone (call knob)"),
        ("E: frob is gone", "E: [E042] frob is gone"),
        ("E: frob is gone", "E: Could not start:\n  frob is gone"),
        ("E: there is no frob", "E: There is no frob in this version"),
        ("E: there is no frob. Call knob.", "E: there is no frob. Read the guide."),
        ("E: no option 'frob'", "E: no option `frob`"),
        ("KeyError: 'frob'", "KeyError: 'frob: call knob'"),
        ("TypeError: run() takes no frob", "TypeError: Engine.run() takes no frob"),
        ("E: 'lib.old.Thing' has no frob", "E: 'lib.new.Thing' has no frob"),
        ("ValueError: frob", "FrobError: frob"),
        ("ImportError: no frob", "ModuleNotFoundError: no frob"),
        ("TypeError: frob must be a number", "ValueError: frob must be a number"),
        ("Exit: exit code 1: no frob", "Exit: exit code 1: error: no frob"),
    ],
)
def test_a_reworded_error(one, other):
    assert alike(failed(one), failed(other))
    assert not alike(failed(one, test="a"), failed(other, test="b"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("E: invalid", "E: invalid frob"),
        ("E: lib has no frob", "E: lib has no frob_all"),
        ("E: cannot load the plugin: no frob", "E: cannot load the plugin: no knob"),
        ("E: No module named 'app'", "E: No module named 'app.core'"),
        ("E: No module named 'app.core'", "E: No module named 'lib.core'"),
        ("AssertionError", "AssertionError: no frob"),
        ("FrobError: 1", "KnobError: 2"),
        ("Exit: exit code 1", "Exit: exit code 1: no frob"),
    ],
)
def test_errors_that_only_look_alike(one, other):
    assert not alike(failed(one), failed(other))


@pytest.mark.parametrize("wrapper", ["CalledProcessError: Command 'x' returned 1.", "Exit: exit code 1"])
def test_a_process_that_failed_is_known_by_its_cause(wrapper):
    causes = ("KeyError: 'frob'", "KeyError: 'frob: call knob'", "KeyError: 'knob'")
    frob, reworded, knob = (failed(wrapper, cause=f"an exception in a child process: {text}") for text in causes)
    assert signatures(frob) != signatures(knob)
    assert alike(frob, reworded) and not alike(frob, knob)
    assert not alike(*(failed(wrapper, cause=f"the test t::{name}: KeyError: 'frob'") for name in "ab"))


def test_an_error_that_a_later_release_wraps():
    assert alike(failed("KeyError: 'frob'"), failed("SetupError: cannot start", cause="KeyError: 'frob'"))


def test_match_sees_how_a_suite_ended():
    record = replace(failed("E: no", test="a"), exit=Failure(type="Exit", message="exit code 3"))
    assert mentions(record, "exit code 3") and not mentions(record, "exit code 4")


def test_bare_assertions_differ_by_their_source():
    assert signature("AssertionError", "    assert a\nAssertionError") != signature("AssertionError", "    assert b\n")


@pytest.mark.parametrize(
    ("good", "bad", "between"),
    [
        ("1.0", "3.0", ["1.9", "1.10", "2.0"]),
        ("3.0", "1.9", ["2.0", "1.10"]),
        ("1.10", "2.0rc2", ["2.0rc1"]),
        ("none", "1.10", ["1.0", "1.9"]),
        ("1.10", "./mine", ["2.0", "3.0"]),
        ("./mine", "./yours", []),
    ],
)
def test_releases_between(good, bad, between):
    dates = dict.fromkeys(["1.0", "1.9rc1", "1.9", "1.10", "2.0rc1", "2.0rc2", "2.0", "3.0"])
    assert releases_between(dates, good, bad) == [good, *between, bad]


def test_a_row_of_signs_above_a_message_is_not_taken_for_it():
    text = "ImportError: \n==========\nFailed to import CuPy.\n\nSee the guide.\n==========\n"
    assert first_line(text) == "ImportError: Failed to import CuPy."
    assert first_line(failed(text).error.message) == "Failed to import CuPy."
    assert signature(text) != signature(text.replace("import CuPy", "load the model"))
