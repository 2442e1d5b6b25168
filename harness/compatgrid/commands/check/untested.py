"""Says why a scenario's records give no answer for an environment."""

from collections.abc import Iterator, Sequence

from compatgrid.commands.check.compare import changes, open_questions, tested_packages
from compatgrid.commands.check.conditions import evaluate, has_versions
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import failed_here, may_affect, outside_tried_versions
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import first_line
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import has_failed, has_passed, is_probe
from compatgrid.rules.shortest import Rule


def note_on_missing(environment: Environment, packages: Sequence[str]) -> str:
    """Says why a scenario does not apply."""
    absent = list(filter(environment.lacks, packages))
    if absent:
        return f"it needs {', '.join(absent)}, which this environment lacks"
    return f"it is about {', '.join(packages)}, of which the text gives no version"


def ran_on_same_device(environment: Environment, cell: Record) -> bool:
    return not is_probe(cell) and cell.device == environment.device


def notes_on_untested(
    environment: Environment, records: Sequence[Record], findings: Sequence[Finding]
) -> Iterator[str]:
    """Reasons why the records give no answer for this environment."""
    for name in sorted(set().union(*map(tested_packages, records))):
        if environment.lacks_version_of(name):
            yield f"the package list gives no version for {name}; use the output of `pip list`, which does"
    for finding in findings:
        note = _note_on_finding(environment, finding)
        if note:
            yield note
    for record in reversed(records):  # the newest first, an order that pruning keeps
        if record.inferred:
            continue
        note = _note_on_cell(environment, record)
        if note:
            yield note


def _note_on_finding(environment: Environment, finding: Finding) -> str | None:
    """Says how a finding comes close to the environment, though it is no hit."""
    fit = finding.narrowest
    is_on_this_device = bool(failed_here(finding, environment))
    if fit and _may_hold_on_some_device(fit.rule, environment):
        if not is_on_this_device:
            other = "cpu" if environment.device == "cuda" else "cuda"
            return f"{finding.name} may affect these versions on {other}; check again with --device {other}"
        outside = outside_tried_versions(finding, environment)
        if outside:
            return f"{finding.name} occurs where {fit.rule}, but was never tried with {', '.join(outside)}"
        return f"these versions may be within {finding.name}, which occurs where {fit.rule}"
    if not is_on_this_device:
        return None
    names_versions = finding.rule and any(map(has_versions, finding.rule.names))
    if finding.rule and names_versions and _may_hold_on_some_device(finding.rule, environment):
        return f"cells fail with several different errors where {finding.rule}"
    if names_versions and may_affect(finding, environment):
        return (
            f"these versions are untested, and lie between a passing cell and {finding.name},"
            f" which occurs where {finding.rule}"
        )
    return None


def _may_hold_on_some_device(rule: Rule, environment: Environment) -> bool:
    """Whether the rule may hold, for a better reason than that the text omits its packages."""
    evaluation = evaluate(rule.selectors, environment, ignore_device=True)
    return evaluation.is_possible and (evaluation.rests_on_versions or not evaluation.has_unknown_package)


def _note_on_cell(environment: Environment, record: Record) -> str | None:
    """Says why a cell with the environment's packages gives no answer."""
    differences = changes(environment, record)
    is_on_this_device = ran_on_same_device(environment, record)
    if open_questions(environment, record):
        return None
    if differences:
        differs_only_in_python = [change.package for change in differences] == ["python"]
        if differs_only_in_python and is_on_this_device and has_failed(record):
            return f"these packages failed on Python {differences[0].new}"
        return None
    if not is_on_this_device:
        return _note_on_other_device(environment, record)
    if record.forced:
        return "a cell with these versions ran with its declared bounds ignored, so it does not count"
    if record.status is Status.PASS or has_failed(record):
        return None
    return f"a cell with these versions is recorded as {record.status}: {first_line(record.reason or '')}".rstrip(": ")


def _note_on_other_device(environment: Environment, record: Record) -> str | None:
    if has_passed(record):
        ended = "passed"
    elif has_failed(record):
        ended = "failed"
    else:
        return None
    kind = "a probe" if is_probe(record) else f"a {record.device} cell"
    return f"{kind} {ended} with these versions, which says nothing about {environment.device}"
