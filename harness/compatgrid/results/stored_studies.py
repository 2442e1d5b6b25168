"""Keeps the conclusion of a study beside its records, so that a report can show it."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from compatgrid.base.destinations import write_text
from compatgrid.base.digests import digest
from compatgrid.base.errors import UsageError
from compatgrid.base.stamps import Syntax, is_unedited
from compatgrid.model.record import FORMAT_VERSION
from compatgrid.project.generated import DETAILS
from compatgrid.results.folder import new_run_name

log = logging.getLogger(__name__)

FOLDER = f"{DETAILS}/studies"
T = TypeVar("T")


def write_study(results: Path, kind: str, question: object, summary: Any) -> None:
    """It replaces older answers to the same question. Each file has its own name, so folders still merge by copying."""
    folder, prefix = results / FOLDER, digest(question)[:12]
    older = [path for path in folder.glob(f"{prefix}-*.{kind}.json") if is_unedited(path)]
    text = json.dumps({"version": FORMAT_VERSION, **asdict(summary)}, indent=1)
    try:
        write_text(folder / f"{prefix}-{new_run_name()}.{kind}.json", [text + "\n"], Syntax.JSON)
        for path in older:
            path.unlink(missing_ok=True)
    except (OSError, UsageError) as error:
        log.warning("Reports will not show this result: %s", error)


def read_studies(results: Path, kind: str, shape: type[T]) -> list[T]:
    found = []
    for path in sorted(results.rglob(f"*.{kind}.json")):
        try:
            found.append(TypeAdapter(shape).validate_python(json.loads(path.read_bytes())))
        except (ValueError, OSError):
            log.warning("%s is damaged, so the report leaves it out; run `compatgrid %s` again", path, kind)
    return found
