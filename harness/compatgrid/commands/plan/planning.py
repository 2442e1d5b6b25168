"""The steps of `plan`: select the cells, estimate their costs, and list them."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from compatgrid.base.text import plural, size, without_credentials
from compatgrid.commands.plan.plan_json import EstimatedCell, GithubMatrix, ListedCell, PlanJson
from compatgrid.commands.shared.printing import print_json, say, write_line
from compatgrid.commands.shared.workplace import Project
from compatgrid.model.cell import Cell
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import Document, Paragraph, Wrap
from compatgrid.resolve.catalog import open_catalog
from compatgrid.shares.nights import WHOLE, Share
from compatgrid.shares.shards import github_jobs, select

if TYPE_CHECKING:  # it needs Linux
    from compatgrid.pipeline.costs import Cost


def select_cells(project: Project, shard: str | None, share: Share = WHOLE) -> list[Cell]:
    with open_catalog() as catalog:
        return select(project.matrix, project.selection, catalog, shard, share)


def estimate_costs(project: Project, cells: Sequence[Cell], backend: str) -> dict[str, "Cost"]:
    """Resolves each cell, and returns its cost by its id."""
    from compatgrid.pipeline.cell_runner import open_runner  # it needs Linux, which a plan without costs does not

    with open_runner(project.results, project.base_images, backend=backend) as runner:
        return runner.estimate(cells)


def print_github_jobs(cells: Sequence[Cell], most_shards: int) -> None:
    print_json(GithubMatrix(include=github_jobs(cells, most_shards)))


def print_plan_as_json(cells: Sequence[Cell], costs: Mapping[str, "Cost"]) -> None:
    listed = [_as_json(cell, costs.get(cell.id)) for cell in cells]
    download_bytes = _download_bytes(costs) if costs else None
    print_json(PlanJson(cells=listed, download_bytes=download_bytes))


def print_plan(cells: Sequence[Cell], costs: Mapping[str, "Cost"]) -> None:
    """Prints a line for each cell, and sums them up."""
    write_line(to_terminal(plan_document(cells, costs)), sys.stdout)
    if not costs:
        say(f"{plural(len(cells), 'cell')}. Add --costs to resolve them and see what they would download.")
        return
    to_run = [cost for cost in costs.values() if cost.outlook == "run"]
    builds: set[str] = set()
    for cost in to_run:
        builds.update(cost.builds)
    text = f"{plural(len(cells), 'cell')}, {len(to_run)} to run. To download: {size(_download_bytes(costs))}"
    if builds:
        text += f", and to build from source: {', '.join(sorted(builds))}"
    say(f"{text}.")


def plan_document(cells: Sequence[Cell], costs: Mapping[str, "Cost"]) -> Document:
    """Lists the cells with one unbroken line for each and no heading, so that `grep` and `wc -l` work on it."""
    id_width = max((len(cell.id) for cell in cells), default=0)
    lines = [_as_line(cell, costs.get(cell.id), id_width) for cell in cells]
    return [Paragraph("\n".join(lines), wrap=Wrap.NEVER)]


def _download_bytes(costs: Mapping[str, "Cost"]) -> int:
    """Adds up the downloads. A file that several cells need counts once."""
    sizes: dict[str, int] = {}
    for cost in costs.values():
        sizes.update(cost.downloads)
    return sum(sizes.values())


def _as_line(cell: Cell, cost: "Cost | None", id_width: int) -> str:
    axes = " ".join(f"{axis}={value}" for axis, value in cell.axes.items())
    axes = without_credentials(axes.replace("\n", " "))
    if cost is None:
        return f"{cell.id:{id_width}}  {axes}"
    line = f"{cell.id:{id_width}}  {cost.outlook:11}  {axes}"
    note = ""
    if cost.reason:
        note = cost.reason.partition("\n")[0]
    elif cost.downloads:
        note = f"needs {size(sum(cost.downloads.values()))}"
    if note:
        line += f"  ({note[:100]})"
    return line


def _as_json(cell: Cell, cost: "Cost | None") -> ListedCell:
    axes = {axis: without_credentials(value) for axis, value in cell.axes.items()}
    listed = ListedCell(id=cell.id, scenario=cell.scenario.name, axes=axes, probe=cell.probe)
    if cost is None:
        return listed
    return EstimatedCell(
        **dict(listed),
        outlook=cost.outlook,
        reason=cost.reason,
        download_bytes=sum(cost.downloads.values()),
        builds=cost.builds,
    )
