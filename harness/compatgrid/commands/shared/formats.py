"""The output formats: how `--format`, `--json` and `-o` choose one, and where the text then goes."""

import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from typer import BadParameter, Option

from compatgrid.base.destinations import write_text
from compatgrid.base.errors import UsageError
from compatgrid.base.stamps import Syntax, encoded
from compatgrid.commands.shared.printing import ignore_broken_pipe


class Format(StrEnum):
    """Every format that some command writes. Each command lists those that it offers, with its default first."""

    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    RST = "rst"
    HTML = "html"
    JSON = "json"
    CSV = "csv"
    JUNIT = "junit"
    BADGE = "badge"
    SUMMARY = "summary"
    KNOWN = "known"
    CONSTRAINTS = "constraints"
    WARNING = "warning"
    DOCKERFILE = "dockerfile"


_BY_SUFFIX = {
    ".txt": Format.TERMINAL,
    ".md": Format.MARKDOWN,
    ".rst": Format.RST,
    ".html": Format.HTML,
    ".json": Format.JSON,
    ".csv": Format.CSV,
    ".xml": Format.JUNIT,
    ".svg": Format.BADGE,
}
_SYNTAX = {
    Format.TERMINAL: Syntax.TEXT,
    Format.MARKDOWN: Syntax.MARKUP,
    Format.RST: Syntax.RST,
    Format.HTML: Syntax.MARKUP,
    Format.JSON: Syntax.JSON,
    Format.CSV: Syntax.CSV,
    Format.JUNIT: Syntax.MARKUP,
    Format.BADGE: Syntax.MARKUP,
    Format.SUMMARY: Syntax.MARKUP,
    Format.DOCKERFILE: Syntax.DOCKERFILE,
}


def format_option(offered: Sequence[Format], help: str = "The output format.") -> Any:
    """Returns a `--format` option that takes the offered formats. `text` is another name for `terminal`."""

    def read(name: str) -> Format:
        if name == "text":
            name = Format.TERMINAL
        if name not in offered:
            raise BadParameter(f"{name!r} is not one of {', '.join(offered)}.")
        return Format(name)

    return Option("--format", parser=read, metavar=f"[{'|'.join(offered)}]", help=help)


def choose_format(
    offered: Sequence[Format], given: Format | None, *, as_json: bool = False, output: Path | None = None
) -> Format:
    """Returns the format that a flag asks for, or else that of the file's suffix, or else the first that is offered."""
    if as_json:
        if given not in (None, Format.JSON):
            raise UsageError(f"--json and --format {given} ask for different things; keep one")
        return Format.JSON
    if given:
        return given
    if output and output.suffix:
        return format_of_file(offered, output, otherwise="give --format")
    return offered[0]


def format_of_file(offered: Sequence[Format], output: Path, *, otherwise: str = "") -> Format:
    """Returns the format that the file's suffix stands for. `otherwise` is a second way out, for the error."""
    by_suffix = {suffix: form for suffix, form in _BY_SUFFIX.items() if form in offered}
    if output.suffix in by_suffix:
        return by_suffix[output.suffix]
    way_out = f"end the name in {', '.join(by_suffix)}"
    if otherwise:
        way_out = f"{otherwise}, or {way_out}"
    raise UsageError(f"{output.suffix or output.name} is not the suffix of a known format; {way_out}")


def syntax_of(form: Format) -> Syntax:
    """Returns the syntax in which a file of this format holds its stamp."""
    return _SYNTAX[form]


def write_output(text: str | Iterable[str], output: Path | None, form: Format, *, force: bool = False) -> None:
    """Writes the text to the file that -o named, with a stamp. If there is none, it prints the text."""
    pieces = [text] if isinstance(text, str) else text
    if output is None or str(output) in ("-", "/dev/stdout"):
        with ignore_broken_pipe(sys.stdout):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(encoded(pieces))
            sys.stdout.buffer.flush()
    else:
        write_text(output, list(pieces), syntax_of(form), force=force)
