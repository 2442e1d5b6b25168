"""Finds out whether this host can give its cells copy-on-write views, and with which mount options."""

from __future__ import annotations

import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compatgrid.standalone.folders import remove_tree

# The best first. `redirect_dir` lets a cell rename a folder that it was given, and only the host's root may ask for it.
# Without `volatile`, which came with Linux 5.10, the end of each cell waits until the whole disk is synced.
OPTIONS = ("index=off,redirect_dir=on,volatile", "index=off,userxattr,volatile", "index=off,redirect_dir=on")
TRIAL = 'cd "$0" && echo changed >> file && rm -r folder && mkdir folder'


def are_turned_off() -> bool:
    """Whether the user has asked for cells without namespaces."""
    return os.environ.get("COMPATGRID_ISOLATION") == "copy"


def working_options(work: Path) -> str | None:
    """Returns the first options with which an overlay in this folder really works, or None."""
    if are_turned_off():
        return None
    for options in OPTIONS:
        shared = Path(tempfile.mkdtemp(dir=work))
        try:
            (shared / "folder").mkdir()
            (shared / "folder/file").touch()
            (shared / "file").touch()
            if succeeds(options, shared, work, ["/bin/sh", "-c", TRIAL, str(shared)]):
                _load_cuda_driver()
                return options
        finally:
            remove_tree(shared)
    return None


def succeeds(options: str, folder: Path, work: Path, command: Sequence[str] = ("/bin/sh", "-c", ":")) -> bool:
    """Whether the command succeeds with an overlay on the folder."""
    program = pkgutil.get_data("compatgrid.incell", "overlay.py") or b""  # which may lie in a bundle's zip
    layers = Path(tempfile.mkdtemp(dir=work))
    words = [sys.executable, "-IBS", "-", options, str(layers), str(folder), "--", *command]
    try:
        return subprocess.run(words, input=program, capture_output=True, start_new_session=True).returncode == 0
    finally:
        remove_tree(layers)


def _load_cuda_driver() -> None:
    """Has CUDA make its device now. It would on first use, by a setuid program that fails in a user namespace."""
    program = shutil.which("nvidia-modprobe")
    if program and not os.path.exists("/dev/nvidia-uvm"):
        subprocess.run([program, "--unified-memory", "--create-nvidia-device-file=0"], capture_output=True)
