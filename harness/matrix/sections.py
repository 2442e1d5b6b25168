"""The shape of a matrix file, version 1."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from harness.matrix.settings import Command, Many, Section, Settings, Text


def _empty_is_mapping(value: object) -> object:
    return {} if value == "" else value


class BlockSection(Settings):
    # Axes and selectors are read by `load`, since what a value may be depends on its key.
    matrix: dict[str, object] | None = None
    exclude: Many[dict[str, object]] = ()
    include: Many[dict[str, object]] = ()


class ScenarioSection(BlockSection):
    script: Text | None = None
    command: Command = ()
    blocks: Many[BlockSection] = ()


class KnownSection(Section):
    error: str | None = None
    match: str = ""
    where: dict[str, object] = {}
    scenarios: Many[str] = ()
    link: str | None = None
    workaround: str | None = None


class MatrixFile(Section):
    version: Literal["1"]
    defaults: Annotated[Settings, BeforeValidator(_empty_is_mapping)] = Field(default_factory=Settings)
    scenarios: dict[str, Annotated[ScenarioSection, BeforeValidator(_empty_is_mapping)]] = Field(min_length=1)
    known: Annotated[dict[str, KnownSection], BeforeValidator(_empty_is_mapping)] = {}


def keys_at(location: tuple[str | int, ...]) -> list[str]:
    """The keys that the mapping at this place may have."""
    section: type[Section] = MatrixFile
    if location:
        by_top: dict[str, type[Section]] = {"defaults": Settings, "known": KnownSection}
        section = by_top.get(str(location[0]), BlockSection if "blocks" in location[2:] else ScenarioSection)
    return [spec.alias or name for name, spec in section.model_fields.items()]
