"""What a Dockerfile that stands alone runs: the working folder, the variables and the command."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Unrunnable
from harness.execute.docker.one_test import narrow_to
from harness.execute.shadows import remove_shadows
from harness.matrix.scenario_files import find_files
from harness.model.cell import Cell
from harness.text import private_parts, without_credentials

MOST_INLINE_BYTES = 12 * 1024  # even with every byte escaped, their line stays within Docker's limit of 64 kB
ACTIVATE = ("bash", "-c", 'for s in /opt/runtime/etc/conda/activate.d/*.sh; do [ -f $s ] && . $s; done; exec "$@"', "-")
PLACES = {"COMPATGRID_DATA": "/opt/data", "COMPATGRID_JUNIT": "/tmp/cell/junit.xml"}


@dataclass(frozen=True, kw_only=True)
class Workload:
    copies: Mapping[str, str]  # by their names in the working folder, the paths in the project
    texts: Mapping[str, str]  # by those names, the files that the Dockerfile holds itself
    executable: Sequence[str]  # those of `texts` that are programs
    folders: Sequence[str]
    removed: Sequence[str]  # copied with their folder, and would be imported in place of an installed package
    test_packages: Sequence[str]  # see `remove_shadows`
    env: Mapping[str, str]
    command: Sequence[str]
    setup: Sequence[str]
    has_data: bool  # it has a $COMPATGRID_DATA


def workload(
    cell: Cell, packages: Sequence[str], *, is_writer: bool = False, inline: bool = False, test: str | None = None
) -> Workload:
    """Raises Unrunnable if it needs a file that a build cannot see."""
    found, root = find_files(cell, ()), cell.scenario.root
    script, kept, test_packages = _without_shadows(list(found.paths), found.script, packages)
    paths = {name: found.paths[found.script if name == script and found.script else name] for name in kept}
    command = [*(["python", script] if script else cell.scenario.command), *cell.scenario.arguments]
    if test and not script:
        command, paths = narrow_to(test, command, paths)
    if (texts := _read_texts(paths) if inline else None) is not None:
        copies, removed = {}, []
        folders = {*found.folders, *map(os.path.dirname, texts)}
    else:
        folders, whole = set(found.folders), [name for name in found.folders if (root / name).is_dir()]
        within = {name for name in found.paths if any(Path(name).is_relative_to(folder) for folder in whole)}
        copies = {name: name for name in whole}
        copies |= {name: os.path.relpath(path, root) for name, path in paths.items() if name not in within}
        removed = sorted(within - set(kept))
        if outside := next((path for path in paths.values() if not path.is_relative_to(root)), None):
            raise Unrunnable(
                f"{outside.name} is outside the matrix file's folder, where a Docker build cannot reach it;"
                " use `repro` without --minimal"
            )
    if any(map(_needs_hidden_part, [*cell.env.values(), *command, *cell.settings.setup])):
        raise Unrunnable(
            "its command, `setup` or `env` has an address that may hold a token, which no Dockerfile may;"
            " give that address in a variable of `pass_env`, or use `repro` without --minimal"
        )
    env = {name: without_credentials(value) for name, value in cell.env.items()} | {"COMPATGRID_DEVICE": cell.device}
    has_data = bool(cell.settings.setup or cell.writer or is_writer)
    places = {name: place for name, place in PLACES.items() if has_data or name != "COMPATGRID_DATA"}
    # ENV cannot hold a line break, and a command's arguments can.
    odd = [f"{name}={value}" for name, value in env.items() if not value.isprintable()]
    start = [*(ACTIVATE if cell.uses_conda else []), *(["env", *odd] if odd else [])]

    def runnable(words: Sequence[str]) -> list[str]:
        return [*start, *(_expand(without_credentials(word), env | places) for word in words)]

    return Workload(
        copies=dict(sorted(copies.items())),
        texts=texts or {},
        executable=[name for name in texts or () if paths[name].stat().st_mode & 0o100],
        folders=sorted(folders - {""}),
        removed=removed,
        test_packages=test_packages,
        env={name: value for name, value in (places | env).items() if value.isprintable()},
        command=["timeout", "--foreground", "--verbose", f"{cell.settings.timeout:g}", *runnable(command)],
        setup=runnable(cell.settings.setup) if cell.settings.setup else [],
        has_data=has_data,
    )


def _without_shadows(
    names: Sequence[str], script: str | None, packages: Sequence[str]
) -> tuple[str | None, list[str], list[str]]:
    """The script's name, the files that stay, and the packages with tests. Modules are guessed from packages."""
    installed = {f"{name.replace('-', '_')}/__init__.py" for name in packages}
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        for name in names:
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).touch()
        script, test_packages = remove_shadows(work, script, installed)
        kept = sorted(str(path.relative_to(work)) for path in work.rglob("*") if path.is_file())
    return script, kept, sorted(test_packages)


def _read_texts(paths: Mapping[str, Path]) -> dict[str, str] | None:
    """None unless they are a little plain text."""
    if sum(path.stat().st_size for path in paths.values()) > MOST_INLINE_BYTES:
        return None
    try:
        texts = {name: path.read_bytes().decode() for name, path in paths.items()}
    except UnicodeDecodeError:
        return None
    return texts if all(name.isprintable() and "\0" not in text for name, text in texts.items()) else None


def _needs_hidden_part(text: str) -> bool:
    """Whether an address in it would lead elsewhere without the path or the query that may not be shown."""
    return bool(private_parts(text)) or without_credentials(text).count("?") < text.count("?")


def _expand(word: str, env: Mapping[str, str]) -> str:
    """As the in-cell runner does."""
    pattern = r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}"
    return re.sub(pattern, lambda found: env.get(found[1] or found[2], found[0]), word)
