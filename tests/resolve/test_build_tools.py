"""Source is built with the tools that a user had, they are recorded and can be blamed, and no old build sticks."""

from types import SimpleNamespace

import pytest

from compatgrid.resolve.build_tools import UNRELEASED, read_build_system, tool_days
from compatgrid.resolve.request import Request
from tests.pipeline.test_own_code import git, write_project
from tests.support.index import BACKEND
from tests.support.scripts import run_matrix, run_script

NEEDS_OLD_TOOL = "import tool; assert tool.__version__ < '3', 'no such hook'"
DESCRIBE = "import subprocess; VERSION = subprocess.getoutput('git describe --tags --abbrev=0')"


@pytest.mark.parametrize(
    ("python", "released", "as_of", "build_as_of", "days"),
    [
        ("3.11", "2021-01-20", "2023-07-20", "as_of", ["2023-07-20"]),
        ("3.11", "2021-01-20", "2022-11-01", "as_of", ["2022-11-01"]),
        ("3.11", "2021-01-20", None, "as_of", [None]),
        ("3.11", "2021-01-20", "2022-01-01", "as_of", ["2022-01-01", "2022-12-31 noted"]),
        ("3.6", "2017-01-01", "2018-01-01", "as_of", ["2018-01-01", "2019-12-31 noted"]),
        ("3.9", "2023-01-20", "2022-01-01", "as_of", ["2022-01-01", "2023-01-20 noted"]),
        ("3.9", "2021-01-20", None, "release", ["2021-01-20 noted"]),
        ("3.9", UNRELEASED, "2022-01-01", "release", ["2022-01-01", "today noted"]),
    ],
)
def test_the_days_of_the_tools(python, released, as_of, build_as_of, days):
    request = Request(requirements=(), cutoff=as_of and f"{as_of}T23:59:59Z", build_as_of=build_as_of)
    found = tool_days("app", released, SimpleNamespace(minor=python), request)
    assert [f"{(day or 'today')[:10]} noted" if note else day and day[:10] for day, note in found] == days


def test_as_with_pip_a_project_that_lists_its_tools_gets_no_others(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.black]")
    assert "setuptools>=40.8.0" in read_build_system(tmp_path).requires
    (tmp_path / "pyproject.toml").write_text("[build-system]\nrequires = ['cython']")
    assert read_build_system(tmp_path).requires == ("cython",)


@pytest.fixture
def app(index):
    """It builds until tool 3.0 is out."""
    index.add("app", "1.0", sdist=True, released="2023-01-02", build_requires=["helper"], build=NEEDS_OLD_TOOL)
    index.add("helper", "1.0", released="2023-01-01", requires=["tool"])
    for version, day in (("1.0", "01"), ("2.0", "03"), ("3.0", "05"), ("4.0", "06")):
        index.add("tool", version, released=f"2023-01-{day}")


@pytest.mark.usefixtures("app")
def test_tools_follow_as_of_unless_a_setting_says_otherwise(cli):
    settings = {
        "before": {"as_of": "2023-01-04"},
        "after": {},
        "own_day": {"build_as_of": "release"},
        "capped": {"build_constraints": {"app": "tool<3"}},
    }
    cells = run_matrix(cli, settings, defaults={"with": ["app"]}).by("scenario", None)
    assert {name: (cell["status"], cell["build_tools"]["app"]["tool"]) for name, cell in cells.items()} == {
        "before": ("pass", "2.0"),
        "after": ("unavailable", "4.0"),
        "own_day": ("pass", "1.0"),
        "capped": ("pass", "2.0"),
    }
    noted = {name for name, cell in cells.items() if "build_as_of: release" in " ".join(cell["notes"])}
    assert noted == {"after", "own_day"}
    assert "app: helper==1.0 tool==2.0" in cli("show", cells["before"]["id"]).out


@pytest.mark.usefixtures("app")
def test_diff_and_bisect_name_the_tool(cli):
    for day in ("2023-01-02", "2023-01-07"):
        cell = run_script(cli, "import app", "--with", "app", "--as-of", day).cell
    assert "tool 1.0 → 4.0 (a build tool of app)" in cli("diff").out
    dates = ("--with", "app", "--axis", "python=3.11", "--over", "date", "--good", "2023-01-04", "--bad", "2023-01-07")
    for question in ([cell["id"]], ["repro.py", *dates]):
        found = cli("bisect", *question, "--confirm", "0", "--json").json
        assert [(c["package"], c["good"], c["bad"], c["builds"]) for c in found["culprits"]] == [
            ("tool", "2.0", "3.0", "app")
        ]
        assert found["pin_suffices"] is True


def test_a_tool_that_the_build_asks_for_later_is_an_input(cli, index):
    asking = BACKEND + "\ndef get_requires_for_build_wheel(): return ['tool']\n"
    build = "import tool; CODE = f'print({tool.__version__})'"
    index.add("app", "1.0", sdist=True, build=build, files={"tiny.py": asking})
    index.add("tool", "1.0")
    index.add("tool", "2.0", released="2023-06-01")
    cells = [run_script(cli, "import app", "--with", "app", "--as-of", day).cell for day in ("2023-01-01", "today")]
    assert [cell["log"].strip() for cell in cells] == ["1.0", "2.0"]


def test_a_new_tag_is_a_new_build(cli):
    folder = cli.folder / "mine"
    write_project(cli, "mine", build=DESCRIBE)
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", str(folder)], ["tag", "1.0"]):
        git(folder, *step)
    axis = ("--axis", f"mine=./mine,git+{folder.as_uri()}@{git(folder, 'rev-parse', 'HEAD')}")
    assert [cell["installed"] for cell in run_script(cli, "", *axis).cells] == [{"mine": "1.0"}] * 2
    git(folder, "tag", "-am", "release", "2.0")
    assert [cell["installed"] for cell in run_script(cli, "", *axis).cells] == [{"mine": "2.0"}] * 2
