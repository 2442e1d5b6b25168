"""`compatgrid explain`"""

from enum import StrEnum
from typing import Annotated

import typer

from compatgrid.base.errors import UsageError
from compatgrid.commands.shared.options import File, Json, Results


class ExplainFormat(StrEnum):
    TEXT = "text"
    KNOWN = "known"
    CONSTRAINTS = "constraints"
    WARNING = "warning"


def command(
    scenarios: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENARIO...]", help="The scenarios to explain.  [default: all]")
    ] = None,
    form: Annotated[
        ExplainFormat,
        typer.Option(
            "--format", help="Print text, `known` entries, a pip constraints file, or code that warns at import."
        ),
    ] = ExplainFormat.TEXT,
    issues: Annotated[
        list[str] | None, typer.Option("--issue", metavar="NAME", help="Explain only the failure with this name.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Do not ask the index which releases were never tried.")
    ] = False,
    file: File = None,
    results: Results = None,
    as_json: Json = False,
) -> None:
    """State the shortest rule that says which versions fail.

    It reads the records and runs nothing. It exits with 1 if no rule separates failing cells from passing ones.

    \b
    Examples:
      compatgrid explain
      compatgrid explain repro --format known
      compatgrid explain --format constraints > constraints.txt
    """
    from compatgrid.commands.explain.explanation import explain

    if as_json and form is not ExplainFormat.TEXT:
        raise UsageError(f"--json and --format {form} ask for different things; keep one")
    code = explain(scenarios or (), issues or (), file, results, form=form, as_json=as_json, offline=offline)
    raise typer.Exit(code)
