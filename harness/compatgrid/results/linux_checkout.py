"""A scenario's files as a checkout on Linux has them. Git on Windows changes line endings, and keeps no modes."""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from compatgrid.base.digests import file_digest
from compatgrid.matrix.scenario_files import ScenarioFiles
from compatgrid.project.ignored import NO_HOOKS
from compatgrid.project.trees import Description, authored_digest, describe

SNIFFED_BYTES = 8000  # as git tells text from binary


class LinuxCheckout:
    """Gives the digests that `ScenarioFiles` would give there."""

    def __init__(self, root: Path) -> None:
        self._keeps_modes = sys.platform != "win32" and _git(root, "config", "--bool", "core.fileMode") != "false\n"
        listed = _git(root, "ls-files", "-z", "--stage", "--eol", ":/").split("\0")[:-1]
        self._tracked: dict[Path, tuple[str, str]] = {}  # each file's mode, and what git says of its line endings
        for entry in listed:
            stage, endings, name = entry.split("\t", 2)
            self._tracked[_normal(root / name)] = (stage[:6], endings)

    def script_digest(self, script: Path) -> str:
        return self._describe(script.resolve())[1][:16]

    def files_digest(self, files: ScenarioFiles) -> str:
        others = {name: path for name, path in files.paths.items() if name != files.script}
        return authored_digest(others, others.keys() - files.incidental, self._describe)[:16]

    def _describe(self, path: Path) -> Description:
        if path.is_symlink():
            return describe(path)
        mode, endings = self._tracked.get(_normal(path), ("100644", "i/lf"))
        if mode == "120000":  # git has written the link as a file that holds its target
            return "link", os.fsdecode(path.read_bytes())
        executable = os.access(path, os.X_OK) if self._keeps_modes else mode == "100755"
        with path.open("rb") as stream:
            if not endings.startswith("i/lf") or "eol=crlf" in endings or b"\0" in stream.read(SNIFFED_BYTES):
                return executable, file_digest(path)
            stream.seek(0)
            content = hashlib.sha256()
            for line in stream:
                content.update(line.replace(b"\r\n", b"\n"))
        return executable, content.hexdigest()


def _normal(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _git(folder: Path, *arguments: str) -> str:
    with suppress(OSError):
        return os.fsdecode(subprocess.run(["git", *NO_HOOKS, "-C", folder, *arguments], capture_output=True).stdout)
    return ""
