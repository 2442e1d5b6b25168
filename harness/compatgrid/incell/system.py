"""Describes the Python that runs it, and the packages that it has, as a line of JSON.

It is run with `-c`, so it imports nothing of compatgrid's.
"""

import sys

if __name__ == "__main__" and sys.path[:1] == [""]:
    del sys.path[0]  # the working folder is no part of this Python

import email
import hashlib
import json
import os
import re
import site
import sysconfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARK = "compatgrid:"  # a sitecustomize may print too
TOP_MODULE_IN_RECORD = re.compile(r"^(\w+)(?:/__init__\.py|\.py|\.[\w.-]*so),", re.MULTILINE)
MODULE_FILE_IN_RECORD = re.compile(r"^(\w[^,\n]*\.(?:py|so)),", re.MULTILINE)


def read(path: str) -> str:
    """Returns a file's text, which is empty if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            return stream.read()
    except OSError:
        return ""


def list_folder(folder: str) -> "list[str]":
    """Returns the sorted names in a folder, and none if it cannot be read."""
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK)):
        return []
    return sorted(os.listdir(folder))


def describe_package(folder: str) -> "tuple[str, dict[str, object]] | None":
    """Returns the name and the facts of the package with this metadata, or None if its install was interrupted."""
    metadata = read(folder + "/METADATA") or read(folder + "/PKG-INFO") or read(folder)  # an .egg-info may be a file
    headers = email.message_from_string(metadata.partition("\n\n")[0])
    if not (headers["Name"] and headers["Version"]):
        return None
    name = re.sub(r"[-_.]+", "-", headers["Name"].strip()).lower()
    record = read(folder + "/RECORD")

    modules = TOP_MODULE_IN_RECORD.findall(record)
    if not modules:
        modules = read(folder + "/top_level.txt").split()
    if not modules:
        modules = [name.replace("-", "_")]
    return name, {
        "version": headers["Version"].strip(),
        "requires": headers.get_all("Requires-Dist", []),
        "extras": headers.get_all("Provides-Extra", []),
        "modules": sorted(set(modules)),
        "direct": bool(read(folder + "/direct_url.json")) and "conda" not in read(folder + "/INSTALLER"),
        "digest": hashlib.sha256((metadata + record).encode()).hexdigest()[:16],
    }


def module_files(names: "set[str]", paths: "list[str]") -> "list[str]":
    """Returns the paths of the modules that belong to the packages with these names."""
    if not names:
        return []
    files = []
    for folder in paths:
        for entry in list_folder(folder):
            if not entry.endswith((".dist-info", ".egg-info")):
                continue
            package = describe_package(f"{folder}/{entry}")
            if package and package[0] in names:
                files += [f"{folder}/{file}" for file in listed_modules(f"{folder}/{entry}")]
    return files


def listed_modules(metadata_folder: str) -> "list[str]":
    """Returns the module files that a package lists. Debian's have no RECORD, and list only their top-level modules."""
    files = MODULE_FILE_IN_RECORD.findall(read(metadata_folder + "/RECORD"))
    if not files:
        for module in read(metadata_folder + "/top_level.txt").split():
            files += [module + ".py", module + "/__init__.py"]
    return files


def installed_packages() -> "dict[str, object]":
    """Returns the facts of each package that this Python can import, by name."""
    packages: "dict[str, object]" = {}
    for folder in sys.path:
        for entry in list_folder(folder):
            if not entry.endswith((".dist-info", ".egg-info", "EGG-INFO")):
                continue
            package = describe_package(f"{folder}/{entry}")
            if package:
                name, facts = package
                packages.setdefault(name, facts)  # the first on the path is the one that is imported
    return packages


def is_standard_library(path: str) -> bool:
    return path == os.path.dirname(os.__file__) or bool(re.search(r"(lib-dynload|python\d+t?\.zip)$", path))


def describe() -> "dict[str, object]":
    """Returns the survey of this Python."""
    paths = [path for path in sys.path if not is_standard_library(path)]
    return {
        "version": "{}.{}.{}".format(*sys.version_info),
        "implementation": sys.implementation.name,
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "packages": installed_packages(),
        "executable": sys.executable,
        "prefix": sys.prefix,
        "paths": paths,
        "sites": [path for path in paths if path in (*site.getsitepackages(), site.getusersitepackages())],
        "user_base": site.getuserbase(),
    }


def survey_command(python: str = "python3") -> "list[str]":
    """Returns the command that runs this file in another Python."""
    source = __loader__.get_data(__file__)  # type: ignore[name-defined]  # which may lie in a zip
    return [python, "-B", "-c", source.decode()]


def read_facts(output: str) -> "dict[str, Any] | None":
    """Returns the survey in what that command printed, if there is one."""
    found = re.search("^" + MARK + "({.*)", output, re.MULTILINE)
    return json.loads(found.group(1)) if found else None


if __name__ == "__main__":
    print("\n" + MARK + json.dumps(describe()))
