"""Each private name of Python or pytest that code in cells leans on has a test here, which fails if it changes.

| Name | Used by |
|---|---|
| `os._exit`, which is replaced | process_report.py |
| `Popen._execute_child` and `shutil._access_check`, which are wrapped | process_report.py |
| `sys._is_gil_enabled` | process_report.py |
| `_pytest.main`, which gains hooks, and a report's `reprcrash` | suite_report.py |
| `_pytest.assertion.rewrite._rewrite_test`, which test_assertions.py tests | assertions.py |
| `TextTestRunner._makeResult`, and the class `_SubTest` | suite_report.py |
| `TestLoader._match_path` | checkout_guard.py |
| `_pytest.python.Module.collect`, and `_pytest.pathlib.import_path` | checkout_guard.py |
| The finder for folders, which is the last of `sys.path_hooks` | checkout_guard.py, replaced.py |
| `importlib._bootstrap_external.MAGIC_NUMBER`, and the header of a .pyc | compiler.py |

pytest before 6 imports through `py._path.local`. Those releases no longer change, and test_checkout.py runs one.
"""

import importlib.machinery
import importlib.util
import os
import py_compile
import sys
from pathlib import Path

import pytest

from compatgrid.incell import compiler
from compatgrid.incell.evidence import read_reports
from tests.support.scripts import run_matrix

PYTEST_SUITE = """
import pytest
def test_passes(): pass
def test_fails(): raise KeyError("k")
def test_skips(): pytest.skip()
"""
UNITTEST_SUITE = """
import unittest
class Case(unittest.TestCase):
    def test_passes(self): pass
    def test_parts(self):
        with self.subTest(n=1):
            raise KeyError
    def test_skips_a_part(self):
        with self.subTest(n=1):
            self.skipTest("")
"""
RUN_PYTEST = "import pytest; pytest.main(['test_it.py'])"
RUN_UNITTEST = "import unittest; unittest.main('test_it')"


def only_report(folder, kind):
    ((_, report),) = read_reports(folder, kind)
    return report


def results(folder):
    return {test: result for test, result, *_ in only_report(folder, "suite-")}


def test_a_process_that_ends_by_os_exit_leaves_its_report(run_watched):
    report = only_report(run_watched("import json, os; os._exit(0)"), "process-")
    assert "json" in report["modules"]


def test_a_process_reports_the_programs_that_it_started_or_looked_up(run_watched):
    code = "import shutil, subprocess; shutil.which('absent'); subprocess.run(['/bin/true', 'word'])"
    assert only_report(run_watched(code), "process-")["sought"] == [("absent", "", False), ("true", "", False)]


def test_a_free_threaded_python_says_that_its_gil_is_on(cli):
    section = {"command": ["python", "-Xgil=1", "-c", "pass"], "matrix": {"python": ["3.14t"]}}
    assert any("The GIL was on" in note for note in run_matrix(cli, {"s": section}).cell["notes"])


def test_pytest_calls_the_hooks_that_are_added_to_its_main_module(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(PYTEST_SUITE)
    assert results(run_watched(RUN_PYTEST)) == {
        "test_it::test_passes": "passed",
        "test_it::test_fails": "failed",
        "test_it::test_skips": "skipped",
    }


def test_pytest_calls_the_hook_that_picks_one_test(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(PYTEST_SUITE)
    reports = run_watched(RUN_PYTEST, only_tests=["test_it::test_fails"])
    assert results(reports) == {"test_it::test_fails": "failed"}


def test_pytests_report_has_the_message_apart_from_the_traceback(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(PYTEST_SUITE)
    cases = only_report(run_watched(RUN_PYTEST), "suite-")
    assert [message for _, result, _, message, _ in cases if result == "failed"] == ["KeyError: 'k'"]


def test_unittests_results_are_seen_and_a_subtest_counts_for_its_test(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(UNITTEST_SUITE)
    assert results(run_watched(RUN_UNITTEST)) == {
        "test_it.Case::test_passes": "passed",
        "test_it.Case::test_parts": "failed",
        "test_it.Case::test_skips_a_part": "skipped",
    }


@pytest.fixture
def run_guarded(run_watched, tmp_path):
    """Runs code beside a checkout of `lib`, whose release lacks its tests. Gives the results of the suite."""
    doctest = '"""\n>>> 1\n{}\n"""\n'
    files = {
        "site/lib/__init__.py": "",
        "site/lib/core.py": doctest.format(1),
        "work/lib/__init__.py": "",
        "work/lib/core.py": doctest.format("'only the checkout has this'"),
        "work/lib/core_spec.py": "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): pass",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    work = str(tmp_path / "work")
    copies = [("lib", str(tmp_path / "site/lib"), f"{work}/lib")]
    install = f"import _compatgrid_checkout_guard as guard, os; guard.install({work!r}, ['lib'], {copies!r}, [])"

    def run(code):
        search_path = f"{tmp_path}{os.pathsep}{tmp_path / 'site'}"
        return results(run_watched(f"{install}; os.chdir({work!r})\n{code}", PYTHONPATH=search_path))

    return run


def test_the_guard_learns_which_files_unittest_takes_for_tests(run_guarded):
    code = "import unittest; unittest.main(None, argv=['', 'discover', '-p', '*_spec.py'])"
    assert run_guarded(code) == {"lib.core_spec.Case::test_it": "passed"}


def test_the_guard_learns_which_files_pytest_takes_for_tests(run_guarded):
    code = "import pytest; pytest.main(['-o', 'python_files=*_spec.py', 'lib'])"
    assert run_guarded(code) == {"lib.core_spec.Case::test_it": "passed"}


def test_pytest_accepts_the_releases_module_for_a_file_of_the_checkout(run_guarded):
    code = "import pytest; pytest.main(['--assert=plain', '--doctest-modules', 'lib/core.py'])"
    assert run_guarded(code) == {"lib.core::lib.core": "passed"}


def test_the_last_path_hook_is_the_one_for_folders(tmp_path):
    assert isinstance(sys.path_hooks[-1](str(tmp_path)), importlib.machinery.FileFinder)


def test_our_bytecode_has_the_name_and_the_header_of_pythons_own(tmp_path):
    source = tmp_path / "module.py"
    source.write_text("A = 1")
    stamp = source.stat()
    compiler.fill(str(tmp_path), [("module.py", str(source), stamp.st_size, stamp.st_mtime_ns)])
    ours = Path(importlib.util.cache_from_source(source)).read_bytes()
    py_compile.compile(source, tmp_path / "own.pyc", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    assert ours[:16] == (tmp_path / "own.pyc").read_bytes()[:16]
