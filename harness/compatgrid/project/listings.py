"""One line of `pip freeze`, `pip list`, `conda list` or a lock."""

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

from compatgrid.project.markers import readable

# Python packages that conda calls by another name.
CONDA_NAMES = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "cupy-core": "cupy",
    "cython-blis": "blis",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "numpy-base": "numpy",
    "pytables": "tables",
    "python-tzdata": "tzdata",
}

_NAME = r"(?P<name>[A-Za-z0-9](?:[\w.-]{0,200}[A-Za-z0-9])?)"
_VERSION = r"(?P<version>[vV]?\d[\w.!+-]{0,100})"
_EXTRAS = r"(?:\[[\w.,\s-]*\])?"
_PATH = r"(?P<address>(?:[/\\~.]|[A-Za-z]:[/\\]).*)"
_CONDA_NAME = r"(?:\S+::)?(?P<name>\w[\w.+-]{0,200})"


def _forms(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII) for pattern in patterns]


_PIP = _forms(
    rf"{_NAME}{_EXTRAS} ?===? ?{_VERSION}",
    rf"{_NAME}{_EXTRAS} ?@ ?(?P<address>\S.*)",
    rf"{_NAME} {_VERSION}(?: \d+)?(?: {_PATH})?",  # columns; uv and pip may add a build number and a location
    rf"{_NAME} \({_VERSION}(?:, {_PATH})?\)",  # the columns of pip 9
)
_CONDA = _forms(
    rf"{_CONDA_NAME} (?P<version>\d\S{{0,100}}) (?P<build><\w+>|[\w.+]+)(?: \S+)?",
    rf"{_CONDA_NAME}=(?P<version>\d[^=\s]*)(?:=(?P<build>\S+))?",  # --export, and `conda env export`
    r"\w+://\S+/(?P<name>[^/]+)-(?P<version>[^-/]+)-(?P<build>[^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?",  # --explicit
)
_NOISE = re.compile(
    r"```|~~~|[-─= ]+$|@EXPLICIT|(Package|Name)\s+Version|\[notice\]|(WARNING|DEPRECATION|warning):|You should consider"
    r"|List of packages in|(name|prefix|channels|dependencies|- pip):|- [\w:/.-]+$"  # `conda env export`
    r"|(--(extra-)?index-url|--find-links|--trusted-host|--(no|only)-binary|--no-index|--pre|--require-hashes|-[if])\b"
    r"|(\(\S+\) )?(\S*[$%>!]|(PS )?[A-Z]:\\[^>]*>) ?(pip|python|conda|mamba|micromamba|uv)"  # a prompt
)
_PYTHON = re.compile(r"(?:# ?python[ :=]+|Using Python )(\d\.\d+(?:\.\d+)?)(?:$| environment at)", re.IGNORECASE)
_WHERE_INSTALLED = re.compile(
    r" (/|[A-Za-z]:)((?! (/|[A-Za-z]:)).){0,300}(site|dist)-packages( \w+)?$"
)  # `pip list -v`
_LONGEST_LINE = 4000  # less its digests


@dataclass(frozen=True, kw_only=True)
class ListedPackage:
    name: str
    version: str = ""
    address: str = ""
    by_conda: bool = False
    marker: str = ""


def is_noise(line: str) -> bool:
    return bool(_NOISE.match(line[:_LONGEST_LINE]))


def read_line(line: str, previous: str) -> ListedPackage | None:
    """None for a line with no Python package. Raises ValueError with the end of a sentence about the line."""
    if found := _PYTHON.match(line):
        return ListedPackage(name="python", version=found[1])
    if line.startswith("#"):
        return None
    line = " ".join(line.split()).partition(" #")[0].partition(" --hash")[0].removeprefix("- ")
    if len(line) > _LONGEST_LINE:
        raise ValueError("is too long to be a line of a package list")
    may_be_address = "@" in line or "/" in line  # in which a semicolon with no space beside it starts no marker
    line, *marker = re.split(r" ; ?|; " if may_be_address else " ?; ?", line, maxsplit=1)
    entry = _read_package(line, previous)
    if entry and marker:
        return replace(entry, marker=readable(marker[0]))
    return entry


def _read_package(line: str, previous: str) -> ListedPackage | None:
    if found := re.fullmatch(r"(?:-e ?|--editable[ =])(.+)", line):
        return _editable(found[1], previous)
    line = _WHERE_INSTALLED.sub("", line) if re.match(r"\S+ \d", line) else line
    if found := _first(_PIP, line):
        version, address = (found.groupdict().get(key) or "" for key in ("version", "address"))
        return ListedPackage(name=found["name"], version=version.lstrip("vV") or _wheel(address)[1], address=address)
    if found := _first(_CONDA, line):
        return _conda(found["name"], found["version"], found["build"])
    if re.match(r"(\w+\+)?\w+://|\.{0,2}/", line):
        return _editable(line, previous)
    if re.match(r"[\w.-]+ ?($|[<>~!=\[])", line):
        raise ValueError("is not pinned to one version")
    raise ValueError("is not a line of a package list")


def read_json_row(row: object) -> ListedPackage | None:
    match row:
        case {"version": str(version)} if len(version) > 100:
            pass
        case {"name": str(name), "version": str(version), "build_string": str(build)}:
            return _conda(name, version, build)
        case {"name": str(name), "version": str(version), "editable_project_location": str(address)}:
            return ListedPackage(name=name, version=version, address=address)
        case {"name": str(name), "version": str(version)} if name and version:
            return ListedPackage(name=name, version=version)
    raise ValueError("is not a package")


def _first(forms: list[re.Pattern[str]], line: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(line) for form in forms)), None)


def _conda(name: str, version: str, build: str | None) -> ListedPackage | None:
    """A Python package has `py` in its build string. The rest are system libraries, which no index has."""
    if build and build.startswith(("pypi_", "<")):
        return ListedPackage(name=name, version=version)
    if name == "python" or ("py" in (build or "py") and not name.startswith(("_", "python_abi"))):
        return ListedPackage(name=CONDA_NAMES.get(name, name), version=version, by_conda=True)
    return None


def _editable(address: str, previous: str) -> ListedPackage:
    """pip names the package in the address, or in a comment above it. uv leaves only the folder's name."""
    if told := re.fullmatch(rf"#+ Editable .*\({_NAME}===?(?P<version>\S+)\)", previous[:_LONGEST_LINE]):
        return ListedPackage(name=told["name"], version=told["version"], address=address)
    if egg := re.search(rf"[#&]egg={_NAME}", address):
        rest = address[egg.end() :].partition("&")[2]
        bare = address[: egg.start() + 1] + rest if rest else address[: egg.start()]
        return ListedPackage(name=egg["name"], address=bare)
    name, version = _wheel(address)
    folder = re.split(r"[/\\]", unquote(address).partition("#")[0].rstrip("/\\"))[-1]
    if name := name or "-".join(re.findall("[A-Za-z0-9]+", folder.partition("@")[0].removesuffix(".git"))):
        return ListedPackage(name=name, version=version, address=address)
    raise ValueError("does not say which package it is")


def _wheel(address: str) -> tuple[str, str]:
    found = re.search(r"([\w.]{1,200})-(\d[\w.!+]*)(?:-[\w.]+){3,4}\.whl(?:$|[#?])", unquote(address))
    return (found[1], found[2]) if found else ("", "")
