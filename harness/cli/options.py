"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class BackendChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    LOCAL = "local"


File = Annotated[Path | None, Option("-f", "--file", metavar="FILE", help="The matrix file.  [default: matrix.yaml]")]
Results = Annotated[
    Path | None, Option("--results", metavar="DIR", help="The results folder.  [default: results, beside that file]")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
CellId = Annotated[str, Argument(metavar="CELL", help="A cell's id, as `run` and `plan` print it.")]

Targets = Annotated[list[str] | None, Argument(metavar="[SCENARIO... | SCRIPT.py]", help="Default: every scenario.")]
Profiles = Annotated[
    list[str] | None, Option("--profile", metavar="NAME", help="Select a profile's cells.  [default: default]")
]
Where = Annotated[
    list[str] | None, Option("--where", metavar="SELECTOR", help="Keep the cells that match, such as 'torch<1.10'.")
]
Cells = Annotated[
    list[str] | None, Option("--cell", metavar="CELL", help="Select a cell by its id, whatever its profile.")
]
Shard = Annotated[str | None, Option("--shard", metavar="I/N", help="Take one part of the cells, such as 2/8.")]

Axes = Annotated[
    list[str] | None, Option("--axis", metavar="NAME=V,V", help="An axis, for a script with no matrix file.")
]
With = Annotated[list[str] | None, Option("--with", metavar="REQUIREMENT", help="A requirement for every cell.")]
AsOf = Annotated[str | None, Option("--as-of", metavar="DATE", help="The date for all that is not pinned.")]
Timeout = Annotated[str | None, Option("--timeout", metavar="SECONDS", help="The limit on each scenario.")]
Repeat = Annotated[int | None, Option("--repeat", metavar="N", min=1, help="Runs per cell.")]

Backend = Annotated[BackendChoice, Option("--backend", envvar="COMPATGRID_BACKEND", help="Where cells run.")]
Bake = Annotated[bool, Option("--bake", help="Build packages into an image instead of mounting them.")]
Jobs = Annotated[
    int | None, Option("-j", "--jobs", metavar="N", min=1, help="Cells at a time.  [default: by cores and memory]")
]
Rerun = Annotated[bool, Option("--rerun", help="Reuse no result.")]
RequireGpu = Annotated[bool, Option("--require-gpu", help="Exit 3 if this host skips a cuda cell.")]
