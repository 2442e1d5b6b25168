"""What is to be tried, from the matrix file's `downstream` and from flags."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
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
    """Joins the flags with the matrix file's `downstream`.

    Flags win over the file. `--dependent` narrows it, and a dependent that it describes keeps that description.
    """
    request = _from_file(matrix, package)
    if candidate is None and request.candidate == "." and not is_project(request.root):
        raise UsageError(
            f"{request.root} has no project to use as the candidate;"
            " name a release with --candidate, such as 2.0.0 or pre"
        )
    read_release = partial(_value, request.package, root=request.root)
    if baseline is not None:
        request = replace(request, baseline=_checked("--baseline", baseline, read_release))
    if candidate is not None:
        request = replace(request, candidate=_checked("--candidate", candidate, read_release))

    read_dependent = partial(_dependent, request=request)
    named = [_checked("--dependent", text, read_dependent) for text in dependents]
    chosen = tuple(_with_flags(dependent, settings) for dependent in named or request.dependents)
    request = replace(request, axes={**request.axes, **read_axes(axes)}, dependents=chosen)
    _check_names(request)
    return request


def _from_file(matrix: Matrix | None, package: str | None) -> Downstream:
    """What the matrix file says about the package, which is this project unless the flag or the file names one."""
    root = matrix.root if matrix else Path.cwd()
    given = Downstream(root=root)
    if matrix and matrix.downstream:
        given = matrix.downstream
    described = given.package
    if not described and is_project(given.root):
        described = read_package(given.root).name
    name = package or described
    if not name:
        raise UsageError(
            "name the package whose new release you want to test, as in: compatgrid downstream click --candidate pre"
        )
    name = _checked("the package", name, read_package_axis)
    if described and package_of(name) != package_of(described):  # the file is about another package
        given = Downstream(root=given.root)
    return replace(given, package=name)


def _check_names(request: Downstream) -> None:
    """Checks that there are dependents, and that no project has two roles."""
    package = package_of(request.package)
    dependents = [package_of(dependent.name) for dependent in request.dependents]
    axes = [package_of(axis) for axis in request.axes]
    if not dependents:
        raise UsageError(
            f"name the projects that depend on {request.package} with --dependent NAME,"
            " or under `downstream` in matrix.yaml"
        )
    every_name = [*dependents, package, *axes]
    for name in dependents:
        if every_name.count(name) > 1:
            raise UsageError(f"{name} is named twice among the dependents, the package and the axes; keep one")
    if package in axes:
        raise UsageError(f"{request.package} cannot be an axis here; give its releases as --baseline and --candidate")


def _checked(flag: str, text: str, read: Callable[[str], T]) -> T:
    """Reads a flag's value, and names the flag if the value is wrong."""
    try:
        return read(text)
    except ValueError as error:
        raise UsageError(without_credentials(f"{flag} {text}: {error}")) from None


def _value(axis: str, text: str, root: Path) -> str:
    value = read_single_value(axis, text)
    check_path(axis, value, root)
    return value


def _dependent(text: str, request: Downstream) -> Dependent:
    """Reads one `--dependent`. What it leaves out comes from the request's description of that dependent."""
    name, _, value = re.split(r"\s*(==?|@|$)\s*", text.strip(), maxsplit=1)
    if re.search("[<>!~]", name):
        raise ValueError("write NAME for its newest release, or NAME==VERSION")
    name = read_package_axis(name)
    described = {package_of(dependent.name): dependent for dependent in request.dependents}
    dependent = described.get(package_of(name), Dependent(name=name, settings=request.settings))
    if "[" in name:
        dependent = replace(dependent, name=name)
    if value:
        dependent = replace(dependent, version=_value(dependent.name, value, request.root))
    return dependent


def _with_flags(dependent: Dependent, flags: Settings) -> Dependent:
    """--with adds to a dependent's own requirements. Other flags replace its settings."""
    requirements = (*dependent.settings.requirements, *flags.requirements)
    settings = dependent.settings.overlaid(flags).model_copy(update={"requirements": requirements})
    return replace(dependent, settings=settings)
