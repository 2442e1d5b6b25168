"""`compatgrid bounds`"""

import difflib
import sys
from pathlib import Path
from typing import Annotated

from packaging.utils import canonicalize_name
from typer import Argument, Exit, Option

from compatgrid.base.destinations import replace_file
from compatgrid.base.errors import UsageError
from compatgrid.base.text import printable, without_credentials
from compatgrid.commands.bounds.range_facts import bounds_facts
from compatgrid.commands.bounds.result import Bounds
from compatgrid.commands.bounds.scan import Coverage
from compatgrid.commands.bounds.study import BoundsOptions, find_bounds
from compatgrid.commands.bounds.subject import Subject, read_subject, starting_cells, suite_matrix
from compatgrid.commands.bounds.write import corrected_pyproject, read_pyproject
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option
from compatgrid.commands.shared.printing import print_json, say, write_line
from compatgrid.commands.shared.workplace import DEFAULT_FILE, Project, open_project, results_folder
from compatgrid.matrix.adhoc import read_selection, read_settings
from compatgrid.matrix.expand import expand
from compatgrid.model.axes import package_of
from compatgrid.model.record import timestamp
from compatgrid.output.bounds_words import bounds_document
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.rst_renderer import to_rst
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.results.bounds_facts import BoundsFacts
from compatgrid.results.stored_studies import StoredBounds

FORMATS = (Format.TERMINAL, Format.MARKDOWN, Format.RST)
NARROWEST_SCREEN = 60


def command(
    *,
    target: Annotated[
        str | None,
        Argument(
            metavar="[SCENARIO | SCRIPT.py]",
            help="What to run.  [default: the matrix file's scenario, or the project's tests]",
        ),
    ] = None,
    of: Annotated[
        str | None,
        Option(
            metavar="PROJECT",
            help="The project to test: pint==0.24.4, 'name[extra]' or a path.  [default: this folder]",
        ),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="DEPENDENCY", help="Test only this dependency. Can be repeated.")
    ] = None,
    write: Annotated[
        bool, Option("--write", help="Edit pyproject.toml so that its ranges exclude the releases that fail.")
    ] = False,
    sample: Annotated[
        bool, Option("--sample", help="Try only a few releases. That can show a range to be wrong, but not to hold.")
    ] = False,
    linear: Annotated[
        bool, Option("--linear", help="Also try the declared releases beyond one that fails, in case some work.")
    ] = False,
    confirm: Annotated[
        int, Option(min=0, metavar="N", help="Rerun a failing release N times before it may change a bound.")
    ] = 2,
    form: Annotated[
        Format | None, format_option(FORMATS, "The output format. Use markdown or rst to publish it.")
    ] = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    running: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Find the oldest and newest releases of each dependency that work, and what to declare.

    It exits with 1 if a declared range allows a release that fails. A range holds only if all its releases were tried.

    \b
    Examples:
      compatgrid bounds
      compatgrid bounds --axis python=3.10 --only click --write
      compatgrid bounds repro.py --of thinc==8.2.4 --only numpy --format markdown
    """
    form = choose_format(FORMATS, form, as_json=as_json)
    coverage = _coverage(sample=sample, linear=linear, write=write)
    subject = read_subject(of, (selecting.file or DEFAULT_FILE).parent)
    if write and not subject.folder:
        raise UsageError(
            "--write edits a local pyproject.toml, but --of is not a folder; give --of a path, or drop --write"
        )
    project = _open(target, subject, selecting, script)
    names = _dependency_names(only or [])
    with open_runner(project.results, project.base_images, **vars(running)) as runner:
        cells = starting_cells(expand(project.matrix, project.selection, runner.catalog), subject)
        method = BoundsOptions(only=names, coverage=coverage, confirm=confirm)
        bounds = find_bounds(runner, project.results, cells, subject.axis, method)
    facts = bounds_facts(bounds, package_of(subject.axis))
    if bounds.ranges:
        stored = StoredBounds(
            project=subject.axis,
            scenario=cells[0].scenario.name,
            only=sorted(names),
            time=timestamp("microseconds"),
            facts=facts,
        )
        stored.save(project.results)

    if form is not Format.JSON:  # the table comes first, so that it is not lost if the file cannot be written
        write_line(_as_text(facts, form), sys.stdout)
    diff = None
    if write and subject.folder:
        diff = _write(subject.folder / "pyproject.toml", bounds, subject.axis)
    if form is Format.JSON:
        _print_as_json(facts, diff)
    elif diff:
        stream = sys.stdout if form is Format.TERMINAL else sys.stderr
        write_line(f"\n{printable(diff)}", stream)
    raise Exit(bounds.exit_code)


def _as_text(facts: BoundsFacts, form: Format) -> str:
    if form is Format.MARKDOWN:
        return to_markdown(bounds_document(facts, errors_in_table=True))
    if form is Format.RST:
        return to_rst(bounds_document(facts, errors_in_table=True))
    screen = Screen(width=max(viewing.screen().width, NARROWEST_SCREEN), colour=False)
    return to_terminal(bounds_document(facts, errors_in_table=False), screen)


def _print_as_json(facts: BoundsFacts, diff: str | None) -> None:
    if diff is not None:
        facts = facts.model_copy(update={"diff": without_credentials(diff)})
    print_json(facts)
    for python, why in facts.unmeasured.items():
        say(f"Nothing was measured on Python {python}: {why}.")


def _coverage(*, sample: bool, linear: bool, write: bool) -> Coverage:
    """Which releases the flags ask to try."""
    if sample and linear:
        raise UsageError("--sample tries a few releases, and --linear all of them; drop one of them")
    if sample and write:
        raise UsageError("--write declares a range, which a sample cannot show to be true; drop one of them")
    if sample:
        return Coverage.SAMPLE
    return Coverage.DECLARED if linear else Coverage.CLAIMED


def _dependency_names(only: list[str]) -> list[str]:
    """The normalised names that `--only` gives, each once. One flag may hold several, with commas."""
    names: list[str] = []
    for given in only:
        names += [canonicalize_name(name.strip()) for name in given.split(",")]
    return list(dict.fromkeys(names))


def _open(target: str | None, subject: Subject, flags: options.SelectFlags, script: options.ScriptFlags) -> Project:
    """Opens the script or the matrix file. With neither, it makes a matrix of the project's own tests."""
    if target or flags.file or DEFAULT_FILE.exists():
        return open_project([target] if target else None, flags, script)
    if script.writer:
        raise UsageError("--writer goes with a script, as in: bounds load.py --writer save.py; name one, or drop it")
    matrix = suite_matrix(subject, script.axes or (), read_settings(script.settings))
    selection = read_selection((), flags.profiles, flags.where, {}, flags.cells)
    return Project(matrix=matrix, selection=selection, results=results_folder(None, flags.results))


def _write(path: Path, bounds: Bounds, axis: str) -> str:
    """Corrects pyproject.toml, and returns the diff."""
    edit = corrected_pyproject(read_pyproject(path), bounds, axis)
    if edit.after != edit.before:
        replace_file(path, [edit.after.encode()])
    by_hand = dict.fromkeys(found.name for found in bounds.ranges if found.is_wrong and not found.correction)
    if by_hand:
        say(f"--write cannot tell how to narrow these, so correct them by hand: {', '.join(by_hand)}")
    if edit.elsewhere:
        say(f"[project] in {path.name} does not list these, so declare them by hand: {' '.join(edit.elsewhere)}")
    elif edit.after == edit.before:
        say(f"{path.name} is unchanged.")
    lines = difflib.unified_diff(edit.before.splitlines(), edit.after.splitlines(), path.name, path.name, lineterm="")
    return "\n".join(lines)
