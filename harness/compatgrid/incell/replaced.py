"""Hides the files of a system's packages that the cell has replaced, which pip would have removed.

Otherwise a module that the cell's release has dropped, such as pkg_resources, would be found in the system's.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def hide() -> None:
    with open(os.path.splitext(__file__)[0] + ".txt", "rb") as stream:
        files = set(os.fsdecode(stream.read()).splitlines())
    folders, hooks = {os.path.dirname(file.replace("/__init__.py", "")) for file in files}, list(sys.path_hooks)

    def finder_for(folder: str) -> "Any":
        if folder not in folders:
            raise ImportError
        finder: "Any" = hooks[-1](folder)  # the one for plain folders comes last
        find = finder.find_spec

        def find_spec(name: str, target: object = None) -> "Any":
            spec = find(name, target)
            return None if spec and spec.origin in files else spec

        finder.find_spec = find_spec
        return finder

    sys.path_hooks.insert(0, finder_for)
    for folder in folders:
        sys.path_importer_cache.pop(folder, None)
