"""Finds what in a working folder Python would import in place of an installed package, and sets up the guard.

A Dockerfile that stands alone runs it as a script, in the working folder.
"""

import os
import re
import shutil
import sysconfig

# Folders of these names slip into wheels by accident, and are not what anyone means to test.
INCIDENTAL = frozenset({"test", "tests", "conftest", "docs", "examples", "scripts", "benchmarks"})
TEST_FOLDER = re.compile(r"_?tests?|test_\w+|\w+_tests?")
TEST_FILE = re.compile(r"(test_\w*|\w*_test|tests)\.py")
HERE = os.path.dirname(os.path.abspath(__file__))


def guard_imports(work: str, sites: "list[str]") -> None:
    """Makes every Python process of the cell load checkout_guard.py, if it is needed. `sites[0]` is the cell's own."""
    work = os.path.realpath(work)
    names = set()
    packages = []
    for parent, folders, files in os.walk(work):
        names.update(folders)
        names.update(name.partition(".")[0] for name in files if name.endswith((".py", ".pyc", ".so")))
        if "__init__.py" in files:
            packages.append(parent)
    installed: "dict[str, str]" = {}
    for site in reversed(sites):
        installed.update(installed_modules(os.path.realpath(site), names - INCIDENTAL))
    if not installed:
        return

    copies = []
    test_folders = []
    for name, place in sorted(installed.items()):
        copy = copy_of(name, packages)
        if copy and os.path.isdir(place):
            copies.append((name, place, copy))
            test_folders.extend(test_folders_in(copy))
    for module in ("checkout_guard.py", "import_watch.py"):
        target = f"{sites[0]}/_compatgrid_{module}"
        if not os.path.exists(target):
            shutil.copyfile(f"{HERE}/{module}", target)
    arguments = (work, sorted(installed), copies, test_folders)
    with open(sites[0] + "/zzzzz-checkout.pth", "w") as stream:
        stream.write(f"import _compatgrid_checkout_guard; _compatgrid_checkout_guard.install{arguments!a}\n")


def installed_modules(folder: str, names: "set[str]", prefix: str = "") -> "dict[str, str]":
    """The places of the modules and packages with these names, also within namespace packages, by their full names."""
    found = {}
    for entry in os.listdir(folder) if os.path.isdir(folder) else []:
        name = entry.partition(".")[0]
        path = f"{folder}/{entry}"
        if name not in names:
            continue
        if entry.endswith((".py", ".so")) or (entry == name and os.path.isfile(path + "/__init__.py")):
            found[prefix + name] = path
        elif entry == name:
            found.update(installed_modules(path, names, f"{prefix}{name}."))
    return found


def copy_of(name: str, packages: "list[str]") -> "str | None":
    """Of the working folder's packages, the one nearest to the top that would be imported by this name."""
    ending = "/" + name.replace(".", "/")
    fitting = [path for path in packages if path.endswith(ending) and path[: -len(ending)] not in packages]
    return min(sorted(fitting), key=lambda path: path.count("/"), default=None)


def test_folders_in(package: str) -> "list[str]":
    """Those that are named like tests and hold some. A folder such as django/test holds none, and is code."""
    found = set()
    for parent, _, files in os.walk(package):
        if not any(TEST_FILE.fullmatch(name) for name in files):
            continue
        folder = parent
        while folder != package:
            if TEST_FOLDER.fullmatch(os.path.basename(folder)):
                found.add(folder)
            folder = os.path.dirname(folder)
    return sorted(found)


if __name__ == "__main__":
    guard_imports(".", [sysconfig.get_path("purelib")])
