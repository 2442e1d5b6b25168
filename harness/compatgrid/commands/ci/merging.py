"""Merges the shards of a night: judges them together, compares with the night before, and writes the site."""

from contextlib import suppress
from pathlib import Path

from typer import Exit

from compatgrid.base.errors import ExitCode, HarnessError, UsageError
from compatgrid.base.text import plural
from compatgrid.commands import report
from compatgrid.commands.ci import handover
from compatgrid.commands.ci.github_job import Night, add_outputs, add_to_summary
from compatgrid.commands.ci.handover import handed_over
from compatgrid.commands.ci.tracking import read_regressions
from compatgrid.commands.ci.turns import note_turn
from compatgrid.commands.diff import command as diff
from compatgrid.commands.plan.plan_json import GithubJob, GithubMatrix
from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.formats import Format
from compatgrid.commands.shared.night_share import read_share
from compatgrid.commands.shared.options import NightFlags
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.workplace import open_project
from compatgrid.grid_run.measuring import FailOn
from compatgrid.judge.known import apply_known
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.public import public
from compatgrid.output.selected import select
from compatgrid.output.text_blocks import Paragraph
from compatgrid.pipeline.exit_code import conclude
from compatgrid.results.thin import thin
from compatgrid.shares.nights import Share

REPORTS = ("index.html", "grid.json", "grid.csv", "badge.svg")
DIFFS = ("diff.json", "diff.md")


def merge_night(night: Night, since: str | None, sharing: NightFlags, fail_on: FailOn) -> ExitCode:
    """Writes the site even if the night has failed, so that the rest is still published."""
    if not since:
        raise UsageError("merge needs --since, with the time that `ci plan` gave")
    share = read_share(sharing)
    code, why = _judge_shards(night, share)
    if code is ExitCode.NEWS and fail_on is FailOn.REGRESSION:
        code = ExitCode.OK

    handover.restore_results(night)
    handover.add_results(handed_over(handover.TONIGHT), night.results)
    if not handover.stored_files(night.results):
        raise HarnessError("no shard has recorded a cell, so there is nothing to publish; see the shards' logs")
    thin(night.results)
    if share.is_one_of_several:  # even if it has failed, or a share that always fails would keep the rest from running
        note_turn(night.results, share.number)
    handover.mirror_results(night.results, handed_over(handover.RESULTS))
    _write_site(night, since, sharing)

    regressions = read_regressions()
    if regressions:
        why = f"{plural(len(regressions), 'regression')} since the last results. {why}"
        code = max(code, ExitCode.NEWS)
    add_to_summary(to_markdown([Paragraph(why, strong=code is not ExitCode.OK)]))
    add_to_summary(_summary_of_grid(night, since, sharing))
    devices = {change.axes.get("device") for change in regressions}
    add_outputs(regressions=str(len(regressions)), bisections=_bisections(devices).to_text())
    say(why)
    return code


def _judge_shards(night: Night, share: Share) -> tuple[ExitCode, str]:
    """Judges the shards' records as one `run --require-card`.

    It reads no older record, among which a cell that is beyond tonight's card would keep another card's verdict.
    """
    project = open_project(None, night.selecting)
    found = viewing.read_histories(handed_over(handover.TONIGHT), optional=True)
    selected = select(found, project.matrix, project.selection, open_catalog=viewing.open_catalog, exact=True)
    cells = [cell for _, cell in selected.recorded if cell]
    records = [public(apply_known(history.current, project.matrix.known)) for history, _ in selected.recorded]
    # A share may be wholly beyond the card. But if some cells are there to try the card every night, it must run one.
    tries_card = any(cell.device == "cuda" and share.runs_every_night(cell) for cell in cells)
    is_part = share.is_one_of_several and not tries_card
    code, why = conclude(cells, records, require_gpu=False, require_card=True, unrecorded=0, is_shard=is_part)
    due = {cell.id for cell in share.among(project.matrix, selected.cells)}
    missing = [cell for cell in selected.missing if cell.id in due]
    if missing:
        lost = plural(len(missing), "cell")
        return ExitCode.BROKEN, f"The shards left no record of {lost}, such as {missing[0].id}. Others: {why}"
    return code, why


def _write_site(night: Night, since: str, sharing: NightFlags) -> None:
    site = handed_over(handover.SITE)
    for name in DIFFS:
        with suppress(Exit):  # on a regression, once the file is written
            diff.command(output=site / name, file=night.file, profiles=night.profiles, since=since)
    for name in REPORTS:
        _write_report(night, since, sharing, site / name)


def _summary_of_grid(night: Night, since: str, sharing: NightFlags) -> str:
    path = handed_over("summary.md")
    _write_report(night, since, sharing, path, Format.SUMMARY)
    return path.read_text(encoding="utf-8")


def _write_report(night: Night, since: str, sharing: NightFlags, output: Path, form: Format | None = None) -> None:
    """Shows the profiles' cells whole, also those of other nights, and those for a GPU if there was no runner."""
    with suppress(Exit):  # if a cell is stale, once the file is written
        report.command(form=form, output=output, file=night.file, profiles=night.profiles, since=since, night=sharing)


def _bisections(devices: set[str | None]) -> GithubMatrix:
    """Returns a job for each kind of runner that had a regression."""
    jobs = []
    if devices - {"cuda"}:
        jobs.append(GithubJob(name="cpu", gpu=False, where="device!=cuda", shard="1/1"))
    if "cuda" in devices:
        jobs.append(GithubJob(name="gpu", gpu=True, where="device=cuda", shard="1/1"))
    return GithubMatrix(include=jobs)
