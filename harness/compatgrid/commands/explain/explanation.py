"""The steps of `explain`: find the causes in the records, and print them."""

from collections.abc import Sequence
from pathlib import Path

from compatgrid.base.errors import ExitCode, UsageError, did_you_mean
from compatgrid.base.text import plural
from compatgrid.commands.explain.constraints_file import constraints_file
from compatgrid.commands.explain.explain_json import ExplainJson, cause_json
from compatgrid.commands.explain.import_warning import warning_lines
from compatgrid.commands.explain.known_entries import known_section
from compatgrid.commands.explain.summary import finding_document
from compatgrid.commands.shared.formats import Format
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import Document
from compatgrid.results.counted_records import latest_verdicts, of_newest_definition
from compatgrid.rules.evidence_sources import Evidence, local_evidence
from compatgrid.rules.findings import Finding, find
from compatgrid.rules.reach import open_releases


def explain(
    scenarios: Sequence[str],
    issues: Sequence[str],
    file: Path | None,
    results: Path | None,
    *,
    form: Format,
    offline: bool,
) -> ExitCode:
    """Prints the rule of each cause of failure in these scenarios, or only of the named `issues`."""
    evidence = local_evidence(results_folder(file, results), optional_matrix(file)).of_scenarios(scenarios)
    records = _current_records(evidence)
    if not records:
        return ExitCode.BROKEN
    findings = _named(find(records, evidence.entries), issues)
    if not findings:
        say(f"Nothing to explain: no failure among the {plural(len(records), 'cell')} that ran.")
    if form in (Format.TERMINAL, Format.JSON):
        _print_account(findings, form, offline=offline)
    elif findings:
        _warn_of_doubts(findings)
        print(_export(form, findings, evidence.entries), end="")
    if findings and not any(finding.fit for finding in findings):
        return ExitCode.NEWS
    return ExitCode.OK


def _current_records(evidence: Evidence) -> list[Record]:
    """Returns each cell's latest verdict, and says why a scenario has none."""
    records = latest_verdicts(of_newest_definition(evidence.records, evidence.blocks))
    for scenario in sorted(evidence.edited - {record.scenario for record in records}):
        say(
            f"{scenario} has changed since it was run, so its records are left out. Run it again with `compatgrid run`."
        )
    if not records and not evidence.edited:
        say("No recorded cell ran its scenario, so there is nothing to explain; `compatgrid report` says why.")
    return records


def _named(findings: list[Finding], issues: Sequence[str]) -> list[Finding]:
    """Keeps the findings that --issue names, or all if it names none."""
    if not issues:
        return findings
    names = [finding.name for finding in findings]
    for issue in issues:
        if issue not in names:
            raise UsageError(f"no recorded failure is called {issue!r}{did_you_mean(issue, names)}")
    return [finding for finding in findings if finding.name in issues]


def _print_account(findings: Sequence[Finding], form: Format, *, offline: bool) -> None:
    with open_releases(offline=offline or not findings) as releases:
        if form is Format.JSON:
            print_json(ExplainJson(causes=[cause_json(finding, releases) for finding in findings]))
        elif findings:
            document: Document = []
            for finding in findings:
                document += finding_document(finding, releases)
            print(to_terminal(document))


def _warn_of_doubts(findings: Sequence[Finding]) -> None:
    for finding in findings:
        if not finding.fit:
            say(f"{finding.title} has no rule: {finding.no_rule}")
        elif finding.fit.ties:
            say(f"{finding.title}: the records fit {finding.fit.ties[0]} just as well; see `compatgrid explain`")


def _export(form: Format, findings: Sequence[Finding], entries: Sequence[Known]) -> str:
    if form is Format.KNOWN:
        return known_section(findings, taken=[entry.name for entry in entries])
    if form is Format.CONSTRAINTS:
        return constraints_file(findings)
    return warning_lines(findings)
