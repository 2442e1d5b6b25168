"""A cell: one scenario, with one value on each of its axes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.digests import digest
from harness.model.axes import Axis, identity, is_conda, is_package, is_variable, package_of
from harness.model.settings import Settings
from harness.text import without_credentials

HOST_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    root: Path  # the folder that its paths are relative to
    script: str | None = None
    command: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # for the script or the command, in a partial run


@dataclass(frozen=True, kw_only=True)
class Cell:
    id: str
    scenario: Scenario
    axes: Mapping[str, str]
    settings: Settings

    def __post_init__(self) -> None:
        if image := self.axes.get("base_image"):  # the axis wins, and the setting is all that others need to read
            object.__setattr__(self, "settings", self.settings.model_copy(update={"base_image": image}))

    @property
    def python(self) -> str:
        return self.axes.get("python", HOST_PYTHON)

    @property
    def device(self) -> str:
        return self.axes.get("device", "cpu")

    @property
    def probe(self) -> bool:
        return self.settings.probe or self.device == "stub"

    @property
    def values(self) -> dict[str, str]:
        """The axes, with those that have a default: what a selector sees."""
        return {"python": self.python, "device": self.device, **self.axes}

    @property
    def packages(self) -> dict[str, str]:
        return {axis: value for axis, value in self.axes.items() if is_package(axis)}

    @property
    def conda_axes(self) -> dict[str, str]:
        """The value of each `conda/NAME`, by that name."""
        return {Axis.parse(axis).name: value for axis, value in self.axes.items() if is_conda(axis)}

    @property
    def uses_conda(self) -> bool:
        return bool(self.settings.conda or self.conda_axes)

    @property
    def package_names(self) -> frozenset[str]:
        """Those on its axes and in its `with`."""
        required = (canonicalize_name(Requirement(text).name) for text in self.settings.requirements)
        return frozenset([*map(package_of, self.packages), *required])

    @property
    def env(self) -> dict[str, str]:
        return self.settings.env | {
            Axis.parse(axis).name: value for axis, value in self.axes.items() if is_variable(axis)
        }

    def vary(self, axes: Mapping[str, str] | None = None, **settings: Any) -> "Cell":
        """A variant for a search to try. It has its own id, so its record never replaces one of the grid's."""
        varied = replace(self, axes={**self.axes, **(axes or {})}, settings=self.settings.model_copy(update=settings))
        recorded = {axis: without_credentials(value) for axis, value in varied.axes.items()}
        return replace(varied, id=cell_id(self.scenario.name, recorded, {"search": recorded_settings(varied.settings)}))

    def with_arguments(self, arguments: tuple[str, ...]) -> "Cell":
        """The cell of a partial run, which has its own id."""
        marks = {"part of": self.id, "arguments": list(map(without_credentials, arguments))}
        scenario = replace(self.scenario, arguments=arguments)
        return replace(self, scenario=scenario, id=cell_id(scenario.name, {}, marks))


def recorded_settings(settings: Settings) -> dict[str, Any]:
    """The settings as a record keeps them: without `indexes` or credentials."""
    written = settings.as_written()
    written.pop("indexes", None)
    for name in written.keys() & {"with", "setup"}:
        written[name] = list(map(without_credentials, written[name]))
    if "files_from" in written:
        written["files_from"] = without_credentials(written["files_from"])
    if "env" in written:
        written["env"] = {name: without_credentials(value) for name, value in written["env"].items()}
    return written


def cell_id(scenario: str, axes: Mapping[str, str], marks: Mapping[str, object]) -> str:
    spelled = {axis: identity(axis, value) for axis, value in axes.items()}
    return f"{scenario}-{digest(scenario, spelled, marks)[:8]}"
