"""`compatgrid ingest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.commands.ingest.ingestion import ingest
from compatgrid.commands.shared import options


def command(
    outcomes: Annotated[list[Path], Argument(metavar="OUTCOMES.zip...", help="The outcome files that bundles wrote.")],
    file: options.File = None,
    results: options.Results = None,
    packed_elsewhere: Annotated[
        bool, Option("--packed-elsewhere", help="Accept outcomes of a bundle that was packed in another checkout.")
    ] = False,
    require_gpu: options.RequireGpu = False,
    require_card: options.RequireCard = False,
    as_json: options.Json = False,
) -> None:
    """Record the outcomes that a bundle from `pack` wrote on another host.

    It prints the grid and exits as `run` does. An outcome that was ingested before is not recorded again.

    \b
    Example:
      compatgrid ingest outcomes.zip
    """
    code = ingest(
        outcomes,
        file,
        results,
        packed_elsewhere=packed_elsewhere,
        require_gpu=require_gpu,
        require_card=require_card,
        as_json=as_json,
    )
    raise Exit(code)
