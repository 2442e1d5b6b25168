"""pytest's rewritten assertions are shared between cells, and change no result."""

import pytest

from harness.execute.assertions import FEWEST_BYTES
from tests.support.scripts import run_matrix

# It notes which files pytest parses, with a hook that leaves pytest as it is, and then spoils all that it can reach.
CONFTEST = """
import os, pathlib, sys
parsed = set()
sys.addaudithook(lambda event, details: event == "compile" and parsed.add(os.path.basename(str(details[1]))))
if os.environ["MODE"] == "patched":
    from _pytest.assertion import rewrite
    rewrite.AssertionRewriter.visit_Assert = lambda self, node: [node]

def pytest_terminal_summary():
    print("parsed:", *sorted(name for name in parsed if name.startswith("test_")))
    job = pathlib.Path(sys.prefix).parent / "job"
    for path in [*pathlib.Path().rglob("*.pyc"), *job.glob("rewritten/*/tests/*")]:
        if os.access(path, os.W_OK):
            path.write_bytes(path.read_bytes().replace(b"left", b"LEFT"))
"""
TESTS = f"""#{"#" * FEWEST_BYTES}
import inspect
def test_knows_its_file():
    assert "def test_knows_its_file" in inspect.getsource(test_knows_its_file)
    assert test_knows_its_file.__code__.co_filename == __file__
def test_explains():
    word = "left"
    assert word == "right"
"""


@pytest.mark.parametrize(
    ("backend", "release"), [("local", "6.2.5"), pytest.param("docker", "latest", marks=pytest.mark.docker)]
)
def test_later_cells_get_the_code_that_pytest_would_have_made(cli, backend, release):
    cli.add_public_index()
    cli.write("tests/conftest.py", CONFTEST)
    cli.write("tests/test_long.py", TESTS)
    cli.write("tests/test_warns.py", "def test_tuple():\n    assert (False, 'always true')\n")

    def run(*modes):
        matrix = {"pytest": [release], "env.MODE": list(modes)}
        section = {"command": ["pytest", "tests", f"--basetemp={backend}"], "files": ["tests"], "matrix": matrix}
        result = run_matrix(cli, {"suite": section}, "-j", "1", "--backend", backend)
        assert all(cell["tests"] == {"passed": 2, "failed": 1, "skipped": 0} for cell in result.cells)
        return result.by("env.MODE", "log")

    run("first")
    logs = run("second", "third", "patched")
    for mode in ("second", "third"):
        assert "parsed: test_warns.py\n" in logs[mode]
        assert "assert 'left' == 'right'" in logs[mode]
        assert "assertion is always true" in logs[mode]
    assert "parsed: test_long.py test_warns.py\n" in logs["patched"]
    assert "assert 'left' == 'right'" not in logs["patched"]

    cli.write("tests/test_long.py", TESTS.replace("left", "edit"))
    assert "assert 'edit' == 'right'" in run("second")["second"]


def test_a_package_that_changes_how_python_compiles_leaves_no_trace_in_other_cells(cli, index):
    cli.add_public_index()
    codec = "import codecs; utf8 = codecs.lookup('utf-8'); codecs.register({'odd': utf8}.get)\n"
    index.add("odd-codec", "1.0", files={"odd.pth": codec})
    cli.write("tests/test_odd.py", f"# coding: odd\n#{'#' * FEWEST_BYTES}\ndef test_it():\n    assert True\n")

    def statuses(**axes):
        section = {"command": ["pytest", "tests/test_odd.py"], "files": ["tests"], "with": ["pytest"], "matrix": axes}
        return {cell["status"] for cell in run_matrix(cli, {"suite": section}, "-j", "1").cells}

    assert statuses(**{"odd-codec": ["1.0"], "env.N": ["1", "2"]}) == {"pass"}
    assert statuses(**{"odd-codec": ["none"]}) == {"fail"}
