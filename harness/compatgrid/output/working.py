"""Which passes may be recommended, and the newest of those for each Python and device. It claims only what was run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.version import Version

from compatgrid.judge.known import covers
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import (
    ABSENT,
    DIRECT,
    identity,
    is_any_package,
    is_package,
    is_version,
    kind_of,
    package_of,
    shorten_python,
    split_python,
)
from compatgrid.model.record import Record
from compatgrid.output.axis_versions import date_of
from compatgrid.output.entries import NOT_WORKING, ReportCell
from compatgrid.output.grid_axes import place_order, resolved, value_order
from compatgrid.output.pip_line import caveat_of, pip_command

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
        return pip_command(self.record) if self.record else None

    @property
    def where(self) -> str:
        """Such as `Python 3.11, 3.12`, with the device unless that is the CPU."""
        pythons = f"Python {', '.join(self.pythons)}"
        return pythons if self.device == "cpu" else f"{pythons} ({self.device})"

    @property
    def caveat(self) -> str:
        """What the pip command alone does not say."""
        return caveat_of(self.record) if self.record else ""


class _Target(NamedTuple):
    """What one set of versions is recommended for."""

    python: str
    device: str
    toolkit: str  # of CUDA
    platform: str  # empty if the report has only one

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.device, self.toolkit, self.platform]))


def working_sets(entries: Sequence[ReportCell], known: Sequence[Known] = ()) -> list[WorkingSet]:
    """Returns the sets that work, with the newest Python first, and then the Pythons on which none was seen to."""
    entries = [entry for entry in entries if "writer" not in entry.record.recipe]  # those are about two environments
    targets = _by_target(entries)
    failed_probes = _failed_probes(entries)
    sets: dict[object, WorkingSet] = {}
    unproven = {(target.python, target.device) for target in targets}
    by_device = sorted(targets)
    for target in sorted(by_device, key=lambda target: value_order(target.python), reverse=True):
        probes = failed_probes if target.device == "cuda" else []
        best = _best(target, targets[target], _CellsByVersions(targets[target] + probes, known))
        if not best:
            continue
        # Pythons with the same answer share a set.
        answer = (target.label, best.pip, best.caveat, best.passed, best.untried)
        same = sets.get(answer, best)
        sets[answer] = replace(same, pythons={**best.pythons, **same.pythons})
        unproven.discard((target.python, target.device))
    return [*sets.values(), *_empty_sets(unproven)]


def failures_beside(entries: Sequence[ReportCell], known: Sequence[Known]) -> Callable[[Record], list[ReportCell]]:
    """Returns a function that gives, for a cell that passed, the cells of any scenario that failed on its versions."""
    failed_probes = _failed_probes(entries)
    exact_issues = _exact_issues(entries, known)
    # By the record's identity, since a cell has one for each host.
    evidence_for: dict[int, tuple[_CellsByVersions, _FailuresByBlame]] = {}
    for target, own in _by_target(entries).items():
        failed = [entry for entry in own if entry.state in NOT_WORKING]
        if target.device == "cuda":
            failed += failed_probes
        evidence = _CellsByVersions(failed, known), _FailuresByBlame(failed, exact_issues)
        for entry in own:
            evidence_for[id(entry.record)] = evidence

    def failures(record: Record) -> list[ReportCell]:
        evidence = evidence_for.get(id(record))
        if not evidence:
            return []
        by_versions, by_blame = evidence
        found = [entry for entry in by_versions.agreeing_with(record) if not _is_apart(entry.record, record)]
        return found or by_blame.agreeing_with(record)

    return failures


def _exact_issues(entries: Sequence[ReportCell], known: Sequence[Known]) -> dict[str, Known]:
    """Returns the issues that blame packages, and whose `where` no pass meets in a scenario that they break."""
    exact = {issue.name: issue for issue in known if _blamed(issue)}
    issues_of: dict[str, set[str]] = {}  # by scenario
    for entry in entries:
        if entry.record.known in exact:
            issues_of.setdefault(entry.record.scenario, set()).add(entry.record.known)
    for entry in entries:
        if not entry.is_plain_pass:
            continue
        for name in issues_of.get(entry.record.scenario, ()):
            if name in exact and covers(exact[name], entry.record):
                del exact[name]
    return exact


def _blamed(issue: Known) -> list[str]:
    return [condition.name for condition in issue.where if is_any_package(condition.name)]


class _FailuresByBlame:
    """Finds known failures by the packages that they blame. A pass may have those too, and never use what is broken."""

    def __init__(self, failed: Sequence[ReportCell], issues: Mapping[str, Known]) -> None:
        self._issues = issues
        self._cells: dict[str, dict[Names, list[ReportCell]]] = {}  # by issue, and then by the blamed versions
        for entry in failed:
            issue = issues.get(entry.record.known or "")
            if issue:
                by_versions = self._cells.setdefault(issue.name, {})
                by_versions.setdefault(self._versions(issue, entry.record), []).append(entry)

    def agreeing_with(self, record: Record) -> list[ReportCell]:
        found = []
        for name, by_versions in self._cells.items():
            issue = self._issues[name]
            same = by_versions.get(self._versions(issue, record))
            if same and covers(issue, record):
                found += same
        return found

    @staticmethod
    def _versions(issue: Known, record: Record) -> Names:
        return tuple(resolved(record, name) or ABSENT for name in _blamed(issue))


def _is_apart(failed: Record, passed: Record) -> bool:
    """Returns whether the pass is about some packages, and the failure agrees only by having none of them."""
    names = [package_of(axis) for axis in _packages(passed)]
    if not names or _packages(failed):
        return False
    return all(resolved(failed, name) is None for name in names)


def _failed_probes(entries: Sequence[ReportCell]) -> list[ReportCell]:
    """A probe stands in for a GPU: its pass proves nothing about one, but its failure counts."""
    return [entry for entry in entries if entry.record.probe and entry.state in NOT_WORKING]


def _by_target(entries: Sequence[ReportCell]) -> dict[_Target, list[ReportCell]]:
    platforms = {entry.record.platform for entry in entries} - {""}
    targets: dict[_Target, list[ReportCell]] = {}
    for entry in entries:
        record = entry.record
        python = shorten_python(record.interpreter or record.axes.get("python", ""))
        number, _ = split_python(python)
        if record.device == "stub" or not is_version(number):
            continue
        toolkit = record.axes.get("cuda", "") if record.device == "cuda" else ""
        platform = record.platform if len(platforms) > 1 else ""
        targets.setdefault(_Target(python, record.device, toolkit, platform), []).append(entry)
    return targets


def _empty_sets(pythons_and_devices: set[tuple[str, str]]) -> list[WorkingSet]:
    """Returns a set for each device, which only names the Pythons on which nothing passed."""
    by_device: dict[str, list[str]] = {}
    for python, device in pythons_and_devices:
        by_device.setdefault(device, []).append(python)
    sets = []
    for device in sorted(by_device):
        pythons = sorted(by_device[device], key=value_order)
        sets.append(WorkingSet(device=device, pythons=dict.fromkeys(pythons)))
    return sets


class _CellsByVersions:
    """Finds the cells that bear on a set of versions, without going through them all."""

    def __init__(self, entries: Sequence[ReportCell], known: Sequence[Known]) -> None:
        self._causes = {issue.name: replace(issue, scenarios=()) for issue in known}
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
        """Returns the cells that have the record's version of every package that either of the two has as an axis."""
        axis_of = {package_of(axis): axis for axis in _packages(record)}
        found = []
        for names, by_versions in self._cells.items():
            versions = tuple(_exact(record, axis_of.get(name, name)) for name in names)
            unpinned = [name for name in axis_of if name not in names]  # those that these cells may simply lack
            for entry in by_versions.get(versions, ()):
                agrees = all(resolved(entry.record, name) in (None, resolved(record, name)) for name in unpinned)
                if agrees and self._bears_on(entry.record, record):
                    found.append(entry)
        return found

    def _bears_on(self, other: Record, record: Record) -> bool:
        """Returns False if the other cell had another build of torch, or failed for a cause that the record lacks."""
        both_have_torch = "torch" in other.installed and "torch" in record.installed
        if both_have_torch and other.torch_backend != record.torch_backend:
            return False
        cause = self._causes.get(other.known or "")
        if not cause or len(other.failures) > 1:  # a suite's other failures may have other causes
            return True
        return covers(cause, record)


class _Merit(NamedTuple):
    """What makes one set of versions better than a newer one. An earlier field counts for more."""

    passed_all: bool
    passed_its_peers: bool  # the scenarios that have the same packages as axes
    is_released: bool


def _best(target: _Target, entries: list[ReportCell], evidence: _CellsByVersions) -> WorkingSet | None:
    """Returns the newest set that fails no scenario, among those that `_Merit` ranks the highest."""
    scenarios = list(dict.fromkeys(entry.record.scenario for entry in entries))
    best = None
    best_merit = None
    for record in newest_first([entry.record for entry in entries if entry.is_plain_pass]):
        passed = _passed_scenarios(evidence.agreeing_with(record))
        if not passed:
            continue
        peers = evidence.scenarios_with_the_packages_of(record).intersection(scenarios)
        merit = _Merit(
            passed_all=len(passed) == len(scenarios), passed_its_peers=passed >= peers, is_released=is_released(record)
        )
        if best_merit is None or merit > best_merit:
            best_merit = merit
            best = WorkingSet(
                device=target.label,
                pythons={target.python: record},
                passed=tuple(name for name in scenarios if name in passed),
                untried=tuple(name for name in scenarios if name not in passed),
            )
        if all(merit):  # nothing older can be better
            break
    return best


def _passed_scenarios(cells: Sequence[ReportCell]) -> set[str]:
    """Returns the scenarios that these cells show to pass. One cell that does not work rules them all out."""
    if any(entry.state in NOT_WORKING for entry in cells):
        return set()
    proven = {entry.record.scenario for entry in cells if entry.is_plain_pass}
    in_doubt = {entry.record.scenario for entry in cells if entry.state != "pass"}
    return proven - in_doubt


def _packages(record: Record) -> list[str]:
    return sorted(axis for axis in record.axes if is_any_package(axis))


def _shown(record: Record, axis: str) -> str:
    """Returns the version that an axis came to, or its path or address."""
    written = record.axes.get(axis, ABSENT)
    if kind_of(written) in DIRECT:
        return written
    return resolved(record, axis) or written


def _exact(record: Record, axis: str) -> str:
    """Returns the same in one spelling, so that 2.0 equals 2.0.0."""
    return identity(axis, _shown(record, axis))


def is_released(record: Record) -> bool:
    """Returns whether each package on the cell's axes was a final release, or absent."""
    for axis in filter(is_package, record.axes):
        version = _shown(record, axis)
        if version == ABSENT:
            continue
        if not is_version(version) or Version(version).is_prerelease:
            return False
    return True


def newest_first(records: Sequence[Record]) -> list[Record]:
    """Sorts cells by how new their packages are among these cells' versions. Every package counts equally."""
    packages: dict[str, None] = {}  # a set that keeps its order
    for record in records:
        packages |= dict.fromkeys(package_of(axis) for axis in record.axes if is_package(axis))
    newness = {}
    for package in packages:
        newness[package] = _newness({resolved(record, package) or ABSENT for record in records})

    def rank(record: Record) -> tuple[object, ...]:
        versions = {package: resolved(record, package) or ABSENT for package in packages}
        score = sum(newness[package][version] for package, version in versions.items())
        as_of = date_of(record)  # "today" sorts after any date
        python = value_order(record.interpreter or "")
        return round(score, 9), place_order(list(versions.values())), python, as_of, record.id

    return sorted(records, key=rank, reverse=True)


def _newness(versions: set[str]) -> dict[str, float]:
    """Gives each version a score, from 0 for the oldest to 1 for the newest."""
    steps = max(len(versions) - 1, 1)
    return {version: position / steps for position, version in enumerate(sorted(versions, key=value_order))}
