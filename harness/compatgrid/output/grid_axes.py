"""Each cell's place in a grid: its axes, and whatever else tells it from a cell with the same ones."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache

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
    """`none`, then versions as versions, then words such as `latest` and `pre`."""
    if is_version(version := split_python(value)[0].replace(".*", ".999999")):
        return 1, Version(version), value
    return (0 if value in ("none", "oldest", UNSET) else 2 if value in ("latest", "pre") else 3), Version("0"), value


def place_order(values: Sequence[str]) -> list[tuple[int, Version, str]]:
    return [value_order(value) for value in values]


def places(records: Sequence[Record]) -> list[Place]:
    """One place for each of a scenario's records, no two the same."""
    several_devices = any("device" in record.axes for record in records)
    found = []
    for record in records:
        place = {**record.axes, "device": record.device} if several_devices else dict(record.axes)
        settings = {n: _text(record.recipe[n]) for n in ALWAYS_SHOWN if n in record.recipe and n not in place}
        if "with" in settings and is_own_suite(record):
            del settings["with"]
        found.append(place | settings)
    for describe in (_settings, lambda record: {"cell": record.id}):
        distinguishing: dict[frozenset[str], dict[str, None]] = {}
        if not (sharing := _sharing_a_place(found)):
            break
        for group in sharing:
            names = distinguishing.setdefault(frozenset(found[group[0]]), {})
            names |= dict.fromkeys(varying([describe(records[n]) for n in group]))
        for place, record in zip(found, records, strict=True):
            if names := distinguishing.get(frozenset(place), {}):
                described = describe(record)
                place |= {f"({name})" if name in place else name: described.get(name, UNSET) for name in names}
    return found


def varying(described: Sequence[Mapping[str, str]]) -> list[str]:
    names = dict.fromkeys(name for one in described for name in one)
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
    written = {pair for record in records for pair in record.axes.items()}
    floating = [(a, v) for a, v in written if kind_of(v) in FLOATING and (is_any_package(a) or is_python(a))]
    floating.append(("python", SYSTEM))
    seen: dict[tuple[str, str], dict[object, set[str | None]]] = {}
    for record in records:
        for axis, value in floating:
            if record.axes.get(axis) == value:
                # A cell that did not resolve has no version, but one for the same Python and day supplies it.
                context = record.axes.get("python"), record.recipe.get("as_of"), record.recorded[:10]
                seen.setdefault((axis, value), {}).setdefault(context, set()).add(resolved(record, axis))
    found = {}
    for (axis, value), contexts in seen.items():
        versions = {version for held in contexts.values() for version in held - {None} or held}
        if len(versions) == 1 and None not in versions:
            found[axis, value] = f"{value} ({versions.pop()})"
    for axis in (axis for axis, value in written if value == "." and is_any_package(axis)):
        versions = {resolved(record, axis) for record in records if record.axes.get(axis) == "."} - {None}
        found[axis, "."] = f"{versions.pop()} (source)" if len(versions) == 1 else "source"
    return found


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
