"""What `doctor` found, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural
from compatgrid.commands.doctor.checks import Check
from compatgrid.commands.doctor.examination import Examination


def as_text(examination: Examination) -> str:
    return "\n".join([*_check_lines(examination.checks), *_cell_lines(examination)])


def _check_lines(checks: Sequence[Check]) -> Iterator[str]:
    for check in checks:
        yield f"{check.state:9}{check.name:12}{check.found}"
        if check.fix:
            yield f"{'':21}Fix: {check.fix}"


def _cell_lines(examination: Examination) -> Iterator[str]:
    cells = examination.cells
    reasons = examination.unrunnable
    if not cells:
        return
    devices = Counter(cell.device for cell in cells if cell.id not in reasons)
    can_run = f"can run {devices.total()} of {plural(len(cells), 'cell')}"
    if devices:
        by_device = ", ".join(f"{count} {device}" for device, count in devices.items())
        can_run += f" ({by_device})"
    if examination.workers is None:
        yield f"\nThis host {can_run}, on the {examination.backend} back end."
    else:
        yield f"\nThe cluster {can_run}."  # it has no one back end
    for reason, count in Counter(reasons.values()).items():
        scenarios = dict.fromkeys(cell.scenario.name for cell in cells if reasons.get(cell.id) == reason)
        yield f"It cannot run {plural(count, 'cell')} of {', '.join(scenarios)}:\n  {reason}"
