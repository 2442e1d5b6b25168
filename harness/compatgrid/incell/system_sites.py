"""Has `site.getsitepackages()` list the system's folders after the cell's, as in a venv with system site packages.

Packages find each other's files that way, as cupy does NVIDIA's libraries. Every Python process of a layered cell
imports this, so it imports next to nothing.
"""

import site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_own_folders = site.getsitepackages


def add(system_folders: "list[str]") -> None:
    """Replaces the function. Adding to `site.PREFIXES` would miss a user's own folder, and load the others twice."""

    def getsitepackages(*arguments: "Any", **options: "Any") -> "list[str]":
        folders = _own_folders(*arguments, **options)
        if arguments or options:  # the caller names its prefixes, as `site` does while it fills sys.path
            return folders
        return folders + [folder for folder in system_folders if folder not in folders]

    site.getsitepackages = getsitepackages
