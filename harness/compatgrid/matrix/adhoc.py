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


def adhoc_matrix(script: Path, axes: Sequence[str], settings: Settings, writer: Path | None = None) -> Matrix:
    if not script.is_file():
        raise UsageError(f"there is no script {script}")
    if writer and not writer.is_file():
        raise UsageError(f"--writer: there is no script {writer}")
    root = Path.cwd()
    for pattern in settings.files:
        if not (os.path.exists(pattern) or glob.glob(pattern, recursive=True)):
            raise UsageError(f"--files: nothing matches {pattern!r}")
    scenario = Scenario(name=script.stem, root=root, script=str(script))
    if writer:  # which has no flags of its own, and so shares --files
        own = Settings(files=settings.files) if settings.files else Settings()
        if settings.from_files:  # to the reader's axes they give way, and to the writer's only if it has them too
            read = {"requirements": settings.requirements, "constraints": settings.constraints}
            own = own.model_copy(update=read).noting_files(settings.from_files).with_hashes(settings.hashes)
        scenario = replace(scenario, writer=Writer(script=str(writer), settings=own))
    check_script(scenario)
    # Other requirements ask another question; another date asks the same one again.
    needs = {"with": settings.requirements, "apt": settings.apt, "conda": settings.conda}
    needs["writer"] = (writer.stem,) if writer else ()
    marks = {name: sorted(listed) for name, listed in needs.items() if listed}
    block = Block(scenario=scenario, settings=settings, axes=read_axes(axes, has_writer=bool(writer)), marks=marks)
    return Matrix(root=root, blocks=(block,))


def read_settings(flags: Mapping[str, object]) -> Settings:
    """Settings from the flags that were given, keyed as in a matrix file."""
    try:
        return read_files(Settings.model_validate({key: value for key, value in flags.items() if value}), Path())
    except ValidationError as error:
        lines = (
            f"--{str(problem['loc'][0]).replace('_', '-')}: {describe_problem(problem)}" for problem in error.errors()
        )
        raise UsageError(without_credentials("\n".join(lines))) from None
    except ValueError as error:
        given = " and ".join(flag for flag, key in (("--with", "with"), ("--group", "groups")) if flags.get(key))
        raise UsageError(f"{given}: {error}") from None


def read_selection(
    scenarios: Iterable[str] | None,
    profiles: Iterable[str] | None,
    where: Iterable[str] | None,
    settings: Mapping[str, object],
    ids: Iterable[str] | None = None,
) -> Selection:
    """With no profile named, every profile is selected."""
    try:
        selector = tuple(map(read_where, where or ()))
    except ValueError as error:
        raise UsageError(without_credentials(f"--where: {error}")) from None
    return Selection(
        scenarios=tuple(scenarios or ()),
        profiles=tuple(name for given in profiles or () for name in given.split(",")) or None,
        where=selector,
        ids=tuple(ids or ()),
        settings=read_settings(settings),
    )


def read_axes(flags: Sequence[str], *, has_writer: bool = False) -> dict[str, tuple[Value, ...]]:
    axes: dict[str, tuple[Value, ...]] = {}
    for flag in flags:
        try:
            if not (found := re.fullmatch(r"([^=<>!~]+)=(.*)", flag, re.DOTALL)):
                raise ValueError("write NAME=VALUE,VALUE, such as numpy=1.26.4,2.0.0 or numpy=1.26.0..2.0.0")
            axis = read_axis(found[1], has_writer=has_writer)
            if package_of(axis) in map(package_of, axes):
                raise ValueError(f"{package_of(axis)} is given twice as an axis; list its values in one --axis")
            axes[axis] = tuple(dict.fromkeys(read_value(axis, value) for value in found[2].split(",")))
            for value in axes[axis]:
                check_path(axis, value, Path.cwd())
        except ValueError as error:
            if "://" not in flag:
                raise UsageError(f"--axis {flag}: {error}") from None
            # Cut at a comma, a part of a secret is no longer in an address, where it could be found and dropped.
            cut = any("," in secret for secret in secrets_in(flag))
            cause = "a value is not valid; in an address, write a comma as %2C" if cut else error
            raise UsageError(without_credentials(f"--axis {re.split('[=:]', flag)[0]}: {cause}")) from None
    return axes
