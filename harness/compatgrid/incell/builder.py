"""Calls one hook of a source tree's build back end (PEP 517), and leaves the answer in $COMPATGRID_DATA.

python builder.py requires|wheel SUBDIRECTORY BACKEND [BACKEND_PATH...]
"""

import importlib
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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


def load_backend(name: str) -> "Any":
    """Imports a back end by its name in pyproject.toml, which is `module` or `module:object`."""
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module)
    for attribute in attributes.split("."):
        if attribute:
            backend = getattr(backend, attribute)
    return backend


def main(hook: str, subdirectory: str, backend_name: str, *backend_path: str) -> None:
    """Builds a wheel, or writes what the build requires into requires.json."""
    output = os.environ["COMPATGRID_DATA"]
    backdate()
    os.chdir(subdirectory)
    sys.path[:1] = [os.path.abspath(path) for path in backend_path]  # in place of this script's folder
    backend = load_backend(backend_name)
    if hook == "wheel":
        backend.build_wheel(output)
        return

    requires = []
    if hasattr(backend, "get_requires_for_build_wheel"):
        requires = backend.get_requires_for_build_wheel()
    with open(os.path.join(output, "requires.json"), "w") as stream:
        json.dump(requires, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])
