"""A checkout among a cell's files arrives whole. Its tests run, and they test the installed release."""

import pytest

from tests.support.scripts import run_matrix

DOCTEST = 'def answer():\n    """\n    >>> answer()\n    42\n    """\n    return {}\n'
TEST = """
    import unittest
    from .helpers import WANTED
    from ..core import WHERE

    class Case(unittest.TestCase):
        def test_where(self):
            assert WHERE == WANTED
"""
RELEASED_TEST = "raise AssertionError('the tests of the release were run')"


@pytest.fixture
def run(cli, index):
    """Gives each command's cell. The release has other code than the checkout, and older tests."""
    cli.add_public_index()
    released = {
        "lib/core.py": "WHERE = 'release'\n" + DOCTEST.format(41),
        "lib/tests/__init__.py": "",
        "lib/tests/test_a.py": RELEASED_TEST,
    }
    index.add("lib", "1.0", files=released)

    def run_commands(commands, top="lib", files=None, named=None, **defaults):
        checkout = {
            "__init__.py": "__version__ = 'checkout'",
            "core.py": "WHERE = 'checkout'\n" + DOCTEST.format(42),
            "tests/__init__.py": "",
            "tests/helpers.py": "WANTED = 'release'",
            "tests/test_a.py": TEST,
        }
        for name, text in (checkout | (files or {})).items():
            cli.write(f"{top}/{name}", text)
        scenarios = {name: {"command": command} for name, command in commands.items()}
        defaults = {"with": ["lib==1.0", "pytest"], "files": named or [top], "as_of": "2025-06-01"} | defaults
        return run_matrix(cli, scenarios, defaults=defaults).by("scenario", None)

    return run_commands


def outcomes(cells):
    return {name: (cell["status"], (cell["error"] or {}).get("type")) for name, cell in cells.items()}


@pytest.mark.parametrize("top", ["lib", "python/src/lib"])
def test_the_checkouts_tests_run_against_the_release(run, top):
    root = top.removesuffix("lib") or "."
    commands = {
        "pytest": f"python -m pytest {top}",
        "importlib": f"pytest --import-mode=importlib {top}",
        "pyargs": "pytest --pyargs lib.tests",
        "discover": f"python -m unittest discover -s {root}",
        "by_name": "python -m unittest lib.tests.test_a",
    }
    cells = run(commands, top)
    for name, cell in cells.items():
        assert cell["tests"] == {"passed": 1, "failed": 0, "skipped": 0}, (name, cell["log"])


@pytest.mark.parametrize("release", ["5.4.3", "7.0.1", "8.4.0"])
def test_the_doctests_are_those_of_the_release(run, release):
    """This leans on how pytest imports a file, so it is tried on several releases."""
    command = "pytest --assert=plain --doctest-modules lib"
    cell = run({"s": command}, **{"with": ["lib==1.0", f"pytest=={release}"]})["s"]
    assert cell["tests"] == {"passed": 1, "failed": 1, "skipped": 0}, cell["log"]
    assert cell["error"]["test"] == "lib.core::lib.core.answer"


def test_a_test_runner_says_which_files_are_tests(run):
    spec = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): raise KeyError"
    commands = {
        "pytest": "pytest -o python_files=*_spec.py lib",
        "unittest": "python -m unittest discover -p *_spec.py",
    }
    cells = run(commands, files={"core_spec.py": spec})
    assert outcomes(cells) == dict.fromkeys(commands, ("fail", "KeyError"))


def test_a_module_that_the_release_lacks_stays_missing(run):
    cells = run({"s": "pytest lib"}, files={"new.py": "", "tests/test_new.py": "import lib.new"})
    assert outcomes(cells) == {"s": ("fail", "ModuleNotFoundError")}


def test_code_that_a_runner_drags_in_from_the_checkout_voids_the_result(run):
    files = {"new/__init__.py": "", "new/code.py": "A = 1", "new/test_b.py": "from . import code\ndef test_b(): pass"}
    files["core.py"] = "def test_inline(): pass"
    cells = run({"beside": "pytest lib/new", "inline": "pytest lib/core.py"}, files=files)
    assert {name: cell["reason"].partition(",")[0] for name, cell in cells.items()} == {
        "beside": "lib.new.code was imported from lib/new/code.py",
        "inline": "lib.core was imported from lib/core.py",
    }


def test_so_does_code_that_is_imported_under_another_name(run):
    cell = run({"s": ["python", "-c", "import src.lib.core"]}, "src/lib")["s"]
    assert cell["reason"].startswith("lib was imported from src/lib/__init__.py")


def test_a_tests_own_stub_is_not_replaced_by_the_release(run, cli):
    cli.write("tests/stubs/lib.py", "STUB = True")
    code = "import sys; sys.path.insert(0, 'tests/stubs'); import lib; assert lib.STUB; del sys.modules['lib']"
    cells = run({"s": ["python", "-c", code]}, named=["lib", "tests"])
    assert outcomes(cells) == {"s": ("pass", None)}


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_the_doctests_of_a_single_module_are_the_releases_too(cli, index, mode):
    cli.add_public_index()
    index.add("lib", "1.0", files={"solo.py": DOCTEST.format(41)})
    cli.write("solo.py", DOCTEST.format(42))
    command = f"python -m pytest --doctest-modules --import-mode={mode} solo.py"
    cell = run_matrix(cli, {"s": {"command": command, "files": ["solo.py"], "with": ["lib==1.0", "pytest"]}}).cell
    assert cell["error"]["test"] == "solo::solo.answer"


def test_a_package_with_no_init_file_gains_no_module_from_the_checkout(cli, index):
    index.add("lib", "1.0", files={"plain/old.py": ""})
    cli.write("plain/old.py", "")
    cli.write("plain/new.py", "NEW = True")
    section = {"command": ["python", "-c", "import plain.new"], "files": ["plain"], "with": ["lib"]}
    assert run_matrix(cli, {"s": section}).cell["reason"].startswith("plain.new was imported from plain/new.py")


def test_coverage_measures_the_release(run):
    command = "pytest --cov=lib --cov-fail-under=40 lib"
    cells = run({"s": command}, **{"with": ["lib==1.0", "pytest-cov"]})
    assert "site-packages/lib/core.py" in cells["s"]["log"]
    assert outcomes(cells) == {"s": ("pass", None)}


def test_the_files_are_the_checkouts_and_every_process_imports_the_release(run, backend):
    script = "grep -q checkout lib/core.py && python lib/core.py"
    child = "env -i $(command -v python) -c 'import lib; assert lib.__version__ == \"1.0\"'"
    cells = run({"s": ["sh", "-c", f"{script} && {child}"]})
    assert outcomes(cells) == {"s": ("pass", None)}


def test_a_namespace_is_shared_but_its_installed_packages_are_the_releases(cli, index):
    index.add("lib", "1.0", files={"space/inner/__init__.py": "WHERE = 'release'"})
    cli.write("space/inner/__init__.py", "WHERE = 'checkout'")
    cli.write("space/other.py", "")
    code = "import space.inner, space.other; assert space.inner.WHERE == 'release'"
    section = {"command": ["python", "-c", code], "files": ["space"], "with": ["lib"]}
    assert run_matrix(cli, {"s": section}).cell["status"] == "pass"
