"""What `doctor` found, as data. It is the command's JSON."""

from typing import Literal

from compatgrid.base.json_model import JsonModel

# `limited` rules out some cells, or their isolation. `broken` rules out the run.
State = Literal["ok", "limited", "broken"]


class Check(JsonModel):
    name: str
    state: State
    found: str
    fix: str | None = None


class CellOutlook(JsonModel):
    """Whether one of the project's cells can run here."""

    id: str
    scenario: str
    device: str
    runnable: bool
    reason: str | None  # why not


class WorkerCard(JsonModel):
    card: str
    driver: str


class WorkerFacts(JsonModel):
    """One worker of a cluster. What it could not be asked is None."""

    name: str
    address: str
    threads: int
    backend: str | None
    free_disk: int | None
    platform: str | None = None
    glibc: str | None = None
    cards: list[WorkerCard] = []
    problem: str | None = None  # what stands in the way of using it


class Findings(JsonModel):
    version: int = 1
    backend: str | None  # None for a cluster that has no usable worker
    checks: list[Check]
    cells: list[CellOutlook] = []
    workers: list[WorkerFacts] | None = None  # None if no cluster was examined
