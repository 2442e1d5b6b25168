"""Compares an environment's versions with a cell's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache

from packaging.version import Version

from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.blocks import Block
from compatgrid.model.axes import is_package, is_version, shorten_python
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.results.search_steps import planned_record, requested, search_origins
from compatgrid.rules.seen_versions import axis_names, by_family, dependencies, pinned_names


@dataclass(frozen=True, kw_only=True, slots=True)
class SearchStep(Record):
    """A search's record. It is about the packages of the cell that the search started from, not about its pins."""

    start: Record


def with_origins(records: Sequence[Record], blocks: Sequence[Block]) -> list[Record]:
    """One scenario's records, with those of searches as `SearchStep`."""
    origins = search_origins(records, [planned_record(b) for b in blocks if b.scenario.name == records[0].scenario])

    def as_step(record: Record, origin: Record) -> SearchStep:
        own = {spec.name: getattr(record, spec.name) for spec in fields(Record)}
        return SearchStep(**own, start=replace(origin, declared=origin.declared or record.declared))

    return [as_step(record, origins[record.id]) if record.id in origins else record for record in records]


UNKNOWN = "unknown"  # the old version in a change, where the text does not give it


def as_advice(change: VersionChange) -> str:
    """Words a change as what to do: `remove numba`, `numpy 2.0.0 -> 1.26.4`."""
    if is_package(change.package):
        if change.new == "none":
            return f"remove {change.package}"
        if change.old == "none":
            return f"add {change.package} {change.new}"
    if change.old == UNKNOWN:
        return f"use {change.package} {change.new}"
    return f"{change.package} {change.old} -> {change.new}"


def requested_by(record: Record) -> set[str]:
    """The packages that the cell's `with` added. A search's pins are not among them."""
    record = record.start if isinstance(record, SearchStep) else record
    return set(requested(record.recipe.get("with", ())))


def tested_packages(record: Record) -> set[str]:
    """The packages that a cell is about: its axes, its pins, and what it was given that depends on those."""
    record = record.start if isinstance(record, SearchStep) else record
    chosen = set(filter(is_package, axis_names([record]))) | pinned_names([record])
    given = requested(record.recipe.get("with", ()))
    if not chosen:
        return set(given)
    if not given:
        return chosen
    dependents = {name for name, needs in dependencies([record]).items() if chosen & needs}
    return chosen | (given.keys() & dependents)


def changes(environment: Environment, record: Record, also: Iterable[str] = ()) -> list[VersionChange]:
    """Lists what would turn the environment into that cell: in its tested packages, its Python and `also`.

    A package of which nothing is known makes no change.
    """
    names = tested_packages(record) | set(also)
    cell_versions = by_family(record.versions)
    for name, address in record.direct_axes.items():
        if name not in environment.direct:  # a release is not the checkout that claims its version
            cell_versions[name] = address

    found = []
    for name in sorted(filter(is_package, names)):
        if environment.is_unknown(name):
            continue
        have = environment.versions.get(name, "none")
        want = cell_versions.get(name, "none")
        if not same_version(have, want):
            found.append(VersionChange(name, have, want))

    cell_python = cell_versions.get("python")
    if environment.python and cell_python:
        patch_matters = "python" in names or record.axes.get("python", "").count(".") > 1
        have, want = _comparable_pythons(environment.python, cell_python, patch_matters=patch_matters)
        if have != want:
            found.append(VersionChange("python", have, want))
    return found


def open_questions(environment: Environment, record: Record) -> list[str]:
    """Lists the cell's tested packages of which the environment's version is unknown or doubtful."""
    names = []
    for name in sorted(tested_packages(record)):
        if environment.is_unknown(name) or environment.is_doubtful(name):
            names.append(name)
    return names


def has_versions_of(environment: Environment, record: Record) -> bool:
    """Whether the environment is known to have the versions that the cell is about."""
    if changes(environment, record) or open_questions(environment, record):
        return False
    return environment.complete or bool(environment.python or tested_packages(record))


def _comparable_pythons(one: str, other: str, *, patch_matters: bool) -> tuple[str, str]:
    """Cuts two versions of Python to the parts that matter, and that both have."""
    parts_wanted = 3 if patch_matters else 2
    parts = min(parts_wanted, one.count(".") + 1, other.count(".") + 1)
    return shorten_python(one, parts), shorten_python(other, parts)


@lru_cache(maxsize=4096)
def same_version(one: str, other: str) -> bool:
    """Whether two versions are the same. A build's label, as in 1.9.0+cu111, counts only against another label."""
    if not (is_version(one) and is_version(other)):
        return one == other
    first, second = Version(one), Version(other)
    if first.local and second.local:
        return first == second
    return Version(first.public) == Version(second.public)
