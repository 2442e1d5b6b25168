"""`compatgrid fix`, through the real command."""

import shlex
import sys
import venv

import pytest

from compatgrid.commands.fix.result import FixAnswer, FixOutcome, PackageChange
from compatgrid.commands.fix.summary import fix_summary
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.terminal_renderer import to_terminal
from tests.support.cli import Cli
from tests.support.index import LocalIndex

PYTHON = "{}.{}".format(*sys.version_info)
ONCE_ON_THIS_PYTHON = ("--axis", f"python={PYTHON}", "--confirm", "1", "--json")
USES_FROB = "from dep import frob"
REPORT = f"""
    It stops at once.

    Traceback (most recent call last):
      File "/home/me/repro.py", line 1, in <module>
        import app
      File "/home/me/venv/lib/python{PYTHON}/site-packages/app/__init__.py", line 3, in <module>
        from dep import frob
    ImportError: cannot import name 'frob' from 'dep' (/home/me/venv/lib/python{PYTHON}/site-packages/dep/__init__.py)
"""


@pytest.fixture(scope="module")
def published():
    """dep 2.0 drops a name that app uses until 1.2. plugin 1.0 keeps app below 1.3."""
    index = LocalIndex()
    index.add("dep", "1.0", code="frob = 1", released="2020-01-01")
    index.add("dep", "2.0", released="2021-01-01")
    index.add("dep", "3.0", code="raise RuntimeError('this one never works')", released="2023-01-01")
    index.add("app", "1.0", code=USES_FROB, requires=["dep"], released="2020-02-01")
    index.add("app", "1.1", code=f"\n{USES_FROB}", requires=["dep"], released="2020-03-01")
    index.add("app", "1.2", code="import sys; sys.exit(77)", requires=["dep"], released="2021-02-01")
    index.add("app", "1.3", code="import dep", requires=["dep", "helper"], released="2021-03-01")
    index.add("app", "1.4", code="import dep", requires=["dep", "helper"], released="2021-04-01")
    index.add("helper", "1.0")
    index.add("plugin", "1.0", requires=["app<1.3"])
    index.add("plugin", "2.0", requires=["app"], released="2021-03-02")
    index.add("plugin", "3.0", requires=["app"], released="2021-03-03")
    yield index
    index.close()


@pytest.fixture(scope="module")
def new_project(published, shared_cache, tmp_path_factory):
    def make():
        cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, published.url)
        cli.write("repro.py", "import app")
        cli.write("report.md", REPORT)
        return cli

    return make


@pytest.fixture(scope="module")
def fixed(new_project):
    """A project in which a report that states no version has been fixed and saved."""
    cli = new_project()
    result = cli("fix", "repro.py", "--from", "report.md", "--as-of", "2022-01-01", "--save", "frob", "--json")
    assert result.code == 0, result.err
    return cli, result.json


def test_the_traceback_gives_the_release_and_one_that_skips_is_no_fix(fixed):
    _, answer = fixed
    assert (answer["outcome"], answer["error"]["type"]) == ("fixed", "ImportError")
    assert answer["changes"] == [{"package": "app", "old": "1.1", "new": "1.3"}]
    assert answer["alternatives"] == [[{"package": "dep", "old": "2.0", "new": "1.0"}]]
    assert answer["assumed"] == ["app", "dep"]


def test_a_new_dependency_is_pinned_and_is_no_change(fixed):
    _, answer = fixed
    assert answer["requirements"] == ["app==1.3", "dep==2.0", "helper==1.0"]
    assert answer["commands"] == ["pip install app==1.3 helper==1.0"]


def test_the_saved_scenario_has_both_sides_and_a_known_issue(fixed):
    cli, _ = fixed
    cells = cli("report", "--json").cells
    statuses = {(cell["axes"]["app"], cell["axes"]["dep"]): cell["status"] for cell in cells}
    assert statuses == {("1.1", "2.0"): "known", ("1.3", "2.0"): "pass", ("1.1", "1.0"): "pass"}


def test_the_reply_to_post(fixed):
    cli, _ = fixed
    reply = cli("fix", "repro.py", "--from", "-", "--as-of", "2022-01-01", "--format", "markdown", stdin=REPORT).out
    assert "**Fixed by app 1.1 → 1.3.**" in reply
    assert "```sh\npip install app==1.3 helper==1.0\n```" in reply
    assert "Also works: dep 2.0 → 1.0." in reply
    assert "This brings along helper" in reply


def test_a_fix_keeps_to_the_bounds_of_a_package_that_was_left_out(new_project):
    cli = new_project()
    cli.write("report.md", f"{REPORT}\n    app==1.1\n    dep==2.0\n    plugin==1.0\n")
    answer = cli("fix", "repro.py", "--from", "report.md", "--as-of", "2022-01-01", "--confirm", "1", "--json").json
    assert (answer["changes"], answer["left_out"]) == ([{"package": "dep", "old": "2.0", "new": "1.0"}], ["plugin"])
    assert [(change["package"], change["new"]) for change in answer["alternatives"][0]] == [
        ("app", "1.3"),
        ("plugin", "2.0"),
    ]
    assert answer["alternatives"][0][1]["old"] == "1.0"
    assert {cell["cell"]: cell["name"] for cell in answer["tried"]}[answer["start_cell"]] == "the start with plugin"


def test_a_fix_must_resolve_with_what_a_left_out_package_needs(cli, index):
    """plugin itself declares nothing on app."""
    index.add("app", "1.0")
    index.add("app", "2.0", code="raise KeyError('broken')")
    index.add("app", "3.0")
    index.add("glue", "1.0", requires=["app<3"])
    index.add("plugin", "1.0", requires=["glue"])
    cli.write("repro.py", "import app")
    cli.write("report.md", "KeyError: 'broken'\n\nMy versions:\napp==2.0\nplugin==1.0\n")
    answer = cli("fix", "repro.py", "--from", "report.md", *ONCE_ON_THIS_PYTHON).json
    assert (answer["changes"], answer["left_out"]) == ([{"package": "app", "old": "2.0", "new": "1.0"}], ["plugin"])
    assert answer["unchecked"] == []


def test_a_left_out_package_that_does_not_resolve_with_the_start_is_named_as_unchecked(cli, index):
    index.add("app", "1.0")
    index.add("app", "2.0", code="raise KeyError('broken')")
    index.add("plugin", "1.0")
    index.add("stranded", "1.0", requires=["plugin>5"])
    index.add("tool", "1.0")
    cli.write("repro.py", "import app")
    cli.write("report.md", "KeyError: 'broken'\n\nMy versions:\napp==2.0\nstranded==1.0\ntool==1.0\n")
    answer = cli("fix", "repro.py", "--from", "report.md", *ONCE_ON_THIS_PYTHON).json
    assert (answer["left_out"], answer["unchecked"]) == (["stranded", "tool"], ["stranded"])


@pytest.mark.parametrize(
    ("unchecked", "words"),
    [
        ([], "The fix makes no new conflict with them."),
        (["b"], "These were not checked for conflicts: b. The fix makes no new conflict with the others."),
        (["a", "b"], "They were not checked for conflicts."),
    ],
)
def test_the_answer_vouches_only_for_the_left_out_packages_that_were_checked(unchecked, words):
    change = PackageChange(package="app", old="2.0", new="1.0")
    answer = FixAnswer(outcome=FixOutcome.FIXED, changes=[change], left_out=["a", "b"], unchecked=unchecked)
    for render in (to_terminal, to_markdown):
        said = " ".join(render(fix_summary(answer, is_reproduction=True)).split())
        assert said.endswith(f"The runs left out a, b. {words}")


def test_source_fits_a_traceback_and_is_a_fix_only_if_it_builds_today(cli, index):
    """1.2 builds on the last day, and no longer. 1.3 needs a compiler that the host lacks."""
    code = "\n\nraise KeyError('broken')"
    index.add("tool", "1.0")
    index.add("tool", "2.0", code="raise RuntimeError('too new')", released="2023-01-01")
    index.add("app", "1.1", code=code, sdist=True, files={"src/app/__init__.py": f"\n{code}"})
    index.add("app", "1.2", sdist=True, build="import tool", build_requires=["tool"])
    index.add(
        "app", "1.3", sdist=True, build="raise SystemExit(\"error: command 'gcc' failed: No such file or directory\")"
    )
    index.add("app", "1.4", sdist=True)
    cli.write("repro.py", "import app")
    frame = 'File "/v/site-packages/app/__init__.py", line 4, in <module>'
    cli.write("report.md", f"{frame}\n    raise KeyError('broken')\nKeyError: 'broken'\n")
    result = cli("fix", "repro.py", "--from", "report.md", "--as-of", "2022-01-01", *ONCE_ON_THIS_PYTHON)
    assert "The traceback fits app 1.1." in result.err
    assert result.json["changes"] == [{"package": "app", "old": "1.1", "new": "1.4"}]
    statuses = {cell["name"]: cell["status"] for cell in result.json["tried"]}
    assert (statuses["app 1.1 → 1.2"], statuses["app 1.1 → 1.3"]) == ("unavailable", "error")


def test_imports_cost_no_runs_and_what_one_guess_lacked_stays_out_of_the_next(cli, index):
    """The newest app forgets to declare helper. The report states it, but its traceback is of the old one."""
    index.add("helper", "1.0")
    index.add("other", "1.0", files={"other_tools.py": ""})
    index.add("other-tools", "1.0", code="raise RuntimeError('a stranger')")
    index.add("app", "1.0", code="raise KeyError('broken')")
    index.add("app", "1.1")
    index.add("app", "2.0", code="import helper")
    cli.write("repro.py", "import other, other_tools, app")
    frame = 'File "/v/site-packages/app/__init__.py", line 2, in <module>'
    cli.write("report.md", f"I have app 2.0.\n\n{frame}\n    raise KeyError('broken')\nKeyError: 'broken'\n")
    answer = cli("fix", "repro.py", "--from", "report.md", *ONCE_ON_THIS_PYTHON).json
    assert answer["requirements"] == ["app==1.1", "other==1.0"]
    assert answer["assumed"] == ["app", "other"]
    assert answer["tried"][0]["error"]["message"] == "No module named 'helper'"
    assert answer["tried"][1]["name"].endswith(") with helper")


def test_the_start_has_a_setuptools_that_still_has_the_module_which_the_writer_got_past(cli, index):
    index.add("setuptools", "1.0", files={"pkg_resources/__init__.py": ""})
    index.add("setuptools", "2.0")
    index.add("app", "1.0", code="import pkg_resources\nraise KeyError('broken')")
    index.add("app", "2.0")
    cli.write("repro.py", "import app")
    cli.write("report.md", "I have app 1.0.\n\nKeyError: 'broken'\n")
    answer = cli("fix", "repro.py", "--from", "report.md", *ONCE_ON_THIS_PYTHON).json
    assert answer["requirements"] == ["app==2.0", "setuptools==1.0"]


def test_a_wish_is_written_with_what_it_takes_and_one_out_of_reach_is_not(new_project):
    cli = new_project()
    path = cli.write("requirements.txt", "app==1.0  # ours\ndep==1.0\n")
    flags = ["repro.py", "--from", "requirements.txt", "--write", "--confirm", "1"]
    too_far = cli("fix", *flags, "--want", "dep>=3", "--hold", "python", "--json")
    assert (too_far.code, too_far.json["outcome"], too_far.json["diff"]) == (1, "nearest", "")
    error = {"type": "RuntimeError", "message": "this one never works"}
    assert too_far.json["beyond"] == {"package": "dep", "nearest": "2.0", "next": "3.0", "error": error}

    result = cli("fix", *flags, "--want", "dep>=2")
    assert "Fixed by app 1.0 → 1.3 and dep 1.0 → 2.0." in result.out
    assert path.read_text() == "app==1.3  # ours\ndep==2.0\n"


def test_a_live_environment_whose_versions_conflict_is_brought_within_their_bounds(new_project):
    cli = new_project()
    venv.create(cli.folder / "env")
    for name, version in [("app", "1.4"), ("dep", "2.0"), ("helper", "1.0"), ("plugin", "1.0")]:
        info = f"env/lib/python{PYTHON}/site-packages/{name}-{version}.dist-info"
        cli.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    answer = cli("fix", "repro.py", "--from", "env", "--hold", "app", "--confirm", "1", "--json").json
    assert (answer["outcome"], answer["commands"]) == ("fixed", ["pip install plugin==2.0"])


def test_an_old_dependency_is_found_from_a_traceback_that_is_cut_short(cli, index):
    index.add("drawing", "1.0", code="class Pen: pass")
    index.add("drawing", "2.0", code="class Pen: box = 1", released="2020-02-01")
    index.add("app", "1.0", code="from drawing import Pen\nPen().box", requires=["drawing"], released="2020-03-01")
    cli.write("repro.py", "import app")
    frame = 'File "/v/site-packages/app/__init__.py", line 3, in <module>'
    error = "AttributeError: 'Pen' object has no attribute 'box'"
    cli.write("report.md", f"{error}\n\nTraceback (most recent call last):\n  {frame}\n    Pen().box\n")
    answer = cli(
        "fix", "repro.py", "--from", "report.md", "--axis", f"python={PYTHON}", "--confirm", "1", "--json"
    ).json
    assert answer["changes"] == [{"package": "drawing", "old": "1.0", "new": "2.0"}]


def test_the_start_keeps_to_a_files_constraints_and_a_fix_may_move_one(new_project):
    cli = new_project()
    requirements = cli.write("requirements.txt", "-c limits.txt\napp==1.1\n")
    constraints = cli.write("limits.txt", "dep==2.0\nplugin==1.0\n")
    flags = ["--from", "requirements.txt", "--hold", "app", "--write", "--confirm", "1", "--json"]
    answer = cli("fix", "repro.py", *flags).json
    assert answer["changes"] == [{"package": "dep", "old": "2.0", "new": "1.0"}]
    assert answer["requirements"] == ["app==1.1", "dep==1.0"]
    assert answer["assumed"] == []
    assert constraints.read_text() == "dep==1.0\nplugin==1.0\n"
    assert requirements.read_text() == "-c limits.txt\napp==1.1\ndep==1.0\n"


@pytest.mark.parametrize("broken", ["1.0", "1.0b1"])
def test_an_old_release_that_fits_the_traceback_is_tried_with_new_dependencies(cli, index, broken):
    """app 1.1 has the line of the traceback too, unless the broken release is a pre-release."""
    mended = "import dep\ndep.frob = 1\n" + ("dep.frob" if broken == "1.0" else "")
    index.add("dep", "1.0", code="frob = 1", released="2020-01-01")
    index.add("app", broken, code="import dep\n\ndep.frob", requires=["dep"], released="2020-02-01")
    index.add("app", "1.1", code=mended, requires=["dep"], released="2020-03-01")
    index.add("dep", "2.0", released="2021-01-01")
    cli.write("repro.py", "import app")
    frame = 'File "/v/site-packages/app/__init__.py", line 4, in <module>'
    error = "AttributeError: module 'dep' has no attribute 'frob'"
    cli.write("report.md", f"Traceback (most recent call last):\n  {frame}\n    dep.frob\n{error}\n")
    flags = ["--from", "report.md", "--axis", f"python={PYTHON}", "--confirm", "1", "--json"]
    assert cli("fix", "repro.py", *flags).json["changes"] == [{"package": "app", "old": broken, "new": "1.1"}]


def test_a_start_that_keeps_to_its_bounds_comes_before_one_that_breaks_them(cli, index):
    """app 1.1 only adds a bound. The newest `other` hides the error, so no one day gives it."""
    code = f"import other\n{USES_FROB}"
    index.add("other", "1.0", released="2020-01-01")
    index.add("dep", "1.0", code="frob = 1", released="2020-01-01")
    index.add("app", "1.0", code=code, requires=["dep", "other"], released="2020-02-01")
    index.add("app", "1.1", code=code, requires=["dep<2", "other"], released="2020-03-01")
    index.add("other", "2.0", code="raise RuntimeError('another break')", released="2020-04-01")
    index.add("dep", "2.0", code="frob = 1", released="2020-05-01")
    index.add("dep", "3.0", released="2020-06-01")
    cli.write("repro.py", "import app")
    cli.write("report.md", REPORT)
    answer = cli("fix", "repro.py", "--from", "report.md", "--confirm", "1", "--json").json
    assert answer["changes"] == [{"package": "dep", "old": "3.0", "new": "2.0"}]


def test_a_forced_move_goes_to_the_nearest_release_though_a_later_one_is_excluded(cli, index):
    for minor in range(8):
        index.add("dep", f"1.{minor}")
    index.add("app", "1.0", requires=["dep"])
    index.add("app", "2.0", requires=["dep>=1.1,!=1.3"])
    cli.write("repro.py", "import app")
    flags = ["--with", "app==1.0", "--with", "dep==1.0", "--want", "app>=2", "--confirm", "1", "--json"]
    assert cli("fix", "repro.py", *flags).json["requirements"] == ["app==2.0", "dep==1.1"]


@pytest.mark.parametrize(
    ("needs", "start", "change"),
    [("dep>=2", ["app==2.0", "dep==1.0"], ("dep", "2.0")), ("dep<2", ["app==2.0", "dep==2.0"], ("app", "3.0"))],
)
def test_a_failing_start_that_breaks_a_bound_is_mended_by_the_upgrade(cli, index, needs, start, change):
    index.add("dep", "1.0")
    index.add("dep", "2.0")
    index.add("app", "1.0", requires=["dep"])
    works_with = "2.0" if needs == "dep>=2" else "1.0"
    index.add("app", "2.0", code=f"import dep\nassert dep.__version__ == {works_with!r}", requires=[needs])
    index.add("app", "3.0", requires=["dep>=2"])
    cli.write("repro.py", "import app")
    cli.write("requirements.txt", "\n".join(start))
    answer = cli("fix", "repro.py", "--from", "requirements.txt", "--confirm", "1", "--json").json
    assert [(found["package"], found["new"]) for found in answer["changes"]] == [change]


def test_a_dependency_may_have_been_upgraded_past_its_bound(cli, index):
    """app asks only for glue, and the old glue fails otherwise with the new dep."""
    index.add("dep", "1.0", code="frob = twiddle = 1")
    index.add("dep", "2.0")
    index.add("glue", "1.0", code="from dep import twiddle", requires=["dep<2"])
    index.add("glue", "2.0", requires=["dep>=2"])
    index.add("app", "1.0", code=f"import glue\n{USES_FROB}", requires=["glue==1.0"])
    index.add("app", "1.5", code="raise KeyError('another break')", requires=["glue"])
    index.add("app", "2.0", requires=["glue"])
    cli.write("repro.py", "import app")
    cli.write("report.md", REPORT)
    answer = cli("fix", "repro.py", "--from", "report.md", "--confirm", "1", "--json").json
    assert answer["changes"] == [{"package": "app", "old": "1.0", "new": "2.0"}]
    assert "frob" in answer["error"]["message"]


def test_another_error_is_not_a_reproduction(new_project):
    cli = new_project()
    cli.write("report.md", REPORT.replace("cannot import name 'frob'", "something else entirely"))
    result = cli("fix", "repro.py", "--from", "report.md", "--with", "app==1.1", "--with", "dep==2.0", "--json")
    assert (result.code, result.json["outcome"], result.json["changes"]) == (1, "not-reproduced", [])


def test_a_pass_that_does_not_repeat_is_flaky(new_project, tmp_path):
    cli = new_project()
    mark = str(tmp_path / "passed")
    cli.write("repro.py", f"import os, app\nassert not os.path.exists({mark!r})\nopen({mark!r}, 'w')")
    result = cli("fix", "repro.py", "--with", "app==1.1", "--with", "dep==2.0", "--hold", "app,python", "--json")
    assert (result.code, result.json["outcome"], result.json["changes"]) == (1, "flaky", [])


def test_a_suite_that_runs_fewer_tests_is_not_fixed(new_project):
    cli = new_project()
    cli.write(
        "test_it.py",
        """
        import unittest, dep

        class Test(unittest.TestCase):
            def test_nothing(self):
                pass

            @unittest.skipIf(dep.__version__ == "1.0", "too old")
            def test_frob(self):
                dep.frob
        """,
    )
    scenario = "{command: [python, -m, unittest], files: test_it.py, matrix: {dep: '2.0'}}"
    cli.write("matrix.yaml", f"version: 1\nscenarios:\n  tests: {scenario}")
    answer = cli("fix", "tests", "--hold", "python", "--json").json
    assert answer["outcome"] == "not-found"
    passing = [cell for cell in answer["tried"] if cell["status"] == "pass"]
    assert [(cell["name"], cell["loses_tests"]) for cell in passing] == [("dep 2.0 → 1.0", True)]


def test_a_package_that_only_the_report_names_needs_docker_or_the_local_flag(new_project):
    cli = new_project()
    cli.write("report.md", "app==1.0\ndep==1.0\nplugin==1.0\n")
    no_docker = {"COMPATGRID_BACKEND": None, "DOCKER_HOST": f"unix://{cli.folder}/no.sock"}
    refused = cli("fix", "repro.py", "--from", "report.md", "--json", env=no_docker)
    assert (refused.code, refused.json["outcome"], refused.json["runs"]) == (3, "error", 0)
    assert "Only the report names plugin" in refused.json["reason"]

    allowed = cli("fix", "repro.py", "--from", "report.md")
    assert "Installing what only the report names: plugin" in allowed.err
    assert "It works as it is." in allowed.out


def test_a_failing_cell_points_to_a_command_that_fixes_it(new_project):
    cli = new_project()
    failed = cli("run", "repro.py", "--axis", "app=1.1", "--as-of", "2021-01-15")
    words = shlex.split(failed.err.partition("To find versions that work: compatgrid ")[2])
    assert "Fixed by dep 2.0 → 1.0." in cli(*words, "--confirm", "1").out


def test_no_cell_starts_after_the_budget(new_project):
    result = new_project()("fix", "repro.py", "--with", "app==1.1", "--budget", "0", "--json")
    assert (result.code, result.json["outcome"], result.json["runs"]) == (1, "out-of-time", 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--want", "dep>=9"], "the index has no release of dep>=9"),
        (["--want", ">=2"], "write one such as 'numpy>=2'"),
        (["--hold", "dep==1.0"], "is not a package's name"),
        (["--want", "dep>=2", "--hold", "Dep"], "drop one of them"),
        (["--write", "--from", "Pipfile.lock"], "cannot edit a Pipfile"),
        (["--write"], "finds no requirements.txt or pyproject.toml"),
    ],
)
def test_bad_flags_are_refused(new_project, flags, message):
    result = new_project()("fix", "repro.py", *flags)
    assert result.code == 2
    assert message in result.err
