"""Reads a project's settings for coverage.py, by asking coverage.py."""

import warnings
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compatgrid.base.errors import UsageError

GREEN_THREADS = ("eventlet", "gevent", "greenlet")  # threads and processes are always followed


@dataclass(frozen=True, kw_only=True)
class CoverageSettings:
    branch: bool
    concurrency: tuple[str, ...]
    sigterm: bool
    sources: tuple[str, ...]  # folders, patterns of folders, and names of packages
    include: tuple[str, ...]
    omit: tuple[str, ...]
    include_namespace_packages: bool
    relative_files: bool
    plugins: tuple[str, ...]
    data_file: str


def read_coverage_settings(root: Path) -> CoverageSettings:
    """Reads them as `coverage run` would in this folder. No plugin is loaded, so none of the project's code runs."""
    from coverage import Coverage, CoverageException

    try:
        with chdir(root), warnings.catch_warnings(action="ignore"):
            option: Any = Coverage().get_option
    except CoverageException as error:
        raise UsageError(f"the project's settings for coverage.py cannot be read: {error}") from None
    return CoverageSettings(
        branch=option("run:branch"),
        concurrency=tuple(name for name in option("run:concurrency") if name in GREEN_THREADS),
        sigterm=option("run:sigterm"),
        sources=(*(option("run:source") or ()), *option("run:source_pkgs"), *option("run:source_dirs")),
        include=tuple(option("run:include")),
        omit=tuple(option("run:omit")),
        include_namespace_packages=option("report:include_namespace_packages"),
        relative_files=option("run:relative_files"),
        plugins=tuple(option("run:plugins")),
        data_file=option("run:data_file"),
    )
