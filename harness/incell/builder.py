"""Calls one hook of a source tree's build back end (PEP 517), and leaves the answer in $COMPATGRID_DATA.

python builder.py requires|wheel SUBDIRECTORY BACKEND [BACKEND_PATH...]
"""

import importlib
import json
import os
import sys


def main(hook: str, subdirectory: str, backend_name: str, *backend_path: str) -> None:
    output = os.environ["COMPATGRID_DATA"]
    os.chdir(os.path.join("source", subdirectory))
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
