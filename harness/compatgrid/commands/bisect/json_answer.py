"""What `bisect --json` prints. docs/json.md describes the fields."""

from dataclasses import asdict
from typing import Any

from pydantic import Field

from compatgrid.base.json_model import JsonModel
from compatgrid.commands.bisect.result import Bisection, CommitBoundary, Conclusion, FollowedTest, other_breaks
from compatgrid.model.change import VersionChange
from compatgrid.model.record import FORMAT_VERSION, Failure
from compatgrid.resolve.commits import Commit


class SidesJson(JsonModel):
    package: str
    good: str | None
    bad: str | None
    good_released: str | None
    bad_released: str | None
    between: tuple[str, ...]
    yanked: tuple[str, ...]
    builds: str | None


class CulpritJson(SidesJson):
    fix: bool
    pin: str


class CommitJson(JsonModel):
    hash: str
    parents: tuple[str, ...]
    date: str
    subject: str
    untested: tuple[Commit, ...] = Field(serialization_alias="or")
    merged_by: Commit | None
    needs_both_sides: bool


class OtherBreakJson(JsonModel):
    error: Failure
    at: tuple[str, ...]


class BisectJson(JsonModel):
    version: int = FORMAT_VERSION
    last_good: str | None
    first_bad: str | None
    culprits: list[CulpritJson]
    commit: CommitJson | None
    untested: list[str]
    runs: int
    over: str
    outcome: Conclusion
    certain: bool
    reason: str | None
    error: Failure | None
    test: FollowedTest | None
    probe: bool
    forced: bool
    along: list[SidesJson]
    suspects: list[SidesJson]
    untested_because: dict[str, str]
    other_breaks: list[OtherBreakJson]
    errors: dict[str, str]
    pin_suffices: bool | None
    passes_without: bool | None
    warnings: tuple[str, ...]
    seems_unused: bool
    good_cell: str | None
    bad_cell: str | None


def json_answer(finding: Bisection) -> BisectJson:
    good = finding.good_cell
    bad = finding.bad_cell
    return BisectJson(
        last_good=finding.last_good,
        first_bad=finding.first_bad,
        culprits=[_culprit(change, finding.commits) for change in finding.culprits],
        commit=_commit(finding.commits) if finding.commits and finding.culprits else None,
        untested=[item.value for item in finding.untested],
        runs=finding.runs,
        over=finding.over,
        outcome=finding.outcome,
        certain=finding.is_certain,
        reason=finding.reason,
        error=bad.error if bad else None,
        test=finding.test,
        probe=bool(bad and bad.probe),
        forced=bool(bad and bad.forced),
        along=[SidesJson(**_change_fields(change)) for change in finding.along],
        suspects=[SidesJson(**_change_fields(change)) for change in finding.suspects],
        untested_because={item.value: item.reason for item in finding.untested},
        other_breaks=[OtherBreakJson(error=one.error, at=one.at) for one in other_breaks(finding.untested)],
        errors={item.value: item.reason for item in finding.errors},
        pin_suffices=finding.pin_suffices,
        passes_without=finding.passes_without,
        warnings=finding.warnings,
        seems_unused=finding.seems_unused,
        good_cell=good.id if good else None,
        bad_cell=bad.id if bad else None,
    )


def _culprit(change: VersionChange, commits: CommitBoundary | None) -> CulpritJson:
    is_fix = commits.is_fix if commits else change.is_downgrade
    return CulpritJson(**_change_fields(change), fix=is_fix, pin=change.pin)


def _change_fields(change: VersionChange) -> dict[str, Any]:
    good, bad = change.installed
    return {
        "package": change.package,
        "good": good,
        "bad": bad,
        "good_released": change.old_released,
        "bad_released": change.new_released,
        "between": change.between,
        "yanked": change.yanked,
        "builds": change.builds,
    }


def _commit(boundary: CommitBoundary) -> CommitJson:
    return CommitJson(
        **asdict(boundary.culprit),
        untested=boundary.between,
        merged_by=boundary.merged_by,
        needs_both_sides=boundary.needs_both_sides,
    )
