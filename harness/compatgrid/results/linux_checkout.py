"""A scenario's files as a checkout on Linux has them. Git on Windows changes line endings, and keeps no modes."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from compatgrid.base.digests import file_digest
from compatgrid.matrix.scenario_files import ScenarioFiles
from compatgrid.project.ignored import NO_HOOKS
from compatgrid.project.trees import Description, authored_digest, describe

SNIFFED_BYTES = 8000  # as git tells text from binary
PLAIN_MODE = "100644"
EXECUTABLE_MODE = "100755"
LINK_MODE = "120000"


class _TrackedFile(NamedTuple):
    mode: str = PLAIN_MODE
    has_lf_on_linux: bool = True


class LinuxCheckout:
    """Gives the digests that `ScenarioFiles` would give there."""

    def __init__(self, root: Path) -> None:
        git_ignores_modes = _git(root, "config", "--bool", "core.fileMode") == "false\n"
        self._keeps_modes = sys.platform != "win32" and not git_ignores_modes
        self._tracked = _tracked_files(root)

    def script_digest(self, script: Path) -> str:
        _, content = self._describe(script.resolve())
        return content[:16]

    def files_digest(self, files: ScenarioFiles) -> str:
        others = {name: path for name, path in files.paths.items() if name != files.script}
        return authored_digest(others, others.keys() - files.incidental, self._describe)[:16]

    def _describe(self, path: Path) -> Description:
        if path.is_symlink():
            return describe(path)
        tracked = self._tracked.get(_normal(path), _TrackedFile())
        if tracked.mode == LINK_MODE:  # git has written the link as a file that holds its target
            return "link", os.fsdecode(path.read_bytes())
        if self._keeps_modes:
            is_executable = os.access(path, os.X_OK)
        else:
            is_executable = tracked.mode == EXECUTABLE_MODE
        if tracked.has_lf_on_linux and not _is_binary(path):
            return is_executable, _digest_with_lf(path)
        return is_executable, file_digest(path)


def _tracked_files(root: Path) -> dict[Path, _TrackedFile]:
    """Asks git about every file of the repository that holds this folder."""
    tracked = {}
    listing = _git(root, "ls-files", "-z", "--stage", "--eol", ":/")
    for entry in filter(None, listing.split("\0")):
        stage, endings, name = entry.split("\t", 2)  # such as `100644 HASH 0`, and `i/lf w/crlf attr/`
        has_lf = endings.startswith("i/lf") and "eol=crlf" not in endings
        tracked[_normal(root / name)] = _TrackedFile(mode=stage.split()[0], has_lf_on_linux=has_lf)
    return tracked


def _is_binary(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"\0" in stream.read(SNIFFED_BYTES)


def _digest_with_lf(path: Path) -> str:
    content = hashlib.sha256()
    with path.open("rb") as stream:
        for line in stream:
            content.update(line.replace(b"\r\n", b"\n"))
    return content.hexdigest()


def _normal(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _git(folder: Path, *arguments: str) -> str:
    """Returns what git prints, which is nothing if it is missing or the folder is in no repository."""
    try:
        finished = subprocess.run(["git", *NO_HOOKS, "-C", folder, *arguments], capture_output=True)
    except OSError:
        return ""
    return os.fsdecode(finished.stdout)
