"""Finds what in a working folder Python would import in place of an installed package, and sets up the guard."""

import os
import re
import shutil

# Folders of these names slip into wheels by accident, and are not what anyone means to test.
INCIDENTAL = frozenset({"test", "tests", "conftest", "docs", "examples", "scripts", "benchmarks"})
TEST_FOLDER = re.compile(r"\w*_tests?|tests?")
TEST_FILE = re.compile(r"(test_\w*|\w*_test|tests)\.py")
HERE = os.path.dirname(os.path.abspath(__file__))


def guard_imports(work: str, sites: "list[str]") -> None:
    """Makes every Python process of the cell load checkout_guard.py, if it is needed. `sites[0]` is the cell's own."""
    work = os.path.realpath(work)
    names, python_files = scan_working_folder(work)
    installed: "dict[str, str]" = {}
    for site in reversed(sites):  # an earlier site wins, as it does for an import
        installed.update(installed_modules(os.path.realpath(site), names - INCIDENTAL))
    if not installed:
        return

    copies = find_copies(installed, python_files)
    test_folders = []
    for _, _, checkout in copies:
        test_folders += test_folders_in(checkout)

    for module in ("checkout_guard.py", "import_watch.py"):
        target = f"{sites[0]}/_compatgrid_{module}"
        if not os.path.exists(target):
            shutil.copyfile(f"{HERE}/{module}", target)
    arguments = (work, sorted(installed), copies, test_folders)
    with open(sites[0] + "/zzzzz-checkout.pth", "w") as stream:
        stream.write(f"import _compatgrid_checkout_guard; _compatgrid_checkout_guard.install{arguments!a}\n")


def scan_working_folder(work: str) -> "tuple[set[str], list[str]]":
    """Returns the names that something in the folder could be imported by, and the paths of its Python files."""
    names = set()
    python_files = []
    for parent, folders, files in os.walk(work):
        folders[:] = [name for name in folders if not TEST_FOLDER.fullmatch(name)]  # a module there is a test's stub
        names.update(folders)
        for file in files:
            if file.endswith((".py", ".pyc", ".so")):
                names.add(file.partition(".")[0])
            if file.endswith(".py"):
                python_files.append(f"{parent}/{file}")
    return names, python_files


def installed_modules(folder: str, names: "set[str]", prefix: str = "") -> "dict[str, str]":
    """Returns the path of each module or package with one of these names, also within namespace packages."""
    if not os.path.isdir(folder):
        return {}
    found = {}
    for entry in os.listdir(folder):
        name = entry.partition(".")[0]
        if name not in names:
            continue
        path = f"{folder}/{entry}"
        is_package = entry == name and os.path.isfile(path + "/__init__.py")
        if is_package or entry.endswith((".py", ".so")):
            found[prefix + name] = path
        elif entry == name:
            found.update(installed_modules(path, names, f"{prefix}{name}."))
    return found


def find_copies(installed: "dict[str, str]", python_files: "list[str]") -> "list[tuple[str, str, str]]":
    """Returns the name, the installed path and the checkout's path of all that the working folder has too."""
    copies = set()
    for name, release in installed.items():
        is_package = os.path.isdir(release)
        checkout = find_checkout(name, is_package, python_files)
        if not checkout:
            continue
        if "." in name and not is_package:  # its folder is a package with no __init__.py
            copies.add((name.rpartition(".")[0], os.path.dirname(release), os.path.dirname(checkout)))
        else:
            copies.add((name, release, checkout))
    return sorted(copies)


def find_checkout(name: str, is_package: bool, python_files: "list[str]") -> "str | None":
    """Returns the file or folder nearest to the working folder's top that would be imported by this name."""
    ending = "/" + name.replace(".", "/")
    ending += "/__init__.py" if is_package else ".py"
    candidates = []
    for path in python_files:
        if path.endswith(ending):
            parent = path[: -len(ending)]
            if not os.path.exists(parent + "/__init__.py"):  # within a package, it has a longer name
                candidates.append(path)
    if not candidates:
        return None
    nearest = min(sorted(candidates), key=lambda path: path.count("/"))
    return os.path.dirname(nearest) if is_package else nearest


def test_folders_in(package: str) -> "list[str]":
    """Returns the folders that are named like tests and hold some. One such as django/test holds none, and is code."""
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
