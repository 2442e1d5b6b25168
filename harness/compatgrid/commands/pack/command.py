"""`compatgrid pack`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from compatgrid.base.errors import UsageError
from compatgrid.commands.pack.pack_steps import check_output, pack_cells, pack_survey, report_bundle
from compatgrid.commands.shared import options


def command(
    *,
    targets: options.Targets = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The file to write.  [default: job.pyz]")
    ] = None,
    force: options.Force = False,
    survey: Annotated[
        bool, Option("--survey", help="Write a program that describes the target host, instead of a bundle.")
    ] = False,
    host: Annotated[
        Path | None,
        Option(
            "--host",
            metavar="FILE",
            help="The survey's output from the target.  [default: assume a host like this one]",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option("--label", metavar="NAME", help="The name to record as the cells' `host`.  [default: the file's name]"),
    ] = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    shard: options.Shard = None,
    backend: Annotated[
        options.BackendChoice,
        Option(
            "--backend",
            envvar="COMPATGRID_BACKEND",
            help="The back end for source builds and `setup`, which run on this machine.",
        ),
    ] = options.BackendChoice.AUTO,
    as_json: options.Json = False,
) -> None:
    """Write one file that runs cells with no network.

    The target needs only Python 3.8 or later. `ingest` records the outcomes that come back.

    \b
    Example:
      compatgrid pack --survey -o survey.pyz       # on the target: python3 survey.pyz > host.json
      compatgrid pack --host host.json -o job.pyz  # on the target: python3 job.pyz -o outcomes.zip
      compatgrid ingest outcomes.zip
    """
    output = output or Path("survey.pyz" if survey else "job.pyz")
    check_output(output, force=force)
    if survey:
        selects_cells = targets or shard or selecting != options.SelectFlags() or script != options.ScriptFlags()
        if selects_cells or host:
            raise UsageError("--survey packs no cells; give it only -o, and select cells once you have host.json")
        pack_survey(output, as_json=as_json)
        return
    packed = pack_cells(
        targets, selecting, script, output, host=host, label=label or output.stem, shard=shard, backend=backend
    )
    raise Exit(report_bundle(output, packed, selecting, as_json=as_json))
