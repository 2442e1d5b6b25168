"""Recognises what compatgrid and other tools have written into a project, each by a mark that its maker left."""

import re
from collections.abc import Collection
from pathlib import Path

import yaml

from compatgrid.base.stamps import is_bundle_file

COVERAGE_FILE = ".coverage"
RUNS = "runs"
DETAILS = "run-details"  # all that is stored beside the records, since programs expect only those in results/runs
RUN_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}\.jsonl")
RECORD_START = re.compile(rb'\{"version": ?\d+, ?"id": ?"')
CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"  # see https://bford.info/cachedir/
SETUPTOOLS_FOLDER = re.compile(r"(lib|temp|bdist)\.(linux|macosx|win)[\w.-]*|scripts-\d\.\d+")


def ours_in_results(results: Path) -> list[Path]:
    """Returns the folders that a run writes to. `runs` may hold the user's own files too."""
    return [results / RUNS, results / DETAILS]


def is_run_output(path: Path, output_folders: Collection[Path]) -> bool:
    """Whether this run may write to the path. `output_folders` are the cache and those of `ours_in_results`."""
    if path.parent in output_folders:
        return _is_run_file(path)
    if path in output_folders and path.name == RUNS:
        return all(_is_run_file(inner) for inner in path.iterdir())
    return path in output_folders


def is_compatgrids(path: Path) -> bool:
    """Whether it is a file of results, a bundle or the folder of a `repro`."""
    if path.is_symlink():
        return False
    if not path.is_dir():
        return _is_run_file(path) or is_bundle_file(path)
    if path.name == DETAILS:
        return any(_is_run_file(inner) for inner in path.parent.glob(f"{RUNS}/*"))
    return (path / "job/job.json").exists() and b"`compatgrid repro`" in _start_of(path / "Dockerfile")


def holds_records(folder: Path) -> bool:
    """Whether it is a folder with compatgrid's records. Many people keep other things in one named `results`."""
    return any(map(_is_named_or_written_like_a_run, folder.rglob("*.jsonl")))


def is_matrix_file(path: Path) -> bool:
    """Whether it is compatgrid's matrix.yaml, and not another tool's file of that name."""
    if path.name != "matrix.yaml" or not path.is_file():
        return False
    try:
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError:
        return False
    return isinstance(document, dict) and "version" in document and bool({"scenarios", "downstream"} & document.keys())


def is_coverage_data(path: Path) -> bool:
    """Whether it is coverage.py's data file, as its present or its older releases write that."""
    return path.name == COVERAGE_FILE and _start_of(path).startswith((b"SQLite format 3\0", b"!coverage.py:"))


def is_cached_bytecode(path: Path) -> bool:
    """Whether it is Python's cache of a source file that is still there."""
    if path.parent.name != "__pycache__" or path.suffix != ".pyc":
        return False
    module = path.name.partition(".")[0]
    return (path.parent.parent / f"{module}.py").exists()


def is_tool_folder(path: Path) -> bool:
    """Whether it is a working environment, a tagged cache, or what setuptools or CMake keep between builds."""
    if path.is_symlink() or not path.is_dir():
        return False
    if (path / "pyvenv.cfg").exists() and (path / "bin/python").is_symlink():
        return True
    if (path / "conda-meta/history").exists():
        return True
    if (path / "CMakeCache.txt").exists():
        return not (path / "CMakeLists.txt").exists()  # `cmake .` builds among the source
    if path.parent.name == "build" and path.name == "lib":
        return any(path.parent.glob("bdist.*"))
    if path.parent.name == "build" and SETUPTOOLS_FOLDER.fullmatch(path.name):
        return True
    return _start_of(path / "CACHEDIR.TAG").startswith(CACHE_SIGNATURE)


def _is_run_file(path: Path) -> bool:
    if path.parent.name != RUNS or path.suffix != ".jsonl":
        return False
    return _is_named_or_written_like_a_run(path)


def _is_named_or_written_like_a_run(path: Path) -> bool:
    return bool(RUN_NAME.fullmatch(path.name) or RECORD_START.match(_start_of(path)))


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(1024)
