"""Which records count as evidence, and what a rule sees of each."""

import re
from collections.abc import Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name

from harness.model.axes import DIRECT, family, is_package, kind_of, package_of
from harness.model.record import Record
from harness.model.status import Status

_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[[^]]*\])?\s*([<>=~@]?)")
_RAN = (Status.PASS, Status.KNOWN, Status.FAIL, Status.FLAKY)
_CONDUCT = ("command", "env", "setup", "base_image")  # settings that may change a verdict and leave the versions alone


def measured(records: Iterable[Record]) -> list[Record]:
    """Each environment's newest verdict. A cell's older records count too, where they held other versions.

    What was measured before the scenario's script was last edited does not.
    """
    ran = sorted((r for r in records if r.status in _RAN and not r.inferred), key=lambda r: (r.recorded, r.run))
    scripts = {record.scenario: record.script_digest for record in ran}
    ran = [record for record in ran if record.script_digest == scripts[record.scenario]]
    by_cell = {(record.id, _environment(record)): record for record in ran}
    newest: dict[object, Record] = {}
    for (_, environment), record in by_cell.items():
        key = environment, str([record.recipe.get(name) for name in _CONDUCT])
        if key not in newest or newest[key].recorded <= record.recorded:
            newest[key] = record
    return list(newest.values())


def has_passed(record: Record) -> bool:
    return record.status is Status.PASS and not record.forced and not record.inferred


def has_failed(record: Record) -> bool:
    return record.status in (Status.FAIL, Status.KNOWN) and record.error is not None and not record.inferred


def is_probe(record: Record) -> bool:
    return record.probe or record.device == "stub"


def by_family(versions: Mapping[str, str]) -> dict[str, str]:
    return {family(name): version for name, version in versions.items()}


def axis_names(records: Iterable[Record]) -> set[str]:
    return {family(package_of(axis)) for axis in set().union(*(record.axes for record in records))}


def pinned_names(records: Iterable[Record]) -> set[str]:
    """The packages that `with` holds to some versions. They are as much a part of the question as an axis."""
    texts = set().union(*(record.recipe.get("with", ()) for record in records))
    return {name for name, is_pinned in requested(texts).items() if is_pinned}


def requested(requirements: Iterable[str]) -> dict[str, bool]:
    """Each package, and whether it is held to some versions. A published address may be cut, so none is parsed."""
    found = filter(None, map(_REQUIREMENT.match, sorted(requirements)))
    return {family(canonicalize_name(match[1])): bool(match[2]) for match in found}


def direct_axes(record: Record) -> dict[str, str]:
    """The packages that came from a path or an address, whatever version they claim."""
    return {package_of(a): v for a, v in record.axes.items() if kind_of(v) in DIRECT and is_package(a)}


def dependencies(records: Sequence[Record]) -> dict[str, set[str]]:
    needs: dict[str, set[str]] = {}
    for record in records:
        for package, declared in record.declared.items():
            needs.setdefault(family(package), set()).update(map(family, declared))
    return needs


def _environment(record: Record) -> tuple[object, ...]:
    # Hashes, since 100,000 sets of versions would take hundreds of megabytes.
    packages = hash(frozenset(record.installed.items()))
    settled = (axis for axis in record.axes if axis != "python" and package_of(axis) not in record.installed)
    rest = {axis: record.axes[axis] for axis in settled} | direct_axes(record) | {"device": record.device}
    card = record.gpu and tuple(record.gpu.values())
    python = record.python or record.axes.get("python")
    return (
        record.scenario,
        record.platform,
        card,
        record.probe,
        record.forced,
        python,
        packages,
        frozenset(rest.items()),
    )
