"""A cell replaces `os._exit` and adds hooks to `_pytest.main`. These fail if Python or pytest stops allowing that."""

import shutil
import subprocess
import sys

import pytest

from compatgrid.incell.evidence import read_reports
from compatgrid.store.store import INCELL

SUITE = """
import pytest
def test_passes(): pass
def test_fails(): assert False
def test_skips(): pytest.skip()
"""


@pytest.fixture
def run_watched(tmp_path):
    """Runs code in this Python as a cell would, and gives the reports of one kind."""
    for name in ("process_report.py", "suite_report.py", "import_watch.py"):
        shutil.copyfile(INCELL / name, tmp_path / f"_compatgrid_{name}")
    reports = tmp_path / "reports"
    reports.mkdir()

    def run(code, kind, **variables):
        env = {"COMPATGRID_REPORTS": str(reports), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        subprocess.run([sys.executable, "-c", f"import _compatgrid_process_report\n{code}"], cwd=tmp_path, env=env)
        return [report for _, report in read_reports(str(reports), kind)]

    return run


def test_a_process_that_ends_by_os_exit_leaves_its_report(run_watched):
    (report,) = run_watched("import json, os; os._exit(0)", "process-")
    assert "json" in report["modules"]


def test_pytest_calls_the_hooks_that_are_added_to_its_main_module(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    (cases,) = run_watched("import pytest; pytest.main(['test_it.py'])", "suite-")
    assert [case[:2] for case in cases] == [
        ["test_it::test_passes", "passed"],
        ["test_it::test_fails", "failed"],
        ["test_it::test_skips", "skipped"],
    ]


def test_pytest_calls_the_hook_that_picks_one_test(run_watched, tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    code = "import pytest; pytest.main(['test_it.py'])"
    (cases,) = run_watched(code, "suite-", COMPATGRID_ONLY_TEST="test_it::test_fails")
    assert [case[:2] for case in cases] == [["test_it::test_fails", "failed"]]
