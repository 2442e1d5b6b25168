"""What qualifies an answer."""

from collections.abc import Iterator, Sequence

from harness.model.axes import is_version
from harness.model.record import Record
from harness.model.status import Status
from harness.results.causes import first_line
from harness.studies.check.compare import as_advice, changes, provided, subjects
from harness.studies.check.environment import Environment
from harness.studies.check.hits import Hit, beyond, blamed, failed_here, may_affect
from harness.studies.check.remedy import nearest
from harness.studies.explain.evidence import by_family, has_failed, has_passed, is_probe
from harness.studies.explain.findings import Finding


def on_matching_cell(environment: Environment, cell: Record) -> Iterator[str]:
    """How the environment may yet differ from the cell that has its versions."""
    if not environment.python:
        yield f"that cell had Python {cell.versions.get('python')}; the listing does not name yours (see --python)"
    for name in sorted(environment.direct & subjects(cell)):
        yield f"your {name} came from a path or an address, so its code may differ from that cell's"
    if others := [c.package for c in changes(environment, cell, by_family(cell.installed)) if c.old != "none"]:
        yield f"other packages differ from that cell's: {', '.join(others)}"


def on_no_remedy(environment: Environment, hit: Hit) -> Iterator[str]:
    finding = hit.finding
    if near := nearest(environment, finding.passing if finding.probe else (), blamed(finding), hit.cell):
        steps = ", ".join(map(as_advice, near.changes))
        yield f"a probe passed after this change, which is no proof for a GPU: {steps}"


def on_untested(environment: Environment, records: Sequence[Record], findings: Sequence[Finding]) -> Iterator[str]:
    """Why what is recorded does not settle it."""
    for name in sorted(set().union(*map(subjects, records))):
        if not is_version(environment.versions.get(name, "0")):
            yield f"the listing gives no version for {name}; `pip list` would"
    yield from filter(None, (_near_finding(environment, finding) for finding in findings))
    yield from filter(None, (_near_cell(environment, record) for record in records if not record.inferred))


def _near_finding(environment: Environment, finding: Finding) -> str | None:
    fit, is_here = finding.narrowest, bool(failed_here(finding, environment))
    if fit and provided(fit.rule.selectors, environment, ["device"]) is not None:
        if not is_here:
            other = "cpu" if environment.device == "cuda" else "cuda"
            return f"{finding.name} may affect these versions on {other}; see --device {other}"
        if outside := beyond(finding, environment):
            return f"{finding.name} occurs where {fit.rule}, but was never tried with {', '.join(outside)}"
    elif is_here and finding.rule and provided(finding.rule.selectors, environment, ["device"]) is not None:
        return f"cells fail, in more than one way, where {finding.rule}"
    elif is_here and may_affect(finding, environment):
        return f"these versions lie between a pass and {finding.name}, which occurs where {finding.rule}"
    return None


def _near_cell(environment: Environment, record: Record) -> str | None:
    differences = changes(environment, record)
    is_here = not is_probe(record) and record.device == environment.device
    if differences:
        only_python = [change.package for change in differences] == ["python"] and is_here and has_failed(record)
        return f"these packages failed on Python {differences[0].new}" if only_python else None
    if not is_here:
        kind = "a probe" if is_probe(record) else f"a {record.device} cell"
        ended = "passed" if has_passed(record) else "failed" if has_failed(record) else None
        return ended and f"{kind} {ended} with these versions, which is no evidence for {environment.device}"
    if record.forced:
        return "a cell with these versions was forced past its declared bounds, which is no evidence"
    if record.status is Status.PASS or has_failed(record):
        return None
    return f"a cell with these versions is recorded as {record.status}: {first_line(record.reason or '')}".rstrip(": ")
