"""What a first matrix is made of, whether it comes from tox or from the project's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compatgrid.model.target import Target


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What tests need beside the project, as the settings `with` and `groups` say it."""

    requirements: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PlannedCell:
    scenario: str
    command: tuple[str, ...]
    files: tuple[str, ...]
    python: str
    target: Target
    needs: Needs
    axes: Mapping[str, str] = field(default_factory=dict)  # beside the project and Python
    settings: Mapping[str, object] = field(default_factory=dict)  # beside its needs
