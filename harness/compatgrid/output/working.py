"""The newest set of versions that was seen to work, for each Python and device. It claims only what was run."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.model.axes import (
    DIRECT,
    ValueKind,
    family,
    identity,
    is_package,
    is_version,
    kind_of,
    package_of,
    read_requirement,
    shorten_python,
    split_python,
)
from compatgrid.model.record import Record
from compatgrid.output.entries import NOT_WORKING, ReportCell
from compatgrid.output.grid_axes import place_order, resolved, value_order
from compatgrid.output.measured_project import is_own_suite, measured_code, path_axes

TEST_TOOL = re.compile(r"pytest(-.*)?|coverage|hypothesis|mock|nose2?|tox|nox")
Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class WorkingSet:
    device: str
    pythons: Mapping[str, Record | None]  # for each, a cell that ran these versions; None if no set passed
    passed: tuple[str, ...] = ()  # scenarios
    untried: tuple[str, ...] = ()  # those that have cells on this Python and device, but no pass with these versions

    @property
    def record(self) -> Record | None:
        return next(iter(self.pythons.values()))

    @property
    def pip(self) -> str | None:
        pins = list(_pins(self.record)) if self.record else []
        return shlex.join(["pip", "install", *pins]) if pins else None

    @property
    def where(self) -> str:
        """`Python 3.11, 3.12`, with the device unless that is the CPU."""
        return f"Python {', '.join(self.pythons)}" + ("" if self.device == "cpu" else f" ({self.device})")

    @property
    def caveat(self) -> str:
        notes = []
        for code in (measured_code(self.record, name) for name in path_axes(self.record)) if self.record else ():
            if code.is_unreleased:
                notes.append(f"These go with {code}, which may differ from any release; install that from its source.")
            else:
                notes.append(f"{code.release} was built from its source for these runs.")
        if self.record and (as_of := self.record.recipe.get("as_of")):
            notes.append(f"Other packages were as of {'the newest pinned release' if as_of == 'release' else as_of}.")
        if builds := re.findall(r"([\w.-]+)(?:\[\S*\])?==[\w.]+\+", self.pip or ""):
            notes.append(f"That build of {' and '.join(builds)} comes from an index of its own.")
        if self.record and (conda := self.record.conda_requested):
            pins = (f"{name.partition('/')[2]}={version}" for name, version in conda.items())
            notes.append(f"With {', '.join(pins)} from conda-forge.")
        if self.record and (apt := self.record.recipe.get("apt")):
            notes.append(f"With Debian's {', '.join(apt)}.")
        return " ".join(notes)


def working_sets(entries: Sequence[ReportCell]) -> list[WorkingSet]:
    entries = [entry for entry in entries if "writer" not in entry.record.recipe]  # those are about two environments
    several = len({entry.record.platform for entry in entries} - {""}) > 1
    hosts: dict[tuple[str, str, str, str], list[ReportCell]] = {}
    for entry in entries:
        record = entry.record
        python = shorten_python(record.interpreter or record.axes.get("python", ""))
        if is_version(split_python(python)[0]) and record.device != "stub":
            toolkit = record.axes.get("cuda", "") if record.device == "cuda" else ""
            hosts.setdefault((python, record.device, toolkit, record.platform if several else ""), []).append(entry)
    # A probe stands in for a GPU: its pass proves nothing about one, but its failure counts.
    warnings = [entry for entry in entries if entry.record.probe and entry.state in NOT_WORKING]
    sets: dict[object, WorkingSet] = {}
    proven = set()
    for host in sorted(sorted(hosts), key=lambda host: value_order(host[0]), reverse=True):
        python, device, *details = host
        label = " ".join(filter(None, [device, *details]))
        best = _best(python, label, hosts[host], warnings if device == "cuda" else [])
        if best.record:
            same = sets.get(key := (label, best.pip, best.caveat, best.passed, best.untried), best)
            sets[key] = replace(same, pythons={**best.pythons, **same.pythons})
            proven.add((python, device))
    unproven: dict[str, dict[str, None]] = {}
    for python, device in sorted(
        {host[:2] for host in hosts} - proven, key=lambda host: (host[1], value_order(host[0]))
    ):
        unproven.setdefault(device, {})[python] = None
    return [*sets.values(), *(WorkingSet(device=device, pythons=pythons) for device, pythons in unproven.items())]


def _best(python: str, device: str, entries: list[ReportCell], warnings: list[ReportCell]) -> WorkingSet:
    """A set that passed every scenario; or else one that failed none and passed all that test the same packages."""
    evidence: dict[Names, dict[Names, list[ReportCell]]] = {}
    for entry in entries + warnings:
        axes = _packages(entry.record)
        names = tuple(map(package_of, axes))
        evidence.setdefault(names, {}).setdefault(tuple(_exact(entry.record, a) for a in axes), []).append(entry)
    peers = {n: {e.record.scenario for cells in by.values() for e in cells} for n, by in evidence.items()}
    scenarios = list(dict.fromkeys(entry.record.scenario for entry in entries))
    best, best_rank = WorkingSet(device=device, pythons={python: None}), None
    for record in _newest_first([entry.record for entry in entries if entry.is_plain_pass]):
        own = {package_of(axis): axis for axis in _packages(record)}
        cells = [
            entry
            for names, by in evidence.items()
            for entry in by.get(tuple(_exact(record, own.get(name, name)) for name in names), ())
            if all(resolved(entry.record, name) in (None, resolved(record, name)) for name in own if name not in names)
        ]
        if any(entry.state in NOT_WORKING for entry in cells):
            continue
        proven = {entry.record.scenario for entry in cells if entry.is_plain_pass}
        passed = proven - {entry.record.scenario for entry in cells if entry.state != "pass"}
        rank = (len(passed) == len(scenarios), passed >= peers[tuple(own)] & set(scenarios), _is_released(record))
        if passed and (best_rank is None or rank > best_rank):
            best_rank = rank
            best = WorkingSet(
                device=device,
                pythons={python: record},
                passed=tuple(name for name in scenarios if name in passed),
                untried=tuple(name for name in scenarios if name not in passed),
            )
            if all(rank):
                break
    return best


def _packages(record: Record) -> list[str]:
    return sorted(axis for axis in record.axes if is_package(axis))


def _shown(record: Record, axis: str) -> str:
    written = record.axes.get(axis, "none")
    return written if kind_of(written) in DIRECT else resolved(record, axis) or written


def _exact(record: Record, axis: str) -> str:
    return identity(axis, _shown(record, axis))


def _is_released(record: Record) -> bool:
    versions = [_shown(record, axis) for axis in _packages(record)]
    return all(v == "none" or (is_version(v) and not Version(v).is_prerelease) for v in versions)


def _newest_first(records: Sequence[Record]) -> list[Record]:
    """Sorted by the sum of each package's rank among the versions that passed, so every package counts equally."""
    names = list(dict.fromkeys(package_of(a) for record in records for a in record.axes if is_package(a)))
    held = [tuple(resolved(record, name) or "none" for name in names) for record in records]
    newness = []
    for column in zip(*held, strict=True):
        ordered = sorted(set(column), key=value_order)
        newness.append({version: n / max(len(ordered) - 1, 1) for n, version in enumerate(ordered)})

    def key(n: int) -> tuple[object, ...]:
        score = sum(scale[version] for scale, version in zip(newness, held[n], strict=True))
        as_of = records[n].recipe.get("as_of", "today")  # which sorts after any date
        return round(score, 9), place_order(held[n]), as_of, records[n].id

    return [records[n] for n in sorted(range(len(records)), key=key, reverse=True)]


def _pins(record: Record) -> Iterator[str]:
    """What a visitor can install: no path, and nothing that only the tests need."""
    own = path_axes(record)
    needed = [name for package in own for name in record.declared.get(package, ())]
    axes = {axis: value for axis, value in record.axes.items() if is_package(axis)}
    for axis, value in axes.items():
        if (name := package_of(axis)) in own:  # without its extras, which often hold test tools
            if not (code := measured_code(record, name)).is_unreleased:
                yield f"{name}=={code.version}"
        elif kind_of(value) in (ValueKind.GIT, ValueKind.URL):
            yield f"{axis} @ {value}"
        elif (version := resolved(record, axis)) and not (own and TEST_TOOL.fullmatch(name) and name not in needed):
            builds = (name for name in record.installed if family(name) == axis)
            yield f"{next(builds, axis)}=={version}"
    given = () if is_own_suite(record) else record.recipe.get("with", ())
    pinned = set(map(package_of, axes))
    for text in [*given, *needed]:
        if not (requirement := read_requirement(text)) or (name := canonicalize_name(requirement.name)) in pinned:
            continue
        if name not in record.installed or (TEST_TOOL.fullmatch(name) and name not in needed):
            continue
        pinned.add(name)
        if not requirement.url:
            extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
            yield f"{name}{extras}=={record.installed[name]}"
        elif kind_of(requirement.url) is not ValueKind.PATH:
            yield text
