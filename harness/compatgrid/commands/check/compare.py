"""Compares an environment with a cell, and with a rule. What a listing cannot show is unknown, not absent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

from packaging.version import Version

from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.blocks import Block
from compatgrid.matrix.selectors import Condition, Selector
from compatgrid.model.axes import family, is_package, is_version, shorten_python
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.results.search_steps import planned_record, requested, search_origins
from compatgrid.rules.seen_versions import axis_names, by_family, pinned_names
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause


@dataclass(frozen=True, kw_only=True, slots=True)
class SearchStep(Record):
    """A search's record. It is about the packages of the cell that the search started from, not about its pins."""

    origin: Record


def with_origins(records: Sequence[Record], blocks: Sequence[Block]) -> list[Record]:
    """One scenario's records, with those of searches as `SearchStep`."""
    origins = search_origins(records, [planned_record(b) for b in blocks if b.scenario.name == records[0].scenario])

    def as_step(record: Record, origin: Record) -> SearchStep:
        own = {spec.name: getattr(record, spec.name) for spec in fields(Record)}
        return SearchStep(**own, origin=replace(origin, declared=origin.declared or record.declared))

    return [as_step(record, origins[record.id]) if record.id in origins else record for record in records]


def as_advice(change: VersionChange) -> str:
    if "none" in (change.old, change.new) and is_package(change.package):
        return f"remove {change.package}" if change.new == "none" else f"add {change.package} {change.new}"
    return f"{change.package} {change.old} -> {change.new}"


def tested_packages(record: Record) -> set[str]:
    """The packages that a cell is about: its axes, its pins, and what it was given that depends on those."""
    record = record.origin if isinstance(record, SearchStep) else record
    chosen = set(filter(is_package, axis_names([record]))) | pinned_names([record])
    given = requested(record.recipe.get("with", ()))
    needing = {family(name) for name, needs in record.declared.items() if chosen & set(map(family, needs))}
    return chosen | (given.keys() & needing) if chosen else set(given)


def changes(environment: Environment, record: Record, also: Iterable[str] = ()) -> list[VersionChange]:
    """The changes that would turn the environment into that cell: in its tested packages, its Python and `also`."""
    names, theirs = tested_packages(record) | set(also), by_family(record.versions)
    theirs |= {name: value for name, value in record.direct_axes.items() if name not in environment.direct}
    found = [
        VersionChange(name, environment.versions.get(name, "none"), theirs.get(name, "none"))
        for name in sorted(filter(is_package, names))
    ]
    found = [change for change in found if not same_version(change.old, change.new)]
    if environment.python and (python := theirs.get("python")):
        exact = "python" in names or record.axes.get("python", "").count(".") > 1
        depth = min(3 if exact else 2, environment.python.count(".") + 1, python.count(".") + 1)
        have, want = (shorten_python(version, depth) for version in (environment.python, python))
        if have != want:
            found.append(VersionChange("python", have, want))
    return found


def same_version(one: str, other: str) -> bool:
    """A build's label, as in 1.9.0+cu111, counts only against another label."""
    if not (is_version(one) and is_version(other)):
        return one == other
    a, b = Version(one), Version(other)
    return a == b if a.local and b.local else Version(a.public) == Version(b.public)


def unknown_conditions(
    selectors: Iterable[Selector], environment: Environment, ignore: Sequence[str] = ()
) -> list[Condition] | None:
    """None if no selector can hold. Otherwise the fewest conditions that the environment cannot settle."""
    options = []
    for selector in selectors:
        tested = [condition for condition in selector if condition.name not in ignore]
        unknown = [condition for condition in tested if _is_unknown(condition, environment)]
        if all(condition.holds(environment.versions) for condition in tested if condition not in unknown):
            options.append(unknown)
    return min(options, key=len, default=None)


def with_gaps(rule: Rule) -> list[Selector]:
    """The rule, stretched over the untried versions up to those that were seen to pass."""

    def stretched(term: Sequence[Clause]) -> Iterator[Clause]:
        for clause in term:
            by_minor = clause.name == "python" and (clause.lower or "").count(".") < 2
            yield replace(clause, lower=f">{clause.passes_below}") if clause.passes_below and not by_minor else clause

    return rule.selectors + Rule(tuple(tuple(stretched(term)) for term in rule.terms)).selectors


def _is_unknown(condition: Condition, environment: Environment) -> bool:
    name = condition.name
    if name == "python" and environment.python and environment.python.count(".") < 2:
        return any(f"{environment.python}." in text for text in condition.alternatives)
    if not is_package(name):
        return name not in environment.versions
    value = environment.versions.get(name, "0")
    as_written = any(text in ("latest", "pre", "oldest") for text in condition.alternatives)
    return as_written or not (is_version(value) or set(condition.alternatives) <= {"none", "!=none"})
