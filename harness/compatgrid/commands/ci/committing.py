"""Commits a night's results, which the next night compares with, and the reports that are made from them."""

import shlex
import subprocess

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.ci.github_job import COMPATGRID, Night, output_of
from compatgrid.commands.ci.handover import RESULTS, handed_over, mirror_results, stored_files
from compatgrid.commands.shared.printing import say
from compatgrid.project.generated import ours_in_results

SUBJECT = "Refresh the compatibility grid"
SETTINGS = (
    "user.name=github-actions[bot]",
    "user.email=41898282+github-actions[bot]@users.noreply.github.com",
    "merge.renames=false",  # two runs' files are alike, and git would take one for the other
)
PUSHES = 3  # someone may push at the same moment


def commit_results(night: Night, reports: str) -> None:
    """Commits on top of the measured commit, and then brings that change to the branch as it is now."""
    report_arguments = _read_reports(reports)
    merged = handed_over(RESULTS)
    if not stored_files(merged):
        raise UsageError(f"there are no results in {merged}; this step comes after `compatgrid ci merge`")
    if _git("status", "--porcelain"):
        raise UsageError("the checkout has changes, which would be pushed too; run this step in a new clone")
    branch = _git("branch", "--show-current")
    if not branch:
        raise UsageError("the checkout is on no branch; check out the one to push to")
    start = _git("rev-parse", "HEAD")

    mirror_results(merged, night.results)
    for arguments in report_arguments:
        if subprocess.run([*COMPATGRID, "report", *night.file_option, *arguments]).returncode:
            raise UsageError(f"--reports: `report {shlex.join(arguments)}` failed; see its message above")
    _git("add", "--all")
    ours = [str(folder) for folder in ours_in_results(night.results) if folder.exists()]
    _git("add", "--all", "--force", "--", *ours)  # many projects ignore every folder named results
    if not _has_staged_changes():
        say("The results are committed already.")
        return
    _git("checkout", "--quiet", "--detach")  # so that the local branch is never reset
    _git("commit", "--quiet", "-m", SUBJECT, "-m", _mark(start))
    _push(_git("rev-parse", "HEAD"), start, branch)


def _read_reports(text: str) -> list[list[str]]:
    """Splits each line into words as a shell does, and runs no shell."""
    try:
        return [shlex.split(line) for line in text.splitlines() if line.strip()]
    except ValueError as error:
        raise UsageError(f"--reports: {error}; write a line such as -o README.md --compact") from None


def _push(tonight: str, start: str, branch: str) -> None:
    for attempt in range(1, PUSHES + 1):
        _git("fetch", "--quiet", "origin", f"refs/heads/{branch}")
        _git("reset", "--quiet", "--hard", "FETCH_HEAD")
        _apply(tonight, start, branch)
        if not _has_staged_changes():
            say("The results are committed already.")
            return
        _git("commit", "--quiet", f"--reuse-message={tonight}")
        try:
            _git("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
        except HarnessError:
            if attempt == PUSHES:
                raise
        else:
            say(f"Pushed the results to {branch}.")
            return


def _apply(tonight: str, start: str, branch: str) -> None:
    """Stages tonight's change. A re-run starts from the same commit, so it takes back what its first attempt did."""
    attempts = _git("rev-list", f"--grep=^{_mark(start)}$", f"{start}..HEAD").split()
    try:
        for earlier in attempts:
            _git("revert", "--no-commit", earlier)
        _git("cherry-pick", "--no-commit", tonight)
    except HarnessError:
        raise HarnessError(
            f"other results or reports have reached {branch} since this run began, and they stay; start a new run"
        ) from None


def _mark(start: str) -> str:
    return f"Measured-at: {start}"


def _has_staged_changes() -> bool:
    return bool(_git("diff", "--cached", "--name-only"))


def _git(*arguments: str) -> str:
    settings = []
    for setting in SETTINGS:
        settings += ["-c", setting]
    return output_of("git", "--literal-pathspecs", *settings, *arguments)
