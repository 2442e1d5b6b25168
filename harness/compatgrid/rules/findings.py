"""All that the records say of each cause of failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.results.causes import Cause, causes_of
from compatgrid.rules.seen_versions import has_failed, has_passed, is_probe
from compatgrid.rules.shortest import ON_PROBES, Fit, Rule, fit_among_failures, fit_rule


@dataclass(frozen=True, kw_only=True)
class Finding:
    scenario: str
    probe: bool  # its cells are all probes; otherwise none is
    cause: Cause
    passing: tuple[Record, ...]
    fit: Fit | None
    among_failures: Fit | None  # tells it from the scenario's other failures too, where `fit` does not

    @property
    def name(self) -> str:
        return self.cause.entry.name

    @property
    def failing(self) -> tuple[Record, ...]:
        return self.cause.records

    @property
    def rule(self) -> Rule | None:
        return self.fit.rule if self.fit else None

    @property
    def narrowest(self) -> Fit | None:
        """The fit that says where this error is to be expected."""
        return self.among_failures or self.fit

    @property
    def title(self) -> str:
        return f"{self.scenario}: {self.name}{ON_PROBES if self.probe else ''}"

    @property
    def no_rule(self) -> str:
        """Says why there is no rule."""
        if not self.passing:
            return "no cell has passed; add versions to the matrix, or look for one with `compatgrid bisect`"
        passed = {frozenset(record.versions.items()): record for record in self.passing}
        for record in self.failing:
            same = passed.get(frozenset(record.versions.items()))
            if same:
                return (
                    f"{record.id} failed and {same.id} passed with the same versions; "
                    "they differ in a setting or the host, or the scenario is flaky"
                )
        return (
            "no short rule separates the failing cells from the passing ones; the scenario may be flaky (try --repeat)"
        )


def find(verdicts: Iterable[Record], entries: Sequence[Known]) -> list[Finding]:
    """Makes a finding of each cause among what `latest_verdicts` gave.

    Probes and real cells get separate rules: neither is evidence for the other.
    """
    groups: dict[tuple[str, bool], list[Record]] = defaultdict(list)
    for record in verdicts:
        groups[record.scenario, is_probe(record)].append(record)
    findings: list[Finding] = []
    for scenario, probe in sorted(groups):
        findings.extend(_findings(scenario, probe, groups[scenario, probe], entries))
    return findings


def _findings(scenario: str, probe: bool, cells: list[Record], entries: Sequence[Known]) -> Iterator[Finding]:
    passing = tuple(filter(has_passed, cells))
    fits: dict[object, tuple[Fit | None, Fit | None]] = {}  # a suite's many failures often share their cells
    for cause in causes_of(filter(has_failed, cells), entries):
        suspects = tuple(condition.name for condition in cause.entry.where)
        key = (frozenset(map(id, cause.records)), suspects)
        if key not in fits:
            fit = fit_rule(cause.records, passing, suspects)
            fits[key] = fit, fit_among_failures(cause.records, cells, fit, suspects)
        fit, among_failures = fits[key]
        yield Finding(
            scenario=scenario, probe=probe, cause=cause, passing=passing, fit=fit, among_failures=among_failures
        )
