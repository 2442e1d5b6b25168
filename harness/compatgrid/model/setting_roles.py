"""The account of a cell's inputs: how each setting bears on a result.

The reuse key (`pipeline/jobs.py`) and the comparison behind `stale`, `diff` and `ingest` (`results/definition.py`)
both read this table. A test fails if it lacks a setting. A role does not apply the setting: one that acts inside
the cell must also be a field of `Job`.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any


class Role(Enum):
    RUN = auto()  # it changes how the scenario runs, so its value is in the reuse key
    PACKAGES = auto()  # it chooses what is installed; the key holds the lock that came of it
    FILES = auto()  # it chooses files; what counts is their content
    MEANING = auto()  # it changes what a result shows, and not what runs
    NONE = auto()  # it only selects cells, or sets the exit code


# By the names that a matrix file uses.
ROLES = {
    "setup": Role.RUN,
    "env": Role.RUN,
    "pass_env": Role.RUN,
    "timeout": Role.RUN,
    "memory": Role.RUN,
    "repeat": Role.RUN,
    "network": Role.RUN,
    "keep": Role.RUN,
    "base_image": Role.RUN,
    "apt": Role.RUN,
    "services": Role.RUN,
    "with": Role.PACKAGES,
    "groups": Role.PACKAGES,
    "constraints": Role.PACKAGES,
    "pins_from": Role.PACKAGES,
    "as_of": Role.PACKAGES,
    "yanked_after": Role.PACKAGES,
    "build_as_of": Role.PACKAGES,
    "build_constraints": Role.PACKAGES,
    "override": Role.PACKAGES,
    "ignore_bounds": Role.PACKAGES,
    "resolution": Role.PACKAGES,
    "indexes": Role.PACKAGES,
    "torch_backend": Role.PACKAGES,
    "conda": Role.PACKAGES,
    "files": Role.FILES,
    "files_from": Role.FILES,
    "probe": Role.MEANING,
    "profiles": Role.NONE,
    "expect": Role.NONE,
}


def settings_with_role(written: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
    """Picks, from settings as a matrix file has them, those that have one of these roles."""
    return {name: value for name, value in written.items() if ROLES[name] in roles}
