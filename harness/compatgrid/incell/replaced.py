"""Hides the files of a system's packages that the cell has replaced, which pip would have removed.

Otherwise a module that the cell's release has dropped, such as pkg_resources, would be found in the system's.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def hide() -> None:
    """Installs an import hook that passes over the files that are listed in the text file beside this one."""
    with open(os.path.splitext(__file__)[0] + ".txt", "rb") as stream:
        hidden_files = set(os.fsdecode(stream.read()).splitlines())
    # A package is looked for in the folder above its own.
    folders = {os.path.dirname(file.replace("/__init__.py", "")) for file in hidden_files}
    plain_finder = sys.path_hooks[-1]  # the one for folders comes last

    def finder_for(folder: str) -> "Any":
        if folder not in folders:
            raise ImportError  # which leaves the folder to the next hook
        finder: "Any" = plain_finder(folder)
        find = finder.find_spec

        def find_spec(name: str, target: object = None) -> "Any":
            spec = find(name, target)
            if spec and spec.origin in hidden_files:
                return None
            return spec

        finder.find_spec = find_spec
        return finder

    sys.path_hooks.insert(0, finder_for)
    for folder in folders:
        sys.path_importer_cache.pop(folder, None)
