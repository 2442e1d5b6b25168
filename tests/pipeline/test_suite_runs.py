"""A test suite as a scenario. One run of real pytest, over many small suites, serves every test here."""

import pytest

from tests.support.cli import Cli
from tests.support.index import LocalIndex
from tests.support.scripts import run_matrix

pytestmark = pytest.mark.xdist_group("suite_runs")

FILES = {
    "mine/__init__.py": "WHERE = 'checkout'",
    "elsewhere/table.txt": "",
    "tests/good.py": "import mine\ndef test_where(): assert mine.WHERE == 'installed'",
    "tests/old.py": "def test_old(): raise KeyError('the old bug')",
    "tests/new.py": "def test_new(): assert 1 == 2",
    "tests/broken.py": "import absent",
    "tests/skipped.py": "import pytest\ndef test_gpu(): pytest.skip('no GPU')",
    "tests/empty.py": "",
    "tests/dies.py": "import os\ndef test_it(): os._exit(0)",
    "tests/stops.py": "import pytest\ndef test_it(): pytest.exit('no more')",
    "tests/declines.py": "import unittest\ndef test_last(): raise unittest.SkipTest('not here')",
    "tests/leaks.py": "import os\ndef test_it(): raise KeyError(os.environ['TOKEN'])",
    "tests/linked.py": "def test_data(): open('tests/data/table.txt').close()",
}


def suite(*names):
    files = [f"tests/{name}.py" for name in names]
    return {"command": ["python", "-m", "pytest", "--junitxml=$COMPATGRID_JUNIT", *files]}


# Each scenario, with the status that it must get.
SCENARIOS = {
    "good": (suite("good"), "pass"),
    "linked": (suite("linked"), "pass"),
    "old": (suite("good", "old"), "known"),
    "no_junit": ({"command": ["pytest", "tests/old.py"]}, "known"),
    "skipped": (suite("skipped"), "skipped"),
    "both": (suite("old", "new", "declines"), "fail"),
    "stops": (suite("old", "stops"), "fail"),
    "dies": (suite("dies"), "fail"),
    "leaks": (suite("leaks"), "fail"),
    "broken": (suite("broken"), "fail"),
    "empty": (suite("empty"), "fail"),
    "swallowed": ({"command": ["sh", "-c", "pytest --junitxml=$COMPATGRID_JUNIT tests/empty.py || true"]}, "fail"),
    "other_python": ({"command": ["python3.11", "-c", ""], "matrix": {"python": ["3.6"]}, "with": []}, "error"),
    "hosts_tool": ({"command": ["sh", "-c", "pip --version || pip3 --version"]}, "error"),
    "no_program": ({"command": ["tox"]}, "error"),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory, shared_cache):
    index = LocalIndex()
    index.add("mine", "1.0", code="WHERE = 'installed'")
    cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url)
    cli.add_public_index()
    cli.env |= {"TOKEN": "hunter2&<x>", "STAGE": "case"}
    for name, text in FILES.items():
        cli.write(name, text)
    (cli.folder / "tests/data").symlink_to("../elsewhere")
    (cli.folder / "tests/loop").symlink_to("..")

    scenarios = {name: section for name, (section, _) in SCENARIOS.items()}
    defaults = {"with": ["pytest", "mine"], "files": ["."], "as_of": "2024-01-01", "pass_env": ["TOKEN", "STAGE"]}
    known = {"old": {"error": "KeyError", "match": "the old bug"}}
    yield run_matrix(cli, scenarios, defaults=defaults, known=known)
    index.close()


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_suite_gets_its_status(result, name):
    _, status = SCENARIOS[name]
    assert result.by("scenario")[name] == status


def test_each_failed_test_is_listed(result):
    failed = [(failure["test"], failure["type"]) for failure in result.by("scenario", "failures")["both"]]
    assert failed == [("tests.old::test_old", "KeyError"), ("tests.new::test_new", "AssertionError")]


def test_the_error_is_the_failure_that_no_known_entry_describes(result):
    assert result.by("scenario", "error")["both"]["type"] == "AssertionError"


@pytest.mark.parametrize(("name", "kind"), [("broken", "ModuleNotFoundError"), ("no_junit", "KeyError")])
def test_the_errors_type_is_found_with_no_test_collected_or_no_junit_file(result, name, kind):
    assert result.by("scenario", "error")[name]["type"] == kind


def test_a_secret_in_a_failed_test_is_masked(result):
    assert "hunter2" not in result.out
