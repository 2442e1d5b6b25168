"""The JSON of `plan`."""

from pydantic import SerializeAsAny

from compatgrid.base.json_model import JsonModel


class ListedCell(JsonModel):
    id: str
    scenario: str
    axes: dict[str, str]
    probe: bool


class EstimatedCell(ListedCell):
    outlook: str  # run, reuse, or the status that resolving alone gives
    reason: str | None
    download_bytes: int
    builds: list[str]


class PlanJson(JsonModel):
    version: int = 1
    cells: list[SerializeAsAny[ListedCell]]  # with --costs, each is an EstimatedCell
    download_bytes: int | None


class GithubJob(JsonModel):
    name: str
    gpu: bool
    where: str
    shard: str


class GithubMatrix(JsonModel):
    """What `--github` prints, which a workflow takes as its `strategy.matrix`."""

    include: list[GithubJob]
