"""The files that a scenario brings into its working folder: its script, and all that `files` names."""

import glob
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.digests import file_digest
from harness.errors import HarnessError
from harness.matrix.trees import ours_in, tree_digest, walk
from harness.model.cell import Cell


@dataclass(frozen=True, kw_only=True)
class ScenarioFiles:
    paths: Mapping[str, Path]  # by their names in the working folder
    script: str | None

    @property
    def script_digest(self) -> str | None:
        return file_digest(self.paths[self.script])[:16] if self.script else None

    @property
    def files_digest(self) -> str:
        return tree_digest({name: path for name, path in self.paths.items() if name != self.script})[:16]


def find_files(cell: Cell, ignore: Collection[Path]) -> ScenarioFiles:
    """Raises HarnessError if `files` names something that is not there."""
    scenario = cell.scenario
    paths: dict[str, Path] = {}
    for pattern in cell.settings.files:
        literal = (scenario.root / pattern).exists()
        if not (found := [pattern] if literal else glob.glob(pattern, root_dir=scenario.root, recursive=True)):
            raise HarnessError(f"`files` names {pattern}, which does not exist")
        for path in (Path(os.path.normpath(scenario.root / name)) for name in found):
            for file in walk(path, [*ignore, *ours_in(scenario.root)]) if path.is_dir() else [path]:
                paths[_name_of(file, scenario.root)] = file
    script = None
    if scenario.script:
        path = Path(os.path.normpath(scenario.root / scenario.script))
        script = _name_of(path, scenario.root) if path.is_relative_to(scenario.root) else path.name
        paths[script] = path
    return ScenarioFiles(paths=paths, script=script)


def _name_of(file: Path, root: Path) -> str:
    """`../tests` arrives as `tests`."""
    return "/".join(part for part in Path(os.path.relpath(file, root)).parts if part != "..")
