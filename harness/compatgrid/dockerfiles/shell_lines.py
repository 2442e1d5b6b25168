"""The shell commands and uv's options of which a Dockerfile's installation is made."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import Unrunnable
from compatgrid.model.axes import ValueKind, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.dates import last_second

# Prints the day on which a requirement's release was first uploaded.
RELEASE_DAY = (
    'released() { echo "$1" | uv pip compile - --no-deps --universal --format pylock.toml'
    " | grep -oE 'upload-time = .{10}' | cut -c15- | sort | head -1; }"
)


def install(requirements: Sequence[str], options: Iterable[str]) -> str:
    """Writes `uv pip install`. The options are for the shell as they are, and an empty one is left out."""
    words = ["uv pip install", *filter(None, options)]
    if requirements:
        words.append(quoted(requirements))
    return " ".join(words)


def write_file(file: str, lines: Iterable[str]) -> str:
    return f"printf '%s\\n' {quoted(lines)} >{file}"


def quoted(requirements: Iterable[str]) -> str:
    """Writes requirements as the shell's words."""
    # A line break would end the Dockerfile's instruction, and means nothing in a requirement.
    words = shlex.join(" ".join(text.split()) for text in requirements)
    # The quotes end where a build argument gives an address.
    return re.sub(r"(?<= @ )\$\{(URL_\w+)\}", r"""'"${\1:?give this address with --build-arg}"'""", words)


def index_option(argument: str) -> str:
    return f'--index "${{{argument}:?give this address with --build-arg}}"'


def cutoff_option(day: str) -> str:
    return f"--exclude-newer {last_second(day)}"


def exempt_from_cutoff(names: Iterable[str]) -> str:
    return " ".join(f"--exclude-newer-package {name}=false" for name in dict.fromkeys(names))


def hold(name: str) -> str:
    """Pins a package to its installed version, in held.txt."""
    pattern = "cupy(-cuda[0-9x]+|-rocm[0-9-]+)?" if name == "cupy" else name
    return f"uv pip list --format freeze | grep -E '^{pattern}==' >>held.txt"


def leave_out(name: str) -> str:
    """Notes in unseen.txt a package that Python has and uv does not see, as with Debian's. It fails if it is absent."""
    return f"""python3 -c 'import importlib.metadata as m; m.version("{name}"); print("{name}")' >>unseen.txt"""


def hold_to_hashes(cell: Cell, values: Mapping[str, str]) -> list[str]:
    """Commands after which uv checks the hashes of the cell's requirements files, less those that `values` replace."""
    by_package = {package_of(axis): value for axis, value in values.items()}
    commands = []
    for listed in cell.settings.hashes:
        needed = Requirement(listed.requirement)
        value = by_package.get(canonicalize_name(needed.name))
        if value:
            is_the_listed_release = not needed.url and kind_of(value) is ValueKind.EXACT and listed.covers(value)
            if not is_the_listed_release:
                continue
        elif needed.url:
            raise Unrunnable(f"a Dockerfile cannot check the --hash of {needed.name}'s address; add #sha256= to that")
        needed.extras = set()
        line = " --hash=".join([str(needed), *listed.digests])
        commands.append(f"echo {quoted([line])} >>hashes.txt")
    if commands:
        commands.append("export UV_CONSTRAINT=hashes.txt")
    return commands
