"""The environment that is checked: an interpreter's, or one that someone listed."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from shutil import which

from compatgrid.base.errors import Skipped, UsageError
from compatgrid.model.axes import family
from compatgrid.rules.seen_versions import by_family

SCRIPTS, PYTHON = ("Scripts", "python.exe") if sys.platform == "win32" else ("bin", "python")


@dataclass(frozen=True, kw_only=True)
class Environment:
    source: str
    installed: Mapping[str, str]  # an address stands where a listing gives no version
    python: str | None = None
    device: str = "cpu"
    direct: frozenset[str] = frozenset()  # these may differ from the release whose version they claim
    versions: dict[str, str] = field(init=False)  # what a selector sees

    def __post_init__(self) -> None:
        python = {"python": self.python} if self.python else {}
        object.__setattr__(self, "versions", {**by_family(self.installed), "device": self.device, **python})


def of_interpreter(python: Path, device: str) -> Environment:
    from compatgrid.backends.system_survey import SURVEY_SECONDS, read_survey  # slow to import
    from compatgrid.incell.system import survey_command

    try:
        command = survey_command(str(python))
        done = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=SURVEY_SECONDS)
        facts = read_survey(done.stdout, done.stderr, str(python))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"cannot start {python}: {getattr(error, 'strerror', 'it gives no answer')}") from None
    except Skipped as error:
        raise UsageError(f"{error}; name another with --python") from None
    installed = {name: package["version"] for name, package in facts["packages"].items()}
    direct = frozenset(family(name) for name, package in facts["packages"].items() if package["direct"])
    return Environment(source=str(python), installed=installed, python=facts["version"], device=device, direct=direct)


def find_interpreter(named: str | None) -> Path:
    """The path is never resolved: a virtual environment's interpreter is a link to another's."""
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
    prefixes = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for folder in (*(Path(prefix, SCRIPTS) for prefix in prefixes), *map(Path, os.get_exec_path())):
        if not _is_tool(folder.parent):
            yield from (str(folder.absolute() / name) for name in (PYTHON, "python3"))


def _is_tool(prefix: Path) -> bool:
    """`uvx` puts the environment that it made for compatgrid first on PATH. So may a user, with pipx's or uv's."""
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    in_cache = os.path.exists(prefix / "pyvenv.cfg") and prefix.resolve().parent.name.startswith("archive-v")
    return in_cache or any(os.path.exists(prefix / name) for name in receipts)
