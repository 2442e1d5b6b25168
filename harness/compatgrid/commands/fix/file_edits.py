"""`--write`: pins a cure's versions in a requirements file or in pyproject.toml, and keeps all else as it is."""

import codecs
import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, String

from compatgrid.base.destinations import replace_file
from compatgrid.base.errors import UsageError
from compatgrid.commands.bounds.write import WrittenRequirement, quoted_like
from compatgrid.commands.fix.statement import is_requirements_file
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import FILE_OPTION
from compatgrid.model.target import Target
from compatgrid.project.requirement_files import lines_in
from compatgrid.resolve.wheel_requirements import applies

Pins = Mapping[str, str | None]
"""The new version of each package, or None for one that is removed."""

_LINE = re.compile(r"(?P<before>\ufeff?\s*)(?P<text>.*?)(?P<after>(\s+#.*)?\s*)", re.DOTALL)


def file_to_edit(source: str | None) -> Path:
    """Returns the file that `--write` is for. Raises UsageError at once if there is none that can be edited."""
    given = Path(source or "")
    if given.name == "Pipfile.lock":
        raise UsageError("--write cannot edit a Pipfile; drop the flag, and run the pipenv command that fix prints")
    if given.name == "pyproject.toml" or is_requirements_file(given):
        candidates = [given]
    elif given.suffix == ".lock":
        candidates = [given.with_name("pyproject.toml")]
    else:
        candidates = [Path("requirements.txt"), Path("pyproject.toml")]
    for path in candidates:
        if path.is_file():
            _check_editable(path)
            return path
    names = " or ".join(map(str, candidates))
    raise UsageError(f"--write finds no {names}; name a requirements file or a pyproject.toml with --from")


def _check_editable(path: Path) -> None:
    if path.name == "pyproject.toml":
        try:
            document = tomlkit.parse(_read(path).removeprefix("\ufeff"))
        except TOMLKitError as error:
            raise UsageError(f"{path} is not TOML: {error}") from None
        if _poetry_table(document) is None and not _declares_dependencies(document):
            raise UsageError(f"{path} does not list the project's dependencies; name the file that does with --from")
        return
    for file in _with_included(path):
        if re.search(r"--hash[\s=]|\\\r?\n", _read(file)):
            raise UsageError(
                f"--write cannot edit {file}, which has hashes or continued lines; name the file that it is compiled"
                " from with --from, or drop --write"
            )


def write_pins(path: Path, pins: Pins, target: Target) -> str:
    """Edits the file, and those that it includes. Returns the diff."""
    if path.name == "pyproject.toml":
        edited = {path: pinned_pyproject(_read(path), pins, target)}
    else:
        edited = _pinned_files(path, pins, target)
    diff: list[str] = []
    for file, after in edited.items():
        before = _read(file)
        if after != before:
            replace_file(file, [after.encode(_encoding_of(file.read_bytes()), "surrogateescape")])
            diff += difflib.unified_diff(before.splitlines(), after.splitlines(), str(file), str(file), lineterm="")
    return "\n".join(diff)


def _pinned_files(path: Path, pins: Pins, target: Target) -> dict[Path, str]:
    edited = {file: pinned_requirements(_read(file), pins, target) for file in _with_included(path)}
    # A constraint installs nothing, so a package that only one names is added as well.
    listed = {_name_in(line.text, target) for line in lines_in(path) if not line.is_constraint}
    text = edited[path]
    newline = "\r\n" if "\r\n" in text else "\n"
    for name, version in pins.items():
        if version and name not in listed:
            if text.strip("\ufeff") and not text.endswith("\n"):
                text += newline
            text += f"{name}=={version}{newline}"
    edited[path] = text
    return edited


def pinned_requirements(text: str, pins: Pins, target: Target) -> str:
    """Changes the lines of a requirements file that name these packages."""
    lines = []
    for line in text.splitlines(keepends=True):
        name = _name_in(line, target)
        parts = _LINE.fullmatch(line)
        if not (parts and name) or name not in pins:
            lines.append(line)
        elif version := pins[name]:
            lines.append(parts["before"] + _with_version(parts["text"], version) + parts["after"])
        elif "#" in parts["after"]:  # the requirement goes, and its comment stays
            lines.append(parts["before"] + parts["after"].lstrip())
    return "".join(lines)


def pinned_pyproject(text: str, pins: Pins, target: Target) -> str:
    """Changes each list that names these packages. One that no list names is added to the project's dependencies."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    document = tomlkit.parse(text.removeprefix(mark))
    project = document.get("project", {})
    lists = [project.get("dependencies"), *project.get("optional-dependencies", {}).values()]
    lists += document.get("dependency-groups", {}).values()
    poetry = _poetry_table(document)
    for name, version in pins.items():
        edits = [_edit_list(items, name, version, target) for items in lists if isinstance(items, Array)]
        if poetry is not None and not _declares_dependencies(document):
            _edit_poetry(poetry, name, version)
        elif version and not any(edits):
            project.setdefault("dependencies", tomlkit.array()).append(f"{name}=={version}")
    return mark + tomlkit.dumps(document)


def _edit_list(items: Array, name: str, version: str | None, target: Target) -> bool:
    """Returns whether the list names the package."""
    is_named = False
    for place in reversed(range(len(items))):
        item = items[place]
        if not isinstance(item, String) or _name_in(item, target) != name:
            continue
        is_named = True
        if version:
            items[place] = quoted_like(_with_version(item, version), item)
        else:
            del items[place]
    return is_named


def _edit_poetry(table: Any, name: str, version: str | None) -> None:
    key = next((key for key in table if canonicalize_name(key) == name), name)
    if not version:
        table.pop(key, None)
    elif isinstance(table.get(key), dict):
        table[key]["version"] = version
    else:
        table[key] = version


def _poetry_table(document: Any) -> Any:
    return document.get("tool", {}).get("poetry", {}).get("dependencies")


def _declares_dependencies(document: Any) -> bool:
    """Whether `[project]` is where the dependencies are, or would be."""
    if "project" not in document or "dependencies" in document["project"].get("dynamic", ()):
        return False
    return "dependencies" in document["project"] or _poetry_table(document) is None


def _name_in(line: str, target: Target) -> str | None:
    """Returns the package that a line asks for from an index, if the line applies on this Python."""
    parts = _LINE.fullmatch(line)
    requirement = read_requirement(parts["text"]) if parts else None
    if not requirement or requirement.url or not applies(requirement, target):
        return None
    return canonicalize_name(requirement.name)


def _with_version(requirement: str, version: str) -> str:
    written = WrittenRequirement.parse(requirement)
    return written.with_range(f"=={version}") + written.marker


def _with_included(path: Path) -> list[Path]:
    """Returns a requirements file, and those that its `-r` and `-c` lines lead to."""
    files = [path]
    for file in files:  # which grows
        for line in _read(file).splitlines():
            option = FILE_OPTION.fullmatch(line.partition(" #")[0].strip("\ufeff \t"))
            if not option:
                continue
            included = file.parent / option["name"].strip("'\"")
            if included.is_file() and not any(map(included.samefile, files)):
                files.append(included)
    return files


def _read(path: Path) -> str:
    """Returns text that encodes back to the same bytes, with its byte-order mark and its line endings."""
    data = path.read_bytes()
    return data.decode(_encoding_of(data), "surrogateescape")


def _encoding_of(data: bytes) -> str:
    if data.startswith(codecs.BOM_UTF16_BE) or data[:1] == b"\0":
        return "utf-16-be"
    if data.startswith(codecs.BOM_UTF16_LE) or data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-8"
