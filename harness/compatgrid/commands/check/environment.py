"""The environment that is checked: an interpreter's, or the one that a text describes."""

import os
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import which

from compatgrid.backends.system_survey import SURVEY_SECONDS, read_survey
from compatgrid.base.errors import Skipped, UsageError
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.incell.system import survey_command
from compatgrid.model.axes import family, is_package, is_version
from compatgrid.project.pasted.reading import Reading, Standing
from compatgrid.rules.seen_versions import by_family

SCRIPTS, PYTHON = ("Scripts", "python.exe") if sys.platform == "win32" else ("bin", "python")


@dataclass(frozen=True, kw_only=True)
class Environment:
    source: str
    installed: Mapping[str, str]  # an address stands where a list gives no version
    python: str | None = None
    device: str = "cpu"
    direct: frozenset[str] = frozenset()  # these may differ from the release whose version they claim
    folders: tuple[str, ...] = ()  # where an interpreter's packages are

    # The rest is for a text, which may leave much open.
    complete: bool = True  # what is not `installed` is absent, apart from the `unlisted`
    unlisted: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()  # said to be so
    rivals: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # every version, where it gives several
    hearsay: frozenset[str] = frozenset()  # it mentions their versions, without saying that they are installed
    rounded: frozenset[str] = frozenset()  # a person wrote 1.16, which may stand for 1.16.2

    versions: dict[str, str] = field(init=False)  # what a selector sees

    def __post_init__(self) -> None:
        versions = by_family(self.installed)
        versions["device"] = self.device
        if self.python:
            versions["python"] = self.python
        object.__setattr__(self, "versions", versions)

    def forgetting(self, names: Collection[str]) -> "Environment":
        """Returns the environment with nothing known of these packages. Python may be among them."""
        return replace(
            self,
            installed={name: version for name, version in self.installed.items() if family(name) not in names},
            python=None if "python" in names else self.python,
            direct=self.direct.difference(names),
            unlisted=self.unlisted.union(names),
            absent=self.absent.difference(names),
            rivals={name: versions for name, versions in self.rivals.items() if name not in names},
            hearsay=self.hearsay.difference(names),
            rounded=self.rounded.difference(names),
        )

    @property
    def knows_python_patch(self) -> bool:
        """Whether its Python is known as 3.12.1, and not only as 3.12."""
        return self.python is not None and self.python.count(".") > 1

    def lacks(self, package: str) -> bool:
        """Whether the package is known to be absent."""
        if package in self.versions:
            return False
        return package in self.absent or (self.complete and package not in self.unlisted)

    def is_unknown(self, name: str) -> bool:
        """Whether nothing is known of a package or an axis, not even that it is absent."""
        if name in self.versions:
            return False
        return not (is_package(name) and self.lacks(name))

    def is_doubtful(self, name: str) -> bool:
        """Whether the version that it has for a package, or for Python, may well not be the installed one."""
        return name in self.hearsay or name in self.rivals or name in self.rounded

    def lacks_version_of(self, package: str) -> bool:
        """Whether the package is there, but listed by an address and not by a version."""
        return package in self.versions and not is_version(self.versions[package])


def of_reading(
    reading: Reading, catalogue: RecordedCatalogue, device: str, *, python: str | None = None
) -> Environment:
    """Returns the environment that a text describes. `python` is a version that is known from elsewhere."""
    hearsay = set(map(family, reading.only_mentioned))
    rivals = {family(name): versions for name, versions in reading.disagreements.items()}
    rounded = set()
    for name, version in reading.versions.items():
        is_typed_short = version.count(".") == 1 and reading.standing_of(name) is not Standing.LISTED
        if is_typed_short and catalogue.has_patch_releases(name):
            rounded.add(family(name))
    if python:
        rivals.pop("python", None)
        hearsay.discard("python")
    return Environment(
        source=reading.source,
        installed=reading.installed,
        python=python or reading.python,
        device=device,
        direct=frozenset(map(family, reading.direct)),
        complete=reading.complete,
        unlisted=reading.unlisted,
        absent=frozenset(map(family, reading.absent)),
        rivals=rivals,
        hearsay=frozenset(hearsay),
        rounded=frozenset(rounded),
    )


def of_interpreter(python: Path, device: str) -> Environment:
    """Asks an interpreter what it has installed."""
    try:
        command = survey_command(str(python))
        done = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=SURVEY_SECONDS)
        facts = read_survey(done.stdout, done.stderr, str(python))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"cannot start {python}: {getattr(error, 'strerror', 'it gives no answer')}") from None
    except Skipped as error:
        raise UsageError(f"{error}; name another with --python") from None
    packages = facts["packages"]
    return Environment(
        source=str(python),
        installed={name: package["version"] for name, package in packages.items()},
        python=facts["version"],
        device=device,
        direct=frozenset(family(name) for name, package in packages.items() if package["direct"]),
        folders=tuple(facts["paths"]),
    )


def find_interpreter(named: str | None) -> Path:
    """Finds the interpreter that --python names, or else the active one.

    The path is never resolved: a virtual environment's interpreter is a link to another's.
    """
    if named is None:
        for candidate in _candidates():
            if found := which(candidate):
                return Path(found).absolute()
        raise UsageError(
            "no Python is active; activate an environment, name one with --python, or give the output of `pip freeze`"
        )
    given = Path(named).expanduser()
    if found := which(str(given / SCRIPTS / PYTHON)) or which(os.path.expanduser(named)):
        return Path(found).absolute()
    raise UsageError(
        f"--python: {named} is not a Python interpreter; give the path of one, or the folder of a virtual environment"
    )


def _candidates() -> Iterator[str]:
    """Yields the places of the active Python: in an activated environment first, then on PATH."""
    folders = []
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable):
            folders.append(Path(os.environ[variable], SCRIPTS))
    folders.extend(map(Path, os.get_exec_path()))
    for folder in folders:
        if not _is_tool(folder.parent):
            yield str(folder.absolute() / PYTHON)
            yield str(folder.absolute() / "python3")


def _is_tool(prefix: Path) -> bool:
    """Whether the environment was made to hold a tool, and so is not the user's own.

    `uvx` puts the one that it made for compatgrid first on PATH. So may a user, with pipx's or uv's.
    """
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    in_cache = os.path.exists(prefix / "pyvenv.cfg") and prefix.resolve().parent.name.startswith("archive-v")
    return in_cache or any(os.path.exists(prefix / name) for name in receipts)
