"""What `diff --json` prints."""

from collections.abc import Mapping, Sequence

from compatgrid.base.json_model import JsonModel
from compatgrid.model.change import VersionChange
from compatgrid.model.record import FORMAT_VERSION, Failure, Record
from compatgrid.model.status import Status
from compatgrid.output.changes import CellChange, ChangeKind, Diff
from compatgrid.results.causes import headline


class SideJson(JsonModel):
    """A cell's old or new result. The fields mean what they do in a record."""

    id: str
    axes: Mapping[str, str]
    status: Status
    known: str | None
    reason: str | None
    error: Failure | None
    tests: Mapping[str, int] | None
    notes: Sequence[str]
    run: str
    time: str
    probe: bool
    forced: bool
    backend: str
    gpu: Mapping[str, str] | None


class PackageJson(JsonModel):
    package: str
    old: str | None  # None where it is not installed
    new: str | None


class BuildToolJson(PackageJson):
    builds: str | None


class RelocationJson(JsonModel):
    """A change in where the cell ran, such as its image."""

    name: str
    old: str
    new: str


class SuiteChangesJson(JsonModel):
    """The ids of the tests that changed. See `SuiteChanges`."""

    newly_failing: Sequence[str]
    newly_passing: Sequence[str]
    now_skipped: Sequence[str]
    vanished: Sequence[str]
    not_comparable: Sequence[str]
    not_run: Sequence[str]
    only_failures: bool
    known: Mapping[str, str]  # the known issue of each newly failing test that has one


class ChangeJson(JsonModel):
    id: str
    scenario: str
    axes: Mapping[str, str]
    platform: str
    old: SideJson | None
    new: SideJson | None
    cause: str | None
    packages: list[PackageJson]
    build_tools: list[BuildToolJson]
    tests: SuiteChangesJson | None
    scenario_changed: Sequence[str]
    ran_on: list[RelocationJson]
    bisect: str | None


class DiffJson(JsonModel):
    version: int = FORMAT_VERSION
    counts: Mapping[str, int]  # the length of each list below, and the number of cells that are `unchanged`
    regressions: list[ChangeJson]
    fixes: list[ChangeJson]
    changed: list[ChangeJson]
    new: list[ChangeJson]
    gone: list[ChangeJson]


def diff_json(diff: Diff) -> DiffJson:
    def listed(kind: ChangeKind) -> list[ChangeJson]:
        return [_change_json(change) for change in diff.of(kind)]

    counts = {kind.value: len(diff.of(kind)) for kind in ChangeKind}
    counts["unchanged"] = diff.unchanged
    return DiffJson(
        counts=counts,
        regressions=listed(ChangeKind.REGRESSION),
        fixes=listed(ChangeKind.FIX),
        changed=listed(ChangeKind.CHANGED),
        new=listed(ChangeKind.NEW),
        gone=listed(ChangeKind.GONE),
    )


def _change_json(change: CellChange) -> ChangeJson:
    record = change.record
    if change.kind is ChangeKind.GONE:
        old, new = _side_json(record), None
    else:
        old, new = _side_json(change.old), _side_json(record)
    return ChangeJson(
        id=record.id,
        scenario=record.scenario,
        axes=record.axes,
        platform=record.platform,
        old=old,
        new=new,
        cause=headline(change.cause) or None,
        packages=[_package_json(move) for move in change.moves if not move.builds],
        build_tools=[_tool_json(move) for move in change.tool_moves],
        tests=_tests_json(change),
        scenario_changed=change.edited,
        ran_on=[RelocationJson(name=name, old=was, new=now) for name, (was, now) in change.relocations.items()],
        bisect=change.bisect,
    )


def _side_json(record: Record | None) -> SideJson | None:
    if not record:
        return None
    return SideJson.model_validate(record, from_attributes=True)


def _package_json(move: VersionChange) -> PackageJson:
    old, new = move.installed
    return PackageJson(package=move.package, old=old, new=new)


def _tool_json(move: VersionChange) -> BuildToolJson:
    return BuildToolJson(package=move.package, old=move.old, new=move.new, builds=move.builds)


def _tests_json(change: CellChange) -> SuiteChangesJson | None:
    tests = change.tests
    if not tests:
        return None
    return SuiteChangesJson(
        newly_failing=tests.newly_failing,
        newly_passing=tests.newly_passing,
        now_skipped=tests.now_skipped,
        vanished=tests.vanished,
        not_comparable=tests.not_comparable,
        not_run=tests.not_run,
        only_failures=tests.only_failures,
        known={test: change.covered[test] for test in tests.newly_failing if test in change.covered},
    )
