"""The command that measures a recorded cell again."""

import shlex
from collections.abc import Sequence
from typing import Any

from compatgrid.model.axes import SETTING_AXES
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record

FLAGS = {
    "with": "--with",
    "files": "--files",
    "writer": "--writer",
    "apt": "--apt",
    "conda": "--conda",
    "keep": "--keep",
    "as_of": "--as-of",
    "build_as_of": "--build-as-of",
    "timeout": "--timeout",
    "repeat": "--repeat",
}


def rerun_command(record: Record, cell: Cell | None, options: Sequence[str] = ()) -> str:
    """Returns the command for a record. `cell` is None if the matrix file lacks it.

    `options` say where that file and the results are.
    """
    if cell:
        return shlex.join(["compatgrid", "run", "--cell", record.id, *_date_flags(record, cell), "--rerun", *options])
    script_words = _script_words(record)
    if script_words is None:
        return shlex.join(["compatgrid", "repro", record.id, *options])
    words = ["compatgrid", "run", *script_words, "--rerun", *options]
    if record.arguments:
        words += ["--", *record.arguments]
    return shlex.join(words)


def fix_command(record: Record, *, is_script: bool, options: Sequence[str] = ()) -> str | None:
    """Returns the command that searches for versions with which a failing cell passes, if flags can name it."""
    words = _script_words(record) if is_script else ["--cell", record.id]
    if words is None:
        return None
    return shlex.join(["compatgrid", "fix", *words, *options])


def _date_flags(record: Record, cell: Cell) -> list[str]:
    """Returns the flags for the dates in which a record differs from the matrix file."""
    flags = []
    as_of = record.recipe.get("as_of", "today")
    if as_of != cell.settings.as_of:
        flags += ["--as-of", as_of]
    build_as_of = record.recipe.get("build_as_of", "as_of")
    if build_as_of != cell.settings.build_as_of:
        flags += ["--build-as-of", build_as_of]
    return flags


def _script_words(record: Record) -> list[str] | None:
    """Returns the script and the flags that make this cell without a matrix file, or None if no flags can."""
    recipe = {name: value for name, value in record.recipe.items() if name not in ("profiles", "expect")}
    for name in record.axes.keys() & SETTING_AXES:
        recipe.pop(name, None)
    script = recipe.pop("script", None)
    if not script or recipe.keys() - FLAGS.keys():
        return None
    if isinstance(recipe.get("writer"), dict):
        if not _is_plain_writer(recipe):
            return None
        recipe["writer"] = recipe["writer"]["script"]

    words = [f"./{script}" if script.startswith("-") else script]
    for axis, value in record.axes.items():
        words += ["--axis", f"{axis}={value}"]
    for name, given in recipe.items():
        values = given if isinstance(given, list) else [given]
        for value in values:
            words += [FLAGS[name], _word(value)]
    return words


def _word(value: object) -> str:
    """Returns a setting's value as one would type it: 20, and not 20.0."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def _is_plain_writer(recipe: dict[str, Any]) -> bool:
    """Returns whether the writer is what --writer makes: a script, with the same files as the reader."""
    plain = {"script": recipe["writer"].get("script")}
    if "files" in recipe:
        plain["files"] = recipe["files"]
    return bool(recipe["writer"] == plain)
