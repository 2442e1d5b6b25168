"""Finds what in a working folder Python would import in place of an installed package, and sets up the guard.

A Dockerfile that stands alone runs it as a script, in the working folder.
"""

import os
import re
import shutil
import sysconfig

# Folders of these names slip into wheels by accident, and are not what anyone means to test.
INCIDENTAL = frozenset({"test", "tests", "conftest", "docs", "examples", "scripts", "benchmarks"})
TEST_FOLDER = re.compile(r"\w*_tests?|tests?")
TEST_FILE = re.compile(r"(test_\w*|\w*_test|tests)\.py")
HERE = os.path.dirname(os.path.abspath(__file__))


def guard_imports(work: str, sites: "list[str]") -> None:
    """Makes every Python process of the cell load checkout_guard.py, if it is needed. `sites[0]` is the cell's own."""
    work = os.path.realpath(work)
    names = set()
    modules: "list[str]" = []
    for parent, folders, files in os.walk(work):
        folders[:] = [name for name in folders if not TEST_FOLDER.fullmatch(name)]  # a module there is a test's stub
        names.update(folders)
        names.update(name.partition(".")[0] for name in files if name.endswith((".py", ".pyc", ".so")))
        modules.extend(f"{parent}/{name}" for name in files if name.endswith(".py"))
    installed: "dict[str, str]" = {}
    for site in reversed(sites):
        installed.update(installed_modules(os.path.realpath(site), names - INCIDENTAL))
    if not installed:
        return

    copies = set()
    for name, place in installed.items():
        copy = copy_of(name, os.path.isdir(place), modules)
        if copy and "." in name and not os.path.isdir(place):  # its folder is a package with no __init__.py
            copies.add((name.rpartition(".")[0], os.path.dirname(place), os.path.dirname(copy)))
        elif copy:
            copies.add((name, place, copy))
    test_folders = [folder for _, _, copy in sorted(copies) for folder in test_folders_in(copy)]
    for module in ("checkout_guard.py", "import_watch.py"):
        target = f"{sites[0]}/_compatgrid_{module}"
        if not os.path.exists(target):
            shutil.copyfile(f"{HERE}/{module}", target)
    arguments = (work, sorted(installed), sorted(copies), test_folders)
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


def copy_of(name: str, is_package: bool, modules: "list[str]") -> "str | None":
    """The file or folder nearest to the working folder's top that would be imported by this name."""
    ending = "/" + name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
    fitting = [path for path in modules if path.endswith(ending)]
    fitting = [path for path in fitting if not os.path.exists(path[: -len(ending)] + "/__init__.py")]
    if not fitting:
        return None
    nearest = min(sorted(fitting), key=lambda path: path.count("/"))
    return os.path.dirname(nearest) if is_package else nearest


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
