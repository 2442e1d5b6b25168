"""Calls one hook of a source tree's build back end (PEP 517), and leaves the answer in $COMPATGRID_DATA.

python builder.py requires|wheel SUBDIRECTORY BACKEND [BACKEND_PATH...]
"""

import importlib
import json
import os
import sys

YEAR_1990 = 631152000  # a zip file can hold it


def backdate(folder: str) -> None:
    """The store dates build tools from 2001 on. As under pip, they must look newer than what they generated."""
    paths = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    times = {path: os.lstat(path).st_mtime for path in paths}
    order = {time: n for n, time in enumerate(sorted(set(times.values())))}  # kept, for make
    for path, time in times.items():
        os.utime(path, (YEAR_1990 + order[time], YEAR_1990 + order[time]), follow_symlinks=False)


def main(hook: str, subdirectory: str, backend_name: str, *backend_path: str) -> None:
    output = os.environ["COMPATGRID_DATA"]
    backdate(".")
    os.chdir(subdirectory)
    sys.path[:1] = [os.path.abspath(path) for path in backend_path]
    module, _, attributes = backend_name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    if hook == "wheel":
        backend.build_wheel(output)
        return
    requires: "list[str]" = getattr(backend, "get_requires_for_build_wheel", list)()
    with open(os.path.join(output, "requires.json"), "w") as stream:
        json.dump(requires, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])
