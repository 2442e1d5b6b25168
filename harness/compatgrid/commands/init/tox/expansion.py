"""Finds a project's tox configuration, and has tox expand it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.stated.argument_places import MARKER
from compatgrid.commands.init.stated.environments import ToolFolders
from compatgrid.project.file_contents import optional_ini, optional_text, optional_toml

SECONDS = 120
NEEDED_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT")  # for Python itself to start


@dataclass(frozen=True, kw_only=True)
class ToxConfig:
    folders: ToolFolders
    environments: Mapping[str, Mapping[str, Any]]  # the settings of each default environment, or its `error`
    marked: Mapping[str, Mapping[str, Any]]  # the same, when tox is given MARKER as its `{posargs}`


def find_tox_file(root: Path) -> Path | None:
    """Returns the file that tox would read, if there is one. A tox.ini may hold nothing but other tools' settings."""
    if any(name == "tox" or name.startswith("testenv") for name in optional_ini(root / "tox.ini")):
        return root / "tox.ini"
    if "tox:tox" in optional_ini(root / "setup.cfg"):
        return root / "setup.cfg"
    if "tox" in optional_toml(root / "pyproject.toml").get("tool", {}):
        return root / "pyproject.toml"
    if (root / "tox.toml").is_file():
        return root / "tox.toml"
    return None


def expand_tox(file: Path) -> ToxConfig:
    """Has tox expand its configuration. Raises HarnessError.

    tox reads a copy, so it neither runs the project's toxfile.py nor writes in the project.
    """
    root = file.parent.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        copy = folder / file.name
        text = optional_text(file)
        copy.write_text(text, encoding="utf-8", newline="")
        shutil.copy(Path(__file__).with_name("toxfile.py"), folder)
        environments = _describe(copy, root, [])
        marked = {}
        if "posargs" in text or " []" in text:  # the second is an old spelling
            with suppress(HarnessError):
                marked = _describe(copy, root, ["--", MARKER])
    folders = ToolFolders(root=str(root), scratch=str(folder))
    return ToxConfig(folders=folders, environments=environments, marked=marked)


def _describe(config: Path, root: Path, arguments: list[str]) -> dict[str, Mapping[str, Any]]:
    """Runs the command of our toxfile.py, and reads the described.json that it writes beside the configuration."""
    folder = config.parent
    command = [sys.executable, "-P", "-m", "tox", "describe", "--conf", str(config), "--no-provision"]
    command += ["--root", str(root), "--workdir", str(folder / "work"), "--hashseed", "notset", *arguments]
    try:
        done = subprocess.run(
            command, cwd=root, env=_variables(folder), stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise HarnessError(f"tox gave no answer in {SECONDS} seconds") from None
    if done.returncode:
        lines = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
        last_line = lines[-1] if lines else "it failed"
        message = last_line.rpartition("HandledError| ")[2]
        raise HarnessError(message.replace(f"{folder}{os.sep}", ""))
    return dict(json.loads((folder / "described.json").read_text(encoding="utf-8")))


def _variables(folder: Path) -> dict[str, str]:
    """Returns tox's variables. With none of this host's, {env:NAME:default} is its default, and no secret is copied."""
    inherited = {name: os.environ[name] for name in NEEDED_VARIABLES if name in os.environ}
    return inherited | {
        "HOME": str(folder / "home"),
        "PATH": str(folder / "bin"),
        "PYTHONUTF8": "1",
        "NO_COLOR": "1",
        "TOX_DISABLED_EXTERNAL_PLUGINS": ",".join(entry_points(group="tox").names),
    }
