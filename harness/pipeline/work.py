"""A scenario's working folder: its script and `files`, and nothing that would shadow an installed package."""

import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.matrix.scenario_files import ScenarioFiles, find_files
from harness.matrix.trees import snapshot, tree_digest
from harness.model.cell import Cell

# Folders of these names slip into wheels by accident, and are not what anyone means to test.
INCIDENTAL = frozenset({"test", "tests", "conftest", "docs", "examples", "scripts", "benchmarks"})


@dataclass(frozen=True, kw_only=True)
class Work:
    files: Mapping[str, Path]
    script: str | None
    command: tuple[str, ...]
    digest: str
    script_digest: str | None
    files_digest: str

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
    found = find_files(cell, ignore)
    copies = ScenarioFiles(paths=snapshot(found.paths, Path(tempfile.mkdtemp(dir=scratch))), script=found.script)
    return Work(
        files=copies.paths,
        script=copies.script,
        command=cell.scenario.command,
        digest=tree_digest(copies.paths),
        script_digest=copies.script_digest,
        files_digest=copies.files_digest,
    )
