"""What `doctor` found, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural
from compatgrid.commands.doctor.doctor_json import CellOutlook, Check, Findings


def as_text(findings: Findings) -> str:
    lines = list(_check_lines(findings.checks))
    if findings.cells:
        lines += ["", _what_can_run(findings), *_what_cannot_run(findings.cells)]
    return "\n".join(lines)


def _check_lines(checks: Sequence[Check]) -> Iterator[str]:
    for check in checks:
        yield f"{check.state:9}{check.name:12}{check.found}"
        if check.fix:
            yield f"{'':21}Fix: {check.fix}"


def _what_can_run(findings: Findings) -> str:
    devices = Counter(cell.device for cell in findings.cells if cell.runnable)
    can_run = f"can run {devices.total()} of {plural(len(findings.cells), 'cell')}"
    if devices:
        by_device = ", ".join(f"{count} {device}" for device, count in devices.items())
        can_run += f" ({by_device})"
    if findings.workers is None:
        return f"This host {can_run}, on the {findings.backend} back end."
    return f"The cluster {can_run}."  # it has no one back end


def _what_cannot_run(cells: Sequence[CellOutlook]) -> Iterator[str]:
    by_reason: dict[str | None, list[CellOutlook]] = {}
    for cell in cells:
        if not cell.runnable:
            by_reason.setdefault(cell.reason, []).append(cell)
    for reason, alike in by_reason.items():
        scenarios = dict.fromkeys(cell.scenario for cell in alike)
        yield f"It cannot run {plural(len(alike), 'cell')} of {', '.join(scenarios)}:\n  {reason}"
