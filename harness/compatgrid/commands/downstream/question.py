"""What is to be tried, from the matrix file's `downstream` and from flags."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.matrix.adhoc import read_axes
from compatgrid.matrix.blocks import Dependent, Downstream, Matrix
from compatgrid.matrix.values import check_path, read_package_axis, read_single_value
from compatgrid.model.axes import package_of
from compatgrid.model.settings import Settings
from compatgrid.project.package import is_project, read_package

T = TypeVar("T")


def read_request(
    matrix: Matrix | None,
    package: str | None,
    baseline: str | None,
    candidate: str | None,
    dependents: Sequence[str],
    axes: Sequence[str],
    settings: Settings,
) -> Downstream:
    """Flags win over the file. `--dependent` narrows it, and a dependent that it describes keeps that description."""
    given = (matrix and matrix.downstream) or Downstream(root=matrix.root if matrix else Path.cwd())
    own = read_package(given.root).name if not given.package and is_project(given.root) else ""
    if not (name := package or given.package or own):
        raise UsageError(
            "name the package whose new release you want to test, as in: compatgrid downstream click --candidate pre"
        )
    name = _checked("the package", name, read_package_axis)
    if package_of(name) != package_of(given.package or own or name):  # the file is about another package
        given = Downstream(root=given.root)
    if candidate is None and given.candidate == "." and not is_project(given.root):
        raise UsageError(
            f"{given.root} has no project to use as the candidate;"
            " name a release with --candidate, such as 2.0.0 or pre"
        )
    values = {
        side: _checked(f"--{side}", value, lambda text: _value(name, text, given.root))
        for side, value in (("baseline", baseline), ("candidate", candidate))
        if value is not None
    }
    described = {package_of(dependent.name): dependent for dependent in given.dependents}
    chosen = [
        _checked("--dependent", text, lambda t: _dependent(t, described, given.settings, given.root))
        for text in dependents
    ]
    request = replace(
        given,
        package=name,
        baseline=values.get("baseline", given.baseline),
        candidate=values.get("candidate", given.candidate),
        axes={**given.axes, **read_axes(axes)},
        dependents=tuple(_with_flags(dependent, settings) for dependent in chosen or given.dependents),
    )
    names = [package_of(dependent.name) for dependent in request.dependents]
    if not names:
        raise UsageError(
            f"name the projects that depend on {name} with --dependent NAME, or under `downstream` in matrix.yaml"
        )
    for twice in (n for n in names if [*names, package_of(name), *map(package_of, request.axes)].count(n) > 1):
        raise UsageError(f"{twice} is named twice among the dependents, the package and the axes; keep one")
    if package_of(name) in map(package_of, request.axes):
        raise UsageError(f"{name} cannot be an axis here; give its releases as --baseline and --candidate")
    return request


def _checked(flag: str, text: str, read: Callable[[str], T]) -> T:
    try:
        return read(text)
    except ValueError as error:
        raise UsageError(without_credentials(f"{flag} {text}: {error}")) from None


def _value(axis: str, text: str, root: Path) -> str:
    check_path(axis, value := read_single_value(axis, text), root)
    return value


def _dependent(text: str, described: dict[str, Dependent], shared: Settings, root: Path) -> Dependent:
    name, _, value = re.split(r"\s*(==?|@|$)\s*", text.strip(), maxsplit=1)
    if re.search("[<>!~]", name):
        raise ValueError("write NAME for its newest release, or NAME==VERSION")
    name = read_package_axis(name)
    dependent = described.get(package_of(name), Dependent(name=name, settings=shared))
    name = name if "[" in name else dependent.name
    return replace(dependent, name=name, version=_value(name, value, root) if value else dependent.version)


def _with_flags(dependent: Dependent, flags: Settings) -> Dependent:
    """--with adds to a dependent's own requirements. Other flags replace its settings."""
    requirements = (*dependent.settings.requirements, *flags.requirements)
    return replace(
        dependent, settings=dependent.settings.overlaid(flags).model_copy(update={"requirements": requirements})
    )
