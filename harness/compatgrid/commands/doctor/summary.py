"""What `doctor` found, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural
from compatgrid.commands.doctor.doctor_json import CellOutlook, Check, Findings
from compatgrid.output.text_blocks import Document, Facts, Indented, Paragraph, Together, Wrap


def findings_document(findings: Findings) -> Document:
    blocks: Document = [Facts([_check_row(check) for check in findings.checks], margin=21)]
    if findings.cells:
        can_run = Paragraph(_what_can_run(findings), wrap=Wrap.NEVER)
        blocks.append(Together(can_run, *_what_cannot_run(findings.cells)))
    return blocks


def _check_row(check: Check) -> tuple[str, str]:
    text = check.found
    if check.fix:
        text += f"\nFix: {check.fix}"
    return f"{check.state:9}{check.name}", text


def _what_can_run(findings: Findings) -> str:
    devices = Counter(cell.device for cell in findings.cells if cell.runnable)
    can_run = f"can run {devices.total()} of {plural(len(findings.cells), 'cell')}"
    if devices:
        by_device = ", ".join(f"{count} {device}" for device, count in devices.items())
        can_run += f" ({by_device})"
    if findings.workers is None:
        return f"This host {can_run}, on the {findings.backend} back end."
    return f"The cluster {can_run}."  # it has no one back end


def _what_cannot_run(cells: Sequence[CellOutlook]) -> Iterator[Together]:
    by_reason: dict[str | None, list[CellOutlook]] = {}
    for cell in cells:
        if not cell.runnable:
            by_reason.setdefault(cell.reason, []).append(cell)
    for reason, alike in by_reason.items():
        scenarios = dict.fromkeys(cell.scenario for cell in alike)
        title = f"It cannot run {plural(len(alike), 'cell')} of {', '.join(scenarios)}:"
        yield Together(Paragraph(title, wrap=Wrap.NEVER), Indented(Paragraph(reason or "", wrap=Wrap.NEVER)))
