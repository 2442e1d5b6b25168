"""Takes out of a working folder the code that Python would import in place of the installed release. The rest stays."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

SOURCE_FOLDERS = (".", "src", "lib")  # test runners and scripts often put these on sys.path
_MODULE = re.compile(r"(\w+)(\.py|\.pyc|(\.[\w-]+)?\.so)")
_TEST_FILE = re.compile(r"(conftest|tests?|test_\w*|\w*_test)\.py")
_TEST_FOLDER = re.compile(r"_?tests?|test_\w+|\w+_tests?")
_TEST_DATA = re.compile(r"test_?(data|files)|fixtures")


def remove_shadows(work: Path, script: str | None, installed: Collection[str]) -> tuple[str | None, list[str]]:
    """`installed` are paths within site-packages. Returns the script's name after this, and the packages with tests.

    Of such a package only the tests are left, and the in-cell runner joins them to the installed package.
    """
    modules = set(map(_module_name, {path.partition("/")[0] for path in installed}))
    if script and Path(script).stem in modules:
        renamed = Path(script).with_name(f"scenario_{Path(script).name}")
        (work / script).rename(work / renamed)
        script = str(renamed)
    joined = []
    for root in {work / folder for folder in (*SOURCE_FOLDERS, Path(script or ".").parent)}:
        for shadow in list(_shadows(root, root, modules, installed)) if root.is_dir() else ():
            files = [path for path in shadow.rglob("*") if path.is_file()] or [shadow]
            tests = _tests_among(files, root, installed)
            join = bool(tests) and shadow.parent == root and f"{shadow.name}/__init__.py" in installed
            join = join and not (script and (work / script).is_relative_to(shadow))
            if join:
                joined.append(str(shadow.relative_to(work)))
            for path in set(files) - tests - {work / (script or "")}:
                if join or _MODULE.fullmatch(path.name):
                    path.unlink()
    return f"./{script}" if script and script.startswith("-") else script, joined


def _module_name(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]


def _shadows(folder: Path, root: Path, modules: Collection[str], installed: Collection[str]) -> Iterator[Path]:
    """A folder with no __init__.py loses to an installed package, but is merged with an installed namespace."""
    prefix = "" if folder == root else f"{folder.relative_to(root)}/"
    names = (
        {_module_name(path.removeprefix(prefix)) for path in installed if path.startswith(prefix)}
        if prefix
        else modules
    )
    for path in folder.iterdir():
        if path.is_dir() and path.name in names:
            if (path / "__init__.py").exists():
                yield path
            elif f"{prefix}{path.name}/__init__.py" not in installed:
                yield from _shadows(path, root, modules, installed)
        elif (module := _MODULE.fullmatch(path.name)) and module[1] in names:
            yield path


def _tests_among(files: Collection[Path], root: Path, installed: Collection[str]) -> set[Path]:
    """A folder such as django/test, or a module such as aiohttp/test_utils.py, is part of a package, not a test."""
    inner = {path: path.relative_to(root) for path in files if path.parent != root}
    loose = {path for path, name in inner.items() if _TEST_FILE.fullmatch(path.name) and path.name != "test.py"}
    folders = {folder for path in loose for folder in inner[path].parents[:-2] if _TEST_FOLDER.fullmatch(folder.name)}
    tests = {path for path, name in inner.items() if folders.intersection(name.parents)}
    tests |= {path for path in loose if path.name == "conftest.py" or str(inner[path]) not in installed}
    data = {path for path, name in inner.items() if any(map(_TEST_DATA.fullmatch, name.parts[1:-1]))}
    return tests | {path for path in data if tests and not _MODULE.fullmatch(path.name)}
