"""Finds a project's tests: the command, and the files and packages that it needs."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.incell.checkout_scan import INCIDENTAL
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import without_version
from compatgrid.project.declared import lines_of, read_text, requirements_in
from compatgrid.project.generated import is_tool_folder
from compatgrid.project.package import Package, parsed
from compatgrid.project.planned import Needs
from compatgrid.project.pyproject import read_toml
from compatgrid.project.setuptools_files import read_ini
from compatgrid.project.trees import is_folder, walk

TEST_NAMES = ("test", "tests", "testing")
PYTEST_NAMES = r"test_.*\.py|.*_test\.py"
TEST_LISTS = ("requirements/test*", "requirements[-_.]test*", "test*[-_.]requirements", "test*/requirements")
DEVELOPER_LISTS = ("requirements/dev*", "requirements[-_.]dev*", "dev[-_.]requirements", "requirements")
PLUGINS = {"--cov": "pytest-cov", "-n": "pytest-xdist", "--numprocesses": "pytest-xdist", "--timeout": "pytest-timeout"}
NEVER_COPIED = ("src", "lib", "build", "dist", "results", "venv", "env", "node_modules", "matrix.yaml")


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


def find_suite(package: Package) -> SuiteSetup:
    """With no tests to find, it imports the package."""
    root, modules = package.root, _modules(package)
    config, options = _pytest_config(root)
    named = [Path(root, path) for item in _words(options.get("testpaths")) for path in glob.glob(item, root_dir=root)]
    usual = [path for name in TEST_NAMES if _has_tests(path := root / name)]
    loose = sorted({*root.glob("test*.py"), *root.glob("*_test.py")})
    outside = [path for path in named if path != root and not any(module.is_relative_to(path) for module in modules)]
    places = outside or usual or loose
    added = _words(options.get("addopts"))
    inner = _modules_with_tests(modules, named, has_other_tests=bool(places), doctests="--doctest-modules" in added)
    if not places and not inner:
        names = [module.stem for module in modules] or [package.name.replace("-", "_")]
        return SuiteSetup(name="import", command=["python", "-c", f"import {', '.join(names)}"])
    # A cell gets such a package whole, since its tests are imported by its name. They still test the installed one.
    paths = [os.path.relpath(path, root) for path in [*places, *inner]]
    test_folders = [path for module in inner for name in TEST_NAMES for path in sorted(module.rglob(name))]
    source = _source([*places, *(test_folders or inner), root / "conftest.py"])
    places = [*places, *inner]
    statements = re.findall(
        r"""(?:^ *import +([\w., ]+)|(?:^ *from +|importorskip\(['"])(\w+))""", source, re.MULTILINE
    )
    imported = {name for found in statements for name in re.findall(r"(?:^|,) *(\w+)", "".join(found))}
    others = [path for path in sorted(root.iterdir()) if path not in modules and _is_used(path, source, imported)]
    targets = list(paths)
    files = [*paths, *filter(None, [config]), *(path.name for path in others)]
    files = list(dict.fromkeys([*files, *_named_source(root, source, modules)]))
    if (
        not config
        and "pytest" not in imported
        and "django" in imported
        and (runner := _django_runner(root, [*test_folders, *places]))
    ):
        files += [word for word in runner if word.endswith(".py") and not word.startswith(tuple(files))]
        suite = SuiteSetup(name="tests", command=runner, files=files, imported=frozenset(imported))
        return _with_tools(suite, package, [])
    if not ("--doctest-modules" in added or "python_files" in options or any(map(_has_pytest_names, places))):
        # unittest finds tests.py, and pytest only if it is named.
        targets = [
            os.path.relpath(file, root) for place in places for file in sorted(place.rglob("test*.py"))
        ] or targets
    # A threshold of coverage is no incompatibility.
    targets += ["--no-cov"] if any(word.startswith("--cov") for word in added) else []
    command = ["python", "-m", "pytest", *targets, "--junitxml=$COMPATGRID_JUNIT"]
    plugins = [PLUGINS[flag] for flag in PLUGINS if any(word.startswith(flag) for word in added)]
    is_set_up = re.search(
        r"DJANGO_SETTINGS_MODULE|settings\.configure|pytest_configure|--ds\b", f"{source}{options}", re.I
    )
    suite = SuiteSetup(
        name="tests",
        command=command,
        files=files,
        imported=frozenset(imported),
        lacks_settings="django.test" in source and not is_set_up,
    )
    return _with_tools(suite, package, ["pytest", *plugins])


def _modules_with_tests(
    modules: Sequence[Path], testpaths: Sequence[Path], *, has_other_tests: bool, doctests: bool
) -> list[Path]:
    """The project's own modules in which pytest would find tests or doctests."""
    found = []
    for module in modules:
        is_named = any(module.is_relative_to(path) for path in testpaths)
        if (doctests and (is_named or not testpaths)) or (
            module.is_dir() and _has_tests(module) and (is_named or not has_other_tests)
        ):
            found.append(module)
    return found


def _named_source(root: Path, source: str, modules: Collection[Path]) -> list[str]:
    """The package's own folders, if the tests name a file in them by its path."""
    quoted = re.findall(r"""['"](\w[\w/]*/\w+\.py)['"]""", source)
    named = [root / path for path in quoted if os.path.isfile(root / path)]
    return [os.path.relpath(module, root) for module in modules if any(module in path.parents for path in named)]


def _django_runner(root: Path, places: Sequence[Path]) -> list[str] | None:
    """Django's tests need its settings, which plain pytest does not load."""
    folders = [place for place in places if place.is_dir()]
    for script in (folder / name for folder in (root, *folders) for name in ("runtests.py", "run_tests.py")):
        if script.is_file():
            return ["python", os.path.relpath(script, root)]
    found = [file for folder in folders for file in sorted(folder.glob("*settings.py"))]
    for file in sorted(found, key=lambda file: "DATABASES" not in read_text(file)):
        module = ".".join(file.relative_to(root).with_suffix("").parts)
        return ["python", "-m", "django", "test", module.rpartition(".")[0], f"--settings={module}"]
    return None


def _has_pytest_names(place: Path) -> bool:
    return place.is_file() or any(re.fullmatch(PYTEST_NAMES, path.name) for path in _files_in(place))


def _modules(package: Package) -> list[Path]:
    """The one that is named after the project, or else every package at the top."""
    homes, name = [package.root / "src", package.root / "lib", package.root], package.name.replace("-", "_")
    packages = [path.parent for home in homes for path in sorted(home.glob("*/__init__.py"))]
    packages = [path for path in packages if path.name not in (*INCIDENTAL, *TEST_NAMES)]
    own = [path for home in homes for path in sorted(home.glob("*")) if path.name.lower() in (name, f"{name}.py")]
    return own[:1] or packages


def _pytest_config(root: Path) -> tuple[str | None, dict[str, Any]]:
    """In pytest's own order."""
    for name in ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"):
        tables: Any = read_toml(root / name) if name.endswith(".toml") else read_ini(root / name)
        options = tables.get("pytest") or tables.get("tool:pytest") or tables.get("tool", {}).get("pytest")
        if options or ("pytest" in name and (root / name).is_file()):
            return name, dict((options or {}).get("ini_options", options or {}))
    return None, {}


def _words(option: str | list[str] | None) -> list[str]:
    return (option if isinstance(option, str) else " ".join(option or ())).split()


def _has_tests(folder: Path) -> bool:
    pattern = PYTEST_NAMES if folder.name not in TEST_NAMES else r".*\.py"
    return any(re.fullmatch(pattern, path.name) for path in _files_in(folder))


def _files_in(folder: Path) -> list[Path]:
    """Links are left out, since those of a dependent's repository may lead to this host's files."""
    if not is_folder(folder):
        return []
    return [path for path in walk(folder, lambda inner: inner.is_symlink() or is_tool_folder(inner)) if path.is_file()]


def _source(places: Iterable[Path]) -> str:
    files = (file for place in places for file in (_files_in(place) if place.is_dir() else [place]))
    return "\n".join(read_text(file) for file in files if file.suffix == ".py")


def _is_used(path: Path, source: str, imported: set[str]) -> bool:
    """Whether the tests import it, or name it as a path."""
    if path.name in NEVER_COPIED or path.name.startswith("."):
        return False
    if path.name == "conftest.py" or path.name.removesuffix(".py") in imported:
        return True
    return bool(re.search(rf"""['"](\.\.?/)*{re.escape(path.name)}['"/]""", source))


def _with_tools(suite: SuiteSetup, package: Package, runners: Sequence[str]) -> SuiteSetup:
    """Those declared for tests; failing that, those for developers that the tests use."""
    extra = next((name for name in TEST_NAMES if name in package.extras), None)
    groups = [name for name in TEST_NAMES if name in package.groups]
    file = None if extra or groups else _first_file(package.root, TEST_LISTS)
    lines = [line for name in groups for line in package.groups[name]]
    # A cell reads the file itself, so a path or an address in it is not lost.
    chosen = parsed(filter(read_requirement, requirements_in([package.root / file])) if file else lines)
    standard = set(map(canonicalize_name, read_toml(package.root / "pyproject.toml").get("dependency-groups", ())))
    if not (chosen or extra):
        chosen, groups = (
            _used_of_developers(package, suite.imported, file := _first_file(package.root, DEVELOPER_LISTS)),
            [],
        )
        referred = [str(r) for r in chosen if not r.url]
    else:  # Poetry's groups and the like cannot be referred to
        copied = parsed(line for name in groups if name not in standard for line in package.groups[name])
        referred = [f"-r {file}"] if file else [str(r) for r in copied if not r.url]
    names = {canonicalize_name(r.name) for r in (*parsed(package.extras[extra] if extra else ()), *chosen)}
    first = [name for name in runners if name not in names]
    first += [f"{package.name}[{extra}]"] if extra else []
    unpinned = (without_version(str(r)) if "==" in str(r.specifier) else str(r) for r in chosen if not r.url)
    needs = Needs(
        requirements=tuple(dict.fromkeys([*first, *referred])),
        groups=tuple(name for name in groups if name in standard),
    )
    return replace(
        suite, requirements=list(dict.fromkeys([*first, *unpinned])), needs=needs, pinned_in=[file] if file else []
    )


def _used_of_developers(package: Package, imported: Collection[str], file: str | None) -> list[Requirement]:
    tox = lines_of(read_ini(package.root / "tox.ini").get("testenv", {}).get("deps", ""))
    offered = [line for table in (package.groups, package.extras) for items in table.values() for line in items]
    # The file stays the one place of its pins.
    listed = parsed(requirements_in([package.root / file] if file else []))
    offered += [without_version(str(r)) if "==" in str(r.specifier) else str(r) for r in listed]
    offered += [line for line in tox if re.match(r"\w[^:{]*$", line)]
    own = {canonicalize_name(requirement.name) for requirement in package.dependencies} | {package.name}
    used = {canonicalize_name(r.name): r for r in reversed(parsed(offered)) if _is_needed(r.name, imported)}
    return [used[name] for name in sorted(used.keys() - own)]


def _first_file(root: Path, patterns: Sequence[str]) -> str | None:
    """A file that people write comes before one that was compiled from it."""
    paths = (path for suffix in (".in", ".txt") for pattern in patterns for path in sorted(root.glob(pattern + suffix)))
    return next((path.relative_to(root).as_posix() for path in paths), None)


def _is_needed(name: str, imported: Collection[str]) -> bool:
    name = name.lower().replace("-", "_")
    spellings = {name, name.removeprefix("py"), name.removeprefix("python_")}
    return name.startswith("pytest") or not spellings.isdisjoint(module.lower() for module in imported)
