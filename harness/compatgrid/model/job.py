"""What an executor is asked to run. It is plain data, so it can run on another machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from compatgrid.model.coverage_data import CoverageRequest
from compatgrid.model.lock import Artifact, Lock, Runtime
from compatgrid.model.settings import Services


@dataclass(frozen=True, kw_only=True)
class Job:
    """It holds no path and no secret. Files are named by their digests, which `Inputs` turns into paths."""

    step: Literal["scenario", "writer", "setup", "build"] = "scenario"  # the last three return their $COMPATGRID_DATA
    lock: Lock
    base_image: str
    apt: tuple[str, ...] = ()  # Debian packages, above the base image
    script: str | None = None  # one of the files, which runs in place of a command
    command: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # for the script or the command, in the step `scenario`
    only_tests: tuple[str, ...] = ()  # the ids of the tests, classes and modules to run, in that step. Empty for all
    files: str  # the digest of the working folder
    data: str | None = None  # the digest of the folder that `setup` or a writer filled
    keep: tuple[str, ...] = ()  # patterns of the files to bring out of the working folder
    env: Mapping[str, str] = field(default_factory=dict)
    pass_env: tuple[str, ...] = ()  # only names: the values are in `Store.environ`
    published: tuple[str, ...] = ()  # as in its scenario
    device: str = "cpu"
    gpu: Mapping[str, str] | None = None  # the model of card, and the driver
    card: str | None = None  # the UUID of the one card that it may take, where a cluster hands them out
    cuda: str | None = None  # the release of the toolkit in the runtime
    cuda_axis: str | None = None  # the release that the cell is published under
    stub_driver: Runtime | None = None
    services: Services = field(default_factory=Services)  # the options of those in `lock.servers`
    coverage: CoverageRequest | None = None
    timeout: float = 300
    memory: int | None = None
    network: bool = False
    is_dependent: bool = False  # as in its scenario
    alone: bool = False  # no other job runs beside it

    @property
    def wheels(self) -> tuple[Artifact, ...]:
        """The lock's packages, and coverage.py if that measures the job."""
        return self.lock.packages + (self.coverage.tool.packages if self.coverage else ())

    @property
    def inputs(self) -> list[str]:
        """The digests of all that it needs and that no index serves."""
        wheels = (package.file.sha256 for package in self.wheels if not package.file.url)
        return list(filter(None, [self.files, self.data, *wheels]))

    def to_json(self) -> bytes:
        return TypeAdapter(Job).dump_json(self)

    @staticmethod
    def from_json(text: bytes) -> "Job":
        return TypeAdapter(Job).validate_json(text)
