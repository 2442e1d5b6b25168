"""What `downstream` found, as data. It is the command's JSON, and is stored for later reports."""

from enum import StrEnum

from compatgrid.base.json_model import JsonModel
from compatgrid.model.record import FORMAT_VERSION


class Effect(StrEnum):
    """What the candidate does to a dependent. The worst comes first."""

    BROKEN = "broken"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    UNAFFECTED = "unaffected"


class Tested(StrEnum):
    SUITE = "suite"
    IMPORT = "import"  # it has no tests, so it was only imported


class Side(JsonModel):
    """The baseline or the candidate."""

    value: str  # as it was asked for
    versions: list[str]  # the releases that this resolved to


class MovedPackage(JsonModel):
    """Another package that the candidate's requirements changed. A version is None where it is not installed."""

    package: str
    old: str | None
    new: str | None


class DependentFacts(JsonModel):
    name: str
    version: str
    axes: dict[str, str] = {}
    outcome: Effect
    tested: Tested = Tested.SUITE
    forced: bool = False
    newly_failing: list[str] = []
    newly_passing: list[str] = []
    flaky: list[str] = []
    no_longer_run: list[str] = []
    warnings_only: bool = False
    reason: str | None = None
    notes: list[str] = []
    new_warnings: list[str] = []
    changed: list[MovedPackage] = []
    baseline: str | None = None  # each side's cell, if it was reached
    candidate: str | None = None
    baseline_tests: dict[str, int] | None = None
    candidate_tests: dict[str, int] | None = None


class SharedCause(JsonModel):
    """One new error, with every dependent that has it."""

    type: str
    message: str
    warning: bool  # it is only a warning, which the suite turns into an error
    tests: dict[str, list[str]]  # by dependent; empty where the command failed as a whole

    @property
    def test_count(self) -> int:
        return sum(len(tests) for tests in self.tests.values())


class DownstreamFacts(JsonModel):
    version: int = FORMAT_VERSION
    package: str
    baseline: Side
    candidate: Side
    same_release: bool = False  # both sides installed the very same packages
    dependents: list[DependentFacts]
    causes: list[SharedCause] = []
