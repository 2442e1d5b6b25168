"""The description of a bundle. A copy comes back inside the outcomes, so that `ingest` needs nothing else."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compatgrid.model.job import Job
from compatgrid.model.older_records import StoredRecord
from compatgrid.project.generated import DETAILS
from compatgrid.standalone.survey import FORMAT


@dataclass(frozen=True, kw_only=True)
class PackedCell:
    record: StoredRecord  # whole if resolving settled the cell; otherwise it lacks only a verdict
    job: Job | None = None
    modules: tuple[str, ...] = ()  # the top-level ones of its wheels
    overlaps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    launch: Mapping[str, Any] | None = None  # all that the target reads; see standalone/bundled_cells.py


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    label: str
    packed: str  # when
    target: Mapping[str, Any]  # of its survey, what the bundle checks
    cells: Mapping[str, PackedCell]
    parts: Mapping[str, Mapping[str, Any]]


def receipt_of(manifest: bytes, results: Path) -> Path:
    """Returns the path of a bundle's receipt. `pack` makes it, and `ingest` adds a line for each outcome."""
    return results / DETAILS / "bundles" / hashlib.sha256(manifest).hexdigest()[:24]
