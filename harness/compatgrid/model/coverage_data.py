"""What `run --coverage` asks of a job, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass

from compatgrid.model.lock import Lock


@dataclass(frozen=True, kw_only=True)
class CoverageRequest:
    tool: Lock  # coverage.py, which is no part of the cell's own lock
    modules: tuple[str, ...]  # the project's top-level files and folders in site-packages. All of `work` counts too
    branch: bool
    concurrency: tuple[str, ...]
    sigterm: bool


@dataclass(frozen=True, kw_only=True)
class CellCoverage:
    # By `site/PATH` or `work/PATH`: each line that ran, as one number; or with `branch` each jump, as two.
    files: Mapping[str, tuple[tuple[int, ...], ...]]
    paused_own: bool = False  # the job started a coverage.py of its own, which was kept from measuring
