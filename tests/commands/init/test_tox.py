"""What `init` makes of tox's configuration and of a project's pins. tox is real, and the releases are made up."""

import shlex
import textwrap
from collections import defaultdict

import pytest

from compatgrid.commands.init.stated.commands import one_command, sort_commands
from compatgrid.commands.init.stated.environments import ToolFolders
from compatgrid.commands.init.tox import tox_reader
from compatgrid.commands.init.tox.expansion import ToxConfig
from tests.commands.init.projects import PROJECT, VERSIONS, rows
from tests.support.index import source_tree

BOUNDED = "[project]\nname = 'mine'\nrequires-python = '>=3.10,<3.12'\n"


@pytest.fixture
def stated(monkeypatch):
    """Gives tox's reader one environment with these commands, where tox itself is not what is tested."""

    def state(*lines):
        settings = defaultdict(str, base_python=["py311"], commands=list(map(shlex.split, lines)), set_env={})
        settings["change_dir"] = "."
        config = ToxConfig(folders=ToolFolders(root="/p", scratch="/s"), environments={"py311": settings}, marked={})
        monkeypatch.setattr(tox_reader, "expand_tox", lambda _: config)

    return state


def test_factors_become_the_combinations_that_tox_lists(init, caplog, monkeypatch):
    monkeypatch.setenv("MODE", "the host's")
    tox = """
        [tox]
        requires = tox-no-such-plugin
        min_version = 99
        envlist = py{39,310}-web42, py{311,312}-web{50,new}, py312-main, py312-try, pypy3, py312-win, lint, other
        [testenv]
        deps =
            web42: Web>=4.2,<5
            web50: web==5.0.3
            webnew: web
            main: https://example.test/team/web/archive/refs/heads/main.tar.gz
            -r{toxinidir}/tools.txt
        extras = fast, gone
        platform = win: win32
        ignore_outcome = try: true
        passenv = TOKEN
        setenv =
            MODE = {env:MODE:plain}
            DATA = {toxinidir}/data
            COVERAGE_FILE = {toxworkdir}/.coverage.{envname}
            web42: OLD = 1
        changedir = tests
        commands = {envpython} -m coverage run --source mine runtests.py {posargs:all}
        [testenv:other]
        commands = flake8 .
    """
    files = {"tools.txt": "aid==1.0", "toxfile.py": "raise SystemExit(9)"}
    cells = init({"tox.ini": "\ufeff" + textwrap.dedent(tox).replace("\n", "\r\n"), **files})
    main = "3.12 git+https://example.test/team/web@main"
    assert rows(cells) == ["3.10 4.2.* 1", "3.11 5.0.3", "3.12 5.0.3", "3.11 latest", "3.12 latest", main]
    assert [cell.settings.profiles for cell in cells[-2:]] == [("default",), ("unreleased",)]
    assert cells[0].scenario.command == ("sh", "-c", "cd tests && python runtests.py {args:all}")
    assert cells[0].env == {"MODE": "plain", "DATA": "$COMPATGRID_WORK/data", "OLD": "1"}
    assert (cells[0].settings.requirements, cells[0].settings.pins_from) == (("mine[fast]", "aid"), ("tools.txt",))
    said = ["py39-web42 (requires-python", "py312-try (allowed to fail)", "pypy3 (not CPython)", "(not for Linux)"]
    said += ["lint, other (not tests)", "pass_env (TOKEN)", "--profile unreleased"]
    assert [text for text in said if text not in caplog.text] == []


def test_substitutions_name_the_cells_own_folders(init, caplog):
    tox = """
        [tox]
        envlist = py311
        [testenv]
        setenv =
            TMPDIR = {env_tmp_dir}
            HOME = {envtmpdir}/home
            PYTHONPATH = {toxinidir}{/}tests{:}{envsitepackagesdir}
            WITH = {envpython}
            PIP_EXTRA_INDEX_URL = https://example.test
        commands = {posargs:pytest --cov mine "a b"}
    """
    cell, *_ = init({"tox.ini": textwrap.dedent(tox).replace("\n", "\r")})
    assert cell.scenario.command == ("pytest", "a b")
    assert cell.env == {
        "HOME": "$COMPATGRID_TMP/home",
        "PYTHONPATH": "$COMPATGRID_WORK/tests:$COMPATGRID_SITE",
        "WITH": "$COMPATGRID_VENV/bin/python",
    }
    assert "the variable PIP_EXTRA_INDEX_URL" in caplog.text


GROUPS = "dev = ['aid']\ndocs = ['paper']\n[tool.poetry.group.slow]\noptional = true\ndependencies.snail = '^1'"


@pytest.mark.parametrize(
    ("install", "required"),
    [
        ("uv sync", "aid"),
        ("uv sync --no-dev --all-extras", "mine[fast]"),
        ("uv sync --only-group docs --extra=fast", "mine[fast] paper"),
        ("uv run --no-sync --with 'one>=1,<2,two' python -V", "one<2,>=1 two"),
        ("pip install -qr more.txt --group docs -e .[fast]", "mine[fast] paper web>=5.1.2"),
        ("pip install -r more.txt\n pip install web<5", "web web<5"),
        ("poetry install --without docs,test --with slow", "aid snail<2,>=1"),
        ("pdm install -dG docs -G fast", "mine[fast] paper"),
    ],
)
def test_what_an_installer_is_asked_for_is_required(init, stated, install, required):
    stated(*install.split("\n"), "python -m unittest")
    cell, *_ = init({"tox.ini": "[tox]", "pyproject.toml": PROJECT + GROUPS, "more.txt": "web>=5.1.2"})
    assert " ".join(sorted(cell.settings.requirements)) == required


@pytest.mark.parametrize(
    ("files", "apt"),
    [
        ({"tests/test_a.py": "import subprocess\nsubprocess.run(['git', 'init'])"}, ("git",)),
        ({"mine.py": "from shutil import which\nwhich('cc')"}, ("g++", "make")),
        ({"tests/test_a.py": "import subprocess\nMETHODS = ['patch', 'put']\nname = 'git'"}, ()),
        ({"tests/requirements.txt": "psycopg2"}, ("libpq-dev",)),
        ({"tests/requirements.txt": "psycopg"}, ("libpq5",)),
        ({"tests/requirements.txt": "psycopg[binary]"}, ()),
    ],
)
def test_what_tests_take_from_the_system_is_installed(init, files, apt):
    assert init({"pyproject.toml": BOUNDED, **files})[0].settings.apt == apt


def test_tests_that_install_from_an_index_get_the_network(init):
    test = "import subprocess\nsubprocess.run([python, '-m', 'pip', 'install', 'web'])"
    settings = init({"pyproject.toml": BOUNDED, "tests/test_a.py": test})[0].settings
    assert (settings.network, settings.requirements) == (True, ("pytest", "pip"))


def test_a_package_for_whose_lack_tests_skip_is_left_out(init):
    project = BOUNDED + "optional-dependencies = {heavy = ['heavy'], aid = ['aid']}"
    test = "@pytest.mark.skipif(not has_heavy)\ndef test_it():\n    import aid\n    import heavy"
    assert init({"pyproject.toml": project, "tests/test_a.py": test})[0].settings.requirements == ("pytest", "aid")


def member(name, more=""):
    return f"build-system.requires = []\n[project]\nname = '{name}'\nrequires-python = '>=3.11'\n{more}"


WORKSPACE = {
    "pyproject.toml": BOUNDED + "dependencies = ['lib', 'web']\n[dependency-groups]\ndev = ['pytest']\n"
    "[tool.uv]\nworkspace.members = ['parts/*']\nsources.lib.workspace = true",
    "parts/lib/pyproject.toml": member("lib"),
    "parts/app/pyproject.toml": member("app", "dependencies = ['lib']\n[dependency-groups]\ndev = ['aid']"),
    "parts/app/tests/test_app.py": "",
}


def test_a_workspace_has_a_scenario_for_each_project_with_tests(init):
    of_root, of_app = init(WORKSPACE)
    assert (of_root.scenario.name, of_root.packages) == ("tests", {"app": "./parts/app", "lib": "./parts/lib"})
    assert set(of_root.settings.requirements) == {"pytest", "web"}
    assert (of_app.scenario.name, of_app.python, of_app.packages) == ("app", "3.11", {"app": "./parts/app"})
    assert of_app.scenario.command[2].startswith("cd parts/app && python -m pytest {args:tests}")
    assert set(of_app.settings.requirements) == {"pytest", "aid"}


@pytest.mark.parametrize(
    ("run", "built", "required"),
    [
        ("uv run", {"lib"}, {"pytest", "web"}),
        ("uv run --all-packages", {"app", "lib"}, {"pytest", "web", "aid"}),
        ("uv run --package app", {"app"}, {"pytest", "aid"}),
        ("uv run --directory parts/app", {"app"}, {"pytest", "aid"}),
    ],
)
def test_uv_chooses_among_the_members(init, stated, run, built, required):
    stated(f"{run} pytest")
    cell, *_ = init({**WORKSPACE, "tox.ini": "[tox]"})
    assert (set(cell.packages), set(cell.settings.requirements)) == (built, required)


def test_an_unknown_command_is_no_test_where_the_project_is_not_installed(init, caplog):
    tox = """
        [tox]
        envlist = py311, py312-qa
        [testenv]
        commands = python verify.py
        [testenv:py312-qa]
        skip_install = true
        commands = nitpick -X
    """
    assert {cell.scenario.command for cell in init({"tox.ini": tox})} == {("python", "verify.py")}
    assert "py312-qa (not tests)" in caplog.text


@pytest.mark.parametrize(
    ("test", "said"),
    [("from django.test import TestCase", "Django's settings"), ("import os", None)],
)
def test_django_tests_without_settings_get_a_warning(init, caplog, test, said):
    init({"tests/test_a.py": test})
    assert said in caplog.text if said else not caplog.text


def test_a_bare_repository_among_the_test_requirements_is_kept_without_a_warning(init, caplog):
    tox = "[tox]\nenvlist = py311\n[testenv]\ndeps = -rrequirements/test.txt\ncommands = pytest"
    (cell, *_) = init({"tox.ini": tox, "requirements/test.txt": "pytest\ngit+https://example.test/team/aid"})
    assert (cell.settings.requirements, caplog.text) == (("pytest", "aid @ git+https://example.test/team/aid"), "")


TOML = "env_list = ['3.11', 'py3.13t']\nenv_run_base = {runner = 'uv-venv-lock-runner', dependency_groups = ['test'], "
TOML += "commands = [['pytest', '--basetemp={env_tmp_dir}']]}"
INI = "envlist = py311, py313t\n[testenv]\ndependency_groups = test\ncommands = pytest"


@pytest.mark.parametrize(
    "files",
    [
        {"tox.toml": TOML, "tox.ini": "[flake8]"},
        {"pyproject.toml": f"{PROJECT}[tool.tox]\n{TOML}"},
        {"pyproject.toml": f"{PROJECT}[tool.tox]\nlegacy_tox_ini = '''\n[tox]\n{INI}\n'''"},
        {"setup.cfg": f"[tox:tox]\n{INI}"},
    ],
    ids=["tox.toml", "pyproject.toml", "legacy_tox_ini", "setup.cfg"],
)
def test_each_place_reads_the_same_and_with_no_matrix_the_dependencies_vary(init, files):
    cells = init(files | {"uv.lock": "[[package]]\nname = 'pytest'\nversion = '7.0'"}, folder="tests")
    assert rows(cells) == ["3.11", "3.13t", "3.11 4.2.0", "3.11 latest"]
    settings = cells[0].settings
    assert (cells[0].scenario.command, settings.requirements) == (("pytest",), ("pytest",))
    follows_lock = any("lock-runner" in text for text in files.values())
    assert (settings.files, settings.pins_from) == (("..",), ("../uv.lock",) if follows_lock else ())


def test_the_pins_of_one_environment_hold_and_another_command_is_another_scenario(init):
    tox = """
        [tox]
        envlist = py312, min, py312-slow
        [testenv]
        deps =
            pytest
            min: -c min.txt
        commands = pytest
        [testenv:py312-slow]
        commands_pre = pip install -q extra
        commands = pytest --slow
    """
    plain, oldest, *_, slow = init({"tox.ini": tox, "min.txt": "web==4.2.0\nbelow==1"})
    assert (plain.settings.constraints, oldest.settings.constraints) == ((), ("below==1",))
    assert (oldest.axes["web"], oldest.settings.pins_from) == ("4.2.0", ())
    assert (slow.scenario.name, slow.settings.requirements) == ("slow", ("pytest", "extra"))


@pytest.mark.parametrize(
    ("tox", "options", "said"),
    [
        ("[tox]\nenvlist = py27, lint\n[testenv]\ncommands = pytest", {}, "No test environment of tox.ini"),
        ("[tox]\nenvlist = py311\n[testenv]\ncommands = pytest\ndeps = -r gone.txt", {}, "there is no file gone.txt"),
        ("[tox]\nenvlist = py311\n[testenv]\ncommands = pytest\npackage = what", {}, "tox cannot read"),
        ("[tox]\nenvlist = py311\n[testenv]\ncommands = pytest", {"tools": []}, ""),
    ],
)
def test_where_tox_is_no_help_the_metadata_is_followed(init, caplog, tox, options, said):
    cells = init({"tox.ini": tox}, **options)
    assert (cells[0].scenario.command[:4], said in caplog.text) == (("python", "-m", "pytest", "{args:tests}"), True)


@pytest.mark.parametrize(
    ("commands", "command"),
    [
        ("coverage erase; coverage run -p -m pytest; coverage report", "python -m pytest"),
        ("/s/work/py/bin/python -Im coverage run --rcfile x -m unittest", "python -I -m unittest"),
        ("poetry install; poetry run py.test --cov mine --cov-fail-under=90 /p/tests", "pytest tests"),
        ("pytest --junitxml /s/work/py.xml /s/work/py/site-packages/mine/tests", "pytest --pyargs mine.tests"),
        ("pytest; - false; python a.py /p", "sh -c pytest {args} && python a.py ."),
        (
            "pytest --basetemp=/s/work/py/tmp; python /s/work/py/tmp/a.py",
            "sh -c pytest {args} && python '$COMPATGRID_TMP/a.py'",
        ),
        (
            "trial /s/work/py/site-packages/mine /s/work/py/bin/aid",
            "trial $COMPATGRID_SITE/mine $COMPATGRID_VENV/bin/aid",
        ),
        ("pytest {args:/p/tests} -q; pip freeze; python setup.py build", "pytest {args:tests} -q"),
        ("pytest --cov {args:mine}", "pytest {args}"),
        ("uv run --with aid --extra fast {args:pytest} -x", "pytest -x"),
        ("python runtests.py --testrunner xmlrunner.extra.Runner -v2", "python runtests.py -v2"),
        ("coverage run -am unittest", "python -m unittest"),
        ("pytest tests/p /pq", "pytest tests/p /pq"),
        ("make test", None),
    ],
)
def test_commands(commands, command):
    steps = sort_commands([line.split() for line in commands.split(";")])
    words = one_command(steps, ".", ToolFolders(root="/p", scratch="/s"), has_coverage=False)
    assert (words and " ".join(words)) == command


@pytest.mark.parametrize(
    ("files", "pins_from", "required"),
    [
        ({"requirements-test.txt": "pytest==9.0"}, "requirements-test.txt", ["pytest", "pytest"]),
        (
            {"tests/requirements.in": "pytest", "tests/requirements.txt": "pytest==9.0"},
            "tests/requirements.txt",
            ["pytest"] * 2,
        ),
        (
            {"requirements-dev.txt": "-i https://example.test\npytest==9.0\nruff"},
            "requirements-dev.txt",
            ["pytest"] * 2,
        ),
        ({"pyproject.toml": BOUNDED + "[dependency-groups]\ntest = ['pytest==9.0']"}, "pyproject.toml", ["pytest"] * 2),
        ({"pylock.toml": "[[packages]]\nname = 'pytest'\nversion = '9.0'"}, "pylock.toml", ["pytest"] * 2),
        ({"pyproject.toml": BOUNDED + "optional-dependencies.test = ['pytest==9.0']"}, "", ["mine[test]", "pytest"]),
    ],
)
def test_a_pin_that_an_old_python_cannot_install_is_not_required_there(init, files, pins_from, required):
    cells = sorted(init({"pyproject.toml": BOUNDED} | files), key=lambda cell: cell.python, reverse=True)
    assert [" ".join(cell.settings.requirements) for cell in cells] == required
    assert {"".join(cell.settings.pins_from) for cell in cells} == {pins_from}


def test_an_old_lock_does_not_hold_on_pythons_that_came_years_later(init):
    cells = init({"poetry.lock": "[[package]]\nname = 'pytest'\nversion = '7.0'"})
    assert [cell.python for cell in cells if not cell.settings.pins_from] == ["3.15", "3.16", "3.17"]


def test_tests_that_run_the_source_by_its_path_get_the_source(init):
    cells = init({"mine/__init__.py": "", "tests/test_a.py": "run('mine/__init__.py', 'mine/gone.py')"})
    assert "mine" in cells[0].settings.files


def test_python_3_7_gets_the_setuptools_that_a_venv_has(init, monkeypatch):
    monkeypatch.setitem(VERSIONS, "python", ["3.7.1", "3.8.1"])
    cell, _ = init({"pyproject.toml": "project = {name = 'mine', requires-python = '>=3.7'}"})
    assert cell.settings.requirements == ("pytest", 'setuptools<67.5; python_version < "3.8"')


def test_a_tox_matrix_is_measured(cli, index):
    for version in ("1.0", "1.1", "2.0"):
        index.add("web", version)
    files = source_tree("mine", "1.0", code="import web", requires=["web"])
    files["pyproject.toml"] += "[project]\nname = 'mine'\ndependencies = ['web']\n"
    files["tox.ini"] = "[tox]\nenvlist = py311-web{1,2}\n[testenv]\ndeps =\n web1: web<2\n web2: web>=2\n"
    files["tox.ini"] += "changedir = checks\nsetenv = WANTED = 2.0\ncommands = python runtests.py"
    files["checks/runtests.py"] = "import mine, os; assert mine.web.__version__ == os.environ['WANTED']"
    for name, text in files.items():
        cli.write(name, text)
    assert cli("init").code == 0
    cells = cli("run", "--json").cells
    assert [(cell["installed"]["web"], cell["status"]) for cell in cells] == [("1.1", "fail"), ("2.0", "pass")]


def test_a_module_that_its_package_also_installs_as_a_script_is_no_shadow(cli, index):
    """tox's commands start scripts, whose own folder comes first on sys.path."""
    runner = "#!python\nimport web\nassert '/bin/' in web.__file__, web.__file__"
    index.add("web", "1.0", files={"web-1.0.data/scripts/web.py": "", "web-1.0.data/scripts/runner": runner})
    cli.write("matrix.yaml", "version: 1\nscenarios: {s: {command: runner, matrix: {web: 1.0}}}")
    assert cli("run", "--json").cell["status"] == "pass"
