"""Lists, copies and digests the user's files. A link stays a link, and is never followed."""

import os
import shutil
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from pathlib import Path

from compatgrid.base.digests import digest, file_digest
from compatgrid.base.marked_sections import without_sections
from compatgrid.base.stamps import is_unedited
from compatgrid.project.generated import (
    is_cached_bytecode,
    is_compatgrids,
    is_coverage_data,
    is_matrix_file,
    is_run_output,
    is_tool_folder,
)
from compatgrid.project.ignored import git_ignores

LARGEST_DOCUMENT = 4 * 1024**2  # bytes, of a file that may have a marked section

Description = tuple[bool | str, str]  # whether a file is executable, and its digest; or "link", and the link's target


def is_folder(path: Path) -> bool:
    """Whether it is a folder, and no link to one."""
    return path.is_dir() and not path.is_symlink()


def walk(folder: Path, leave_out: Callable[[Path], bool]) -> Iterator[Path]:
    """Yields the files, links and empty folders within it, in order. Sockets and pipes cannot be copied."""
    for path in sorted(folder.iterdir()):
        if leave_out(path):
            continue
        if is_folder(path) and any(path.iterdir()):
            yield from walk(path, leave_out)
        elif path.is_symlink() or path.is_file() or path.is_dir():
            yield path


def named_files(folder: Path, output_folders: Collection[Path]) -> list[Path]:
    """Lists all that is in a folder that the user has named. `output_folders` are those that this run writes to."""
    return list(walk(folder, lambda path: is_run_output(path, output_folders) or is_cached_bytecode(path)))


def project_files(folder: Path, output_folders: Collection[Path]) -> list[Path]:
    """Lists what a fresh clone would hold, with the edits and new files of this one."""
    with git_ignores(folder) as git:

        def leave_out(path: Path) -> bool:
            if _is_bookkeeping(path, folder, output_folders):
                return True
            if path.parent == folder and is_tool_folder(path):
                return True
            return git is not None and git.ignores(path)

        return list(walk(folder, leave_out))


def source_files(folder: Path, output_folders: Collection[Path]) -> list[Path]:
    """Lists what `pip install .` would see, including the files that git ignores, but no environment or cache."""

    def leave_out(path: Path) -> bool:
        if not path.is_symlink() and not os.access(path, os.R_OK):  # such as a database's folder. pip cannot read it
            return True
        return _is_bookkeeping(path, folder, output_folders) or is_tool_folder(path)

    return list(walk(folder, leave_out))


def _is_bookkeeping(path: Path, top: Path, output_folders: Collection[Path]) -> bool:
    """Whether it belongs to version control, to Python or to a tool, rather than to the project at `top`."""
    if path.name == ".git" or path == top / ".hg" or is_cached_bytecode(path) or is_run_output(path, output_folders):
        return True
    if path.parent == top and is_matrix_file(path):
        return True
    if not os.access(path, os.R_OK):
        return False
    if is_coverage_data(path):  # one further down may be a test's input
        return path.parent == top or is_matrix_file(path.parent / "matrix.yaml")
    return is_compatgrids(path)


def snapshot(files: Mapping[str, Path], folder: Path) -> dict[str, Path]:
    """Copies files, links and empty folders into `folder`, by their names. Returns the copies."""
    copies = {}
    for name, path in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if is_folder(path):
            copy.mkdir(exist_ok=True)
        else:
            shutil.copy2(path, copy, follow_symlinks=False)
        copies[name] = copy
    return copies


def describe(path: Path) -> Description:
    if path.is_symlink():
        return "link", os.readlink(path)
    return os.access(path, os.X_OK), file_digest(path)


def is_report(path: Path) -> bool:
    """Whether compatgrid wrote the whole file, and nobody has edited it."""
    return not path.is_symlink() and is_unedited(path)


def authored_digest(
    files: Mapping[str, Path], named: Container[str] = (), describe: Callable[[Path], Description] = describe
) -> str:
    """Digests what people wrote. That shows a record as stale, and never decides whether a result is reused.

    A report would otherwise outdate the results that it shows. So reports and marked sections are overlooked, unless
    the file is `named`. So are empty folders and bytecode, which a clone lacks.
    """
    described = {}
    for name, path in files.items():
        if is_folder(path) or path.parent.name == "__pycache__":
            continue
        if name not in named and is_report(path):
            continue
        kind, content = describe(path)
        if name not in named and _has_marked_section(path):
            content = digest(without_sections(path.read_text("utf-8", "surrogateescape")))
        described[name] = kind, content
    return digest(described)


def _has_marked_section(path: Path) -> bool:
    if path.is_symlink() or path.suffix == ".py" or path.stat().st_size > LARGEST_DOCUMENT:
        return False
    return b"compatgrid:start" in path.read_bytes()
