"""A scenario's working folder: its script and `files`, and nothing that would shadow an installed package."""

import glob
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.digests import file_digest
from harness.errors import HarnessError
from harness.matrix.model import Cell
from harness.pipeline.trees import ours_in, snapshot, tree_digest, walk

# Folders of these names slip into wheels by accident, and are not what anyone means to test.
INCIDENTAL = frozenset({"test", "tests", "conftest", "docs", "examples", "scripts", "benchmarks"})


@dataclass(frozen=True, kw_only=True)
class Work:
    files: Mapping[str, Path]
    script: str | None
    command: tuple[str, ...]
    digest: str
    script_digest: str | None

    @property
    def writes_junit(self) -> bool:
        return any(re.search(r"\$\{?COMPATGRID_JUNIT", word) for word in self.command)

    def unshadowed(self, provided: Collection[str]) -> tuple[dict[str, Path], tuple[str, ...]]:
        """The files and the command, given the top-level modules that are installed."""
        files = {name: path for name, path in self.files.items() if not self._shadows(PurePosixPath(name), provided)}
        if self.script is None:
            return files, self.command
        script = PurePosixPath(self.script)
        name = str(script.with_name(f"scenario_{script.name}") if script.stem in provided else script)
        return files | {name: self.files[self.script]}, ("python", f"./{name}" if name.startswith("-") else name)

    def _shadows(self, path: PurePosixPath, provided: Collection[str]) -> bool:
        if INCIDENTAL & set(path.parts[1:-1]) and not (
            self.script and path.parent == PurePosixPath(self.script).parent
        ):
            return False  # the tests within a package stay, as a plain folder
        roots = {".", "src", "lib", str(PurePosixPath(self.script or ".").parent)}
        inside = (path.relative_to(root).parts for root in roots if path.parent.is_relative_to(root))
        return any((parts[0] if parts[1:] else parts[0].removesuffix(".py")) in provided for parts in inside)


def gather(cell: Cell, scratch: Path, ignore: Collection[Path]) -> Work:
    scenario = cell.scenario
    files: dict[str, Path] = {}
    for pattern in cell.settings.files:
        literal = (scenario.root / pattern).exists()
        if not (found := [pattern] if literal else glob.glob(pattern, root_dir=scenario.root, recursive=True)):
            raise HarnessError(f"`files` names {pattern}, which does not exist")
        for path in (Path(os.path.normpath(scenario.root / name)) for name in found):
            for file in walk(path, [*ignore, *ours_in(scenario.root)]) if path.is_dir() else [path]:
                files[_place(file, scenario.root)] = file
    script = None
    if scenario.script:
        path = Path(os.path.normpath(scenario.root / scenario.script))
        script = _place(path, scenario.root) if path.is_relative_to(scenario.root) else path.name
        files[script] = path
    copies = snapshot(files, Path(tempfile.mkdtemp(dir=scratch)))
    script_digest = file_digest(copies[script])[:16] if script else None
    return Work(
        files=copies, script=script, command=scenario.command, digest=tree_digest(copies), script_digest=script_digest
    )


def _place(file: Path, root: Path) -> str:
    """`../tests` arrives as `tests`."""
    return "/".join(part for part in Path(os.path.relpath(file, root)).parts if part != "..")
