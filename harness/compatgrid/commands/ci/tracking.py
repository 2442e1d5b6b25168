"""Bisects a night's regressions, and reports them in one issue."""

import json
import subprocess
import time

from compatgrid.base.errors import UsageError
from compatgrid.commands.ci.github_job import COMPATGRID, Night, job_variable, output_of
from compatgrid.commands.ci.handover import CULPRITS, SITE, handed_over
from compatgrid.commands.diff.diff_json import ChangeJson, DiffJson
from compatgrid.commands.shared.printing import say

BUDGET = 1800  # seconds, for all the bisections of a job
LABEL = "compatibility-regression"
TITLE = "The compatibility grid has regressed"
LONGEST_BODY = 65_000  # bytes; GitHub refuses more than 65,536 characters


def read_regressions() -> list[ChangeJson]:
    return DiffJson.model_validate(json.loads(_from_site("diff.json"))).regressions


def _from_site(name: str) -> str:
    path = handed_over(SITE) / name
    if not path.exists():
        raise UsageError(f"there is no {path}; this step comes after `compatgrid ci merge`")
    return path.read_text(encoding="utf-8")


def bisect_regressions(night: Night) -> None:
    """Bisects one regression of each cause, among the cells that --where keeps, until the budget is spent."""
    deadline = time.monotonic() + BUDGET
    selected = {cell.id for cell in night.cells()}
    by_cause: dict[str | None, str] = {}
    for change in read_regressions():
        if change.id in selected:
            by_cause.setdefault(change.cause, change.id)

    folder = handed_over(CULPRITS)
    folder.mkdir(parents=True, exist_ok=True)
    for cell in by_cause.values():
        seconds = int(deadline - time.monotonic())
        if seconds <= 0:
            say(f"No time is left to bisect {cell}.")
            continue
        command = [*COMPATGRID, "bisect", cell, *night.file_option, "--budget", str(seconds), "--format", "markdown"]
        done = subprocess.run(command, stdout=subprocess.PIPE)
        if done.returncode:
            say(f"The bisection of {cell} ended without a sure culprit.")
        if done.stdout:
            (folder / f"{cell}.md").write_bytes(done.stdout)


def track_regressions() -> None:
    """Opens the one tracking issue, or comments on it. The text travels as a file, never as an argument."""
    body = handed_over("issue.md")
    body.write_text(issue_body(), encoding="utf-8")
    query = ["--label", LABEL, "--state", "open", "--limit", "1", "--json", "number", "--jq", ".[].number"]
    number = output_of("gh", "issue", "list", *query)
    if number:
        say(output_of("gh", "issue", "comment", number, "--body-file", str(body)))
        return
    output_of("gh", "label", "create", LABEL, "--force", "--description", "Opened by the nightly grid")
    say(output_of("gh", "issue", "create", "--label", LABEL, "--title", TITLE, "--body-file", str(body)))


def issue_body() -> str:
    """Returns the run's address, the diff, and as many of the culprits as fit."""
    repository = f"{job_variable('GITHUB_SERVER_URL')}/{job_variable('GITHUB_REPOSITORY')}"
    body = f"From {repository}/actions/runs/{job_variable('GITHUB_RUN_ID')}\n\n{_from_site('diff.md')}"
    for path in sorted(handed_over(CULPRITS).glob("*.md")):
        longer = f"{body}\n{path.read_text(encoding='utf-8')}"
        if len(longer.encode()) <= LONGEST_BODY:
            body = longer
    return body
