"""The shape of a matrix file, version 1."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from compatgrid.model.settings import Command, Many, PostgresqlService, Section, Service, Settings, Text, or_empty


class BlockSection(Settings):
    # Axes and selectors are read by `load`, since what a value may be depends on its key.
    matrix: dict[str, object] | None = None
    """Axes, whose product is the cells: python, device, cuda, base_image, env.NAME, conda/NAME, or a package."""
    exclude: Many[dict[str, object]] = ()
    """Selectors of cells to leave out of the `matrix` beside it."""
    include: Many[dict[str, object]] = ()
    """Whole cells, added after the exclusions."""


class WriterSection(Settings):
    script: Text | None = None
    """The Python script that fills $COMPATGRID_DATA."""
    command: Command = ()
    """A command to run in place of a script."""


class ScenarioSection(BlockSection):
    title: Text = ""
    """What a report's readers see in place of the scenario's name."""
    description: Text = ""
    """A sentence or two for a report's readers, on what the scenario does."""
    script: Text | None = None
    """The Python script to run. The default is scenarios/NAME.py."""
    command: Command = ()
    """A command to run in place of a script. It may write JUnit to $COMPATGRID_JUNIT."""
    writer: WriterSection | None = None
    """What fills $COMPATGRID_DATA for the scenario to read, in an environment of its own. Its axes are writer.NAME."""
    blocks: Many[BlockSection] = ()
    """Further products. Each inherits the scenario's settings, not its axes."""


class KnownSection(Section):
    title: Text = ""
    """What a report's readers see in place of the entry's name."""
    description: Text = ""
    """Why it happens."""
    error: str | None = None
    """The outermost exception's bare class name."""
    match: str = ""
    """Literal text within the error's message."""
    test: str | None = None
    """A glob over the ids of a suite's tests. `*` and `?` are wildcards, and brackets are literal."""
    where: Annotated[dict[str, object], BeforeValidator(or_empty)] = {}
    """A selector, over the axes and every installed package."""
    scenarios: Many[str] = ()
    """The scenarios that it is about. The default is all."""
    link: str | None = None
    """Where to read about it."""
    workaround: str | None = None
    """What a user who meets it should do."""


class DependentSection(Settings):
    version: str = "latest"
    """The dependent's release, or any other value of a package's axis."""
    tests: Text = ""
    """Where its tests are, if not in its source release: git+URL@ref, in which {version} is filled in, or a path."""
    command: Command = ()
    """The command that runs its tests. The default is found as `init` finds it."""


class DownstreamSection(Settings):
    package: str = ""
    """The package whose release is tried. The default is this project."""
    baseline: str = "latest"
    """The release that the candidate is compared with."""
    candidate: str = "."
    """The release that is tried: any value of a package's axis."""
    matrix: Annotated[dict[str, object], BeforeValidator(or_empty)] = {}
    """Axes on which every dependent is tried, such as python."""
    dependents: Annotated[
        dict[str, Annotated[DependentSection, BeforeValidator(or_empty)]], BeforeValidator(or_empty)
    ] = {}
    """The projects whose tests are run, by name."""


class MatrixFile(Section):
    version: Literal["1"]
    """The version of this format."""
    defaults: Annotated[Settings, BeforeValidator(or_empty)] = Field(default_factory=Settings)
    """Settings for every scenario."""
    scenarios: dict[str, Annotated[ScenarioSection, BeforeValidator(or_empty)]] = {}
    """What to run, by name, and in which cells."""
    downstream: Annotated[DownstreamSection | None, BeforeValidator(or_empty)] = None
    """What `compatgrid downstream` tries: a release, on the projects that depend on it."""
    known: Annotated[dict[str, KnownSection], BeforeValidator(or_empty)] = {}
    """Failures that are understood, by name."""


def keys_at(location: tuple[str | int, ...]) -> list[str]:
    """Returns the keys that the mapping at this place may have."""
    fields = section_at(location).model_fields
    return [spec.alias or name for name, spec in fields.items()]


def section_at(location: tuple[str | int, ...]) -> type[Section]:
    """Returns the model of the mapping at this place."""
    if not location:
        return MatrixFile
    if len(location) > 2 and location[-2] == "services" and location[:-2] != ("scenarios",):
        return PostgresqlService if location[-1] == "postgresql" else Service
    if location[0] == "defaults":
        return Settings
    if location[0] == "known":
        return KnownSection
    if location[0] == "downstream":
        return DependentSection if "dependents" in location else DownstreamSection
    within_scenario = location[2:]
    if "blocks" in within_scenario:
        return BlockSection
    if within_scenario[:1] == ("writer",):
        return WriterSection
    return ScenarioSection
