"""Keeps a checkout among the scenario's files from being imported in place of the installed package.

A cell has an import guard for that, which is far too long for a Dockerfile. Here a link to the installed package
takes the checkout's place, and the tests within the checkout move into that package.
"""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from compatgrid.backends.docker.instructions import run, wrap
from compatgrid.backends.docker.quoting import for_shell
from compatgrid.incell.checkout_scan import INCIDENTAL, TEST_FILE, TEST_FOLDER

SITE = "/opt/site"
LINK_SITE = f"""RUN ln -s "$(python -Ic 'import sysconfig; print(sysconfig.get_path("purelib"))')" {SITE}"""


def script_to_run(script: str, installed: Collection[str]) -> str:
    """Returns the name under which a script runs. One that is named like a package would import itself."""
    path = PurePosixPath(script)
    if canonicalize_name(path.stem) in installed:
        return str(path.with_name(f"{path.stem}_scenario.py"))
    return script


def replace_checkouts(files: Sequence[str], script: str | None, installed: Collection[str]) -> list[str]:
    """Returns the instructions for all that may be a checkout. Only the build can tell which of those are installed."""
    lines = []
    if script and script_to_run(script, installed) != script:
        lines.append(f"RUN mv -- {for_shell(script)} {for_shell(script_to_run(script, installed))}")
    paths = [PurePosixPath(name) for name in files if name != script]
    checkouts = _possible_checkouts(paths, installed)
    if checkouts:
        lines += ["# As in the cell, an installed package takes the place of its checkout.", LINK_SITE]
    for checkout in checkouts:
        lines += _replace(checkout, _tests_within(checkout, paths), installed)
    return lines


def _possible_checkouts(paths: Sequence[PurePosixPath], installed: Collection[str]) -> list[PurePosixPath]:
    """Returns every top-level package, since it may have any name, and each module that is named like a package."""
    packages = {path.parent for path in paths if path.name == "__init__.py" and path.parent.name}
    modules = {path for path in paths if path.suffix == ".py" and canonicalize_name(path.stem) in installed}
    found = []
    for path in sorted(packages | modules):
        is_top_level = packages.isdisjoint(path.parents)
        is_beside_the_code = any(part in INCIDENTAL or TEST_FOLDER.fullmatch(part) for part in path.parts)
        if is_top_level and not is_beside_the_code:
            found.append(path)
    return found


def _tests_within(checkout: PurePosixPath, paths: Sequence[PurePosixPath]) -> list[str]:
    """Returns the folders and files of tests, from the checkout. A folder such as django/test holds none."""
    inner = [path.relative_to(checkout) for path in paths if checkout in path.parents]
    test_files = [path for path in inner if TEST_FILE.fullmatch(path.name)]
    if not test_files:
        return []
    tests = {*test_files, *(path for path in inner if path.name == "conftest.py")}
    for path in test_files:
        tests.update(folder for folder in path.parents if TEST_FOLDER.fullmatch(folder.name))
    return sorted(str(path) for path in tests if tests.isdisjoint(path.parents))


def _replace(checkout: PurePosixPath, tests: Sequence[str], installed: Collection[str]) -> list[str]:
    own = for_shell(f"./{checkout}")
    release = for_shell(f"{SITE}/{_import_path(checkout, installed)}")
    commands = [f"if [ ! -e {release} ]; then exit; fi"]
    if tests:
        commands.append(wrap(f"(cd {own} && cp -a --parents --", [*map(for_shell, tests), f"{release})"]))
    commands.append(f"rm -r {own} && ln -s {release} {own}")
    return [run(*commands)]


def _import_path(checkout: PurePosixPath, installed: Collection[str]) -> str:
    """Returns where it would be within site-packages. The folders above it are a namespace package, up to `src`."""
    if canonicalize_name(checkout.stem) in installed:
        return checkout.name
    path = f"/{checkout}"
    for source_folder in ("/src/", "/lib/", "/python/"):
        if source_folder in path:
            return path.rpartition(source_folder)[2]
    return str(checkout)
