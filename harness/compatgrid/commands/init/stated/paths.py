"""Replaces the absolute paths in a tool's settings by their counterparts in a cell."""

import re
from pathlib import Path

from compatgrid.commands.init.stated.environments import ToolFolders

_ENDS_NAME = r"(?![\w.-])"


def in_cell(text: str, folder: str, folders: ToolFolders) -> str:
    """Returns a command's word or a requirement, with paths in the project made relative to `folder`."""
    way_up = "/".join(".." for _ in Path(folder).parts)  # from `folder` to the working folder

    def relative(found: re.Match[str]) -> str:
        if not found[0].endswith("/"):
            return way_up or "."
        return f"{way_up}/" if way_up else ""

    slash_before_name = r"(/(?=[\w.]))?"
    return re.sub(_project(folders) + slash_before_name, relative, _with_own_folders(text, folders))


def variable_in_cell(value: str, folders: ToolFolders) -> str:
    """Returns a variable's value. Its paths stay absolute, since a test may change its folder before it reads them."""
    return re.sub(_project(folders), "$COMPATGRID_WORK", _with_own_folders(value, folders))


def _project(folders: ToolFolders) -> str:
    """Returns the pattern of the project's folder."""
    starts_path = r"(?:(?<![\w.])|(?<=^-[rce]))"  # it is within no word, though it may follow -r directly
    root = re.escape(folders.root).replace(r"\ ", r"\\? ")  # tox escapes the spaces of a path in `deps`
    return starts_path + root + _ENDS_NAME


def _with_own_folders(text: str, folders: ToolFolders) -> str:
    """Replaces the tool's own folders. All that is not an environment is a place for scratch files."""
    scratch = re.escape(folders.scratch)
    environment = rf"{scratch}/work/(?!\.)[^/\s:]+"
    text = re.sub(rf"{environment}/site-packages{_ENDS_NAME}", "$COMPATGRID_SITE", text)
    text = re.sub(rf"{environment}/(tmp|log){_ENDS_NAME}", "$COMPATGRID_TMP", text)
    text = re.sub(rf"{environment}(?=/)", "$COMPATGRID_VENV", text)
    return re.sub(rf"{scratch}(/home|/work)?{_ENDS_NAME}", "$COMPATGRID_TMP", text)
