"""The user's own files: which of them count, and snapshots, so that an edit in mid-run changes no result."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harness.digests import digest, file_digest

IGNORED_FOLDERS = {
    ".git",
    ".hg",
    ".nox",
    ".tox",
    ".venv",
    ".hypothesis",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    "__pycache__",
}


def ours_in(root: Path) -> list[Path]:
    """What compatgrid keeps in a project. It is no part of the project's code, so changing it reruns nothing."""
    names = ("matrix.yaml", "results/runs", "survey.pyz", "job.pyz", "outcomes.zip")
    return [*(root / name for name in names), *root.glob("images/*.Dockerfile"), *root.glob("repro-*/")]


def walk(folder: Path, ignore: Iterable[Path]) -> Iterator[Path]:
    left_out = set(ignore)
    for parent, folders, names in os.walk(folder, followlinks=True):
        inner = (Path(parent, name) for name in folders if name not in IGNORED_FOLDERS)
        folders[:] = [path.name for path in inner if path not in left_out and not _is_venv_or_loop(path)]
        yield from (path for name in names if (path := Path(parent, name)).is_file() and path not in left_out)


def project_files(folder: Path, ignore: Iterable[Path]) -> dict[str, Path]:
    """What a fresh clone would hold, with the edits and new files of this one."""
    paths: Iterable[Path] = _listed_by_git(folder) or (
        path for path in walk(folder, ignore) if path.relative_to(folder).parts[0] not in ("build", "dist")
    )
    return {
        path.relative_to(folder).as_posix(): path
        for path in paths
        if not any(path.is_relative_to(ignored) for ignored in ignore)
        and not IGNORED_FOLDERS & set(path.relative_to(folder).parts)
    }


def tree_digest(files: Mapping[str, Path]) -> str:
    return digest({name: (os.access(path, os.X_OK), file_digest(path)) for name, path in files.items()})


def snapshot(files: Mapping[str, Path], folder: Path) -> dict[str, Path]:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, folder / name)
    return {name: folder / name for name in files}


def _is_venv_or_loop(folder: Path) -> bool:
    looped = folder.is_symlink() and any(parent.resolve() == folder.resolve() for parent in folder.parents)
    return looped or (folder / "pyvenv.cfg").exists()


def _listed_by_git(folder: Path) -> list[Path]:
    if not shutil.which("git"):
        return []
    command = ["git", "-C", str(folder), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, capture_output=True).stdout.split(b"\0")
    paths = [folder / os.fsdecode(name) for name in names if name]
    # A folder in that list is a submodule.
    return [file for path in paths for file in (walk(path, ()) if path.is_dir() else [path]) if file.is_file()]
