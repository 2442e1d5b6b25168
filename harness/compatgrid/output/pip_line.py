"""The pip command that installs what a cell had, and what that command alone does not say."""

import re
import shlex
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.model.axes import (
    ValueKind,
    is_package,
    kind_of,
    package_of,
    read_requirement,
)
from compatgrid.model.record import Record
from compatgrid.model.torch_builds import PUBLIC_INDEXES
from compatgrid.output.grid_axes import installed_name, resolved
from compatgrid.output.measured_project import MeasuredCode, is_own_suite, measured_code, path_axes

TEST_TOOL = re.compile(r"pytest(-.*)?|coverage|hypothesis|mock|nose2?|tox|nox")
_FROM_ADDRESS = re.compile(r"([\w.-]+)[^@;]*@")  # a published requirement may have lost its path, and no longer parse


class _Pin(NamedTuple):
    requirement: str  # a package, perhaps with extras
    version: str = ""
    url: str = ""

    def __str__(self) -> str:
        if self.url:
            return f"{self.requirement} @ {self.url}"
        return f"{self.requirement}=={self.version}"


def pip_command(record: Record, also: Sequence[str] = ()) -> str | None:
    """Returns the command, or None if there is nothing that a visitor could install.

    It pins the packages that the cell asked for, and those of `also` that came with them.
    """
    pins = [str(pin) for pin in _pins(record, also)]
    if not pins:
        return None
    if record.torch_backend:
        pins += ["--extra-index-url", f"{PUBLIC_INDEXES}/{record.torch_backend}"]
    return shlex.join(["pip", "install", *pins])


def other_pins(record: Record, also: Sequence[str] = ()) -> list[str]:
    """Returns the words that, after `pip_command`, pin the rest of what the cell had from an index."""
    named = {package_of(pin.requirement) for pin in _pins(record, also)}
    others = sorted(_from_index(record) - named)
    return [_pin_word(name, record.installed[name]) for name in others]


@cache
def _pin_word(name: str, version: str) -> str:
    return shlex.quote(f"{name}=={version}")


def _from_index(record: Record) -> set[str]:
    """Returns its packages but those from a path or an address, for whose names an index may have a stranger's code."""
    names = record.installed.keys() - record.direct_axes.keys()
    for name, source in record.built_from.items():
        if source.startswith(("tree:", "commit:")):
            names.discard(name)
    for text in record.recipe.get("with", ()):
        found = _FROM_ADDRESS.match(text)
        if found:
            names.discard(canonicalize_name(found[1]))
    return names


def caveat_of(record: Record, *, with_date: bool = True) -> str:
    """Says what else the cell had, which the command does not install. A command that pins all needs no date."""
    notes = [_about_source(measured_code(record, name)) for name in path_axes(record)]
    as_of = record.recipe.get("as_of") if with_date else None
    if as_of == "release":
        notes.append("Other packages were as of the newest pinned release.")
    elif as_of:
        notes.append(f"Other packages were as of {as_of}.")
    local_builds = [package_of(pin.requirement) for pin in _pins(record) if "+" in pin.version]  # as in 2.1.0+cu118
    if local_builds and not record.torch_backend:
        notes.append(f"That build of {' and '.join(local_builds)} comes from an index of its own.")
    conda = [f"{name.removeprefix('conda/')}={version}" for name, version in record.conda_requested.items()]
    if conda:
        notes.append(f"With {', '.join(conda)} from conda-forge.")
    apt = record.recipe.get("apt")
    if apt:
        notes.append(f"With Debian's {', '.join(apt)}.")
    return " ".join(notes)


def _about_source(code: MeasuredCode) -> str:
    if code.is_unreleased:
        return f"These go with {code}, which may differ from any release; install that from its source."
    return f"{code.release} was built from its source for these runs."


def _pins(record: Record, also: Sequence[str] = ()) -> list[_Pin]:
    """Returns what a visitor can install: no path, and nothing that only the tests need."""
    needed: list[str] = []  # by the project itself
    for package in path_axes(record):
        needed += record.declared.get(package, ())

    pins: dict[str, _Pin | None] = {}  # by package
    for axis in filter(is_package, record.axes):
        pins[package_of(axis)] = _axis_pin(record, axis, needed)

    given = () if is_own_suite(record) else record.recipe.get("with", ())
    for text in [*given, *needed]:
        requirement = read_requirement(text)
        if not requirement:
            continue
        name = canonicalize_name(requirement.name)
        if name in record.installed and name not in pins and not _is_only_for_tests(name, needed):
            pins[name] = _requirement_pin(requirement, record.installed[name])

    for package in also:
        if package in pins or package not in record.installed or _is_only_for_tests(package, needed):
            continue
        if package in _from_index(record):
            pins[package] = _Pin(package, version=record.installed[package])
    return [pin for pin in pins.values() if pin]


def _requirement_pin(requirement: Requirement, installed: str) -> _Pin | None:
    name: str = canonicalize_name(requirement.name)
    if requirement.extras:
        name += f"[{','.join(sorted(requirement.extras))}]"
    if not requirement.url:
        return _Pin(name, version=installed)
    if kind_of(requirement.url) is ValueKind.PATH:
        return None
    return _Pin(name, url=requirement.url)


def _axis_pin(record: Record, axis: str, needed: Sequence[str]) -> _Pin | None:
    """Returns what installs the cell's package on this axis, unless a visitor cannot or need not."""
    name = package_of(axis)
    from_paths = path_axes(record)
    if name in from_paths:
        code = measured_code(record, name)
        if code.is_unreleased:
            return None
        return _Pin(name, version=code.version)  # without its extras, which often hold test tools
    value = record.axes[axis]
    if kind_of(value) in (ValueKind.GIT, ValueKind.URL):
        return _Pin(axis, url=value)
    if from_paths and _is_only_for_tests(name, needed):
        return None
    version = resolved(record, axis)
    if not version:
        return None
    return _Pin(installed_name(record, axis), version=version)


def _is_only_for_tests(name: str, needed: Sequence[str]) -> bool:
    return bool(TEST_TOOL.fullmatch(name)) and name not in needed
