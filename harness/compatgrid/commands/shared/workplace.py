"""What a command works on: the matrix, from its file or from flags, and the results folder."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.commands.shared.options import ScriptFlags, SelectFlags
from compatgrid.matrix.adhoc import adhoc_matrix, read_selection, read_settings
from compatgrid.matrix.blocks import Matrix, base_images
from compatgrid.matrix.expand import Selection, select_blocks
from compatgrid.matrix.load import load_matrix

DEFAULT_FILE = Path("matrix.yaml")
DEFAULT_RESULTS = Path("results")
NO_SCRIPT_FLAGS = ScriptFlags()


@dataclass(frozen=True, kw_only=True)
class Project:
    """The cells that a command is about, and where their results go."""

    matrix: Matrix
    selection: Selection
    results: Path

    @property
    def base_images(self) -> list[str]:
        return base_images(select_blocks(self.matrix, self.selection))


def results_folder(file: Path | None, results: Path | None) -> Path:
    """Returns the folder that --results names, or else `results` beside the matrix file."""
    folder = results or (file or DEFAULT_FILE).parent / DEFAULT_RESULTS
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; name one with --results")
    return folder


def optional_matrix(file: Path | None) -> Matrix | None:
    """Loads the matrix file if there is one, for commands that can do with records alone."""
    if file or DEFAULT_FILE.exists():
        return load_matrix(file or DEFAULT_FILE)
    return None


def split_arguments(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Splits a command's positional words into its targets, and the scenario's arguments that follow `--`."""
    # The parser drops the `--`, so only the command line itself tells where it stood.
    typed = sys.argv[2:]
    if "--" not in typed:
        return tuple(words), ()
    after_dashes = typed[typed.index("--") + 1 :]
    start = max(len(words) - len(after_dashes), 0)
    return tuple(words[:start]), tuple(words[start:])


def open_project(
    targets: Sequence[str] | None,
    selecting: SelectFlags,
    script: ScriptFlags = NO_SCRIPT_FLAGS,
    *,
    takes_arguments: bool = False,
) -> Project:
    """Returns the matrix and the selection that a command line asks for.

    Targets are scenarios of the matrix file, or one script. Flags that are settings win over the file's.
    """
    names = tuple(targets or ())
    _, arguments = split_arguments(names)
    if arguments and not takes_arguments:
        raise UsageError(
            "words after -- are arguments for the scenario, which only `run` passes on;"
            " to name a scenario or a script, leave out the --"
        )
    for name in names:
        if name.endswith((".yaml", ".yml")) and Path(name).is_file():
            raise UsageError(f"a matrix file goes after -f: write -f {name}")
    if any(name.endswith(".py") for name in names):
        matrix = _script_matrix(names, script, selecting.file)
        names = ()
    else:
        _refuse_script_flags(script)
        matrix = load_matrix(selecting.file or DEFAULT_FILE)
    profiles = selecting.profiles or None  # which selects them all
    if not selecting.profiles and not selecting.cells:
        profiles = ["default"]
    selection = read_selection(names, profiles, selecting.where, script.settings, selecting.cells)
    return Project(matrix=matrix, selection=selection, results=results_folder(selecting.file, selecting.results))


def _script_matrix(names: Sequence[str], flags: ScriptFlags, file: Path | None) -> Matrix:
    """Makes a matrix of one script and the flags. A matrix file that -f names gives only its known issues."""
    if len(names) > 1:
        raise UsageError(
            "give one script, or the names of scenarios in the matrix file, but not both, and not several scripts"
        )
    matrix = adhoc_matrix(Path(names[0]), flags.axes or (), read_settings(flags.settings), flags.writer)
    if file:
        return replace(matrix, known=load_matrix(file).known)
    return matrix


def _refuse_script_flags(flags: ScriptFlags) -> None:
    if flags.axes or flags.requirements or flags.files:
        raise UsageError(
            "--axis, --with and --files go with a script (run repro.py --axis ...); narrow a matrix with --where"
        )
    if flags.writer:
        raise UsageError("--writer goes with a script; in a matrix file, write `writer: {script: save.py}`")
    if flags.groups:
        raise UsageError("--group goes with a script; in a matrix file, write `groups: [test]`")
    if flags.apt or flags.conda:
        raise UsageError("--apt and --conda go with a script; in a matrix file, write them as settings")
