"""The user's own files: which of them count, and snapshots, so that an edit in mid-run changes no result."""

import os
import shutil
import subprocess
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.digests import digest, file_digest
from harness.section import without_sections
from harness.written import is_unedited

DETAILS = "run-details"  # all that is stored beside the records, since programs expect only those in results/runs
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


def ours_in_results(results: Path) -> list[Path]:
    return [results / "runs", results / DETAILS]


def ours_in(root: Path) -> list[Path]:
    """What compatgrid keeps in a project. It is no part of the project's code, so changing it reruns nothing."""
    names = ("matrix.yaml", "survey.pyz", "job.pyz", "outcomes.zip")
    return [
        *ours_in_results(root / "results"),
        *(root / name for name in names),
        *root.glob("images/*.Dockerfile"),
        *root.glob("repro-*/"),
    ]


def walk(folder: Path, ignore: Iterable[Path]) -> Iterator[Path]:
    left_out = set(ignore)
    for parent, folders, names in os.walk(folder, followlinks=True):
        inner = (Path(parent, name) for name in folders if name not in IGNORED_FOLDERS)
        folders[:] = [path.name for path in inner if path not in left_out and not _is_foreign(path)]
        yield from (path for name in names if (path := Path(parent, name)).is_file() and path not in left_out)


def project_files(folder: Path, ignore: Collection[Path]) -> dict[str, Path]:
    """What a fresh clone would hold, with the edits and new files of this one."""
    top = os.path.join(folder, "")  # names are cut from strings, since pathlib takes longer than reading the files
    paths = _listed_by_git(folder) or list(walk(folder, [*ignore, folder / "build", folder / "dist"]))
    repros = (path.parent for path in paths if path.name == "Dockerfile" and _is_repro(path.parent))
    left_out = tuple(f"{path}/" for path in (*ignore, *repros))
    named = ((str(path).removeprefix(top), path) for path in paths if not f"{path}/".startswith(left_out))
    return {name: path for name, path in named if IGNORED_FOLDERS.isdisjoint(name.split("/"))}


def _describe(path: Path) -> tuple[bool, str]:
    return os.access(path, os.X_OK), file_digest(path)


def tree_digest(
    files: Mapping[str, Path], named: Container[str] = (), describe: Callable[[Path], tuple[bool, str]] = _describe
) -> str:
    """Reports do not count, unless they are `named` or lie among the code, where a test may well read them."""
    return digest(_counted(files, named, describe))


def reports_among(files: Mapping[str, Path], named: Container[str]) -> tuple[str, ...]:
    """Those that `tree_digest` leaves out."""
    return tuple(sorted(files.keys() - _counted(files, named, _describe).keys()))


def _counted(
    files: Mapping[str, Path], named: Container[str], describe: Callable[[Path], tuple[bool, str]]
) -> dict[str, tuple[bool, str]]:
    """A report is a file that is just as compatgrid wrote it, or a marked section of a document."""
    with_code = {f"{os.path.dirname(name)}/" for name in files if name.endswith(".py")} - {"/", "doc/", "docs/"}
    code = ("src/", "test/", "tests/", *with_code, *([""] if "__init__.py" in files else []))
    described = {}
    for name, path in files.items():
        executable, content = describe(path)
        is_ours = is_unedited(path)
        if (is_ours or name.lower().endswith(".md")) and name not in named and not name.startswith(code):
            if _is_marked(path):
                content = digest(without_sections(path.read_text("utf-8", "surrogateescape")))
            elif is_ours:
                continue
        described[name] = executable, content
    return described


def _is_marked(path: Path) -> bool:
    with path.open("rb") as stream:
        return any(b"compatgrid:start" in line for line in stream)


def snapshot(files: Mapping[str, Path], folder: Path) -> dict[str, Path]:
    for parent in {os.path.dirname(name) for name in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        shutil.copy2(path, f"{folder}/{name}")
    return {name: folder / name for name in files}


def _is_foreign(folder: Path) -> bool:
    """A link to a folder above it, a virtual environment, or what `repro` wrote."""
    looped = folder.is_symlink() and any(parent.resolve() == folder.resolve() for parent in folder.parents)
    return looped or (folder / "pyvenv.cfg").exists() or _is_repro(folder)


def _is_repro(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / "job/job.json").exists() and b"`compatgrid repro`" in (folder / "Dockerfile").read_bytes()
    return False


def _listed_by_git(folder: Path) -> list[Path]:
    if not shutil.which("git"):
        return []
    command = ["git", "-C", str(folder), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, capture_output=True).stdout.split(b"\0")
    paths = [folder / os.fsdecode(name) for name in names if name]
    # A folder in that list is a submodule.
    return [file for path in paths for file in (walk(path, ()) if path.is_dir() else [path]) if file.is_file()]
