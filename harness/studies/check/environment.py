"""The environment that is checked: an interpreter's, or one that someone listed."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from shutil import which

from packaging.utils import canonicalize_name

from harness.errors import UsageError
from harness.model.axes import family
from harness.studies.explain.evidence import by_family

_MARK = "compatgrid:"  # a sitecustomize may print too
# Only built-in modules are imported before the working folder leaves the path.
_PRINT_PATH = (
    "import sys; sys.path[:] = [p for p in sys.path if p]; import json; "
    f"print('\\n{_MARK}' + json.dumps(['%d.%d.%d' % sys.version_info[:3], sys.path]))"
)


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
    version, path = _ask(python)
    installed: dict[str, str] = {}
    direct = set()
    for found in distributions(path=path):
        try:
            metadata = found.metadata
            name = canonicalize_name(metadata["Name"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue  # what an interrupted install leaves
        if name not in installed and metadata["Version"]:  # the first on the path is the one that is imported
            installed[name] = metadata["Version"]
            if found.read_text("direct_url.json") and "conda" not in (found.read_text("INSTALLER") or ""):
                direct.add(family(name))
    return Environment(source=str(python), installed=installed, python=version, device=device, direct=frozenset(direct))


def find_interpreter(named: str | None) -> Path:
    """The path is never resolved: a virtual environment's interpreter is a link to another's."""
    if named is None:
        for candidate in _candidates():
            if found := which(candidate):
                return Path(found).absolute()
        raise UsageError("no Python is active; activate an environment, name one with --python, or give a listing")
    given = Path(named).expanduser()
    if found := which(str(given / "bin" / "python")) or which(os.path.expanduser(named)):
        return Path(found).absolute()
    raise UsageError(f"--python: {named} is no interpreter; give its path, or its environment's folder")


def _candidates() -> Iterator[str]:
    prefixes = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for folder in (*(Path(prefix, "bin") for prefix in prefixes), *map(Path, os.get_exec_path())):
        if not _is_tool(folder.parent):
            yield from (str(folder.absolute() / name) for name in ("python", "python3"))


def _is_tool(prefix: Path) -> bool:
    """`uvx` puts the environment that it made for compatgrid first on PATH. So may a user, with pipx's or uv's."""
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    in_cache = os.path.exists(prefix / "pyvenv.cfg") and prefix.resolve().parent.name.startswith("archive-v")
    return in_cache or any(os.path.exists(prefix / name) for name in receipts)


def _ask(python: Path) -> tuple[str, list[str]]:
    try:
        done = subprocess.run(
            [python, "-B", "-c", _PRINT_PATH], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"cannot start {python}: {getattr(error, 'strerror', 'no answer in 60 s')}") from None
    for line in done.stdout.decode(errors="replace").splitlines():
        if line.startswith(f"{_MARK}["):
            version, path = json.loads(line.removeprefix(_MARK))
            return version, path
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise UsageError(f"{python} does not answer as a Python does{said and ': '}{said}; name another with --python")
