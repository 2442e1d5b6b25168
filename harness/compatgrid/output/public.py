"""Prepares records for publishing: no secret or host path in their axes, and nothing heavy that no view reads."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from compatgrid.base.text import without_credentials
from compatgrid.model.record import Failure, Record, WriterRecord

LOG_TAIL = 4000
BUILT_FROM = "  # built from "
_QUERY = re.compile(r"(?<=://)([^\s?]*)\?[^\s#'\"]*")  # signed addresses keep their secret there
_MAY_BE_PRIVATE = re.compile(r"/(?<![\w.]/)")  # a slash that is no part of a relative path
_HOST_PATH = re.compile(r"(?:^|(?<=@ ))(?:git\+)?(?:file://|~)?(/\S+)$")


def without_bulk(record: Record) -> Record:
    """A record without its bulk. Of the lock, only what was built from source is left: `installed` has the rest."""
    writer = record.writer and replace(record.writer, lock=_built(record.writer), locked=())
    return replace(record, lock=_built(record), locked=(), writer=writer, runtime="", log=tail(record.log, LOG_TAIL))


def _built(record: Record | WriterRecord) -> str:
    """The lines of the lock for the packages that were built from source."""
    lines = []
    for name, source in record.built_from.items():
        lines.append(f"{name}=={record.installed.get(name)}{BUILT_FROM}{source}")
    return "\n".join(lines)


def tail(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    end = text[len(text) - length :]
    return "…\n" + (end.partition("\n")[2] or end) if end else ""


def without_secrets(text: str) -> str:
    return _QUERY.sub(r"\1", without_credentials(text)) if "://" in text else text


@lru_cache(maxsize=4096)
def public_value(value: str) -> str:
    """An axis value or a requirement. A path on the host keeps only its last part."""
    return _HOST_PATH.sub(lambda found: f"…/{PurePosixPath(found[1]).name}", without_secrets(value))


def public(record: Record) -> Record:
    texts = [
        record.reason or "",
        record.log,
        *record.notes,
        *(f.message for f in (record.error, record.exit, *record.failures) if f),
    ]
    if "://" not in "".join(texts) and not _MAY_BE_PRIVATE.search(f"{record.axes} {record.recipe}"):
        return record
    axes = {axis: public_value(value) for axis, value in record.axes.items()}
    hidden = [(value, axes[axis]) for axis, value in record.axes.items() if value != axes[axis]]

    def clean(text: str) -> str:
        for value, shown in hidden:
            text = text.replace(value, shown)
        return without_secrets(text)

    return replace(
        record,
        axes=axes,
        reason=record.reason and clean(record.reason),
        error=record.error and replace(record.error, message=clean(record.error.message)),
        exit=record.exit and replace(record.exit, message=clean(record.exit.message)),
        failures=tuple(replace(failure, message=clean(failure.message)) for failure in record.failures),
        arguments=tuple(map(without_secrets, record.arguments)),
        notes=tuple(map(clean, record.notes)),
        host_suspicions=tuple(map(clean, record.host_suspicions)),
        cause=record.cause and _clean_cause(record.cause, clean),
        recipe={name: _public_setting(value) for name, value in record.recipe.items()},
        log=clean(record.log),
    )


def _clean_cause(cause: Failure, clean: Callable[[str], str]) -> Failure:
    return replace(cause, message=clean(cause.message), test=cause.test and clean(cause.test))


def _public_setting(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _public_setting(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_public_setting(item) for item in value]
    return public_value(value) if isinstance(value, str) else value
