import pytest

from harness.model.record import Failure, Record
from harness.model.status import Status
from harness.results.causes import signatures
from harness.studies.search.releases import releases_between


def signature(text, log=""):
    kind, _, message = text.partition(": ")
    return signatures(
        Record(id="", scenario="", axes={}, status=Status.FAIL, error=Failure(type=kind, message=message), log=log)
    )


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
