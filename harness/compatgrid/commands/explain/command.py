"""`compatgrid explain`"""

from typing import Annotated

import typer

from compatgrid.commands.explain.explanation import explain
from compatgrid.commands.shared.formats import Format, choose_format, format_option
from compatgrid.commands.shared.options import File, Json, Results

FORMATS = (Format.TERMINAL, Format.KNOWN, Format.CONSTRAINTS, Format.WARNING)


def command(
    scenarios: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENARIO...]", help="The scenarios to explain.  [default: all]")
    ] = None,
    form: Annotated[
        Format | None,
        format_option(FORMATS, "Print text, `known` entries, a pip constraints file, or code that warns at import."),
    ] = None,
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
    form = choose_format(FORMATS, form, as_json=as_json)
    code = explain(scenarios or (), issues or (), file, results, form=form, offline=offline)
    raise typer.Exit(code)
