"""`compatgrid doctor`."""

from typing import Annotated

import typer

from compatgrid.base.errors import ExitCode
from compatgrid.commands.doctor.examination import examine_cluster, examine_host
from compatgrid.commands.doctor.summary import findings_document
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json
from compatgrid.output.terminal_renderer import to_terminal


def command(
    file: options.File = None,
    results: options.Results = None,
    profile: options.Profiles = None,
    where: options.Where = None,
    backend: options.Backend = options.BackendChoice.AUTO,
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Exit 3 if no GPU can be used.")] = False,
    cluster: options.Cluster = None,
    allow_unencrypted: options.AllowUnencrypted = False,
    as_json: options.Json = False,
) -> None:
    """Say what this host can run, and how to fix what it cannot.

    Exits 3 if no run could work. It needs no matrix file.

    \b
    Examples:
      compatgrid doctor
      compatgrid doctor --profile nightly --backend docker --require-gpu
      compatgrid doctor --cluster tls://head:8786
    """
    flags = options.SelectFlags(file=file, results=results, profiles=profile, where=where)
    if cluster is None:
        findings = examine_host(flags, backend, require_gpu=require_gpu)
    else:
        findings = examine_cluster(
            flags, backend, cluster, require_gpu=require_gpu, allow_unencrypted=allow_unencrypted
        )
    if as_json:
        print_json(findings)
    else:
        print(to_terminal(findings_document(findings)))
    if any(check.state == "broken" for check in findings.checks):
        raise typer.Exit(ExitCode.BROKEN)
