"""The ways by which a card reaches a cell. Only a probe proves one: engines accept requests that they then ignore."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, Skipped
from harness.execute.cell_folder import Job
from harness.execute.docker.executor import DockerExecutor
from harness.execute.gpu.cards import Card, list_cards, visible
from harness.execute.gpu.diagnoses import ABSENT, BROKEN, IGNORED, NO_DRIVER, NO_TOOLKIT, Diagnosis, diagnose
from harness.run_context import RunContext

PROBE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Attachment:
    env: Mapping[str, str]
    container: Mapping[str, Any] = field(default_factory=dict)

    def to(self, job: Job) -> Job:
        return replace(job, outer_env={**job.outer_env, **self.env}, container={**job.container, **self.container})


HIDDEN = Attachment(env={"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void"})


def _by_runtime(card: Card | None) -> Attachment:
    return Attachment(env=_toolkit_env(card.uuid if card else "all"), container={"runtime": "nvidia"})


def _by_request(card: Card | None) -> Attachment:
    from docker.types import DeviceRequest

    # With neither a count nor ids, Docker attaches nothing and says nothing.
    request = DeviceRequest(count=0 if card else -1, device_ids=[card.uuid] if card else [], capabilities=[["gpu"]])
    return Attachment(env=_toolkit_env(card.uuid if card else "all"), container={"device_requests": [request]})


def _by_cdi(card: Card | None) -> Attachment:
    from docker.types import DeviceRequest

    # Older specs name cards by index alone. `void` keeps a default nvidia runtime from adding the others.
    request = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={card.index if card else 'all'}"])
    return Attachment(env=_toolkit_env("void"), container={"device_requests": [request]})


def _on_host(card: Card | None) -> Attachment:
    """A cell gets none of the host's library path, but for the folders that hold its driver."""
    folders = (Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder)
    drivers = [str(folder) for folder in folders if (folder / "libcuda.so.1").exists() and folder.name != "stubs"]
    return Attachment(env={"LD_LIBRARY_PATH": os.pathsep.join(drivers)} if drivers else {})


def _toolkit_env(devices: str) -> dict[str, str]:
    return {"NVIDIA_VISIBLE_DEVICES": devices, "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}


@dataclass(frozen=True)
class Route:
    name: str
    attach: Callable[[Card | None], Attachment]  # None asks for every card


IN_CONTAINERS = (
    Route("the nvidia runtime", _by_runtime),
    Route("a device request", _by_request),
    Route("CDI", _by_cdi),
)
ON_HOST = Route("local processes", _on_host)


@dataclass(frozen=True, kw_only=True)
class Survey:
    route: Route | None = None
    cards: tuple[Card, ...] = ()  # those that cells may use
    lack: Diagnosis | None = None  # why there are none
    refusals: Mapping[str, Diagnosis] = field(default_factory=dict)  # by route


class Prober:
    def __init__(self, docker: DockerExecutor | None, context: RunContext) -> None:
        self._docker, self._context = docker, context

    def survey(self, base_image: str) -> Survey:
        """Raises HarnessError if the engine fails for a reason that has nothing to do with GPUs."""
        refusals = {}
        for route in IN_CONTAINERS if self._docker else (ON_HOST,):
            try:
                cards = self.cards(route, base_image)
            except Skipped as refusal:
                unknown = Diagnosis("", f"no GPU is reached by {route.name}: {refusal}", "check `nvidia-smi`")
                refusals[route.name] = diagnose(str(refusal), (*BROKEN, *ABSENT)) or unknown
                continue
            ours = visible(cards, os.environ.get("CUDA_VISIBLE_DEVICES"))
            hidden = Diagnosis("", "CUDA_VISIBLE_DEVICES names none of this host's cards", "unset it, or name one")
            return Survey(route=route, cards=tuple(ours), lack=None if ours else hidden, refusals=refusals)
        return Survey(lack=self._root_cause(list(refusals.values())), refusals=refusals)

    def cards(self, route: Route, base_image: str) -> list[Card]:
        """As they are now. Raises Skipped with the words of whatever refused."""
        return list_cards(lambda command: self._run(command, route, base_image))

    def _run(self, command: Sequence[str], route: Route, base_image: str) -> str:
        if not self._docker:
            if not shutil.which(command[0]):
                raise Skipped("no nvidia-smi on PATH")
            done = self._context.run_tool(["timeout", "-sKILL", str(PROBE_SECONDS), *command], env=os.environ)
            return done.stdout + done.stderr
        engine, image, every = self._docker.engine, self._docker.host(base_image).identity, route.attach(None)
        # As confined as a cell, or it would prove nothing about one.
        confined = {"user": "1001:1001", "network_mode": "none", "cap_drop": ["ALL"], "environment": dict(every.env)}
        try:
            with engine.container(image, command, **confined, **every.container) as container:
                return "\n".join(engine.wait(container, PROBE_SECONDS))
        except HarnessError as error:
            if re.search(r"nvidia|\bcdi\b|gpu|nvml", str(error), re.IGNORECASE):
                raise Skipped(str(error)) from None
            raise

    def _root_cause(self, refusals: Sequence[Diagnosis]) -> Diagnosis:
        if broken := next((refusal for refusal in refusals if refusal not in ABSENT), None):
            return broken
        remote = self._docker and self._docker.engine.is_remote
        if not (remote or shutil.which("nvidia-smi")):
            return NO_DRIVER
        return IGNORED if IGNORED in refusals else NO_TOOLKIT
