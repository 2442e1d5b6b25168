"""Keeps what `bounds` and `downstream` found beside their records, so that a report can show it."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from compatgrid.base.destinations import write_text
from compatgrid.base.digests import digest
from compatgrid.base.errors import UsageError
from compatgrid.base.json_model import JsonModel
from compatgrid.base.stamps import Syntax, is_unedited
from compatgrid.model.record import FORMAT_VERSION
from compatgrid.project.generated import DETAILS
from compatgrid.results.bounds_facts import BoundsFacts
from compatgrid.results.downstream_facts import DownstreamFacts
from compatgrid.results.folder import new_run_name

log = logging.getLogger(__name__)

FOLDER = f"{DETAILS}/studies"
T = TypeVar("T")


class StoredBounds(JsonModel):
    version: int = FORMAT_VERSION
    project: str  # its name and extras
    scenario: str
    only: tuple[str, ...]  # the dependencies that `--only` named, sorted
    time: str
    facts: BoundsFacts

    def save(self, results: Path) -> None:
        _write(results, "bounds", (self.project, self.scenario, self.only), self)


class StoredDownstream(JsonModel):
    version: int = FORMAT_VERSION
    time: str
    facts: DownstreamFacts

    def save(self, results: Path) -> None:
        _write(results, "downstream", self.facts.package, self)


def _write(results: Path, command: str, question: object, study: JsonModel) -> None:
    """Stores a study in place of older answers to the same question.

    Each file has its own name, so that results folders still merge by copying.
    """
    folder = results / FOLDER
    prefix = digest(question)[:12]
    older = [path for path in folder.glob(f"{prefix}-*.{command}.json") if is_unedited(path)]
    text = study.to_text(indent=1) + "\n"
    try:
        write_text(folder / f"{prefix}-{new_run_name()}.{command}.json", [text], Syntax.JSON)
        for path in older:
            path.unlink(missing_ok=True)
    except (OSError, UsageError) as error:
        log.warning("Reports will not show this result: %s", error)


def read_studies(results: Path, command: str, read: Callable[[Any], T]) -> list[T]:
    """Returns what `read` makes of each study that the command stored. It raises ValueError for a damaged one."""
    studies = []
    for path in sorted(results.rglob(f"*.{command}.json")):
        try:
            studies.append(read(json.loads(path.read_bytes())))
        except (ValueError, OSError):
            log.warning("%s is damaged, so the report leaves it out; run `compatgrid %s` again", path, command)
    return studies
