"""`run --coverage`, with the real coverage.py, on a project that each cell installs as a wheel."""

from types import SimpleNamespace

import pytest
from coverage import CoverageData

from compatgrid.base.digests import file_digest
from compatgrid.base.errors import UsageError
from compatgrid.commands.run.coverage_file import CoverageFile
from compatgrid.pipeline.coverage_meter import MeasuredFile
from tests.support.index import source_tree
from tests.support.scripts import run_matrix, run_script

MODULE = "src/mine/__init__.py"
LIBRARY = """
def choose(name):
    if name == "a":
        return 1
    if name == "b":
        return 2
    if name == "child":
        return 3
    if name == "fork":
        return 4
    return 5
"""
TESTS = """
import multiprocessing, os, subprocess, sys, unittest
import mine

class Test(unittest.TestCase):
    def test_all(self):
        mine.choose(os.environ["N"])
        subprocess.run([sys.executable, "-c", "import mine; mine.choose('child')"], cwd="/", env={}, check=True)
        child = multiprocessing.get_context("fork").Process(target=mine.choose, args=["fork"])
        child.start()
        child.join()
        self.assertNotIn("coverage", sys.modules if os.environ["N"] == "a" else ())
"""
SUITE = {"command": "python -m unittest discover tests", "files": ["."], "matrix": {"mine": ["."], "env.N": ["a", "b"]}}
ALL_BUT_THE_LAST = list(range(1, 10))


@pytest.fixture
def project(cli):
    cli.add_public_index()
    for name, text in source_tree("mine", "1.0", build=f"CODE = open({MODULE!r}).read()").items():
        cli.write(name, text)
    cli.write(MODULE, LIBRARY)
    cli.write("tests/test_mine.py", TESTS)
    return cli


def lines_in(folder):
    data = CoverageData(str(folder / ".coverage"))
    data.read()
    return {name.removeprefix(f"{folder}/"): sorted(data.lines(name)) for name in data.measured_files()}


def test_the_cells_and_their_processes_are_combined_under_the_checkouts_paths(project, backend):
    project.write(".coveragerc", "[run]\nbranch = true\nomit = tests/*\n")
    plain = run_matrix(project, {"s": SUITE}, "--where", "env.N=a").cell
    measured = project("run", "--coverage", "--json")
    assert [(cell["status"], cell["cached"]) for cell in measured.cells] == [("pass", False)] * 2
    assert measured.cells[0]["installed"] == plain["installed"] == {"mine": "1.0"}
    assert lines_in(project.folder) == {MODULE: ALL_BUT_THE_LAST}
    assert "Wrote .coverage, with 1 file from 2 cells" in measured.err

    # The file that it wrote is no change to the project, and holds only the cells of the last run.
    again = project("run", "--coverage", "--where", "env.N=a", "--json")
    assert again.cell["cached"] is True
    assert lines_in(project.folder) == {MODULE: [1, 2, 3, 4, 6, 7, 8, 9]}


def test_a_result_is_what_it_would_be_without_coverage(cli):
    cli.add_public_index()
    cli.write(
        "test_trace.py",
        """
        import sys, unittest
        class Test(unittest.TestCase):
            def test(self):
                assert sys.gettrace() is None
        """,
    )
    scenarios = {
        "minds_a_tracer": {"command": "python -m unittest", "files": ["test_trace.py"]},
        "lacks_an_import": "import xml; xml.dom",
    }
    result = run_matrix(cli, scenarios, "--coverage")
    assert result.by("scenario") == {"minds_a_tracer": "pass", "lacks_an_import": "fail"}
    assert "passed only without measuring" in result.err
    assert lines_in(cli.folder) == {"test_trace.py": [1, 2, 3, 4], "scenarios/lacks_an_import.py": [1]}


@pytest.mark.slow
def test_pytest_cov_keeps_its_say_and_does_not_hide_the_installed_project(project):
    command = "pytest --cov=tests --cov-context=test --cov-fail-under=50"
    section = SUITE | {"command": command, "with": ["pytest-cov"], "matrix": {"mine": ["."], "env.N": ["b"]}}
    cell = run_matrix(project, {"s": section}, "--coverage").cell
    assert (cell["status"], "Required test coverage of 50% reached" in cell["log"]) == ("pass", True)
    assert lines_in(project.folder)[MODULE] == [1, 2, 4, 5, 6, 7, 8, 9]


def test_a_cell_runs_plainly_if_coverage_cannot_be_had(cli):
    result = run_script(cli, "pass", "--coverage")
    assert result.cell["status"] == "pass"
    assert "cannot be measured" in result.err and "which gave no data" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--cluster=local"], pytest.param(["--backend=docker", "--bake"], marks=pytest.mark.docker)], ids=" ".join
)
def test_the_oldest_and_a_new_python_are_combined_wherever_they_run(project, flags):
    project.write(".coveragerc", "[run]\nbranch = true\nsource = mine\n")
    matrix = SUITE["matrix"] | {"python": ["3.6", "3.14"]}
    exclude = [{"python": "3.6", "env.N": "b"}, {"python": "3.14", "env.N": "a"}]
    result = run_matrix(project, {"s": SUITE | {"matrix": matrix, "exclude": exclude}}, "--coverage", *flags)
    assert result.by("python") == {"3.6": "pass", "3.14": "pass"}
    assert lines_in(project.folder) == {MODULE: ALL_BUT_THE_LAST}


FILES = {
    "src/lib/__init__.py": "",
    "src/lib/used.py": "a = 1\n",
    "src/lib/unused.py": "b = 1\n",
    "build/old/lib/used.py": "a = 1\n",
    "tests/__init__.py": "",
    "tests/test_a.py": "c = 1\n",
}


def combine(folder, settings, edited=None):
    """Writes .coverage from one cell that ran two installed files and a test. Returns what it says."""
    for name, text in (FILES | {"pyproject.toml": f"[tool.coverage.run]\n{settings}"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    files = []
    for name in ("src/lib/__init__.py", "src/lib/used.py", "tests/test_a.py"):
        place = {"name": name.removeprefix("src/"), "is_installed": name.startswith("src/")}
        files.append(MeasuredFile(**place, digest=file_digest(folder / name), executed=((1,),)))
    if edited:
        (folder / edited).write_text("other = 1\n")
    record = SimpleNamespace(id="cell", executed=True)
    meter = SimpleNamespace(files={"cell": files}, failed=())
    return CoverageFile(folder).write([], [record], meter)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ("", "src/lib/__init__.py src/lib/used.py tests/test_a.py"),
        ("source = ['lib']", "src/lib/__init__.py src/lib/unused.py src/lib/used.py"),
        ("source_pkgs = ['lib.used']", "src/lib/used.py"),
        ("source = ['src']\nomit = ['*/__init__.py']", "src/lib/unused.py src/lib/used.py"),
        ("source = ['tests']", "tests/__init__.py tests/test_a.py"),
        ("include = ['*/site-packages/lib/used.py', 'tests/*']", "src/lib/used.py tests/test_a.py"),
    ],
)
def test_the_projects_settings_choose_the_files(tmp_path, settings, names):
    combine(tmp_path, settings)
    assert sorted(lines_in(tmp_path)) == names.split()


def test_relative_files_and_another_data_file_are_respected(tmp_path):
    said = combine(tmp_path, "relative_files = true\ndata_file = 'elsewhere'")
    data = CoverageData(str(tmp_path / ".coverage"))
    data.read()
    assert "src/lib/used.py" in data.measured_files()
    assert said.endswith("coverage report --data-file=.coverage")


def test_lines_are_never_given_to_a_file_with_other_content(tmp_path):
    said = combine(tmp_path, "source = ['tests']", edited="tests/test_a.py")
    assert "It lacks tests/test_a.py, which the checkout has with other content" in said
    assert "tests/test_a.py" not in lines_in(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [(".coverage", "[run]", "will not be overwritten"), (".coveragerc", "[run]\nbranch = maybe", "cannot be read")],
)
def test_trouble_is_found_before_any_cell_runs(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=problem):
        CoverageFile(tmp_path)
