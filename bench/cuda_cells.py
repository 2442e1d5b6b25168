"""Checks, on a host with no card, that each `cuda` cell of a matrix can give a result that it expects.

Each is rehearsed as a `stub` cell, which has the same packages and CUDA libraries. It first imports all that its script
does, and then runs the branch that the script has for a host with no GPU. Nothing is recorded.
"""

import argparse
import ast
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from compatgrid.cuda.fit import builds, misfit
from compatgrid.cuda.toolkit import toolkit
from compatgrid.judge.known import apply_known, covers
from compatgrid.matrix.blocks import base_images
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import read_condition
from compatgrid.model.axes import family
from compatgrid.model.status import Status
from compatgrid.output.grid_axes import spell
from compatgrid.pipeline.cell_runner import open_runner

CARD = {"card": "Tesla T4", "capability": "7.5", "driver": "580"}  # the one that docs/gpus.md says can run them all
# What stands in for the Python, torch and cupy of a GPU host: an axis with its value, and what replaces them.
STAND_INS = {
    ("python", "system"): ("python", "3.12"),
    ("torch", "installed"): ("torch", "latest"),
    ("cupy", "installed"): ("cupy-cuda13x", "latest"),
}


class Finding(NamedTuple):
    is_sound: bool
    text: str


def rehearsal_of(cell, folder):
    """Returns the `stub` cell that stands in for this one. Its script is written into the folder."""
    axes = dict(STAND_INS.get(pair, pair) for pair in cell.axes.items()) | {"device": "stub"}
    source = (cell.scenario.root / cell.scenario.script).read_text()
    # The script may skip itself before it reaches these.
    statements = ast.parse(source).body
    imports = [ast.unparse(node) for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    if "cupy" in map(family, axes):
        imports.append("import cupy")
    script = folder / f"{cell.id}.py"
    script.write_text("\n".join([*imports, source]))
    return replace(cell, axes=axes, scenario=replace(cell.scenario, root=folder, script=script.name))


def finding_for(cell, record, known):
    """Says what a rehearsal's record shows of the cell."""
    if not record.executed:
        # Every cell accepts a conflict by default. Only one that asks for it means to show one.
        is_asked_for = "expect" in cell.settings.model_fields_set and record.status in cell.settings.expect
        return Finding(is_asked_for, f"{record.status}: {record.reason}")
    beyond_card = why_beyond_card(cell, record)
    if beyond_card:
        return Finding(False, beyond_card)
    on_card = replace(record, axes={**record.axes, "device": "cuda"})
    if Status.KNOWN not in cell.settings.expect:
        # Even if the script gets by, as when it imports one module of a package whose dependencies are broken.
        issues = [entry.name for entry in known if entry.where and covers(entry, on_card)]
        if issues:
            return Finding(False, f"has the versions of the known issue {' and '.join(issues)}")
    if record.status is Status.PASS:
        return Finding(Status.PASS in cell.settings.expect, "passes without a card")
    if record.status is Status.SKIPPED:
        return Finding(True, f"imports, and then needs a card: {record.reason}")

    on_card = apply_known(on_card, known)
    if on_card.status is Status.KNOWN:
        return Finding(Status.KNOWN in cell.settings.expect, f"gives the known issue {on_card.known}")
    on_cpu = apply_known(replace(record, axes={**record.axes, "device": "cpu"}), known)
    if on_cpu.status is Status.KNOWN:
        return Finding(True, f"runs as far as {on_cpu.known}, which only a CPU has")
    return Finding(record.status in cell.settings.expect, f"{record.status}: {record.error or record.reason}")


def why_beyond_card(cell, record):
    """Returns why the card could not run the cell's builds, or None if it could."""
    cuda = toolkit("cuda", cell.axes.get("cuda"), record.installed)
    for build in builds(cuda, record.installed, default_torch=not record.torch_backend):
        reason = misfit(build, **CARD)
        if reason:
            return reason
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*")
    parser.add_argument("--file", type=Path, default=Path("matrix.yaml"))
    parser.add_argument("--profile", action="append", help="by default, every profile")
    options = parser.parse_args()

    matrix = load_matrix(options.file)
    selection = Selection(
        scenarios=tuple(options.scenarios),
        profiles=tuple(options.profile) if options.profile else None,
        where=(read_condition("device", ["cuda"]),),
    )
    unsound = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        open_runner(Path(folder, "results"), base_images(matrix.blocks), backend="local") as runner,
    ):
        cells = {cell.id: cell for cell in expand(matrix, selection, runner.catalog)}
        for record in runner.measure_all([rehearsal_of(cell, Path(folder)) for cell in cells.values()]):
            cell = cells[record.id]
            finding = finding_for(cell, record, matrix.known)
            unsound += not finding.is_sound
            word = "ok   " if finding.is_sound else "WRONG"
            print(f"{word} {cell.id}  {spell(cell.axes)}: {finding.text}", flush=True)
    print(f"{unsound} of {len(cells)} cuda cells cannot give a result that they expect.")
    return 1 if unsound else 0


if __name__ == "__main__":
    sys.exit(main())
