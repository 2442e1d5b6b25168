"""Calls one hook of a source tree's build back end (PEP 517), and leaves the answer in $COMPATGRID_DATA.

python builder.py requires|wheel SUBDIRECTORY BACKEND [BACKEND_PATH...]
"""

import importlib
import json
import os
import sys

YEAR_1990 = 631152000  # a zip file can hold it
AGES = "compatgrid-ages.json"  # beside the copy of a user's folder: each file's place in the order of their times


def backdate() -> None:
    """Makes the source older than the build tools, which the store dates from 2001 on, as it would be under pip.

    The files keep their order, since make and setuptools decide by it what to generate again.
    """
    ages: "dict[str, int]" = {}
    if os.path.exists(AGES):
        with open(AGES) as stream:
            ages = json.load(stream)
    for parent, _, names in os.walk("."):
        for name in names:
            path = os.path.normpath(os.path.join(parent, name))
            time = YEAR_1990 + ages.get(path, 0)
            os.utime(path, (time, time), follow_symlinks=False)


def main(hook: str, subdirectory: str, backend_name: str, *backend_path: str) -> None:
    output = os.environ["COMPATGRID_DATA"]
    backdate()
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
