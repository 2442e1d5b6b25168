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


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            return stream.read()
    except OSError:
        return ""


def describe_package(folder: str) -> "tuple[str, dict[str, object]] | None":
    """None for what an interrupted install leaves. An .egg-info may be a file."""
    metadata = read(folder + "/METADATA") or read(folder + "/PKG-INFO") or read(folder)
    headers = email.message_from_string(metadata.partition("\n\n")[0])
    if not (headers["Name"] and headers["Version"]):
        return None
    name, record = re.sub(r"[-_.]+", "-", headers["Name"].strip()).lower(), read(folder + "/RECORD")
    modules = re.findall(r"^(\w+)(?:/__init__\.py|\.py|\.[\w.-]*so),", record, re.MULTILINE)
    return name, {
        "version": headers["Version"].strip(),
        "requires": headers.get_all("Requires-Dist", []),
        "extras": headers.get_all("Provides-Extra", []),
        "modules": sorted(set(modules or read(folder + "/top_level.txt").split() or [name.replace("-", "_")])),
        "direct": bool(read(folder + "/direct_url.json")) and "conda" not in read(folder + "/INSTALLER"),
        "digest": hashlib.sha256((metadata + record).encode()).hexdigest()[:16],
    }


def module_files(names: "set[str]", paths: "list[str]") -> "list[str]":
    """Those of the packages with these names. Debian's have no RECORD, and list only their top-level modules."""
    files: "list[str]" = []
    for folder in (path for path in paths if names and os.path.isdir(path) and os.access(path, os.R_OK)):
        for info in (f"{folder}/{name}" for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))):
            found = describe_package(info)
            if found and found[0] in names:
                tops = [top + end for top in read(info + "/top_level.txt").split() for end in (".py", "/__init__.py")]
                listed = re.findall(r"^(\w[^,\n]*\.(?:py|so)),", read(info + "/RECORD"), re.MULTILINE)
                files += (f"{folder}/{file}" for file in listed or tops)
    return files


def describe() -> "dict[str, object]":
    packages: "dict[str, object]" = {}
    for folder in filter(os.path.isdir, sys.path):
        for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else ():
            found = name.endswith((".dist-info", ".egg-info", "EGG-INFO")) and describe_package(f"{folder}/{name}")
            if found:
                packages.setdefault(*found)  # the first on the path is the one that is imported
    library = os.path.dirname(os.__file__)
    own = [path for path in sys.path if path != library and not re.search(r"(lib-dynload|python\d+t?\.zip)$", path)]
    return {
        "version": "{}.{}.{}".format(*sys.version_info),
        "implementation": sys.implementation.name,
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "packages": packages,
        "executable": sys.executable,
        "prefix": sys.prefix,
        "paths": own,
        "sites": [path for path in own if path in (*site.getsitepackages(), site.getusersitepackages())],
        "user_base": site.getuserbase(),
    }


def survey_command(python: str = "python3") -> "list[str]":
    source = __loader__.get_data(__file__)  # type: ignore[name-defined]  # which may lie in a zip
    return [python, "-B", "-c", source.decode()]


def read_facts(output: str) -> "dict[str, Any] | None":
    found = re.search("^" + MARK + "({.*)", output, re.MULTILINE)
    return json.loads(found.group(1)) if found else None


if __name__ == "__main__":
    print("\n" + MARK + json.dumps(describe()))
