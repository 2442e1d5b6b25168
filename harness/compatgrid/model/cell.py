"""A cell: one scenario, with one value on each of its axes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.digests import digest
from compatgrid.base.text import without_credentials
from compatgrid.model.axes import (
    SETTING_AXES,
    WRITER,
    Axis,
    as_writers,
    conda_name,
    identity,
    is_conda,
    is_package,
    is_variable,
    of_writer,
    package_of,
    without_writer,
)
from compatgrid.model.origin import Origin
from compatgrid.model.servers import SERVERS
from compatgrid.model.settings import Service, Settings
from compatgrid.model.torch_builds import TORCH_PACKAGES, chosen_backend

HOST_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

DATE_SETTINGS = ("as_of", "yanked_after")
# A writer takes the cell's date and requirements, and with them all that says where those come from.
WRITER_INHERITS = (
    *DATE_SETTINGS,
    *("requirements", "groups", "pins_from"),
    *("indexes", "torch_backend", "build_as_of", "build_constraints", "conda", "apt", "base_image", "timeout"),
)


@dataclass(frozen=True, kw_only=True)
class Writer:
    """What fills $COMPATGRID_DATA for a scenario, in an environment of its own."""

    script: str | None = None
    command: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings, hash=False)
    varied: Settings = field(default_factory=Settings, hash=False)  # by a search; no part of its definition


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    root: Path  # the folder that its paths are relative to
    script: str | None = None
    command: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # for the script or the command, in a partial run
    only_tests: tuple[str, ...] = ()  # the ids of the tests, classes and modules that a partial run is for
    writer: Writer | None = None
    published: tuple[str, ...] = ()  # what `known` entries look for. Reports show it, so masking leaves it alone
    # Another project's suite, of which two runs are compared. A test that the cell cannot serve fails in both.
    is_dependent: bool = False
    title: str = field(default="", compare=False)  # this and the description are only for readers of a report
    description: str = field(default="", compare=False)

    @property
    def writer_scenario(self) -> "Scenario | None":
        """The writer's script or command, as a scenario of its own."""
        if not self.writer:
            return None
        return Scenario(name=self.name, root=self.root, script=self.writer.script, command=self.writer.command)

    @property
    def default_axes(self) -> list[str]:
        """The axes on which each of its cells has a value, written or not."""
        axes = ["python", "device"]
        if self.writer:
            axes += [f"{WRITER}python", f"{WRITER}device"]
        return axes


@dataclass(frozen=True, kw_only=True)
class Cell:
    id: str
    scenario: Scenario
    axes: Mapping[str, str]
    settings: Settings
    from_flags: tuple[str, ...] = ()  # the settings that a command gave, in place of the matrix file's
    origin: Origin | None = None  # None unless it is a search's variant
    part_of: str | None = None  # in a partial run, the id of the whole cell

    def __post_init__(self) -> None:
        on_axes = {name: self.axes[name] for name in SETTING_AXES if name in self.axes}
        if on_axes:  # the axis wins, and the setting is all that others need to read
            object.__setattr__(self, "settings", self.settings.model_copy(update=on_axes))
        if self.settings.from_files:
            object.__setattr__(self, "settings", self.settings.yielding_to(self.packages))

    @property
    def python(self) -> str:
        return self.axes.get("python", HOST_PYTHON)

    @property
    def device(self) -> str:
        return self.axes.get("device", "cpu")

    @property
    def torch_backend(self) -> str | None:
        """Which of PyTorch's own builds it gets, with `auto` decided. None if it gets none of them."""
        return chosen_backend(self.settings.torch_backend, self.axes)

    @property
    def torch_packages(self) -> list[str]:
        """The packages that it would take from PyTorch's own index."""
        if not self.torch_backend:
            return []
        return [name for name in TORCH_PACKAGES if name not in self.settings.indexes]

    @property
    def probe(self) -> bool:
        return self.settings.probe or self.device == "stub"

    @property
    def values(self) -> dict[str, str]:
        """What a selector sees: the cell's axes, and the default of each one that is not written."""
        defaults = {"python": self.python, "device": self.device}
        if self.scenario.writer:
            defaults |= as_writers({"python": self.python, "device": "cpu"})
        return {**defaults, **self.axes}

    @property
    def writer(self) -> "Cell | None":
        """The cell in which its writer runs."""
        writer = self.scenario.writer
        scenario = self.scenario.writer_scenario
        if not (writer and scenario):
            return None
        given = self.settings.model_fields_set.intersection(WRITER_INHERITS)
        inherited = Settings().model_copy(update={name: getattr(self.settings, name) for name in given})
        if "requirements" not in writer.settings.model_fields_set:
            inherited = inherited.with_hashes(self.settings.hashes)
        settings = inherited.overlaid(writer.settings).overlaid(writer.varied)
        return Cell(id="", scenario=scenario, axes={"python": self.python, **of_writer(self.axes)}, settings=settings)

    def owner_of(self, axis: str) -> tuple["Cell", str]:
        """Returns the cell that the axis belongs to, which is this one or its writer's, and the axis's name there."""
        writer = self.writer if axis.startswith(WRITER) else None
        return (writer, without_writer(axis)) if writer else (self, axis)

    def with_writer(self, wanted: "Cell") -> "Cell":
        """Returns a copy of this cell whose writer has the axes and settings of `wanted`."""
        writer = self.scenario.writer
        current = self.writer
        if not (writer and current):
            return self
        axes = {axis: value for axis, value in self.axes.items() if not axis.startswith(WRITER)}
        axes |= as_writers(wanted.axes)
        if f"{WRITER}python" not in self.axes and wanted.python == self.python:
            del axes[f"{WRITER}python"]
        changed = {name: value for name, value in wanted.settings if value != getattr(current.settings, name)}
        writer = replace(writer, varied=writer.varied.model_copy(update=changed))
        return replace(self, axes=axes, scenario=replace(self.scenario, writer=writer))

    @property
    def packages(self) -> dict[str, str]:
        return {axis: value for axis, value in self.axes.items() if is_package(axis)}

    @property
    def conda_axes(self) -> dict[str, str]:
        """The value of each `conda/NAME`, by that name. Those of its servers are left out."""
        values = {Axis.parse(axis).name: value for axis, value in self.axes.items() if is_conda(axis)}
        return {name: value for name, value in values.items() if not self.is_for_server(name)}

    @property
    def conda_specs(self) -> list[str]:
        """The packages that `conda` adds to its Python."""
        return [spec for spec in self.settings.conda if not self.is_for_server(conda_name(spec))]

    @property
    def uses_conda(self) -> bool:
        return bool(self.conda_specs or self.conda_axes)

    @property
    def services(self) -> dict[str, Service]:
        """The services that it gets: those of the setting, unless an axis says `none` for the server."""
        written = self.settings.services.by_name
        return {name: written[name] for name in written if self.axes.get(f"conda/{SERVERS[name].package}") != "none"}

    def server_packages(self, service: str) -> list[str]:
        """Returns the names of the conda packages that a service asks for."""
        added = self.settings.services.by_name[service].conda
        return sorted({SERVERS[service].package, *map(conda_name, added)})

    def is_for_server(self, package: str) -> bool:
        """Whether this conda package goes with one of its servers, and so not with its Python."""
        return any(package in self.server_packages(service) for service in self.settings.services.by_name)

    @property
    def package_names(self) -> frozenset[str]:
        """The packages on its axes and in its `with`."""
        required = (canonicalize_name(Requirement(text).name) for text in self.settings.requirements)
        return frozenset([*map(package_of, self.packages), *required])

    @property
    def env(self) -> dict[str, str]:
        """Its environment variables: those of the setting, overlaid with those on its axes."""
        on_axes = {Axis.parse(axis).name: value for axis, value in self.axes.items() if is_variable(axis)}
        return self.settings.env | on_axes

    @property
    def texts_with_addresses(self) -> list[str]:
        """The values of the cell and its writer that a record keeps, and that hold an address, which may be secret."""
        settings = self.settings
        scenario = self.scenario
        texts = [*self.axes.values(), *settings.requirements, settings.files_from, *settings.env.values()]
        texts += [*settings.setup, *scenario.command, *scenario.arguments]
        if writer := self.writer:
            texts += writer.texts_with_addresses
        return [text for text in texts if "://" in text]

    def with_settings(self, **settings: object) -> "Cell":
        """Returns a copy with these settings changed. Unlike `vary`, it keeps the id."""
        return replace(self, settings=self.settings.model_copy(update=settings))

    def vary(self, axes: Mapping[str, str] | None = None, **settings: Any) -> "Cell":
        """Returns a variant for a search to try. It has its own id, so its record never replaces one of the grid's."""
        varied = replace(self, axes={**self.axes, **(axes or {})}, settings=self.settings.model_copy(update=settings))
        before = self.writer
        after = varied.writer
        if before and after:  # the writer follows the date, and none of the reader's pins
            held = {name: getattr(before.settings, name) for name in settings if name not in DATE_SETTINGS}
            varied = varied.with_writer(after.with_settings(**held))
        recorded = {axis: without_credentials(value) for axis, value in varied.axes.items()}
        marks = {"search": recorded_settings(varied.settings) | recorded_writer(varied.scenario)}
        return replace(varied, id=cell_id(self.scenario.name, recorded, marks), origin=self.as_start().origin)

    def as_start(self) -> "Cell":
        """The cell as the origin of its variants. A search that edits a cell before it calls `vary` starts here."""
        if self.origin:
            return self
        axes = {axis: without_credentials(value) for axis, value in self.axes.items()}
        requirements = tuple(map(without_credentials, self.settings.requirements))
        return replace(self, origin=Origin(cell=self.id, axes=axes, requirements=requirements))

    def part(self, *, arguments: tuple[str, ...] = (), only_tests: tuple[str, ...] = ()) -> "Cell":
        """Returns the cell of a partial run. It has its own id, so its record never replaces one of the grid's."""
        marks = {"part of": self.id, "arguments": list(map(without_credentials, arguments))}
        if only_tests:
            marks["tests"] = list(only_tests)
        scenario = replace(self.scenario, arguments=arguments, only_tests=only_tests)
        return replace(self, scenario=scenario, id=cell_id(scenario.name, {}, marks), part_of=self.id)


def recorded_program(scenario: Scenario) -> dict[str, Any]:
    """Returns the scenario's script or command, as a record keeps it."""
    if scenario.script is None:
        return {"command": list(map(without_credentials, scenario.command))}
    script = (scenario.root / scenario.script).resolve()
    inside = script.is_relative_to(scenario.root)
    return {"script": script.relative_to(scenario.root).as_posix() if inside else script.name}


def recorded_writer(scenario: Scenario) -> dict[str, Any]:
    """Returns the `writer` of a record's recipe, if it has one. Its `with: []` stays, since that undoes the cell's."""
    writer = scenario.writer
    program = scenario.writer_scenario
    if not (writer and program):
        return {}
    recipe = recorded_program(program) | _given_settings(writer.settings)
    varied = _given_settings(writer.varied)
    if varied:
        recipe["varied"] = varied
    return {"writer": recipe}


def _given_settings(settings: Settings) -> dict[str, Any]:
    """Returns the settings that were written, even those that have the default's value."""
    return _publishable(settings.model_dump(mode="json", by_alias=True, exclude_unset=True))


def recorded_settings(settings: Settings) -> dict[str, Any]:
    """Returns the settings as a record keeps them: without `indexes` or credentials."""
    return _publishable(settings.as_written())


def _publishable(written: dict[str, Any]) -> dict[str, Any]:
    """Removes `indexes` and every credential from settings as a matrix file has them."""
    written.pop("indexes", None)
    for name in written.keys() & {"with", "setup"}:
        written[name] = list(map(without_credentials, written[name]))
    if "files_from" in written:
        written["files_from"] = without_credentials(written["files_from"])
    if "env" in written:
        written["env"] = {name: without_credentials(value) for name, value in written["env"].items()}
    return written


def cell_id(scenario: str, axes: Mapping[str, str], marks: Mapping[str, object]) -> str:
    """Returns the id of a cell. `marks` are whatever else tells it from a cell with the same axes."""
    spelled = {axis: identity(axis, value) for axis, value in axes.items()}
    return f"{scenario}-{digest(scenario, spelled, marks)[:8]}"
