"""Prepares records for publishing: no secret or host path in their axes, and nothing heavy that no view reads."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from compatgrid.base.text import without_credentials
from compatgrid.model.origin import Origin
from compatgrid.model.record import Failure, Record, WriterRecord
from compatgrid.results.record_reader import with_shared_strings

LOG_TAIL = 4000
BUILT_FROM = "  # built from "
_QUERY = re.compile(r"(?<=://)([^\s?]*)\?[^\s#'\"]*")  # signed addresses keep their secret there
_MAY_BE_PRIVATE = re.compile(r"/(?<![\w.]/)")  # a slash that is no part of a relative path
_HOST_PATH = re.compile(r"(?:^|(?<=@ ))(?:git\+)?(?:file://|~)?(/\S+)$")


def without_bulk(record: Record) -> Record:
    """Returns a light record. Of the lock, only what was built from source is left, since `installed` has the rest."""
    writer = record.writer
    if writer:
        writer = replace(writer, lock=_built(writer), locked=())
    return replace(
        record,
        installed=with_shared_strings(record.installed),
        declared={package: with_shared_strings(bounds) for package, bounds in record.declared.items()},
        lock=_built(record),
        locked=(),
        writer=writer,
        runtime="",
        log=tail(record.log, LOG_TAIL),
    )


def _built(record: Record | WriterRecord) -> str:
    """Returns the lines of the lock for the packages that were built from source."""
    lines = []
    for name, source in record.built_from.items():
        lines.append(f"{name}=={record.installed.get(name)}{BUILT_FROM}{source}")
    return "\n".join(lines)


def tail(text: str, length: int) -> str:
    """Returns the end of a text, from the start of a line if it has one."""
    if len(text) <= length:
        return text
    if not length:
        return ""
    end = text[-length:]
    _, _, whole_lines = end.partition("\n")
    return f"…\n{whole_lines or end}"


def without_secrets(text: str) -> str:
    """Returns the text with no login, token or query in its addresses."""
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1", without_credentials(text))


@lru_cache(maxsize=4096)
def public_value(value: str) -> str:
    """Returns an axis's value or a requirement with no secret. A path on the host keeps only its last part."""
    return _HOST_PATH.sub(lambda found: f"…/{PurePosixPath(found[1]).name}", without_secrets(value))


def public(record: Record) -> Record:
    """Returns the record with no secret in its addresses, and without the host's paths that its axes and recipe had."""
    if record.origin:
        record = replace(record, origin=_public_origin(record.origin))
    if not _may_be_private(record):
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


def _may_be_private(record: Record) -> bool:
    """Looks quickly for an address or a path. Most records have none."""
    texts = [record.reason or "", record.log, *record.notes]
    for failure in (record.error, record.exit, *record.failures):
        if failure:
            texts.append(failure.message)
    if any("://" in text for text in texts):
        return True
    return _MAY_BE_PRIVATE.search(f"{record.axes} {record.recipe}") is not None


def _public_origin(origin: Origin) -> Origin:
    axes = {axis: public_value(value) for axis, value in origin.axes.items()}
    return replace(origin, axes=axes, requirements=tuple(map(public_value, origin.requirements)))


def _clean_cause(cause: Failure, clean: Callable[[str], str]) -> Failure:
    return replace(cause, message=clean(cause.message), test=cause.test and clean(cause.test))


def _public_setting(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _public_setting(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_public_setting(item) for item in value]
    return public_value(value) if isinstance(value, str) else value
