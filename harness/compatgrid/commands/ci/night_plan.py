"""Divides a night's cells between the jobs of the workflow."""

from dataclasses import replace

from compatgrid.base.errors import UsageError
from compatgrid.commands.ci.github_job import Night, add_outputs, add_to_summary
from compatgrid.commands.plan.plan_json import GithubMatrix
from compatgrid.commands.shared.printing import say
from compatgrid.model.record import timestamp
from compatgrid.pipeline.shards import github_jobs

WITHOUT_GPU = "device!=cuda"  # the workflow's --where in a run that has no GPU runner
NOTHING_TO_RUN = "No cell ran: all of them need a GPU, which only a night with a `gpu-runner` has."


def plan_night(night: Night, most_shards: int) -> None:
    """Gives later jobs the shards, and the time at which the night began. It gives neither if no cell can run."""
    try:
        cells = night.cells()
    except UsageError:
        if not _lacks_only_a_gpu(night):
            raise
        add_to_summary(NOTHING_TO_RUN)
        say(NOTHING_TO_RUN)
        return
    jobs = GithubMatrix(include=github_jobs(cells, most_shards))
    add_outputs(jobs=jobs.to_text(), since=timestamp())


def _lacks_only_a_gpu(night: Night) -> bool:
    """Whether every cell needs a GPU, and the run has none. Raises UsageError if the matrix file is at fault."""
    if night.where != [WITHOUT_GPU]:
        return False
    return all(cell.device == "cuda" for cell in replace(night, where=[]).cells())
