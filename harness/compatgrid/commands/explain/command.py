"""`compatgrid explain`"""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from compatgrid.base.errors import ExitCode, UsageError, did_you_mean
from compatgrid.base.text import plural, printable
from compatgrid.commands.shared.options import File, Json, Results
from compatgrid.commands.shared.printing import print_json, say

if TYPE_CHECKING:
    from compatgrid.matrix.blocks import Known
    from compatgrid.rules.findings import Finding


class ExplainFormat(StrEnum):
    TEXT = "text"
    KNOWN = "known"
    CONSTRAINTS = "constraints"
    WARNING = "warning"


def command(
    scenarios: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENARIO...]", help="The scenarios to explain.  [default: all]")
    ] = None,
    form: Annotated[
        ExplainFormat,
        typer.Option(
            "--format", help="Print text, `known` entries, a pip constraints file, or code that warns at import."
        ),
    ] = ExplainFormat.TEXT,
    issues: Annotated[
        list[str] | None, typer.Option("--issue", metavar="NAME", help="Explain only the failure with this name.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Do not ask the index which releases were never tried.")
    ] = False,
    file: File = None,
    results: Results = None,
    as_json: Json = False,
) -> None:
    """State the shortest rule that says which versions fail.

    It reads the records and runs nothing. It exits with 1 if no rule separates failing cells from passing ones.

    \b
    Examples:
      compatgrid explain
      compatgrid explain repro --format known
      compatgrid explain --format constraints > constraints.txt
    """
    from compatgrid.commands.explain import summary
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.results.counted_records import latest_verdicts, of_newest_definition
    from compatgrid.rules.evidence_sources import local_evidence
    from compatgrid.rules.findings import find
    from compatgrid.rules.reach import open_releases

    if as_json and form is not ExplainFormat.TEXT:
        raise UsageError(f"--json and --format {form} ask for different things; keep one")
    evidence = local_evidence(results_folder(file, results), optional_matrix(file)).of_scenarios(scenarios or ())
    records, entries = latest_verdicts(of_newest_definition(evidence.records, evidence.blocks)), evidence.entries
    for scenario in sorted(evidence.edited - {record.scenario for record in records}):
        say(
            f"{scenario} has changed since it was run, so its records are left out. Run it again with `compatgrid run`."
        )
    if not records:
        if not evidence.edited:
            say("No recorded cell ran its scenario, so there is nothing to explain; `compatgrid report` says why.")
        raise typer.Exit(ExitCode.BROKEN)
    findings = _named(find(records, entries), issues or [])
    if not findings:
        say(f"Nothing to explain: no failure among the {plural(len(records), 'cell')} that ran.")
    if form is not ExplainFormat.TEXT:
        print(_export(form, findings, entries) if findings else "", end="")
    else:
        with open_releases(offline=offline or not findings) as releases:
            if as_json:
                print_json({"version": 1, "causes": [summary.as_json(finding, releases) for finding in findings]})
            elif findings:
                print(printable("\n\n".join(summary.as_text(finding, releases) for finding in findings)))
    if findings and not any(finding.fit for finding in findings):
        raise typer.Exit(ExitCode.NEWS)


def _named(findings: "list[Finding]", issues: list[str]) -> "list[Finding]":
    names = [finding.name for finding in findings]
    for issue in issues:
        if issue not in names:
            raise UsageError(f"no recorded failure is called {issue!r}{did_you_mean(issue, names)}")
    return [finding for finding in findings if not issues or finding.name in issues]


def _export(form: ExplainFormat, findings: "list[Finding]", entries: "Sequence[Known]") -> str:
    from compatgrid.commands.explain.rule_formats import constraints_file, known_section, warning_lines

    for finding in findings:
        if not finding.fit:
            say(f"{finding.title} has no rule: {finding.no_rule}")
        elif finding.fit.ties:
            say(f"{finding.title}: the records fit {finding.fit.ties[0]} just as well; see `compatgrid explain`")
    if form is ExplainFormat.KNOWN:
        return known_section(findings, (entry.name for entry in entries))
    return constraints_file(findings) if form is ExplainFormat.CONSTRAINTS else warning_lines(findings)
