"""Reads requirements files as pip does, and the dependency groups of pyproject.toml."""

import logging
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from compatgrid.base.errors import did_you_mean
from compatgrid.base.text import decode, without_credentials
from compatgrid.model.axes import read_requirement
from compatgrid.model.cell import Writer
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.model.settings import FILE_OPTION, Settings, check_constraint, check_requirement, without_version
from compatgrid.project.lock_hashes import hashes_in_lock

log = logging.getLogger(__name__)
INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index")
IGNORED_OPTIONS = ("--pre", "--no-binary", "--only-binary", "--prefer-binary", "--trusted-host", "--use-feature")
ARCHIVE = r"\.(whl|tar\.gz|zip)"
# pip builds such an address to learn the name. It is nearly always the repository's, and a build refuses any other.
REPOSITORY = re.compile(
    r"git\+.*?/([\w.-]+?)(?:\.git)?/?(?:@[^@]*)?|https://[^/]+/.+?/([\w.-]+)/(?:-/)?(?:archive|tarball|zipball)/.+"
)
HASH = re.compile(r"\s+--hash[\s=]+(\S+)")
MOST_NESTED = 20


class Line(NamedTuple):
    requirement: str
    is_constraint: bool = False
    hashes: tuple[str, ...] = ()
    file: str = ""  # the one in which it stands


def read_files(settings: Settings, root: Path) -> Settings:
    """With each `-r`, `-c` and group replaced by what it holds. Raises ValueError with a message for the user."""
    files = [text for text in settings.requirements if FILE_OPTION.fullmatch(text)]
    for text in settings.requirements:
        if re.fullmatch(r"[\w.-]+\.(txt|in)", text) and os.path.isfile(root / text):
            _warn_once(f"{text} in `with` is taken for a package. To read that file, write '-r {text}'.")
    preferred = {pin for name in settings.pins_from for pin in read_pins(root / name)}
    if not (files or settings.groups):
        return settings
    lines = [line for text in files for line in read_line(text, root, root)]
    lines += [Line(text) for group in settings.groups for text in read_group(group, root)]
    hashes = [ListedHashes(line.requirement, line.hashes, line.file) for line in lines if line.hashes]
    # The pins of `pins_from` give way where they cannot be installed, so they must not be required too.
    lines = [line._replace(requirement=_unpinned(line.requirement, preferred)) for line in lines]
    written = [text for text in settings.requirements if text not in files]
    required = [line.requirement for line in lines if not line.is_constraint]
    constraints = [line.requirement for line in lines if line.is_constraint]
    changed = {"requirements": tuple(dict.fromkeys([*written, *required])), "groups": ()}
    if constraints:
        changed["constraints"] = tuple(dict.fromkeys([*settings.constraints, *constraints]))
    from_files = {*required, *constraints} - {*written, *settings.constraints}
    return settings.model_copy(update=changed).noting_files(from_files).with_hashes(hashes)


def writer_with_files(writer: Writer, cells: Settings, root: Path) -> Writer:
    """A writer takes `with` and `groups` from its cells one by one, so it reads the files for itself."""
    inherited = {name: getattr(cells, name) for name in ("requirements", "groups", "pins_from")}
    written = Settings().model_copy(update=inherited).overlaid(writer.settings)
    read = read_files(written, root)
    if read is written and read_files(cells, root) is cells:
        return writer
    return Writer(script=writer.script, command=writer.command, settings=read)


def read_line(text: str, folder: Path, root: Path, within: tuple[Path, ...] = ()) -> list[Line]:
    """As with pip, a file is relative to the `folder` of the one that names it, and a project to the `root`."""
    if included := FILE_OPTION.fullmatch(text):
        if "://" in (name := included["name"]):
            raise ValueError(f"{without_credentials(name)} is an address; save the file in the project, and name that")
        path = folder / (shlex.split(name)[0] if name[0] in "'\"" else name.replace("\\ ", " "))
        lines = _read_file(path, root, within)
        if included["option"] in ("-r", "--requirement"):
            return lines
        return [line._replace(requirement=check_constraint(line.requirement), is_constraint=True) for line in lines]
    text = re.sub(r"^(-e|--editable)[\s=]*", "", text)
    if not (option := re.match(r"--[\w-]*|-.?", text)):
        return [Line(check_requirement(_named(HASH.sub("", text), root)), hashes=_hashes_in(text))]
    if option[0] in INDEX_OPTIONS:
        raise ValueError(f"a file cannot set {option[0]}; set it for pip or uv, or give a package its own in `indexes`")
    if option[0] in IGNORED_OPTIONS:
        _warn_once(f"The option {option[0]} of a requirements file is ignored.")
    elif option[0] != "--require-hashes":
        raise ValueError(f"{option[0]} is not an option of a requirements file, or lacks its value; correct it")
    return []


def _hashes_in(text: str) -> tuple[str, ...]:
    hashes = tuple(value.strip("'\"").lower() for value in HASH.findall(text))
    for value in hashes:
        if not re.fullmatch(r"sha(256|384|512):[0-9a-f]+", value):
            raise ValueError(f"{value!r} is not a hash; write --hash=sha256: and the file's digest")
    return hashes


def _read_file(path: Path, root: Path, within: tuple[Path, ...]) -> list[Line]:
    name = os.path.relpath(path, root)
    if (real := Path(os.path.realpath(path))) in within or len(within) > MOST_NESTED:
        raise ValueError(f"{name} includes itself; remove that line")
    found, requires_hashes = [], False
    for number, text in _logical_lines(_text_of(path, name)):
        requires_hashes |= text.startswith("--require-hashes")
        try:
            found += read_line(text, path.parent, root, (*within, real))
        except ValueError as error:
            raise ValueError(without_credentials(f"{name}, line {number}: {error}")) from None
    for line in found if requires_hashes else ():
        if not (line.hashes or line.is_constraint or re.search(r"[#&]sha\d+=", line.requirement)):
            shown = without_credentials(line.requirement)
            raise ValueError(f"{name} has --require-hashes, and no hash for {shown}; add its --hash")
    return [line._replace(file=line.file or path.name) for line in found]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined at each final backslash, without comments, and with ${VARIABLE} filled in."""
    joined, first = "", 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        first = first or number
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            joined += line[:-1]
            continue
        whole = re.sub(r"(^|\s)#.*", "", f"{joined} {line}" if line.startswith("#") else joined + line).strip()
        if whole:
            yield first, re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1]) or found[0], whole)
        joined, first = "", 0


def _named(text: str, root: Path) -> str:
    """A bare path or address as `NAME @ PLACE`."""
    pattern = r"(?P<place>.*?)(?P<extras>\[[\w.,\s-]*\])?(?P<marker>\s*;\s*[^/]*['\"][^/]*)?"
    parts = re.fullmatch(pattern, text, re.DOTALL)
    assert parts
    place = re.sub(r"^file:(?!//)", "", parts["place"])
    if re.match(r"[\w.-]+(\[.*\])?\s*@", text) or not re.search(rf"^\.|/|{ARCHIVE}$", place):
        return text
    egg = re.search(r"[#&]egg=([\w.-]+)", place)
    place = re.sub(r"#egg=[^&]*$|&egg=[^&]*|(?<=#)egg=[^&]*&", "", place)
    if "://" not in place:
        if not os.path.exists(root / place):
            raise ValueError(f"there is no file or folder {place}")
        place = place if place.startswith((".", "/")) else f"./{place}"
    archive = re.search(rf"/([\w.-]+?)-\d[^/]*{ARCHIVE}(#.*)?$", unquote(place))
    found = egg or REPOSITORY.fullmatch(place) or archive
    if not (name := next(filter(None, found.groups())) if found else _project_name(root / place)):
        raise ValueError(f"{place} does not say which package it holds; write NAME @ {place}")
    return f"{name}{parts['extras'] or ''} @ {place} {parts['marker'] or ''}".strip()


def _project_name(folder: Path) -> str | None:
    if os.path.isfile(folder / "pyproject.toml"):
        toml = _read_toml(folder / "pyproject.toml")
        if name := toml.get("project", {}).get("name") or toml.get("tool", {}).get("poetry", {}).get("name"):
            return str(name)
    patterns = {"setup.cfg": r"^name\s*[=:]\s*([\w.-]+)", "setup.py": r"""setup\(\s*name\s*=\s*['"]([\w.-]+)['"]"""}
    for file, pattern in (patterns | {"PKG-INFO": r"^Name: ([\w.-]+)"}).items():
        if os.path.isfile(folder / file) and (found := re.search(pattern, _text_of(folder / file, file), re.MULTILINE)):
            return found[1]
    return None


def read_group(text: str, root: Path) -> list[str]:
    """`NAME`, or as with pip `PATH/pyproject.toml:NAME`."""
    file, _, name = text.rpartition(":")
    file = file or "pyproject.toml"
    table = _read_toml(root / file).get("dependency-groups", {})
    if not isinstance(table, dict):
        raise ValueError(f"dependency-groups in {file} must be a table")
    if canonicalize_name(name) not in map(canonicalize_name, table):
        raise ValueError(f"{file} has no dependency group {name!r}{did_you_mean(name, table) if table else ''}")
    try:
        return list(map(check_requirement, resolve_dependency_groups(table, name)))
    except ExceptionGroup as errors:
        cause = str(errors.exceptions[0]).splitlines()
        raise ValueError(f"the dependency group {name} of {file} is wrong: {' '.join(cause[:2])}") from None


def read_pins(path: Path) -> list[str]:
    """The exact versions in a lock, in a requirements file, or in the groups and extras of a pyproject.toml."""
    try:
        if path.name == "pyproject.toml":
            toml = _read_toml(path)
            lists = [*toml.get("dependency-groups", {}).values()]
            lists += toml.get("project", {}).get("optional-dependencies", {}).values()
            texts = [item for items in lists for item in items if isinstance(item, str)]
        elif _is_lock(path):
            packages = _packages_in(_read_toml(path))
            texts = [f"{package['name']}=={package['version']}" for package in packages if "version" in package]
        else:
            texts = [HASH.sub("", text) for text in _all_lines(path, set())]
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"{path.name} is not a lock of uv, Poetry or PDM, nor a pylock.toml") from None
    return list(dict.fromkeys(filter(None, map(pin_in, texts))))


def read_pin_hashes(path: Path) -> list[ListedHashes]:
    """The hashes in a file that `read_pins` accepts."""
    if path.name == "pyproject.toml":
        return []
    if _is_lock(path):
        lock = _read_toml(path)
        try:
            return hashes_in_lock(lock, _packages_in(lock), path.name)
        except (AttributeError, KeyError, TypeError):
            raise ValueError(f"the files and hashes in {path.name} cannot be read; write that lock again") from None
    found = []
    for text in _all_lines(path, set()):
        requirement, hashes = HASH.sub("", text), _hashes_in(text)
        if hashes and pin_in(requirement):
            found.append(ListedHashes(requirement, hashes, path.name))
    return found


def _is_lock(path: Path) -> bool:
    return path.suffix in (".lock", ".toml") and not path.name.startswith("requirements")


def _packages_in(lock: dict[str, Any]) -> Any:
    """uv, Poetry and PDM say `package`, and pylock.toml `packages`."""
    return lock.get("package") or lock.get("packages", ())


def _all_lines(path: Path, seen: set[str]) -> Iterator[str]:
    """Those of a file and of the files that it names. Lines that pin nothing need not be valid."""
    seen.add(os.path.realpath(path))
    for _, text in _logical_lines(_text_of(path, path.name)):
        if not (included := FILE_OPTION.fullmatch(text)):
            yield text
        elif os.path.realpath(inner := path.parent / included["name"]) not in seen and os.path.isfile(inner):
            yield from _all_lines(inner, seen)


def pin_in(text: str) -> str | None:
    """`name==version`, if the requirement allows no other."""
    if requirement := read_requirement(text):
        exact = (test for test in requirement.specifier if test.operator == "==" and "*" not in test.version)
        return next((f"{canonicalize_name(requirement.name)}{test}" for test in exact), None)
    return None


def _unpinned(text: str, preferred: set[str]) -> str:
    return without_version(text) if pin_in(text) in preferred else text


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return _parse_toml(_text_of(path, path.name))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path.name} is not TOML: {error}") from None


_parse_toml = cache(tomllib.loads)  # every block and every cell asks for the same long lock
_warn_once = cache(log.warning)


def _text_of(path: Path, name: str) -> str:
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {name}")
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:  # at most a comment, since a requirement is ASCII
        return path.read_bytes().decode("latin-1")
