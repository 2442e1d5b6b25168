"""A partial run's choice of tests, with real pytest and unittest."""

from compatgrid.incell.evidence import read_reports

FILES = {
    "tests/__init__.py": "",
    "tests/test_a.py": """
import pytest
@pytest.mark.parametrize("n", ["x::y.z", "other"])
def test_values(n): pass
def test_left_out(): pass
class TestMended:
    def test_inner(self): pass
""",
    "tests/test_ab.py": "open('imported', 'w')\ndef test_unwanted(): pass",
    "tests/test_mended.py": "def test_one(): pass\ndef test_two(): pass",
    "tests/test_broken.py": "import absent",
}
CASES = """
import unittest
class First(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): pass
class Second(unittest.TestCase):
    def test_c(self): pass
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def runs(reports):
    return [{test: result for test, result, *_ in cases} for _, cases in read_reports(reports, "suite-")]


def test_pytest_runs_the_wanted_tests_classes_and_modules_and_imports_no_other_file(run_watched, tmp_path):
    write(tmp_path, FILES)
    wanted = ["tests.test_a::test_values[x::y.z]", "tests.test_a::TestMended", "tests.test_mended", "tests.test_broken"]
    assert runs(run_watched("import pytest; pytest.main(['tests'])", only_tests=wanted)) == [
        {
            "tests.test_a::test_values[x::y.z]": "passed",
            "tests.test_a.TestMended::test_inner": "passed",
            "tests.test_mended::test_one": "passed",
            "tests.test_mended::test_two": "passed",
            "tests.test_broken": "failed",
        }
    ]
    assert not (tmp_path / "imported").exists()


def test_a_run_of_pytest_with_no_wanted_test_does_not_stop_the_next(run_watched, tmp_path):
    write(tmp_path, FILES)
    code = """import pytest
pytest.main(['--rootdir=.', 'tests/test_ab.py']) or pytest.main(['--rootdir=.', 'tests/test_mended.py'])"""
    wanted = "tests.test_mended::test_two"
    assert runs(run_watched(code, only_tests=[wanted])) == [{}, {wanted: "passed"}]


def test_a_renamed_test_is_run_with_the_rest_of_its_file(run_watched, tmp_path):
    write(tmp_path, FILES)
    (ran,) = runs(run_watched("import pytest; pytest.main(['tests'])", only_tests=["tests.test_mended::test_old"]))
    assert sorted(ran) == ["tests.test_mended::test_one", "tests.test_mended::test_two"]


def test_if_the_file_has_gone_everything_runs(run_watched, tmp_path):
    write(tmp_path, FILES)
    (ran,) = runs(run_watched("import pytest; pytest.main(['tests'])", only_tests=["tests.test_gone::test_it"]))
    assert len(ran) == 8


def test_unittest_runs_the_wanted_tests_and_classes_in_order(run_watched, tmp_path):
    write(tmp_path, {"test_it.py": CASES})
    wanted = ["test_it.Second", "test_it.First::test_b"]
    (ran,) = runs(run_watched("import unittest; unittest.main('test_it')", only_tests=wanted))
    assert list(ran) == ["test_it.First::test_b", "test_it.Second::test_c"]
