"""One cell in full, for `show`."""

from harness.matrix.blocks import Known
from harness.report.axes import spell
from harness.report.entries import MARKS, ReportCell
from harness.report.screen import BOLD, Screen, one_line
from harness.report.times import age
from harness.text import printable


def cell_text(entry: ReportCell, known: Known | None, command: str, screen: Screen) -> str:
    """What is long comes first, so that the verdict stays on the screen. Nothing that one might copy is wrapped."""
    record, attempt = entry.record, entry.attempt
    failures = record.failures or ([record.error] if record.error else [])
    lock = record.lock or "\n".join(f"{name}=={version}" for name, version in record.installed.items())
    texts = {
        "Runtime": record.runtime,
        "Lock": lock,
        "Log": record.log,
        "Error": "\n".join(f"{f.test}: {f}" if f.test else str(f) for f in failures),
    }
    facts = {
        "cell": record.id,
        "axes": spell(record.axes),
        "status": "; ".join([entry.word, *(MARKS[mark] for mark in entry.marks)]),
        "reason": record.reason,
        "known": record.known,
        "workaround": known and known.workaround,
        "see": known and known.link,
        "measured": age(record.time) + (f", in {record.seconds:.1f} s" if record.executed else ""),
        "reused": record.cached and age(record.recorded),
        "since": attempt and f"{attempt.status} ({age(attempt.time)}), which displaces no verdict: {attempt.reason}",
        "ran on": ", ".join(
            filter(None, [record.backend, record.platform, record.python and f"Python {record.python}"])
        ),
        "card": record.gpu and ", ".join(f"{name} {value}" for name, value in record.gpu.items()),
        "run": record.run,
    }
    lines = []
    for title, text in texts.items():
        if text.strip():
            lines += [
                screen.paint(title, BOLD),
                *(f"  {line}".rstrip() for line in printable(text).strip("\n").split("\n")),
                "",
            ]
    for label, fact in facts.items():
        if fact:
            lines += screen.wrap(f"{label:12}{one_line(' '.join(str(fact).split()))}", hang=12)
    return "\n".join([*lines, f"{'rerun':12}{one_line(command)}"])
