import marshal
import shutil
import subprocess
import sys

import pytest

from compatgrid.store.store import INCELL

WATCHING_MODULES = (
    "process_report.py",
    "suite_report.py",
    "assertions.py",
    "import_watch.py",
    "gpu_watch.py",
    "checkout_guard.py",
)


@pytest.fixture
def run_watched(tmp_path):
    """Runs code in `tmp_path` with this Python, watched as in a cell. Gives the folder of its reports."""
    for name in WATCHING_MODULES:
        shutil.copyfile(INCELL / name, tmp_path / f"_compatgrid_{name}")
    reports = tmp_path / "reports"
    reports.mkdir()

    def run(code, only_tests=(), **variables):
        if only_tests:
            (reports / "only-tests").write_bytes(marshal.dumps(only_tests))
        env = {"COMPATGRID_REPORTS": str(reports), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        subprocess.run([sys.executable, "-c", f"import _compatgrid_process_report\n{code}"], cwd=tmp_path, env=env)
        return str(reports)

    return run
