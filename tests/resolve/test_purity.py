"""One wheel serves every Python only where the project's declarations establish that it can."""

from types import SimpleNamespace

import pytest

from harness.execute.docker.images import Images
from harness.resolve.build_tools import read_build_system
from harness.resolve.purity import ignores_repository, read_pure_project
from tests.support.scripts import run_matrix, run_script

PROJECT = '[project]\nname = "mine"\nversion = "1.0"\ndescription = "Mine"\n'
DYNAMIC = '[project]\nname = "mine"\ndynamic = ["version"]\ndescription = "Mine"\n'


def pyproject(backend, *requires, rest=PROJECT):
    return {"pyproject.toml": f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "{backend}"\n{rest}'}


def flit(rest=PROJECT):
    return pyproject("flit_core.buildapi", "flit_core>=3.2,<4", rest=rest)


def hatch(rest, *plugins):
    return pyproject("hatchling.build", "hatchling", *plugins, rest=PROJECT + rest)


def setuptools(rest="", *plugins):
    return pyproject("setuptools.build_meta", "setuptools", *plugins, rest=PROJECT + rest)


def setup_py(arguments):
    return {"setup.py": f"from setuptools import *\nsetup({arguments})"}


def read(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return read_pure_project(folder, read_build_system(folder), "3.9")


ATTR = '[tool.setuptools.dynamic]\nversion = {attr = "mine.VERSION"}'
PURE = {
    "flit": flit(),
    "a constant version": flit(DYNAMIC) | {"src/mine/__init__.py": "__version__ = '1'\nf'{a}'"},
    "hatchling": hatch('[tool.hatch.version]\npath = "mine.py"\n[tool.hatch.envs.test.scripts]\nhooks = "x"'),
    "poetry": pyproject("poetry.core.masonry.api", "poetry-core"),
    "setuptools": setuptools() | {"setup.cfg": "[flake8]\nmax-line-length = 120"},
    "a constant attribute": setuptools(ATTR) | {"mine.py": "VERSION = '1'"},
    "a setup.py of constants": setup_py("name='mine', packages=find_packages(exclude=['tests'])"),
}
DOUBTFUL = {
    "an unknown back end": pyproject("maturin", "maturin"),
    "a back end in the tree": pyproject("flit_core.buildapi", rest='backend-path = ["."]'),
    "a computed version": flit(DYNAMIC) | {"mine.py": "__version__ = str(1)"},
    "a module for a newer Python": flit(DYNAMIC) | {"mine.py": "__version__ = '1'\nmatch 1:\n case 1: pass"},
    "an f-string that may be for one": flit(DYNAMIC) | {"mine.py": "__version__ = '1'\nf'{a=}'"},
    "a hook": hatch("[tool.hatch.build.targets.wheel.hooks.custom]"),
    "a hook for metadata": hatch("[tool.hatch.metadata.hooks.custom]"),
    "a version from code": hatch('[tool.hatch.version]\nsource = "code"'),
    "hatch.toml": hatch("") | {"hatch.toml": ""},
    "a plug-in": setuptools("", "setuptools-rust"),
    "poetry's script": pyproject("poetry.core.masonry.api", "poetry-core", rest='[tool.poetry]\nbuild = "b.py"'),
    "pdm's script": pyproject("pdm.backend", "pdm-backend") | {"pdm_build.py": ""},
    "an optional extension": setuptools('[[tool.setuptools.ext-modules]]\nname = "c"\noptional = true'),
    "a computed attribute": setuptools(ATTR) | {"mine.py": "from other import VERSION"},
    "a command in setup.cfg": setuptools() | {"setup.cfg": "[options]\ncmdclass =\n  build_py = b.Build"},
    "an extension in setup.py": setup_py("ext_modules=[Extension('c', ['c.c'], optional=True)]"),
    "a C library": setup_py("libraries=[('c', {'sources': ['c.c']})]"),
    "computed requirements": setup_py("install_requires=['old'] * (__import__('sys').hexversion < 9)"),
    "code beside the call": {"setup.py": "import setuptools\nopen('made.py', 'w')\nsetuptools.setup()"},
    "a table of the wrong kind": pyproject("flit_core.buildapi", rest="[[project]]"),
}


@pytest.mark.parametrize("case", PURE)
def test_a_build_that_runs_none_of_the_projects_code_is_pure(tmp_path, case):
    assert read(tmp_path, PURE[case]).needs_git is False


@pytest.mark.parametrize("case", DOUBTFUL)
def test_any_other_is_built_in_each_python(tmp_path, case):
    assert read(tmp_path, DOUBTFUL[case]) is None


def test_a_version_from_git_needs_git(tmp_path):
    settings = '[tool.hatch.version]\nsource = "vcs"\n[tool.hatch.build.hooks.vcs]\nversion-file = "v.py"'
    assert read(tmp_path, hatch(settings, "hatch-vcs")).needs_git
    assert not ignores_repository(tmp_path)


@pytest.mark.parametrize(("case", "ignores"), [("flit", True), ("poetry", False), ("hatchling", False)])
def test_the_repository_is_copied_only_for_a_build_that_may_read_it(tmp_path, case, ignores):
    read(tmp_path, PURE[case])
    assert ignores_repository(tmp_path) is ignores


@pytest.mark.parametrize(("pure", "steps"), [(True, ["system"]), (False, ["compilers", "system"])])
def test_only_other_builds_get_the_image_of_compilers(pure, steps):
    images, built = Images(None, None), []
    images._with_apt, images._step = lambda *_: "base", lambda name, *_: built.append(name)
    lock = SimpleNamespace(runtime=SimpleNamespace(system=True))
    images.runtime(SimpleNamespace(step="build", pure=pure, base_image="base", apt=(), lock=lock))
    assert built == steps


def test_one_wheel_serves_each_python_that_its_tools_install_on(cli):
    cli.add_public_index()
    cli.write("mine/pyproject.toml", flit()["pyproject.toml"])
    cli.write("mine/mine.py", f"WHERE = {str(cli.folder)!r}")
    options = ("--axis", "mine=./mine", "--as-of", "2024-01-01")
    result = run_script(cli, "import mine", *options, python="3.6,3.11")
    assert (result.by("python"), result.err.count("Building mine")) == ({"3.6": "pass", "3.11": "pass"}, 1)
    assert run_script(cli, "import mine", *options, python="3.11").cell["cached"], "whichever Python built it"
    pinned = {"code": "import mine", "matrix": {"mine": ["./mine"]}, "build_constraints": {"mine": ["zipp==3.17.0"]}}
    assert "Building mine" in run_matrix(cli, {"repro": pinned | {"as_of": "2024-01-01"}}).err

    cli.write("mine/pyproject.toml", pyproject("hatchling.build", "hatchling>=1")["pyproject.toml"])
    result = run_script(cli, "import mine", *options, python="3.11,3.6")
    assert result.by("python") == {"3.11": "pass", "3.6": "fail"}
    assert "build requirements cannot be met" in result.cells[1]["error"]["message"]


@pytest.mark.docker
def test_a_pure_build_needs_no_network_in_its_container(cli):
    cli.add_public_index()
    cli.write("mine/pyproject.toml", flit()["pyproject.toml"])
    cli.write("mine/mine.py", f"WHERE = {str(cli.folder)!r}")
    options = ("--axis", "mine=./mine", "--backend", "docker")
    result = run_script(cli, "import mine", *options, env={"COMPATGRID_DOCKER_NETWORK": "no-such-network"})
    assert (result.cell["status"], result.err.count("Building mine")) == ("pass", 1)
