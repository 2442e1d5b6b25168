"""The command that measures a recorded cell again."""

import shlex
from collections.abc import Sequence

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
    """`cell` is None if the matrix file lacks it. `options` say where that file and the results are."""
    if cell:
        as_of = record.recipe.get("as_of", "today")
        dated = ["--as-of", as_of] if as_of != cell.settings.as_of else []
        if (tools := record.recipe.get("build_as_of", "as_of")) != cell.settings.build_as_of:
            dated += ["--build-as-of", tools]
        return shlex.join(["compatgrid", "run", "--cell", record.id, *dated, "--rerun", *options])
    recipe = {name: value for name, value in record.recipe.items() if name not in ("profiles", "expect")}
    if "base_image" in record.axes:
        recipe.pop("base_image", None)
    script = recipe.pop("script", None)
    writer, shared = recipe.get("writer", {}), {name: recipe[name] for name in recipe.keys() & {"files"}}
    if writer == {"script": writer.get("script"), **shared}:
        recipe["writer"] = writer["script"]
    if not script or isinstance(recipe.get("writer"), dict) or recipe.keys() - FLAGS.keys():  # no flags can say it
        return shlex.join(["compatgrid", "repro", record.id, *options])
    words = ["compatgrid", "run", f"./{script}" if script.startswith("-") else script]
    for axis, value in record.axes.items():
        words += ["--axis", f"{axis}={value}"]
    for name, given in recipe.items():
        for value in given if isinstance(given, list) else [given]:
            words += [FLAGS[name], f"{value:g}" if isinstance(value, float) else str(value)]
    return shlex.join([*words, "--rerun", *options, *(["--", *record.arguments] if record.arguments else [])])
