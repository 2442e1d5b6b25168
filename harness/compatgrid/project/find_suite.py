"""Finds a project's tests: the command, and the files and packages that it needs."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compatgrid.incell.checkout_scan import INCIDENTAL
from compatgrid.model.arguments import place_for_arguments
from compatgrid.project.file_contents import optional_ini, optional_text, optional_toml
from compatgrid.project.generated import is_tool_folder
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs
from compatgrid.project.suite_tools import TEST_NAMES, find_tools
from compatgrid.project.trees import is_folder, walk

PYTEST_NAMES = r"test_.*\.py|.*_test\.py"
# In pytest's own order.
PYTEST_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
PLUGINS = {"--cov": "pytest-cov", "-n": "pytest-xdist", "--numprocesses": "pytest-xdist", "--timeout": "pytest-timeout"}
NEVER_COPIED = ("src", "lib", "build", "dist", "results", "venv", "env", "node_modules", "matrix.yaml")
IMPORT = re.compile(r"""^ *import +([\w., ]+)|(?:^ *from +|importorskip\(['"])(\w+)""", re.MULTILINE)
RUNS_PIP = re.compile(r"""['"]-m['"],\s*['"]pip['"]""")
SETS_DJANGO_UP = re.compile(r"DJANGO_SETTINGS_MODULE|settings\.configure|pytest_configure|--ds\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class SuiteSetup:
    name: str
    command: Sequence[str]
    files: Sequence[str] = ()
    requirements: Sequence[str] = ()  # spelled out, and without a developer's pins, which suit one Python
    needs: Needs = field(default_factory=Needs)  # the same, by reference where that is possible
    imported: frozenset[str] = frozenset()  # the modules that the tests import
    lacks_settings: bool = False  # they are Django's tests, and nothing was found that sets Django up
    pinned_in: Sequence[str] = ()  # the requirements file that they come from


@dataclass(frozen=True)
class _PytestConfig:
    file: str | None
    options: dict[str, Any]

    def words(self, option: str) -> list[str]:
        value = self.options.get(option) or ()
        text = value if isinstance(value, str) else " ".join(value)
        return text.split()

    def adds(self, flag: str) -> bool:
        """Whether `addopts` has an option that starts so."""
        return any(word.startswith(flag) for word in self.words("addopts"))

    @property
    def runs_doctests(self) -> bool:
        return "--doctest-modules" in self.words("addopts")


def find_suite(package: Package) -> SuiteSetup:
    """Works out how to run the project's tests. With no tests to find, the suite imports the package."""
    root = package.root
    modules = _modules(package)
    config = _pytest_config(root)
    testpaths = _testpaths(root, config)
    outside = _tests_outside(root, modules, testpaths)
    # A cell gets such a package whole, since its tests are imported by its name. They still test the installed one.
    inside = _modules_with_tests(modules, testpaths, has_other_tests=bool(outside), doctests=config.runs_doctests)
    places = [*outside, *inside]
    if not places:
        names = [module.stem for module in modules] or [package.name.replace("-", "_")]
        return SuiteSetup(name="import", command=["python", "-c", f"import {', '.join(names)}"])

    inner_folders = _test_folders_in(inside)
    source = _source([*outside, *(inner_folders or inside), root / "conftest.py"])
    imported = _imports_in(source)
    if RUNS_PIP.search(source):
        imported |= {"pip"}
    files = _files_to_copy(root, places, config, modules, source)

    command = None
    if "django" in imported and "pytest" not in imported and not config.file:
        command = _django_command(root, [*inner_folders, *places])
    if command:
        scripts = [word for word in command if word.endswith(".py")]
        files += [script for script in scripts if not script.startswith(tuple(files))]
        runners = []
        lacks_settings = False
    else:
        command = _pytest_command(root, places, config)
        runners = ["pytest", *(plugin for flag, plugin in PLUGINS.items() if config.adds(flag))]
        lacks_settings = "django.test" in source and not SETS_DJANGO_UP.search(f"{source}{config.options}")

    tools = find_tools(package, imported - _optional_imports(source), runners)
    return SuiteSetup(
        name="tests",
        command=command,
        files=files,
        requirements=tools.requirements,
        needs=tools.needs,
        imported=imported,
        lacks_settings=lacks_settings,
        pinned_in=[tools.file] if tools.file else [],
    )


def code_and_tests(package: Package) -> list[Path]:
    """Lists the Python files of the project's modules and of its tests."""
    root = package.root
    modules = _modules(package)
    tests = _tests_outside(root, modules, _testpaths(root, _pytest_config(root)))
    return _python_files([*modules, *tests, root / "conftest.py"])


def _modules(package: Package) -> list[Path]:
    """Finds the project's own code: the module that is named after it, or else every package at the top."""
    homes = [package.root / "src", package.root / "lib", package.root]
    name = package.name.replace("-", "_")
    packages = []
    for home in homes:
        for path in sorted(home.glob("*")):
            if path.name.lower() in (name, f"{name}.py"):
                return [path]
        packages += [path.parent for path in sorted(home.glob("*/__init__.py"))]
    return [path for path in packages if path.name not in (*INCIDENTAL, *TEST_NAMES)]


def _pytest_config(root: Path) -> _PytestConfig:
    for name in PYTEST_FILES:
        path = root / name
        tables: Any = optional_toml(path) if name.endswith(".toml") else optional_ini(path)
        options = tables.get("pytest") or tables.get("tool:pytest") or tables.get("tool", {}).get("pytest") or {}
        is_pytests_own = "pytest" in name and path.is_file()  # which counts even if it is empty
        if options or is_pytests_own:
            return _PytestConfig(name, dict(options.get("ini_options", options)))
    return _PytestConfig(None, {})


def _testpaths(root: Path, config: _PytestConfig) -> list[Path]:
    paths = []
    for pattern in config.words("testpaths"):
        paths += [root / match for match in glob.glob(pattern, root_dir=root)]
    return paths


def _tests_outside(root: Path, modules: Sequence[Path], testpaths: Sequence[Path]) -> list[Path]:
    """Finds the tests beside the project's code: those of `testpaths`, else the usual folders, else loose files."""
    named = []
    for path in testpaths:
        holds_code = any(module.is_relative_to(path) for module in modules)
        if path != root and not holds_code:
            named.append(path)
    usual = [root / name for name in TEST_NAMES if _has_tests(root / name)]
    loose = sorted({*root.glob("test*.py"), *root.glob("*_test.py")})
    return named or usual or loose


def _modules_with_tests(
    modules: Sequence[Path], testpaths: Sequence[Path], *, has_other_tests: bool, doctests: bool
) -> list[Path]:
    """Returns the project's own modules in which pytest would find tests or doctests."""
    found = []
    for module in modules:
        is_named = any(module.is_relative_to(path) for path in testpaths)
        gives_doctests = doctests and (is_named or not testpaths)
        is_searched = is_named or not has_other_tests
        if gives_doctests or (is_searched and _has_tests(module)):
            found.append(module)
    return found


def _test_folders_in(modules: Sequence[Path]) -> list[Path]:
    folders = []
    for module in modules:
        for name in TEST_NAMES:
            folders += sorted(module.rglob(name))
    return folders


def _source(places: Iterable[Path]) -> str:
    """Joins the text of all the Python files in these places."""
    return "\n".join(map(optional_text, _python_files(places)))


def _python_files(places: Iterable[Path]) -> list[Path]:
    files = []
    for place in places:
        files += _files_in(place) if place.is_dir() else [place]
    return [file for file in files if file.suffix == ".py"]


def _optional_imports(source: str) -> set[str]:
    """Returns the modules that tests import only within a block, and for whose lack they skip: `not has_torch`."""
    at_top = _imports_in("\n".join(re.findall(r"^(?:import|from) .*", source, re.MULTILINE)))
    conditions = " ".join(re.findall(r"skip(?:if|If|Unless)\(\s*(.*)", source)).lower()
    words = set(re.findall(r"[a-z0-9]+", conditions))
    return {name for name in _imports_in(source) - at_top if name.lower() in words}


def _imports_in(source: str) -> frozenset[str]:
    """Returns the top-level modules that the source imports."""
    names = set()
    for several, single in IMPORT.findall(source):
        names.update(re.findall(r"(?:^|,) *(\w+)", several or single))
    return frozenset(names)


def _files_to_copy(
    root: Path, places: Sequence[Path], config: _PytestConfig, modules: Collection[Path], source: str
) -> list[str]:
    """Lists the tests, pytest's configuration, and whatever else at the top of the project the tests use."""
    files = [os.path.relpath(place, root) for place in places]
    if config.file:
        files.append(config.file)
    imported = _imports_in(source)
    for path in sorted(root.iterdir()):
        if path not in modules and _is_used(path, source, imported):
            files.append(path.name)
    files += _modules_named_by_path(root, source, modules)
    return list(dict.fromkeys(files))


def _is_used(path: Path, source: str, imported: Collection[str]) -> bool:
    """Whether the tests import it, or name it as a path."""
    if path.name in NEVER_COPIED or path.name.startswith("."):
        return False
    if path.name == "conftest.py" or path.name.removesuffix(".py") in imported:
        return True
    return bool(re.search(rf"""['"](\.\.?/)*{re.escape(path.name)}['"/]""", source))


def _modules_named_by_path(root: Path, source: str, modules: Collection[Path]) -> list[str]:
    """Returns the package's own folders, if the tests name a file in them by its path."""
    folders: set[Path] = set()
    for quoted in re.findall(r"""['"](\w[\w/]*/\w+\.py)['"]""", source):
        if os.path.isfile(root / quoted):
            folders.update((root / quoted).parents)
    return [os.path.relpath(module, root) for module in modules if module in folders]


def _django_command(root: Path, places: Sequence[Path]) -> list[str] | None:
    """Finds a command that loads Django's settings for its tests, which plain pytest does not."""
    folders = [place for place in places if place.is_dir()]
    for folder in (root, *folders):
        for name in ("runtests.py", "run_tests.py"):
            if (folder / name).is_file():
                return ["python", os.path.relpath(folder / name, root)]
    candidates = []
    for folder in folders:
        candidates += sorted(folder.glob("*settings.py"))
    if not candidates:
        return None
    with_database = [file for file in candidates if "DATABASES" in optional_text(file)]
    settings = (with_database or candidates)[0]
    module = ".".join(settings.relative_to(root).with_suffix("").parts)
    tests = place_for_arguments([module.rpartition(".")[0]])
    return ["python", "-m", "django", "test", tests, f"--settings={module}"]


def _pytest_command(root: Path, places: Sequence[Path], config: _PytestConfig) -> list[str]:
    targets = []
    pytest_finds_them = config.runs_doctests or "python_files" in config.options or any(map(_has_pytest_names, places))
    if not pytest_finds_them:  # unittest finds tests.py, and pytest only if it is named
        for place in places:
            targets += sorted(place.rglob("test*.py"))
    tests = [os.path.relpath(path, root) for path in targets or places]
    arguments = [place_for_arguments(tests)]
    if config.adds("--cov"):  # a threshold of coverage is no incompatibility
        arguments.append("--no-cov")
    return ["python", "-m", "pytest", *arguments, "--junitxml=$COMPATGRID_JUNIT"]


def _has_pytest_names(place: Path) -> bool:
    return place.is_file() or any(re.fullmatch(PYTEST_NAMES, path.name) for path in _files_in(place))


def _has_tests(folder: Path) -> bool:
    pattern = r".*\.py" if folder.name in TEST_NAMES else PYTEST_NAMES
    return any(re.fullmatch(pattern, path.name) for path in _files_in(folder))


def _files_in(folder: Path) -> list[Path]:
    """Lists the files below a folder. Links are left out, since a dependent's may lead to this host's files."""
    if not is_folder(folder):
        return []
    paths = walk(folder, leave_out=lambda inner: inner.is_symlink() or is_tool_folder(inner))
    return [path for path in paths if path.is_file()]
