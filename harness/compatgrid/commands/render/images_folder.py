"""The folder that `render` keeps: which of its files are out of date, and bringing them up to date."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from compatgrid.base.destinations import WouldOverwrite, is_replaceable, write_text
from compatgrid.base.errors import Unrunnable
from compatgrid.base.stamps import Syntax, holds, is_unedited
from compatgrid.dockerfiles.freshness import (
    InputsLine,
    inputs_in,
    inputs_of,
    outline_of,
    text_above_inputs,
    written_ranges,
)
from compatgrid.dockerfiles.recorded_locks import has_lock, recorded_locks
from compatgrid.dockerfiles.rendered import cell_dockerfile, refusal
from compatgrid.matrix.blocks import Block
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record


class ImagesFolder:
    def __init__(self, folder: Path, cells: Sequence[Cell], blocks: Sequence[Block], *, is_whole_matrix: bool) -> None:
        """Only for a whole matrix does another file in the folder count as that of a cell which is gone."""
        self.cells = {folder / _file_name(cell): cell for cell in cells}
        self._is_whole_matrix = is_whole_matrix
        self._digests = {path: inputs_of(cell, blocks) for path, cell in self.cells.items()}
        self._of_ranges = Counter(
            self._digests[path] for path, cell in self.cells.items() if written_ranges(cell, blocks)
        )

        present = sorted(folder.glob("*.Dockerfile"))
        self._rendered: dict[Path, InputsLine] = {}
        for path in present:
            line = inputs_in(path)
            if line:
                self._rendered[path] = line

        self.outdated = [path for path in self.cells if self._rendered_for(path) != self._digests[path]]
        others = [path for path in present if is_whole_matrix and path not in self.cells]
        self.gone = [path for path in others if is_unedited(path)]
        self.users_own = [path for path in others if path not in self.gone]

    def stale(self) -> list[Path]:
        """Returns the files that a change of the project has outdated, or that were deleted.

        A new release can add a cell to a range, or replace one. That is no such change.
        """
        intact = {digest for digest in self._of_ranges if self._has_all_that_was_rendered(digest)}
        stale = []
        for path in self.outdated:
            is_of_new_release = not path.exists() and self._digests[path] in intact
            if not is_of_new_release:
                stale.append(path)
        stale += [path for path in self.gone if self._rendered_for(path) not in intact]
        return sorted(stale)

    def _rendered_for(self, path: Path) -> str | None:
        """Returns the digest in the file, if it is there and unedited."""
        line = self._rendered.get(path)
        return line.digest if line else None

    def _has_all_that_was_rendered(self, digest: str) -> bool:
        """Whether the folder has every file that `render` wrote for the range with this digest."""
        lines = [line for line in self._rendered.values() if line.digest == digest]
        counts = [line.files for line in lines if line.files]
        if counts:
            return len(lines) >= max(counts)
        return bool(lines) and not self._is_whole_matrix  # only a part was ever rendered

    def update(self, results: Path, backend: str, *, force: bool) -> list[Path]:
        """Writes and removes files, and returns those that changed. If one of the user's is in the way, none does."""
        texts = self._texts(results, backend)
        changed = [path for path, text in texts.items() if not holds(path, [text], Syntax.DOCKERFILE)]
        in_the_way = [path for path in changed if not is_replaceable(path)]
        if in_the_way and not force:
            raise WouldOverwrite(in_the_way[0], others=len(in_the_way) - 1, advice="rename it to keep it")
        for path in self.gone:
            path.unlink()
        for path, text in texts.items():
            if path in changed or not is_unedited(path):  # the right text may still lack its stamp
                write_text(path, [text], Syntax.DOCKERFILE, force=force)
        return sorted([*self.gone, *changed])

    def _texts(self, results: Path, backend: str) -> dict[Path, str]:
        """Returns what the files should hold. One that is up to date keeps its lock, unless its cell has a record."""
        records = recorded_locks(list(self.cells.values()), results)
        texts = {}
        unlocked = []
        for path in self.outdated:
            cell = self.cells[path]
            try:
                outline_of(cell)
            except Unrunnable as error:  # no lock would help
                texts[path] = refusal(cell, str(error))
                continue
            if cell.id not in records:
                unlocked.append(cell)
        records |= _resolve(unlocked, results, backend)

        for path, cell in self.cells.items():
            if path in texts:
                continue
            if cell.id in records:
                texts[path] = _text(cell, records[cell.id])
            else:
                texts[path] = text_above_inputs(path)
        return {path: f"{text}{self._inputs_line(path)}" for path, text in texts.items()}

    def _inputs_line(self, path: Path) -> InputsLine:
        """Returns the line that the file should have. Only a render of the whole matrix can count a range's files."""
        digest = self._digests[path]
        if self._is_whole_matrix:
            return InputsLine(digest, self._of_ranges.get(digest))
        if path in self.outdated:
            return InputsLine(digest, None)
        return self._rendered[path]


def _file_name(cell: Cell) -> str:
    return re.sub(r"[^\w.-]", "_", cell.id) + ".Dockerfile"


def _resolve(cells: Sequence[Cell], results: Path, backend: str) -> Mapping[str, Record]:
    if not cells:
        return {}
    from compatgrid.dockerfiles.fresh_locks import fresh_locks  # it needs Linux, which the rest of `render` does not

    return fresh_locks(cells, results, backend)


def _text(cell: Cell, record: Record) -> str:
    if not has_lock(record, cell):
        # The record's own reason may name this host's index.
        return refusal(cell, f"The cell has no lock, and its status is {record.status}. To see why, run the cell.")
    try:
        return cell_dockerfile(cell, record)
    except Unrunnable as error:
        return refusal(cell, str(error))
