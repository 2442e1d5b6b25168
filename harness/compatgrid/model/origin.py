"""Where a search's cell came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True, slots=True)
class Origin:
    """The search that made a cell, and the cell that it started from, before anything was pinned.

    Earlier releases stored none of this. A step of their searches has an origin with no `search` and no `cell`.
    """

    search: str | None = None  # the command, such as bisect
    cell: str | None = None  # the id of the cell that it started from
    axes: Mapping[str, str] = field(default_factory=dict)  # that cell's
    requirements: tuple[str, ...] = ()  # that cell's `with`
