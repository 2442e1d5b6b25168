"""The newest set of versions that was seen to work, for each Python and device. It claims only what was run."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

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
from compatgrid.output.measured_project import MeasuredCode, is_own_suite, measured_code, path_axes

TEST_TOOL = re.compile(r"pytest(-.*)?|coverage|hypothesis|mock|nose2?|tox|nox")
_LOCAL_BUILD = re.compile(r"([\w.-]+)(?:\[\S*\])?==[\w.]+\+")  # the name in `torch==2.1.0+cu118`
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
        pins = _pins(self.record) if self.record else []
        return shlex.join(["pip", "install", *pins]) if pins else None

    @property
    def where(self) -> str:
        """`Python 3.11, 3.12`, with the device unless that is the CPU."""
        return f"Python {', '.join(self.pythons)}" + ("" if self.device == "cpu" else f" ({self.device})")

    @property
    def caveat(self) -> str:
        """What the pip command alone does not say."""
        record = self.record
        if not record:
            return ""
        notes = [_about_source(measured_code(record, name)) for name in path_axes(record)]
        if as_of := record.recipe.get("as_of"):
            when = "the newest pinned release" if as_of == "release" else as_of
            notes.append(f"Other packages were as of {when}.")
        if builds := _LOCAL_BUILD.findall(self.pip or ""):
            notes.append(f"That build of {' and '.join(builds)} comes from an index of its own.")
        if conda := record.conda_requested:
            pins = (f"{name.partition('/')[2]}={version}" for name, version in conda.items())
            notes.append(f"With {', '.join(pins)} from conda-forge.")
        if apt := record.recipe.get("apt"):
            notes.append(f"With Debian's {', '.join(apt)}.")
        return " ".join(notes)


def _about_source(code: MeasuredCode) -> str:
    if code.is_unreleased:
        return f"These go with {code}, which may differ from any release; install that from its source."
    return f"{code.release} was built from its source for these runs."


class _Target(NamedTuple):
    """What one set of versions is recommended for."""

    python: str
    device: str
    toolkit: str  # of CUDA
    platform: str  # empty if the report has only one

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.device, self.toolkit, self.platform]))


def working_sets(entries: Sequence[ReportCell]) -> list[WorkingSet]:
    """The sets that work, with the newest Python first, and then the Pythons on which none was seen to."""
    entries = [entry for entry in entries if "writer" not in entry.record.recipe]  # those are about two environments
    targets = _by_target(entries)
    # A probe stands in for a GPU: its pass proves nothing about one, but its failure counts.
    failed_probes = [entry for entry in entries if entry.record.probe and entry.state in NOT_WORKING]
    sets: dict[object, WorkingSet] = {}
    unproven = {(target.python, target.device) for target in targets}
    for target in sorted(sorted(targets), key=lambda target: value_order(target.python), reverse=True):
        best = _best(target, targets[target], failed_probes if target.device == "cuda" else [])
        if not best:
            continue
        # Pythons with the same answer share a set.
        answer = (target.label, best.pip, best.caveat, best.passed, best.untried)
        same = sets.get(answer, best)
        sets[answer] = replace(same, pythons={**best.pythons, **same.pythons})
        unproven.discard((target.python, target.device))
    return [*sets.values(), *_empty_sets(unproven)]


def _by_target(entries: Sequence[ReportCell]) -> dict[_Target, list[ReportCell]]:
    platforms = {entry.record.platform for entry in entries} - {""}
    targets: dict[_Target, list[ReportCell]] = {}
    for entry in entries:
        record = entry.record
        python = shorten_python(record.interpreter or record.axes.get("python", ""))
        if record.device == "stub" or not is_version(split_python(python)[0]):
            continue
        toolkit = record.axes.get("cuda", "") if record.device == "cuda" else ""
        platform = record.platform if len(platforms) > 1 else ""
        targets.setdefault(_Target(python, record.device, toolkit, platform), []).append(entry)
    return targets


def _empty_sets(pythons_and_devices: set[tuple[str, str]]) -> list[WorkingSet]:
    """One for each device, which names the Pythons on which nothing passed."""
    by_device: dict[str, list[str]] = {}
    for python, device in pythons_and_devices:
        by_device.setdefault(device, []).append(python)
    return [
        WorkingSet(device=device, pythons=dict.fromkeys(sorted(pythons, key=value_order)))
        for device, pythons in sorted(by_device.items())
    ]


class _CellsByVersions:
    """Finds the cells that bear on a set of versions, without going through them all."""

    def __init__(self, entries: Sequence[ReportCell]) -> None:
        # Both are keyed by the packages that a cell has as axes, and the first then by their versions.
        self._cells: dict[Names, dict[Names, list[ReportCell]]] = {}
        self._scenarios: dict[Names, set[str]] = {}
        for entry in entries:
            axes = _packages(entry.record)
            names = tuple(map(package_of, axes))
            versions = tuple(_exact(entry.record, axis) for axis in axes)
            self._cells.setdefault(names, {}).setdefault(versions, []).append(entry)
            self._scenarios.setdefault(names, set()).add(entry.record.scenario)

    def scenarios_with_the_packages_of(self, record: Record) -> set[str]:
        return self._scenarios[tuple(map(package_of, _packages(record)))]

    def agreeing_with(self, record: Record) -> list[ReportCell]:
        """The cells that have the record's version of every package that either of the two has as an axis."""
        axis_of = {package_of(axis): axis for axis in _packages(record)}
        found = []
        for names, by_versions in self._cells.items():
            versions = tuple(_exact(record, axis_of.get(name, name)) for name in names)
            unpinned = [name for name in axis_of if name not in names]  # those that these cells may simply lack
            for entry in by_versions.get(versions, ()):
                if all(resolved(entry.record, name) in (None, resolved(record, name)) for name in unpinned):
                    found.append(entry)
        return found


def _best(target: _Target, entries: list[ReportCell], failed_probes: list[ReportCell]) -> WorkingSet | None:
    """A set that passed every scenario; or else one that failed none and passed all that test the same packages."""
    evidence = _CellsByVersions(entries + failed_probes)
    scenarios = list(dict.fromkeys(entry.record.scenario for entry in entries))
    best = None
    best_rank = None
    for record in _newest_first([entry.record for entry in entries if entry.is_plain_pass]):
        passed = _passed_scenarios(evidence.agreeing_with(record))
        if not passed:
            continue
        peers = evidence.scenarios_with_the_packages_of(record).intersection(scenarios)
        rank = (len(passed) == len(scenarios), passed >= peers, _is_released(record))
        if best_rank is None or rank > best_rank:
            best_rank = rank
            best = WorkingSet(
                device=target.label,
                pythons={target.python: record},
                passed=tuple(name for name in scenarios if name in passed),
                untried=tuple(name for name in scenarios if name not in passed),
            )
        if all(rank):
            break
    return best


def _passed_scenarios(cells: Sequence[ReportCell]) -> set[str]:
    """The scenarios that these cells show to pass. One cell that does not work rules them all out."""
    if any(entry.state in NOT_WORKING for entry in cells):
        return set()
    proven = {entry.record.scenario for entry in cells if entry.is_plain_pass}
    in_doubt = {entry.record.scenario for entry in cells if entry.state != "pass"}
    return proven - in_doubt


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


def _pins(record: Record) -> list[str]:
    """What a visitor can install: no path, and nothing that only the tests need."""
    needed: list[str] = []  # by the project itself
    for package in path_axes(record):
        needed += record.declared.get(package, ())
    axes = [axis for axis in record.axes if is_package(axis)]
    pins = [_axis_pin(record, axis, needed) for axis in axes]

    given = () if is_own_suite(record) else record.recipe.get("with", ())
    pinned = set(map(package_of, axes))
    for text in [*given, *needed]:
        requirement = read_requirement(text)
        if not requirement:
            continue
        name = canonicalize_name(requirement.name)
        if name in pinned or name not in record.installed or _is_only_for_tests(name, needed):
            continue
        pinned.add(name)
        if not requirement.url:
            extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
            pins.append(f"{name}{extras}=={record.installed[name]}")
        elif kind_of(requirement.url) is not ValueKind.PATH:
            pins.append(text)
    return list(filter(None, pins))


def _axis_pin(record: Record, axis: str, needed: Sequence[str]) -> str | None:
    """The requirement that installs what a cell had on this axis, unless a visitor cannot or need not."""
    name = package_of(axis)
    from_paths = path_axes(record)
    if name in from_paths:  # without its extras, which often hold test tools
        code = measured_code(record, name)
        return None if code.is_unreleased else f"{name}=={code.version}"
    value = record.axes[axis]
    if kind_of(value) in (ValueKind.GIT, ValueKind.URL):
        return f"{axis} @ {value}"
    version = resolved(record, axis)
    if not version or (from_paths and _is_only_for_tests(name, needed)):
        return None
    builds = (installed for installed in record.installed if family(installed) == axis)  # such as cupy-cuda12x
    return f"{next(builds, axis)}=={version}"


def _is_only_for_tests(name: str, needed: Sequence[str]) -> bool:
    return bool(TEST_TOOL.fullmatch(name)) and name not in needed
