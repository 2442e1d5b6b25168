"""The files that a scenario brings into its working folder: its script, the modules beside it, and `files`."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.digests import file_digest
from harness.errors import HarnessError
from harness.matrix.trees import ours_in, reports_among, tree_digest, walk
from harness.model.cell import Cell


@dataclass(frozen=True, kw_only=True)
class ScenarioFiles:
    paths: Mapping[str, Path]  # by their names in the working folder
    script: str | None
    folders: tuple[str, ...] = ()  # those that `files` names, which are there even if they are empty
    incidental: frozenset[str] = frozenset()  # those that came only as part of the whole project, with `files: [.]`

    @property
    def script_digest(self) -> str | None:
        return file_digest(self.paths[self.script])[:16] if self.script else None

    @property
    def files_digest(self) -> str:
        others = {name: path for name, path in self.paths.items() if name != self.script}
        return tree_digest(others, others.keys() - self.incidental)[:16]

    @property
    def reports(self) -> tuple[str, ...]:
        """The files that `files_digest` leaves out."""
        return reports_among(self.paths, self.paths.keys() - self.incidental) if self.incidental else ()


def find_files(cell: Cell, ignore: Collection[Path], root: Path | None = None) -> ScenarioFiles:
    """`root` is the folder of `files_from`. Raises HarnessError if `files` names something that is not there."""
    scenario, root = cell.scenario, root or cell.scenario.root
    paths: dict[str, Path] = {}
    folders, named = [], set[Path]()
    for pattern in cell.settings.files:
        literal = (root / pattern).exists()
        if not (found := [pattern] if literal else glob.glob(pattern, root_dir=root, recursive=True)):
            raise HarnessError(f"`files` names {pattern}, which does not exist")
        for path in (Path(os.path.normpath(root / name)) for name in found):
            if path.is_dir():
                folders.append(_name_of(path, root))
            for file in walk(path, [*ignore, *ours_in(root)]) if path.is_dir() else [path]:
                named.update([file] if path != Path(os.path.normpath(root)) else [])
                if paths.setdefault(name := _name_of(file, root), file) != file:
                    raise HarnessError(
                        f"`files` names two files that would both be copied into the cell as {name}; keep one"
                    )
    script, incidental = None, frozenset(name for name, path in paths.items() if path not in named)
    if scenario.script:
        path = Path(os.path.normpath(scenario.root / scenario.script))
        script = _name_of(path, scenario.root) if path.is_relative_to(scenario.root) else path.name
        paths[script] = path
        for file in _imported_beside(path, cell.package_names, [*ignore, *ours_in(scenario.root)]):
            paths.setdefault((Path(script).parent / file.relative_to(path.parent)).as_posix(), file)
    return ScenarioFiles(paths=paths, script=script, folders=tuple(folders), incidental=incidental)


def _imported_beside(script: Path, packages: Collection[str], ignore: Collection[Path]) -> list[Path]:
    """The modules beside a script that it imports, and those that they import. Python would find them there.

    One that is named like a package of the cell is a checkout of that package, and must not stand in for it.
    """
    files, seen = [script], {script.stem}
    for file in files:
        for name in sorted(_imports(file) - seen):
            seen.add(name)
            module, folder = script.with_name(f"{name}.py"), script.with_name(name)
            if canonicalize_name(name) in packages:
                continue
            if module.is_file():
                files.append(module)
            elif any(folder.glob("*.py")):
                files += walk(folder, ignore)
    return files[1:]


def _imports(file: Path) -> set[str]:
    """Read as text, since the file may be for a newer Python than this one."""
    text = file.read_text("utf-8-sig", "replace") if file.suffix == ".py" else ""
    found = re.findall(r"(?:^|[;:])[ \t]*(?:from +(\w+)|import +([\w., ]+))", text, re.MULTILINE)
    return {
        part.split()[0].partition(".")[0] for pair in found for part in "".join(pair).split(",") if part.strip()
    } - {""}


def _name_of(file: Path, root: Path) -> str:
    """`../tests` arrives as `tests`."""
    return "/".join(part for part in Path(os.path.relpath(file, root)).parts if part != "..")
