"""What a matrix file means: blocks of cells, and known issues."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compatgrid.matrix.selector_index import SelectorIndex
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import Value
from compatgrid.model.cell import Scenario
from compatgrid.model.settings import Settings

MOST_CELLS = 100_000


@dataclass(frozen=True, kw_only=True)
class Block:
    """A product of axes. An `include` is a block of one cell."""

    scenario: Scenario
    settings: Settings
    axes: Mapping[str, tuple[Value, ...]]
    exclude: tuple[Selector, ...] = ()
    written: Settings | None = None  # `settings`, before its requirements files and groups were read
    inherited: Settings | None = None  # its scenario's, as written
    marks: Mapping[str, object] = field(default_factory=dict)  # part of its cells' ids, whatever their siblings

    @cached_property
    def exclusions(self) -> SelectorIndex:
        return SelectorIndex(self.exclude)


def base_images(blocks: Iterable[Block]) -> list[str]:
    """Returns each image that the blocks have on an axis or as a setting, once."""
    images: list[str] = []
    for block in blocks:
        images += map(str, block.axes.get("base_image", [block.settings.base_image]))
    return list(dict.fromkeys(images))


@dataclass(frozen=True, kw_only=True)
class Known:
    name: str
    error: str | None = None
    match: str = ""
    test: str | None = None  # a glob over test ids
    where: Selector = ()
    scenarios: tuple[str, ...] = ()
    link: str | None = None
    workaround: str | None = None
    title: str = ""
    description: str = ""  # why it happens


@dataclass(frozen=True, kw_only=True)
class Dependent:
    name: str  # as an axis, so perhaps with extras
    version: str = "latest"
    tests: str = ""
    command: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True, kw_only=True)
class Downstream:
    root: Path
    package: str = ""
    baseline: str = "latest"
    candidate: str = "."
    axes: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)  # those that every dependent starts from
    dependents: tuple[Dependent, ...] = ()

    @property
    def base_images(self) -> list[str]:
        own = [dependent.settings.base_image for dependent in self.dependents]
        return list(dict.fromkeys(map(str, self.axes.get("base_image", own))))


@dataclass(frozen=True, kw_only=True)
class Matrix:
    root: Path
    blocks: tuple[Block, ...]
    known: tuple[Known, ...] = ()
    downstream: Downstream | None = None

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        return {block.scenario.name: block.scenario for block in self.blocks}

    @property
    def profiles(self) -> list[str]:
        names: list[str] = []
        for block in self.blocks:
            names += block.settings.profiles
        return list(dict.fromkeys(names))
