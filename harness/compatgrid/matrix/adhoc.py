"""What flags say in place of a matrix file: one script with its axes, settings, and a selection."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from compatgrid.base.errors import UsageError
from compatgrid.base.text import secrets_in, without_credentials
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.expand import Selection
from compatgrid.matrix.scripts import check_script
from compatgrid.matrix.selectors import read_where
from compatgrid.matrix.shape import describe_problem
from compatgrid.matrix.values import check_path, read_value
from compatgrid.model.axes import Value, package_of, read_axis
from compatgrid.model.cell import Scenario, Writer
from compatgrid.model.settings import Settings
from compatgrid.project.settings_files import read_files

FLAGS_THAT_NAME_FILES = {"with": "--with", "groups": "--group"}


def adhoc_matrix(script: Path, axes: Sequence[str], settings: Settings, writer: Path | None = None) -> Matrix:
    """Returns the matrix for one script. `axes` are the values of --axis."""
    if not script.is_file():
        raise UsageError(f"there is no script {script}")
    if writer and not writer.is_file():
        raise UsageError(f"--writer: there is no script {writer}")
    for pattern in settings.files:
        if not (os.path.exists(pattern) or glob.glob(pattern, recursive=True)):
            raise UsageError(f"--files: nothing matches {pattern!r}")

    root = Path.cwd()
    scenario = Scenario(name=script.stem, root=root, script=str(script))
    if writer:
        scenario = replace(scenario, writer=Writer(script=str(writer), settings=_writers_settings(settings)))
    check_script(scenario)

    # These enter the cells' ids: other requirements ask another question, while another date asks the same one again.
    needs = {"with": settings.requirements, "apt": settings.apt, "conda": settings.conda}
    if writer:
        needs["writer"] = (writer.stem,)
    marks = {name: sorted(listed) for name, listed in needs.items() if listed}
    block = Block(scenario=scenario, settings=settings, axes=read_axes(axes, has_writer=bool(writer)), marks=marks)
    return Matrix(root=root, blocks=(block,))


def _writers_settings(settings: Settings) -> Settings:
    """Returns the settings of a writer that --writer names. It has no flags of its own, and so shares --files."""
    own = Settings(files=settings.files) if settings.files else Settings()
    if not settings.from_files:
        return own
    # A file's versions give way to the reader's axes. The writer keeps them, unless it has those axes too.
    own = own.model_copy(update={"requirements": settings.requirements, "constraints": settings.constraints})
    return own.noting_files(settings.from_files).with_hashes(settings.hashes)


def read_settings(flags: Mapping[str, object]) -> Settings:
    """Reads settings from the flags that were given, which are keyed as in a matrix file."""
    given = {key: value for key, value in flags.items() if value}
    try:
        return read_files(Settings.model_validate(given), Path())
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            flag = str(problem["loc"][0]).replace("_", "-")
            lines.append(f"--{flag}: {describe_problem(problem)}")
        raise UsageError(without_credentials("\n".join(lines))) from None
    except ValueError as error:
        at_fault = [flag for key, flag in FLAGS_THAT_NAME_FILES.items() if key in given]
        raise UsageError(f"{' and '.join(at_fault)}: {error}") from None


def read_selection(
    scenarios: Iterable[str] | None,
    profiles: Iterable[str] | None,
    where: Iterable[str] | None,
    settings: Mapping[str, object],
    ids: Iterable[str] | None = None,
) -> Selection:
    """Reads the flags that select cells. With no profile named, every profile is selected."""
    try:
        selector = tuple(map(read_where, where or ()))
    except ValueError as error:
        raise UsageError(without_credentials(f"--where: {error}")) from None
    profile_names: list[str] = []
    for given in profiles or ():
        profile_names += given.split(",")
    return Selection(
        scenarios=tuple(scenarios or ()),
        profiles=tuple(profile_names) or None,
        where=selector,
        ids=tuple(ids or ()),
        settings=read_settings(settings),
    )


def read_axes(flags: Sequence[str], *, has_writer: bool = False) -> dict[str, tuple[Value, ...]]:
    """Reads the values of --axis, each as NAME=VALUE,VALUE."""
    axes: dict[str, tuple[Value, ...]] = {}
    for flag in flags:
        try:
            found = re.fullmatch(r"(?P<name>[^=<>!~]+)=(?P<values>.*)", flag, re.DOTALL)
            if not found:
                raise ValueError("write NAME=VALUE,VALUE, such as numpy=1.26.4,2.0.0 or numpy=1.26.0..2.0.0")
            axis = read_axis(found["name"], has_writer=has_writer)
            if package_of(axis) in map(package_of, axes):
                raise ValueError(f"{package_of(axis)} is given twice as an axis; list its values in one --axis")
            values = [read_value(axis, text) for text in found["values"].split(",")]
            for value in values:
                check_path(axis, value, Path.cwd())
        except ValueError as error:
            raise UsageError(_describe_bad_axis(flag, error)) from None
        axes[axis] = tuple(dict.fromkeys(values))
    return axes


def _describe_bad_axis(flag: str, error: ValueError) -> str:
    """Says what is wrong with an --axis, without repeating an address, which may hold a secret."""
    if "://" not in flag:
        return f"--axis {flag}: {error}"
    name = re.split("[=:]", flag)[0]
    cause = str(error)
    # Cut at a comma, a part of a secret is no longer in an address, where it could be found and dropped.
    if any("," in secret for secret in secrets_in(flag)):
        cause = "a value is not valid; in an address, write a comma as %2C"
    return without_credentials(f"--axis {name}: {cause}")
