"""What a first matrix is made of, whether it comes from tox or from the project's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compatgrid.model.target import Target


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What tests need beside the project, as the settings `with` and `groups` say it."""

    requirements: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def __add__(self, other: "Needs") -> "Needs":
        requirements = dict.fromkeys([*self.requirements, *other.requirements])
        groups = dict.fromkeys([*self.groups, *other.groups])
        return Needs(requirements=tuple(requirements), groups=tuple(groups))


@dataclass(frozen=True, kw_only=True)
class PlannedCell:
    scenario: str
    command: tuple[str, ...]
    files: tuple[str, ...]
    python: str
    target: Target
    checkouts: Mapping[str, str]  # the packages that are built from the checkout, with their folders in it
    needs: Needs
    uses_lock: bool = True  # False if the project's own way of testing pays no heed to its lock
    axes: Mapping[str, str] = field(default_factory=dict)  # beside the checkouts and Python
    settings: Mapping[str, object] = field(default_factory=dict)  # beside its needs
