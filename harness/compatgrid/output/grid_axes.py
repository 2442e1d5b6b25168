"""Each cell's place in a grid: its axes, and whatever else tells it from a cell with the same ones."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain

from packaging.version import Version

from compatgrid.model.axes import (
    FLOATING,
    WRITER,
    family,
    is_any_package,
    is_conda,
    is_python,
    is_version,
    kind_of,
    package_of,
    split_python,
    without_writer,
)
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM
from compatgrid.output.measured_project import is_own_suite

Place = dict[str, str]
UNSET = "default"
# The settings that decide what is installed.
ALWAYS_SHOWN = ("with", "override", "ignore_bounds", "resolution", "as_of")


@cache
def value_order(value: str) -> tuple[int, Version, str]:
    """A key to sort by: `none`, then versions as versions, then `latest` and `pre`, then any other words."""
    number, _ = split_python(value)
    version = number.replace(".*", ".999999")
    if is_version(version):
        return 1, Version(version), value
    if value in ("none", "oldest", UNSET):
        return 0, Version("0"), value
    if value in ("latest", "pre"):
        return 2, Version("0"), value
    return 3, Version("0"), value


def place_order(values: Sequence[str]) -> list[tuple[int, Version, str]]:
    return [value_order(value) for value in values]


def places(records: Sequence[Record]) -> list[Place]:
    """One place for each of a scenario's records, no two the same."""
    several_devices = any("device" in record.axes for record in records)
    found = [_plain_place(record, with_device=several_devices) for record in records]
    _tell_apart(found, records, _settings)
    _tell_apart(found, records, lambda record: {"cell": record.id})
    return found


def _plain_place(record: Record, *, with_device: bool) -> Place:
    """A record's axes, and the settings that decide what it installs."""
    place = dict(record.axes)
    if with_device:
        place["device"] = record.device
    for name in ALWAYS_SHOWN:
        if name not in record.recipe or name in place:
            continue
        if name == "with" and is_own_suite(record):
            continue
        place[name] = _text(record.recipe[name])
    return place


def _tell_apart(found: Sequence[Place], records: Sequence[Record], describe: Callable[[Record], Place]) -> None:
    """Where records share a place, adds the facts in which `describe` tells them apart.

    Every place with the same axes gains those facts, so that they all stay in one grid.
    """
    differing: dict[frozenset[str], list[str]] = {}
    for positions in _sharing_a_place(found):
        axes = frozenset(found[positions[0]])
        differing.setdefault(axes, []).extend(varying([describe(records[n]) for n in positions]))
    for place, record in zip(found, records, strict=True):
        axes = frozenset(place)
        if not differing.get(axes):
            continue
        facts = describe(record)
        for name in differing[axes]:
            label = f"({name})" if name in axes else name
            place[label] = facts.get(name, UNSET)


def varying(described: Sequence[Mapping[str, str]]) -> list[str]:
    """The names whose values are not the same in all of these."""
    names = dict.fromkeys(chain.from_iterable(described))
    return [name for name in names if len({one.get(name) for one in described}) > 1]


def axes_and_card(record: Record) -> Place:
    return {**record.axes, "card": record.card} if record.card and record.device == "cuda" else dict(record.axes)


def where_measured(record: Record) -> Place:
    """What tells apart the results that one cell has on several hosts."""
    facts = {"platform": record.platform, "backend": record.host_title, "card": record.card}
    return {name: value for name, value in facts.items() if value}


def host_labels(records: Sequence[Record]) -> Callable[[Record], Place]:
    """Gives for each of these records what tells it from its cell's other ones. That is nothing for most."""
    by_cell: dict[str, list[Record]] = {}
    for record in records:
        by_cell.setdefault(record.id, []).append(record)

    def label(record: Record) -> Place:
        own = where_measured(record)
        differing = varying([where_measured(other) for other in by_cell[record.id]])
        return {name: own[name] for name in differing if name in own}

    return label


def spell(place: Mapping[str, str]) -> str:
    return " ".join(f"{axis}={value}" for axis, value in place.items())


def resolved(record: Record, axis: str) -> str | None:
    """The version that an axis came to in this cell."""
    if axis.startswith(WRITER):
        return resolved(writer, without_writer(axis)) if (writer := record.writers_view) else None
    if axis == "python":
        return record.interpreter
    if is_conda(axis):
        return record.conda_versions.get(axis)
    name = package_of(axis)
    builds = (version for other, version in record.installed.items() if name == "cupy" == family(other))
    return record.installed.get(name) or next(builds, None)


def captions(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """`latest (2.1.0)` for each floating value that came to one version throughout, and `2.1.0 (source)` for `.`"""
    users: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        for axis, value in record.axes.items():
            users.setdefault((axis, value), []).append(record)
    found = {}
    for (axis, value), own in users.items():
        if value == "." and is_any_package(axis):
            versions = {resolved(record, axis) for record in own} - {None}
            found[axis, value] = f"{versions.pop()} (source)" if len(versions) == 1 else "source"
        elif _floats(axis, value):
            version = _only_version(axis, own)
            if version is not None:
                found[axis, value] = f"{value} ({version})"
    return found


def _floats(axis: str, value: str) -> bool:
    if axis == "python" and value == SYSTEM:
        return True
    return kind_of(value) in FLOATING and (is_any_package(axis) or is_python(axis))


def _only_version(axis: str, records: Sequence[Record]) -> str | None:
    """The version that an axis came to, if it is known to be the same in all of these cells."""
    # A cell that did not resolve has no version, but one for the same Python and day supplies it.
    by_context: dict[object, set[str | None]] = {}
    for record in records:
        context = (record.axes.get("python"), record.recipe.get("as_of"), record.recorded[:10])
        by_context.setdefault(context, set()).add(resolved(record, axis))
    if {None} in by_context.values():
        return None
    versions = set(chain.from_iterable(by_context.values())) - {None}
    return versions.pop() if len(versions) == 1 else None


def _sharing_a_place(found: Sequence[Place]) -> list[list[int]]:
    sharing: dict[frozenset[tuple[str, str]], list[int]] = {}
    for n, place in enumerate(found):
        sharing.setdefault(frozenset(place.items()), []).append(n)
    return [numbers for numbers in sharing.values() if len(numbers) > 1]


def _settings(record: Record) -> dict[str, str]:
    settings = {name: _text(value) for name, value in record.recipe.items() if name not in ("profiles", "expect")}
    return settings | where_measured(record)


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
