"""Reads where `[tool.uv.sources]` says that a project's dependencies lie: in its workspace, or at a path."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from compatgrid.project.file_contents import Table, read_toml


def local_sources(
    project: Path, markers: Mapping[str, str] | None = None, within: Path | None = None
) -> dict[str, Path]:
    """Returns the folder or wheel of each package that uv would take from disk. Raises ValueError for a bad file.

    A source with a marker counts if `markers` meet it, or are not given. Nothing outside `within` is read.
    """
    project = project.resolve()
    within = within.resolve() if within else Path(project.anchor)
    try:
        root, members = _workspace_of(project, within)
        found = {}
        for folder in dict.fromkeys([root, project]):  # a member's own entry replaces the root's
            for name, sources in _uv_table(folder, within).get("sources", {}).items():
                name = canonicalize_name(name)
                found[name] = _place_of(name, sources, folder, members, markers)
    except (AttributeError, TypeError):
        raise ValueError(f"[tool.uv] in the pyproject.toml of {project.name} has a field of the wrong type") from None
    return {name: path for name, path in found.items() if path and path != project and path.is_relative_to(within)}


def member_folders(root: Path) -> list[Path]:
    """Returns the other projects of the workspace whose root this is, if it is one. Raises ValueError."""
    root = root.resolve()
    try:
        top, members = _workspace_of(root, within=root)
    except (AttributeError, TypeError):
        raise ValueError(f"[tool.uv] in the pyproject.toml of {root.name} has a field of the wrong type") from None
    return [folder for folder in members.values() if folder != top]


def _place_of(
    name: str, sources: Any, folder: Path, members: Mapping[str, Path], markers: Mapping[str, str] | None
) -> Path | None:
    """Returns the place on disk that the first applicable of a package's sources names. None if none does."""
    if not isinstance(sources, list):
        sources = [sources]
    for source in sources:
        if markers is not None and "marker" in source and not Marker(source["marker"]).evaluate(dict(markers)):
            continue
        if "path" in source:
            return (folder / str(source["path"])).resolve()
        if source.get("workspace") and name not in members:
            raise ValueError(
                f"[tool.uv.sources] takes {name} from the workspace, which has no member of that name;"
                f" add it to `members`, or give {name} an axis"
            )
        if source.get("workspace"):
            return members[name]
    return None


def _workspace_of(project: Path, within: Path) -> tuple[Path, dict[str, Path]]:
    """Returns the root of the project's workspace and its members by name. A project in none is its own root."""
    for root in (project, *project.parents):
        workspace = _uv_table(root, within).get("workspace")
        if workspace is None:
            continue
        folders = {root, *_matching(root, workspace.get("members", []))}
        folders -= _matching(root, workspace.get("exclude", []))
        if project not in folders:
            break
        members = {}
        for folder in sorted(folders):
            name = _pyproject(folder, within).get("project", {}).get("name")
            if name:
                members[str(canonicalize_name(name))] = folder
        return root, members
    return project, {}


def _matching(root: Path, patterns: list[str]) -> set[Path]:
    found: set[Path] = set()
    for pattern in patterns:
        found.update((root / name).resolve() for name in glob.glob(pattern, root_dir=root, recursive=True))
    return found


def _uv_table(folder: Path, within: Path) -> dict[str, Any]:
    return dict(_pyproject(folder, within).get("tool", {}).get("uv", {}))


def _pyproject(folder: Path, within: Path) -> Table:
    path = (folder / "pyproject.toml").resolve()
    if not path.is_relative_to(within) or not path.is_file():
        return {}
    try:
        return read_toml(path)
    except ValueError:
        return {}  # its build says what is wrong
