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
    """Returns a key to sort by: `none`, then versions as versions, then `latest` and `pre`, then any other words."""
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
    """Returns one place for each of a scenario's records, no two the same."""
    several_devices = any("device" in record.axes for record in records)
    found = [_plain_place(record, with_device=several_devices) for record in records]
    _tell_apart(found, records, _settings)
    _tell_apart(found, records, lambda record: {"cell": record.id})
    return found


def _plain_place(record: Record, *, with_device: bool) -> Place:
    """Returns a record's axes, and the settings that decide what it installs."""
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
        described = [describe(records[position]) for position in positions]
        differing.setdefault(axes, []).extend(varying(described))
    for place, record in zip(found, records, strict=True):
        axes = frozenset(place)
        if not differing.get(axes):
            continue
        facts = describe(record)
        for name in differing[axes]:
            label = f"({name})" if name in axes else name
            place[label] = facts.get(name, UNSET)


def varying(described: Sequence[Mapping[str, str]]) -> list[str]:
    """Returns the names whose values are not the same in all of these."""
    names = dict.fromkeys(chain.from_iterable(described))
    found = []
    for name in names:
        values = {facts.get(name) for facts in described}
        if len(values) > 1:
            found.append(name)
    return found


def axes_and_card(record: Record) -> Place:
    place = dict(record.axes)
    if record.card and record.device == "cuda":
        place["card"] = record.card
    return place


def where_measured(record: Record) -> Place:
    """Returns what tells apart the results that one cell has on several hosts."""
    facts = {"platform": record.platform, "backend": record.host_title, "card": record.card}
    return {name: value for name, value in facts.items() if value}


def host_labels(records: Sequence[Record]) -> Callable[[Record], Place]:
    """Returns a function that says what tells a record from its cell's other ones. For most, that is nothing."""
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
    """Returns the version that an axis came to in this cell."""
    if axis.startswith(WRITER):
        writer = record.writers_view
        return resolved(writer, without_writer(axis)) if writer else None
    if axis == "python":
        return record.interpreter
    if is_conda(axis):
        return record.conda_versions.get(axis)
    name = package_of(axis)
    if name == "cupy" and name not in record.installed:
        name = installed_name(record, name)
    return record.installed.get(name)


def installed_name(record: Record, package: str) -> str:
    """Returns the name of the build that a cell had for a package, such as cupy-cuda12x for cupy."""
    for name in record.installed:
        if family(name) == package:
            return name
    return package


def captions(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """Returns what a grid shows for those values of axes that say too little, such as `latest (2.1.0)`."""
    users: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        for axis, value in record.axes.items():
            users.setdefault((axis, value), []).append(record)
    found = {}
    for (axis, value), own in users.items():
        if value == "." and is_any_package(axis):
            found[axis, value] = _caption_of_source(axis, own)
        elif _floats(axis, value):
            version = only_version(axis, own)
            if version is not None:
                found[axis, value] = f"{value} ({version})"
    return found


def _caption_of_source(axis: str, records: Sequence[Record]) -> str:
    versions = {resolved(record, axis) for record in records} - {None}
    return f"{versions.pop()} (source)" if len(versions) == 1 else "source"


def _floats(axis: str, value: str) -> bool:
    """Returns whether the value may come to another version on another day or host."""
    if axis == "python" and value == SYSTEM:
        return True
    return kind_of(value) in FLOATING and (is_any_package(axis) or is_python(axis))


def only_version(axis: str, records: Sequence[Record]) -> str | None:
    """Returns the version that an axis came to, if it is known to be the same in all of these cells."""
    # A cell that did not resolve has no version, but one for the same Python and day supplies it.
    by_context: dict[object, set[str | None]] = {}
    for record in records:
        day = record.recorded[:10]
        context = (record.axes.get("python"), record.recipe.get("as_of"), day)
        by_context.setdefault(context, set()).add(resolved(record, axis))
    if {None} in by_context.values():
        return None
    versions = set(chain.from_iterable(by_context.values())) - {None}
    return versions.pop() if len(versions) == 1 else None


def _sharing_a_place(found: Sequence[Place]) -> list[list[int]]:
    """Returns the positions in the list of each place that occurs more than once."""
    by_place: dict[frozenset[tuple[str, str]], list[int]] = {}
    for position, place in enumerate(found):
        by_place.setdefault(frozenset(place.items()), []).append(position)
    return [positions for positions in by_place.values() if len(positions) > 1]


def _settings(record: Record) -> dict[str, str]:
    """Returns all but its axes that may bear on a cell's result."""
    settings = {name: _text(value) for name, value in record.recipe.items() if name not in ("profiles", "expect")}
    return settings | where_measured(record)


def _text(value: object) -> str:
    """Returns a setting's value on one line."""
    if isinstance(value, Mapping):
        value = [f"{name}={_text(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
