"""Divides a night's cells between the jobs of the workflow."""

from dataclasses import replace

from compatgrid.base.errors import UsageError
from compatgrid.base.text import plural
from compatgrid.commands.ci.github_job import Night, add_outputs, add_to_summary
from compatgrid.commands.ci.turns import next_turns
from compatgrid.commands.plan.plan_json import GithubMatrix
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.workplace import open_project
from compatgrid.model.cell import Cell
from compatgrid.model.record import timestamp
from compatgrid.shares.nights import Share
from compatgrid.shares.shards import github_jobs

WITHOUT_GPU = "device!=cuda"  # the workflow's --where in a run that has no GPU runner
NOTHING_TO_RUN = "No cell ran: all of them need a GPU, which only a night with a `gpu-runner` has."


def plan_night(night: Night, most_shards: int, nights: int, every_night: tuple[str, ...]) -> None:
    """Gives later jobs the share, its shards and the time at which the night began, unless no cell can run."""
    try:
        cells = night.cells()
    except UsageError:
        if not _lacks_only_a_gpu(night):
            raise
        add_to_summary(NOTHING_TO_RUN)
        say(NOTHING_TO_RUN)
        return
    share, due = _next_share(night, cells, Share(count=nights, every_night=every_night))
    if share.is_one_of_several:
        text = f"Night {share.number} of {share.count} runs {len(due):,} of the {plural(len(cells), 'cell')}."
        add_to_summary(text)
        say(text)
    jobs = GithubMatrix(include=github_jobs(due, most_shards))
    add_outputs(jobs=jobs.to_text(), night=str(share), since=timestamp())


def _next_share(night: Night, cells: list[Cell], first: Share) -> tuple[Share, list[Cell]]:
    """Returns the share whose turn it is, and its cells. One that has none is passed over."""
    project = open_project(None, night.selecting)
    first.check(project.matrix, project.selection)
    for number in next_turns(night.results, first.count):
        share = replace(first, number=number)
        due = share.among(project.matrix, cells)
        if due:
            return share, due
    raise AssertionError("every cell is in some share")


def _lacks_only_a_gpu(night: Night) -> bool:
    """Whether every cell needs a GPU, and the run has none. Raises UsageError if the matrix file is at fault."""
    if night.where != [WITHOUT_GPU]:
        return False
    return all(cell.device == "cuda" for cell in replace(night, where=[]).cells())
