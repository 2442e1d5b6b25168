"""What the selector offers: the things that a visitor may have, and each cell's version of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from compatgrid.cuda.fit import builds
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import (
    ABSENT,
    WRITER,
    family,
    is_any_package,
    is_conda,
    is_package,
    is_python,
    is_version,
    package_of,
    shorten_python,
    split_python,
    without_writer,
)
from compatgrid.model.record import Record
from compatgrid.output.axis_versions import AxisVersions
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import resolved, value_order
from compatgrid.output.measured_project import main_packages, path_axes

MAIN_PACKAGES = 4  # the others are folded away
UNDECIDED = "?"  # such as `latest`, in a cell that did not resolve
FLOATING_WORDS = ("latest", "pre", "oldest", "installed")
UNSTATED_CUDA = "unstated"

Versions = dict[str, str]  # by a choice's name. A package that it lacks is one of which the record says nothing


class ChoiceKind(StrEnum):
    PYTHON = "python"
    PACKAGE = "package"
    CUDA = "cuda"
    OTHER = "other"
    CONDITION = "condition"  # such as a variable: it is named beside a failure, and cannot be picked


@dataclass(frozen=True, kw_only=True)
class VisitorChoice:
    name: str
    kind: ChoiceKind
    values: list[str]  # the oldest first
    is_main: bool
    may_be_absent: bool  # whether to offer "none"

    @property
    def label(self) -> str:
        own = without_writer(self.name)
        label = {"python": "Python", "cuda": "CUDA", "torch_backend": "PyTorch build"}.get(own, own)
        if is_conda(own):
            label = f"{own.removeprefix('conda/')} (conda)"
        if self.name.startswith(WRITER):
            label += " that saved the data"
        return label


def choice_name(axis: str) -> str:
    """Returns the choice that an axis belongs to, such as `cupy` for `cupy-cuda12x`."""
    return family(package_of(axis))


def find_choices(entries: Sequence[ReportCell], known: Sequence[Known]) -> tuple[list[VisitorChoice], list[Versions]]:
    """Returns the choices in the order in which they are shown, and each cell's versions."""
    records = [entry.record for entry in entries]
    packages = _packages_that_matter(records, known)
    on_axes = AxisVersions(entries)
    versions = [_versions_of(record, packages, on_axes) for record in records]

    values: dict[str, set[str]] = {}
    for own in versions:
        for name, value in own.items():
            values.setdefault(name, set()).add(value)
    left_out = {"cuda"}  # the choices that some cell goes without on purpose
    for record in records:
        left_out.update(choice_name(axis) for axis, value in record.axes.items() if value == ABSENT)

    offered = {}
    for name, seen in values.items():
        real = sorted(seen - {ABSENT, UNDECIDED}, key=value_order)
        if _is_worth_offering(name, real):
            offered[name] = real
    # After the packages on axes come those that vary only as dependencies.
    by_variety = sorted(offered, key=lambda name: (-len(offered[name]), name))
    in_order = [name for name in dict.fromkeys(main_packages(records, most=None) + by_variety) if name in offered]
    first_packages = [name for name in in_order if name in packages and is_package(name)][:MAIN_PACKAGES]
    main = [name for name in ("python", *first_packages, "cuda") if name in offered]

    choices = []
    for name in dict.fromkeys([*main, *in_order]):
        may_be_absent = name in left_out and ABSENT in values[name]
        choices.append(
            VisitorChoice(
                name=name, kind=_kind_of(name), values=offered[name], is_main=name in main, may_be_absent=may_be_absent
            )
        )
    return choices, versions


def _packages_that_matter(records: Sequence[Record], known: Sequence[Known]) -> set[str]:
    """Returns the packages on any axis, those that a known issue blames, and the project's own dependencies."""
    names: set[str] = set()
    for record in records:
        names.update(record.axes)
        for project in path_axes(record):
            names.update(record.declared.get(project, ()))
    for issue in known:
        names.update(condition.name for condition in issue.where)
    return {choice_name(name) for name in names if is_any_package(name)}


def _versions_of(record: Record, packages: set[str], on_axes: AxisVersions) -> Versions:
    """Returns what the cell had, whether it asked for that or got it as a dependency."""
    versions = {}
    if record.installed:
        for name in packages:
            versions[name] = _without_build(resolved(record, name) or ABSENT)
    for axis, written in record.axes.items():
        if is_any_package(axis):
            version = on_axes.of(record, axis)
            versions[choice_name(axis)] = UNDECIDED if version in FLOATING_WORDS else _without_build(version)
        elif is_python(axis):
            versions[axis] = _python_of(written, resolved(record, axis))
        elif without_writer(axis) not in ("device", "torch_backend"):
            versions[axis] = written
    if "python" not in versions:
        versions["python"] = _python_of("", record.interpreter)
    versions["cuda"] = _cuda_of(record)
    if "torch" in record.installed:
        versions["torch_backend"] = record.torch_backend or "default"
    if record.platform:
        versions["platform"] = record.platform
    return versions


def _without_build(version: str) -> str:
    """Drops a suffix such as +cpu."""
    return version.partition("+")[0] if is_version(version) else version


def _python_of(written: str, interpreter: str | None) -> str:
    """Returns Python as exactly as the matrix asked for it."""
    number, _ = split_python(written)
    if is_version(number):
        return written
    return shorten_python(interpreter) if interpreter else UNDECIDED


def _cuda_of(record: Record) -> str:
    """Returns the CUDA that the cell was about. One on the CPU has none, unless it stands in for a GPU."""
    if record.device == "cpu" and not record.probe:
        return ABSENT
    stated = record.axes.get("cuda") or (record.gpu or {}).get("cuda")
    if stated:
        return stated
    versions = {name: version for name, version in {**record.axes, **record.installed}.items() if is_version(version)}
    for build in builds(None, versions, default_torch=not record.torch_backend):
        if build.cuda:
            return build.cuda
    return UNSTATED_CUDA


def _is_worth_offering(name: str, values: Sequence[str]) -> bool:
    """One version is worth it, since a visitor with another learns that theirs was never run. One platform is not."""
    if _kind_of(name) is ChoiceKind.OTHER:
        return len(values) > 1
    return list(values) not in ([], ["source"])


def _kind_of(name: str) -> ChoiceKind:
    if is_python(name):
        return ChoiceKind.PYTHON
    if without_writer(name) == "cuda":
        return ChoiceKind.CUDA
    if name in ("platform", "torch_backend"):
        return ChoiceKind.OTHER
    return ChoiceKind.PACKAGE if is_any_package(name) else ChoiceKind.CONDITION
