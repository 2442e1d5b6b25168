"""Which results `check` answers from, and how old they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from compatgrid.commands.shared.workplace import DEFAULT_FILE, DEFAULT_RESULTS
from compatgrid.model.record import Record
from compatgrid.output.measured_project import main_packages
from compatgrid.project.generated import holds_records


class ResultsSource(StrEnum):
    PROJECT = "project"
    REPORT = "report"  # one that --report names
    SHIPPED = "shipped"  # the report that comes with the package


def choose_source(report: str | None, file: Path | None, results: Path | None, *, run: bool) -> ResultsSource:
    """Takes the shipped results only where no flag and no file speaks of others."""
    if report:
        return ResultsSource.REPORT
    if run or file or results or DEFAULT_FILE.exists() or holds_records(DEFAULT_RESULTS):
        return ResultsSource.PROJECT
    return ResultsSource.SHIPPED


@dataclass(frozen=True, kw_only=True)
class Basis:
    source: ResultsSource = ResultsSource.PROJECT
    first_day: str | None = None  # on which a cell was measured
    last_day: str | None = None
    platforms: Sequence[str] = ()
    packages: Sequence[str] = ()  # those that the results are mostly about

    @property
    def sentence(self) -> str:
        """Says whose results they are, and their date. It is empty for the project's own."""
        if self.source is ResultsSource.PROJECT:
            return ""
        text = "The answer is from the published report"
        if self.source is ResultsSource.SHIPPED:
            text = f"The answer is from the results that come with compatgrid (mostly on {', '.join(self.packages)})"
        if not self.last_day:
            return f"{text}."
        days = f"on {self.last_day}"
        if self.first_day != self.last_day:
            days = f"from {self.first_day} to {self.last_day}"
        where = f" ({', '.join(self.platforms)})" if self.platforms else ""
        return f"{text}, measured {days}{where}."


def basis_of(source: ResultsSource, records: Sequence[Record]) -> Basis:
    verdicts = [record for record in records if record.is_verdict]
    days = {record.time[:10] for record in verdicts} - {""}
    return Basis(
        source=source,
        first_day=min(days, default=None),
        last_day=max(days, default=None),
        platforms=sorted({record.platform for record in verdicts} - {""}),
        packages=main_packages(records) if source is ResultsSource.SHIPPED else (),
    )
