"""`compatgrid ci`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.commands.ci.committing import commit_results
from compatgrid.commands.ci.github_job import Night
from compatgrid.commands.ci.handover import collect_new_results, restore_results
from compatgrid.commands.ci.merging import merge_night
from compatgrid.commands.ci.night_plan import plan_night
from compatgrid.commands.ci.tracking import bisect_regressions, track_regressions
from compatgrid.commands.shared import options
from compatgrid.commands.shared.night_share import read_every_night
from compatgrid.grid_run.measuring import FailOn


class CiStep(StrEnum):
    PLAN = "plan"
    RESTORE = "restore"
    COLLECT = "collect"
    MERGE = "merge"
    COMMIT = "commit"
    BISECT = "bisect"
    TRACK = "track"


def command(
    *,
    step: Annotated[CiStep, Argument(metavar="STEP", help="One of the steps above.")],
    file: options.File = None,
    profiles: options.Profiles = None,
    where: options.Where = None,
    shards: Annotated[
        int, Option(min=1, max=128, metavar="N", help="plan: the most shards for the CPU, and for the GPU.")
    ] = 1,
    nights: Annotated[int, Option(min=1, max=366, metavar="N", help="plan: spread the cells over N nights.")] = 1,
    sharing: options.NightFlags,
    since: Annotated[str | None, Option(metavar="TIME", help="merge: when the night began, as plan gave it.")] = None,
    fail_on: Annotated[
        FailOn, Option("--fail-on", help="merge: exit 1 for any status outside `expect`, or only for a regression.")
    ] = FailOn.UNEXPECTED,
    reports: Annotated[
        str, Option(metavar="LINES", help="commit: more files to write, each as a line of arguments for `report`.")
    ] = "",
) -> None:
    """Do one step of the GitHub workflow that `init --workflow` calls.

    The steps hand files to each other in $RUNNER_TEMP/compatgrid.

    \b
      plan     Choose tonight's share of the cells, and divide it between shards.
      restore  Add the results that were handed over to the checkout's.
      collect  Hand over what this shard has recorded.
      merge    Judge all shards together, and write the summary and the site.
      commit   Commit the merged results, and push them.
      bisect   Find the release behind one regression of each cause.
      track    Open an issue for the regressions, or add them to it.

    \b
    Example:
      compatgrid ci plan --profile nightly --shards 4
    """
    selectors = [selector for selector in where or () if selector]  # a workflow cannot leave out a flag
    night = Night(file=file, profiles=profiles or ["default"], where=selectors)
    match step:
        case CiStep.PLAN:
            plan_night(night, shards, nights, read_every_night(sharing.every_night))
        case CiStep.RESTORE:
            restore_results(night)
        case CiStep.COLLECT:
            collect_new_results(night)
        case CiStep.MERGE:
            raise Exit(merge_night(night, since, sharing, fail_on))
        case CiStep.COMMIT:
            commit_results(night, reports)
        case CiStep.BISECT:
            bisect_regressions(night)
        case CiStep.TRACK:
            track_regressions()
