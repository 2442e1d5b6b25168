"""Why a passing cell may not vouch for an environment that has its versions: a missing package, or damaged files."""

import base64
import csv
import hashlib
import io
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.text import first_few
from compatgrid.commands.check.compare import requested_by
from compatgrid.commands.check.environment import Environment
from compatgrid.model.axes import family
from compatgrid.model.record import Record
from compatgrid.rules.seen_versions import by_family, dependencies

_TEST_TOOLS = ("pytest", "coverage", "hypothesis", "mock", "nose", "nose2")  # and their plug-ins, such as pytest-cov
_CODE = (".py", ".so", ".pyd")


def shortfalls(environment: Environment, cell: Record) -> list[str]:
    """Returns a note on each way in which the environment falls short of the cell."""
    notes = []
    lacking = _lacking_packages(environment, cell)
    if lacking:
        said = "this environment lacks" if all(map(environment.lacks, lacking)) else "the text does not list"
        notes.append(f"a cell with these versions passed, but it also had {', '.join(lacking)}, which {said}")
    for name, distribution in _installed_distributions(environment).items():
        if name not in cell.installed:
            continue
        damaged = list(_damaged_files(distribution))
        if damaged:
            notes.append(f"{name} is damaged, so install it again; missing or changed: {first_few(damaged, 3)}")
        for need in _needs(distribution):
            if need in cell.installed and family(need) not in lacking and environment.lacks(family(need)):
                notes.append(f"{name} needs {need}, which this environment lacks")
    return notes


def _lacking_packages(environment: Environment, cell: Record) -> list[str]:
    """Lists what the cell's `with` added and the environment does not show, and dependencies that it surely lacks."""
    had = by_family(cell.installed)
    added = {name for name in requested_by(cell) if name in had and not _is_test_tool(name, cell)}
    lacking = added - environment.versions.keys()
    for package, needs in dependencies([cell]).items():
        if package in environment.versions:
            lacking.update(need for need in needs if need in had and environment.lacks(need))
    return sorted(lacking)


def _is_test_tool(name: str, cell: Record) -> bool:
    command = cell.recipe.get("command", ())
    return name.partition("-")[0] in _TEST_TOOLS or (name in command[:1] and name not in cell.axes)


def _installed_distributions(environment: Environment) -> dict[str, Distribution]:
    """Returns an interpreter's packages. Of two with one name, the first on the path is the one that is imported."""
    found: dict[str, Distribution] = {}
    if not environment.folders:
        return found
    for distribution in distributions(path=list(environment.folders)):
        has_metadata = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")
        if has_metadata and "Name" in distribution.metadata:
            found.setdefault(canonicalize_name(distribution.metadata["Name"]), distribution)
    return found


def _damaged_files(distribution: Distribution) -> Iterator[str]:
    """Yields the modules that the package's RECORD lists, and that are gone or have been overwritten."""
    # conda rewrites paths inside files after their digests are taken.
    keeps_digests = "conda" not in (distribution.read_text("INSTALLER") or "")
    for row in csv.reader(io.StringIO(distribution.read_text("RECORD") or "")):
        if len(row) < 2 or not row[0].endswith(_CODE) or row[0].startswith(".."):
            continue
        name, digest = row[:2]
        path = Path(str(distribution.locate_file(name)))
        if not path.is_file() or (keeps_digests and name.endswith(".py") and not _has_digest(path, digest)):
            yield name


def _has_digest(path: Path, digest: str) -> bool:
    algorithm, _, recorded = digest.partition("=")
    if algorithm != "sha256":
        return True
    try:
        actual = hashlib.sha256(path.read_bytes())
    except OSError:
        return False
    return recorded in (base64.urlsafe_b64encode(actual.digest()).decode().rstrip("="), actual.hexdigest())


def _needs(distribution: Distribution) -> Iterator[str]:
    """Yields the packages that it needs on every platform and Python."""
    for line in distribution.requires or ():
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if requirement.marker is None:
            yield canonicalize_name(requirement.name)
