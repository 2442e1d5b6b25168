"""The ways by which a card reaches a cell. Only a probe proves one: engines accept requests that they then ignore."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from compatgrid.model.host import Card
from compatgrid.standalone.this_host import driver_variables

PROBE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """What a process or a container must be started with, to see a card or to see none."""

    env: Mapping[str, str]
    container: Mapping[str, Any] = field(default_factory=dict)  # arguments for Docker's `create`


HIDDEN = Attachment(env={"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void"})


def _by_runtime(card: Card | None) -> Attachment:
    return Attachment(env=_toolkit_env(card.uuid if card else "all"), container={"runtime": "nvidia"})


def _by_request(card: Card | None) -> Attachment:
    from docker.types import DeviceRequest

    # With neither a count nor ids, Docker attaches nothing and says nothing.
    if card:
        request = DeviceRequest(count=0, device_ids=[card.uuid], capabilities=[["gpu"]])
    else:
        request = DeviceRequest(count=-1, device_ids=[], capabilities=[["gpu"]])
    return Attachment(env=_toolkit_env(card.uuid if card else "all"), container={"device_requests": [request]})


def _by_cdi(card: Card | None) -> Attachment:
    from docker.types import DeviceRequest

    # Older specs name cards by index alone. `void` keeps a default nvidia runtime from adding the others.
    request = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={card.index if card else 'all'}"])
    return Attachment(env=_toolkit_env("void"), container={"device_requests": [request]})


def _on_host(card: Card | None) -> Attachment:
    return Attachment(env=driver_variables())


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
ON_HOST = (Route("local processes", _on_host),)
