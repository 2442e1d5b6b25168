"""Gathers what a job has left behind: its processes' reports, its tests' results and the state of its packages."""

import glob
import marshal
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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


def distributions(site: str) -> "dict[str, tuple[str, int]]":
    """Each one's version, and a number that changes when it is installed again."""
    found = {}
    for folder in os.listdir(site) if os.path.isdir(site) else []:
        path = f"{site}/{folder}/METADATA"
        if folder.endswith(".dist-info") and os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as stream:
                fields: "dict[str, str]" = {}
                for line in stream:
                    key, _, value = line.partition(":")
                    fields.setdefault(key.lower(), value.strip())
                    if "name" in fields and "version" in fields:
                        name = re.sub(r"[-_.]+", "-", fields["name"]).lower()
                        found[name] = fields["version"], os.stat(path).st_mtime_ns
                        break
    return found


def read_reports(folder: str, kind: str) -> "list[tuple[int, Any]]":
    """Each with its process's id, oldest first."""
    reports = []
    for path in sorted(glob.glob(f"{glob.escape(folder)}/{kind}*"), key=os.path.getmtime):
        with open(path, "rb") as stream:
            try:
                reports.append((int(os.path.basename(path).split("-")[1]), marshal.loads(stream.read())))
            except (EOFError, ValueError):
                continue  # killed as it wrote
    return reports


def about_processes(folder: str, main: int, site: str, work: str, system: "list[str] | None") -> "dict[str, object]":
    """`system` are the site folders of a system's Python."""
    reports = dict(read_reports(folder, "process-"))
    modules = [item for report in reports.values() for item in report["modules"].items()]
    site_and_library = (site + "/", os.path.dirname(os.__file__) + "/")
    sites = tuple(os.path.realpath(path) + "/" for path in system or ())
    trusted = (os.path.realpath(site), os.path.realpath(sys.prefix if system is None else site_and_library[1]))
    scripts = os.path.normpath(site + "/../../../bin") + "/"  # a package may install its module there too
    top_level = {
        (name, file, os.path.realpath(os.path.join(work, file)))
        for name, file in modules
        if "." not in name
        and not file.startswith(scripts)
        and (system is not None or not file.startswith(site_and_library))
    }
    outside = [
        (name, file, path) for name, file, path in top_level if path.startswith(sites) or not path.startswith(trusted)
    ]
    versioned = (*sites, os.path.dirname(work), os.path.realpath(os.path.dirname(__file__) + "/.."))
    unversioned = {name for name, _, path in outside if not (path.startswith(versioned) or name.startswith("__"))}
    strays = {}
    for report in reports.values():
        strays.update(report["strays"])
    loaded = {path for report in reports.values() for path in report["libraries"]}
    return {
        "reached_exit": main in reports,
        "exception": reports.get(main, {}).get("error"),
        "child_exceptions": [r["error"] for pid, r in reports.items() if pid != main and r["error"]][-MOST_CHILDREN:],
        "imported": sorted({file[len(site) + 1 :] for _, file in modules if file.startswith(site)}),
        "outside": {**strays, **{name: file for name, file, _ in outside}},
        "unversioned": [] if system is None else sorted(unversioned - {"sitecustomize"}),
        "borrowed_libraries": borrowed_libraries(loaded) if system is None else [],
        "enabled_gil": any(report["enabled_gil"] for report in reports.values()),
        "used_gpu": any(report["used_gpu"] for report in reports.values()),
    }


def links_out(work: str) -> "list[str]":
    """The links that lead out of the working folder, to nothing that the cell has."""
    found = []
    for parent, _, names in os.walk(work):
        for name in names:
            path = f"{parent}/{name}"
            if not os.path.exists(path) and not os.path.realpath(path).startswith(os.path.realpath(work) + "/"):
                found.append(os.path.relpath(path, work))
    return sorted(found)


def loaded_cuda(folder: str) -> "list[str]":
    """Over all of a job's commands, since a scenario that crashes leaves no report."""
    reports = (report for step in os.listdir(folder) for _, report in read_reports(f"{folder}/{step}", "process-"))
    return sorted({release for report in reports for release in report["cuda"]}, key=float)


def borrowed_libraries(loaded: "set[str]") -> "list[str]":
    """The runtime's shared libraries that a package has loaded, and that neither Python nor the system brings."""
    own = os.path.realpath(sys.prefix) + "/lib/"
    runtime = [path for path in loaded if path.startswith(own)]
    names = {os.path.basename(path).partition(".so")[0] + ".so" for path in runtime if "/lib/python" not in path}
    folders = [folder for folder in LIBRARY_FOLDERS if names and os.path.isdir(folder)]
    names -= {name.partition(".so")[0] + ".so" for folder in folders for name in os.listdir(folder)}
    for path in [path for path in runtime if "/lib-dynload/" in path] + [sys.executable]:
        if names:
            with open(path, "rb") as stream:
                needed = {name.decode() for name in re.findall(rb"\0(lib[\w+-]+\.so)", stream.read(1 << 20))}
            names -= needed
    return sorted(names)


def about_tests(folder: str, main: int, junit: str, is_script: bool) -> "dict[str, object]":
    runs = read_reports(folder, "suite-")
    return {
        "test_runs": [{"in_main_process": pid == main, "cases": cases} for pid, cases in runs],
        "tests_were_cut_short": bool(glob.glob(f"{glob.escape(folder)}/running-{main if is_script else '*'}")),
        **({"junit": read_junit(junit)} if os.path.isfile(junit) else {}),
    }


def read_junit(path: str) -> "list[list[str]] | None":
    """Its cases, as suite_report has them. None if it is no XML. It may be far larger than memory."""
    from xml.etree import ElementTree

    cases = []
    try:
        for _, case in ElementTree.iterparse(path):
            if case.tag == "testcase":
                test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
                cases.append([test, "passed" if case.find("skipped") is None else "skipped", "", "", ""])
                for item in (item for item in case if item.tag in ("failure", "error")):
                    text = (item.text or "").strip()
                    message = (item.get("message") or text)[:MOST_TEXT]
                    cases.append([test, "failed", item.get("type", ""), message, text[-MOST_TEXT:]])
                case.clear()
    except (ElementTree.ParseError, ValueError):
        return None
    return cases


def uncalled_tests(script: str) -> "list[str]":
    """The tests that a script defines, if it calls none of them and does nothing else."""
    import ast

    try:
        with open(script, "rb") as stream:
            tree = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError):
        return []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    definitions = [node for node in tree.body if isinstance(node, kinds)]
    tests = [
        node.name
        for node in definitions
        for function in (node.body if isinstance(node, ast.ClassDef) else [node])
        if isinstance(function, kinds[:2]) and re.match(r"test(_|[A-Z0-9]|$)", function.name)
    ]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    rest = [node for statement in tree.body if not isinstance(statement, kinds) for node in ast.walk(statement)]
    own = {node.name for node in definitions} | {"globals", "locals", "vars", "dir"}
    calls_own = any(isinstance(node, ast.Call) and getattr(node.func, "id", None) in own for node in rest)
    checks = any(isinstance(node, ast.Assert) for node in rest)
    return [] if calls_own or checks or used.intersection(tests) else sorted(set(tests))
