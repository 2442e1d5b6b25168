"""A pass means that something ran and succeeded, on the versions recorded. No JUnit file is needed to tell."""

import pytest

from tests.support.scripts import run_matrix

CASES = """
import unittest
class Good(unittest.TestCase):
    def test_good(self): pass
class Skipped(unittest.TestCase):
    @unittest.skip("no GPU")
    def test_skipped(self): pass
class Bad(unittest.TestCase):
    def test_bad(self):
        for n in range(2):
            with self.subTest(n): {}[n]
"""
NESTED = """
import subprocess, sys, unittest
class Outer(unittest.TestCase):
    def test_a_failing_run_is_expected(self):
        import cases
        assert not unittest.TextTestRunner().run(cases.Bad("test_bad")).wasSuccessful()
        assert subprocess.call([sys.executable, "-m", "unittest", "cases.Bad"]) == 1
"""
LENIENT = """
class Result(unittest.TextTestResult):
    def addSkip(self, test, reason): pass
    def addSubTest(self, test, subtest, error): super().addSkip(test, "tolerated")
unittest.main(testRunner=unittest.TextTestRunner(resultclass=Result))
"""
NO_FIXTURE = """
import unittest
class Case(unittest.TestCase):
    setUpClass = classmethod(lambda cls: 1 / 0)
    def test_it(self): pass
unittest.main()
"""
ODD_NAME = "import unittest\nclass A(unittest.TestCase):\n    def test_case(self): 1 / 0\nunittest.main()"


def counts(cell):
    return cell["status"], cell["tests"] and tuple(cell["tests"].values())


@pytest.mark.parametrize("python", ["3.6", "3.12"])
def test_unittests_results_are_picked_up(cli, python):
    cli.write("cases.py", CASES)
    cli.write("nested.py", NESTED)
    cli.write("dies.py", "import os, unittest\nclass A(unittest.TestCase):\n    def test_it(self): os._exit(0)")
    unittest = ["python", "-m", "unittest"]
    expected = {
        "mixed": ({"command": [*unittest, "cases"]}, "fail", (1, 1, 1)),
        "skipped": ({"command": [*unittest, "cases.Skipped"]}, "skipped", (0, 0, 1)),
        "swallowed": ({"command": ["sh", "-c", "python -m unittest cases.Bad; true"]}, "fail", (0, 1, 0)),
        "nested": ({"command": [*unittest, "nested"]}, "pass", (1, 0, 0)),
        "dies": ({"command": [*unittest, "dies"]}, "fail", None),
        "ignores": ({"code": f"{CASES}unittest.main(exit=False)"}, "fail", (1, 1, 1)),
        "lenient": ({"code": CASES + LENIENT}, "pass", (1, 0, 1)),
        "no_fixture": ({"code": NO_FIXTURE}, "fail", (0, 1, 0)),
        "odd_name": ({"code": ODD_NAME}, "fail", (0, 1, 0)),
        "has_none": ({"code": "import unittest\nunittest.main()"}, "fail", (0, 0, 0)),
        "only_defines": ({"code": "def test_bug(): assert False"}, "error", None),
        "forgets_main": ({"command": ["python", "cases.py"]}, "error", None),
        "calls": ({"code": "def test_it(): print('Ran 0 tests in 0 s')\ntest_it()"}, "pass", None),
    }
    scenarios = {name: section | {"matrix": {"python": [python]}} for name, (section, *_) in expected.items()}
    cells = run_matrix(cli, scenarios, defaults={"files": ["*.py"]}).by("scenario", None)
    assert {name: counts(cell) for name, cell in cells.items()} == {name: row[1:] for name, row in expected.items()}
    assert (cells["mixed"]["error"]["type"], cells["mixed"]["error"]["test"]) == ("KeyError", "cases.Bad::test_bad")
    named = [cells[name]["error"]["test"] for name in ("no_fixture", "odd_name")]
    assert named == ["__main__.Case::setUpClass", "__main__.A::test_case"]


@pytest.mark.parametrize(("python", "as_of"), [("3.6", "2019-01-01"), ("3.11", "today")])
def test_pytests_results_are_those_of_its_junit_file(cli, python, as_of):
    cli.add_public_index()
    cli.write("tests/test_cases.py", CASES.replace("with self.subTest(n): ", "") + "def test_plain(): assert 1 == 2")
    cli.write("tests/test_broken.py", "import absent")
    cli.write(
        "tests/test_nested.py",
        "import pytest\n@pytest.mark.parametrize('n', ['a::b'])\n"
        "def test_it(n): assert pytest.main(['tests/test_cases.py']) == 1",
    )
    command = ["pytest", "--continue-on-collection-errors"]
    scenarios = {
        "watched": command,
        "junit": [*command, "--junitxml=$COMPATGRID_JUNIT"],
        "lists": ["pytest", "--collect-only", "tests/test_cases.py"],
    }
    sections = {name: {"command": words, "matrix": {"python": [python]}} for name, words in scenarios.items()}
    known = {"old": {"error": "Exit", "match": "exit code 1"}}
    result = run_matrix(cli, sections, defaults={"with": ["pytest"], "files": ["tests"], "as_of": as_of}, known=known)
    watched, junit, lists = result.cells
    assert [counts(cell) for cell in result.cells] == [("known", (2, 3, 1)), ("fail", (2, 3, 1)), ("pass", None)]
    assert watched["test_results"] == junit["test_results"] is not None
    assert [(f["test"], f["type"]) for f in watched["failures"]] == [(f["test"], f["type"]) for f in junit["failures"]]
    assert lists["failures"] == []


def test_a_huge_junit_file_is_read_whole(cli):
    case = '<testcase name="t{n}"><system-out>{"x" * 10**6}</system-out></testcase>'
    code = f"import sys\nopen(sys.argv[1], 'w').write('<s>' + ''.join(f{case!r} for n in range(40)) + '</s>')"
    assert counts(run_matrix(cli, {"one": {"command": ["python", "-c", code, "$COMPATGRID_JUNIT"]}}).cell) == (
        "pass",
        (40, 0, 0),
    )


def test_a_command_that_replaces_a_package_has_not_tested_the_cell(cli, index, backend):
    cli.add_public_index()
    for filename in (index.add("lib", "1.0"), index.add("lib", "2.0"), index.add("other", "1.0")):
        (cli.folder / filename).write_bytes(index.files[filename])
    scenarios = {name: {"command": ["pip", "install", "--no-index", "-f", ".", name]} for name in ("lib==2.0", "other")}
    scenarios = {name.partition("=")[0]: section for name, section in scenarios.items()}
    defaults = {"with": ["pip", "lib==1.0"], "files": ["*.whl"], "as_of": "2024-06-01"}
    replaces, adds = run_matrix(cli, scenarios, defaults=defaults).cells
    assert (replaces["status"], "installed lib 2.0 in place of 1.0" in replaces["reason"]) == ("error", True)
    assert (adds["status"], "installed other 1.0" in adds["notes"][0]) == ("pass", True)


DOCTESTS = """
import doctest
def good():
    '''
    >>> 1 + 1
    2
    '''
def bad():
    '''
    >>> {}
    3
    '''
doctest.testmod()
"""


@pytest.mark.parametrize("python", ["3.6", "3.11"])
def test_a_doctest_that_fails_is_a_failed_test_though_the_script_exits_with_0(cli, python):
    examples = {"wrong": "1 + 1", "raises": "1 / 0", "right": "1 + 2"}
    scenarios = {
        name: {"code": DOCTESTS.format(text), "matrix": {"python": [python]}} for name, text in examples.items()
    }
    cells = run_matrix(cli, scenarios).by("scenario", None)
    assert cells["right"]["tests"] == {"passed": 2, "failed": 0, "skipped": 0}
    assert cells["wrong"]["status"] == "fail"
    assert cells["wrong"]["error"]["message"] == r"1 + 1 gave '2\n', not '3\n'"
    assert cells["raises"]["error"]["test"] == "__main__::bad"
    assert cells["raises"]["error"]["type"] == "ZeroDivisionError"
