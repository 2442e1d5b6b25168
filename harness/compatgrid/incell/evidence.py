"""Gathers what a job has left behind: its processes' reports, its tests' results and the state of its packages."""

import glob
import marshal
import os
import re
import sys
from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
    from xml.etree.ElementTree import Element

MOST_TEXT = 4000
MOST_CHILDREN = 5
LIBRARY_FOLDERS = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    f"/usr/lib/{os.uname().machine}-linux-gnu",
)


# `time` is that of the package's metadata, which changes when the package is installed again.
Installation = namedtuple("Installation", ["version", "time"])


def distributions(site: str) -> "dict[str, Installation]":
    """Returns the packages that are installed in this folder, by name."""
    if not os.path.isdir(site):
        return {}
    found = {}
    for folder in os.listdir(site):
        path = f"{site}/{folder}/METADATA"
        if not folder.endswith(".dist-info") or not os.path.isfile(path):
            continue
        identity = _name_and_version(path)
        if identity:
            name, version = identity
            found[name] = Installation(version, os.stat(path).st_mtime_ns)
    return found


def changed_packages(before: "dict[str, Installation]", site: str) -> "dict[str, str | None]":
    """Returns the version that each package has now, if it has changed. One that was removed has None."""
    after = distributions(site)
    changed: "dict[str, str | None]" = {}
    for name in {*before, *after}:
        if name not in after:
            changed[name] = None
        elif after[name] != before.get(name):
            changed[name] = after[name].version
    return changed


def _name_and_version(metadata_path: str) -> "tuple[str, str] | None":
    """Returns a package's normalised name and its version, or None if its metadata lacks one."""
    fields: "dict[str, str]" = {}
    with open(metadata_path, encoding="utf-8", errors="replace") as stream:
        for line in stream:
            key, _, value = line.partition(":")
            fields.setdefault(key.lower(), value.strip())
            if "name" in fields and "version" in fields:
                return re.sub(r"[-_.]+", "-", fields["name"]).lower(), fields["version"]
    return None


def read_reports(folder: str, kind: str) -> "list[tuple[int, Any]]":
    """Returns the reports whose names start with `kind`, each with its process's id, oldest first."""
    reports = []
    for path in sorted(glob.glob(f"{glob.escape(folder)}/{kind}*"), key=os.path.getmtime):
        with open(path, "rb") as stream:
            data = stream.read()
        try:
            pid = int(os.path.basename(path).split("-")[1])
            reports.append((pid, marshal.loads(data)))
        except (EOFError, ValueError):
            continue  # killed as it wrote
    return reports


def about_processes(folder: str, main: int, site: str, work: str, system: "list[str] | None") -> "dict[str, object]":
    """Sums up what the job's Python processes reported.

    `main` is the id of the job's first process. `system` lists the site folders of the Python that the cell is a
    layer on, and is None for a cell with a runtime of its own.
    """
    reports = dict(read_reports(folder, "process-"))
    modules: "list[tuple[str, str]]" = []  # each with its file
    libraries = set()
    outside = {}
    child_exceptions = []
    for pid, report in reports.items():
        modules += report["modules"].items()
        libraries.update(report["libraries"])
        outside.update(report["strays"])
        if pid != main and report["error"]:
            child_exceptions.append(report["error"])

    foreign = _foreign_modules(modules, site, work, system)
    outside.update(foreign)
    imported = {file[len(site) + 1 :] for _, file in modules if file.startswith(site)}
    return {
        "reached_exit": main in reports,
        "exception": reports.get(main, {}).get("error"),
        "child_exceptions": child_exceptions[-MOST_CHILDREN:],
        "imported": sorted(imported),
        "rewritten": [name.partition("-")[2] for name in os.listdir(folder) if name.startswith("rewritten-")],
        "outside": outside,
        "unversioned": [] if system is None else _unversioned(foreign, work, system),
        "borrowed_libraries": borrowed_libraries(libraries) if system is None else [],
        "enabled_gil": any(report["enabled_gil"] for report in reports.values()),
        "used_gpu": bool(glob.glob(f"{glob.escape(folder)}/gpu-*")),
    }


def sought_programs(folder: str) -> "set[tuple[str, str, bool]]":
    """Joins the processes' `sought`, with each running test as pytest's node."""
    found = set()
    for _, report in read_reports(folder, "process-"):
        for program, running, is_own in report["sought"]:
            found.add((program, running.rpartition(" (")[0], is_own))  # as in `test_a.py::test_one (call)`
    return found


def _foreign_modules(
    modules: "list[tuple[str, str]]", site: str, work: str, system: "list[str] | None"
) -> "list[tuple[str, str]]":
    """Returns the name and file of each top-level module that is neither the cell's own nor the standard library's."""
    standard_library = os.path.dirname(os.__file__) + "/"
    scripts = os.path.normpath(site + "/../../../bin") + "/"  # a package may install its module there too
    if system is None:
        plainly_own: "tuple[str, ...]" = (scripts, site + "/", standard_library)
        own = (os.path.realpath(site), os.path.realpath(sys.prefix))
    else:
        plainly_own = (scripts,)  # a system's site folders may lie inside its standard library
        own = (os.path.realpath(site), os.path.realpath(standard_library))
    system_sites = _real_folders(system or [])

    foreign = []
    for name, file in dict.fromkeys(modules):
        if "." in name or file.startswith(plainly_own):
            continue
        path = os.path.realpath(os.path.join(work, file))
        if path.startswith(system_sites) or not path.startswith(own):
            foreign.append((name, file))
    return foreign


def _unversioned(foreign: "list[tuple[str, str]]", work: str, system: "list[str]") -> "list[str]":
    """Returns those modules that come from neither the system's site folders nor the job, so no version covers them."""
    job_folders = (os.path.dirname(work), os.path.realpath(os.path.dirname(__file__) + "/.."))
    versioned = _real_folders(system) + job_folders
    names = set()
    for name, file in foreign:
        if name.startswith("__") or name == "sitecustomize":
            continue
        if not os.path.realpath(os.path.join(work, file)).startswith(versioned):
            names.add(name)
    return sorted(names)


def _real_folders(folders: "list[str]") -> "tuple[str, ...]":
    return tuple(os.path.realpath(folder) + "/" for folder in folders)


def links_out(work: str) -> "list[str]":
    """Returns the links that lead out of the working folder, to nothing that the cell has."""
    found = []
    for parent, _, names in os.walk(work):
        for name in names:
            path = f"{parent}/{name}"
            if os.path.exists(path):
                continue
            if not os.path.realpath(path).startswith(os.path.realpath(work) + "/"):
                found.append(os.path.relpath(path, work))
    return sorted(found)


def loaded_cuda(folder: str) -> "list[str]":
    """Returns the CUDA releases that any of a job's commands loaded, since a scenario that crashes leaves no report."""
    releases = set()
    for step in os.listdir(folder):
        for _, report in read_reports(f"{folder}/{step}", "process-"):
            releases.update(report["cuda"])
    return sorted(releases, key=float)


def borrowed_libraries(loaded: "set[str]") -> "list[str]":
    """Returns the runtime's shared libraries that a package has loaded, and that neither Python nor the system has."""
    runtime_folder = os.path.realpath(sys.prefix) + "/lib/"
    from_runtime = [path for path in loaded if path.startswith(runtime_folder)]
    borrowed = {_library_name(path) for path in from_runtime if "/lib/python" not in path}

    for folder in LIBRARY_FOLDERS:
        if borrowed and os.path.isdir(folder):
            borrowed -= {_library_name(name) for name in os.listdir(folder)}

    standard_extensions = [path for path in from_runtime if "/lib-dynload/" in path]
    for binary in [*standard_extensions, sys.executable]:
        if borrowed:
            borrowed -= _libraries_named_in(binary)
    return sorted(borrowed)


def _library_name(path: str) -> str:
    """Returns `libz.so` for `/lib/libz.so.1.3`."""
    return os.path.basename(path).partition(".so")[0] + ".so"


def _libraries_named_in(binary: str) -> "set[str]":
    """Returns the libraries that a binary needs, whose names lie near its start."""
    with open(binary, "rb") as stream:
        start = stream.read(1 << 20)
    return {name.decode() for name in re.findall(rb"\0(lib[\w+-]+\.so)", start)}


def about_tests(folder: str, main: int, junit: str, is_script: bool) -> "dict[str, object]":
    """Sums up the job's test runs, and its JUnit file if it wrote one."""
    runs = read_reports(folder, "suite-")
    process = main if is_script else "*"
    unfinished_runs = glob.glob(f"{glob.escape(folder)}/running-{process}")
    facts: "dict[str, object]" = {
        "test_runs": [{"in_main_process": pid == main, "cases": cases} for pid, cases in runs],
        "tests_were_cut_short": bool(unfinished_runs),
    }
    if os.path.isfile(junit):
        facts["junit"] = read_junit(junit)
    return facts


def read_junit(path: str) -> "list[list[str]] | None":
    """Returns a JUnit file's cases, as suite_report has them, or None if it is no XML."""
    from xml.etree import ElementTree

    cases = []
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                cases += _junit_cases(element)
                element.clear()  # the file may be far larger than memory
    except (ElementTree.ParseError, ValueError):
        return None
    return cases


def _junit_cases(testcase: "Element") -> "list[list[str]]":
    """Returns a row that says that the test ran or was skipped, and then one for each of its failures."""
    test = "::".join(filter(None, (testcase.get("classname"), testcase.get("name"))))
    result = "passed" if testcase.find("skipped") is None else "skipped"
    cases = [[test, result, "", "", ""]]
    for child in testcase:
        if child.tag in ("failure", "error"):
            text = (child.text or "").strip()
            message = child.get("message") or text
            cases.append([test, "failed", child.get("type", ""), message[:MOST_TEXT], text[-MOST_TEXT:]])
    return cases
