"""The settings of `defaults`, a scenario or a block."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from compatgrid.base.errors import did_you_mean
from compatgrid.base.hidden_paths import with_whole_addresses
from compatgrid.base.text import normal_url
from compatgrid.model.arguments import check_places, has_place, split_command
from compatgrid.model.axes import (
    ValueKind,
    check_variable,
    conda_name,
    is_package,
    kind_of,
    package_of,
    read_axis,
    read_requirement,
)
from compatgrid.model.dates import read_as_of
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.model.servers import ANY_PORT, SERVERS
from compatgrid.model.status import Status
from compatgrid.model.torch_builds import ORDINARY, read_torch_backend

DEFAULT_BASE_IMAGE = "debian:bookworm-slim"
SHELL_ONLY = ("&&", "||", "|", ";", ">", ">>", "2>&1")
MOST_LISTED = 2000
BYTES_IN = {"k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}
LEAST_MEMORY = 16 * 1024**2
FILE_OPTION = re.compile(r"(?P<option>-[rc]|--requirement|--constraint)[\s=]*(?P<name>[^\s=].*)")
EXPECTED_BY_DEFAULT = tuple(status for status in Status if status not in (Status.FAIL, Status.FLAKY, Status.ERROR))


# Each function down to `listed` checks one value as the user wrote it. It returns the value in its one spelling, or
# raises ValueError with a message for the user.


def read_size(value: object) -> int:
    """Returns the bytes in `512M` or `2GB`. Units are powers of 1024, as Docker has them."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not found:
        raise ValueError(f"{value!r} is not a size; write one such as 512M or 2G")
    number, unit = found.groups()
    return int(float(number) * BYTES_IN.get(unit, 1))


def _memory(value: object) -> int:
    size = read_size(value)
    if size < LEAST_MEMORY:
        raise ValueError(f"{value!r} is too little memory for Python to start; write a unit, such as 512M or 2G")
    return size


def _seconds(value: object) -> float:
    found = re.fullmatch(r"(?P<number>\d{1,6}(?:\.\d+)?)\s*(?P<unit>[smh]?)", str(value).strip())
    if not found or float(found["number"]) == 0:
        raise ValueError(f"{value!r} is not a time; write seconds above zero, or a time such as 5m")
    return float(found["number"]) * SECONDS_IN[found["unit"]]


def check_requirement(text: str) -> str:
    requirement = read_requirement(text)
    if requirement is None:
        if text.startswith("-") or text.endswith((".txt", ".in")):
            raise ValueError(f"{text!r} is not a requirement; for a file, write '-r requirements.txt' as one value")
        if text.startswith(("<", ">", "!", "=", "~")):
            raise ValueError(f"{text!r} names no package; quote a requirement that holds a comma: 'numpy>=1.21,<2'")
        raise ValueError(f"{text!r} is not a requirement; write one such as packaging or 'numpy<2'")
    if not is_package(canonicalize_name(requirement.name)):
        raise ValueError(f"{requirement.name} is an axis, not a package; put it under matrix")
    normal_url(requirement.url or "")  # which refuses one that cannot be used
    return str(requirement)


def check_constraint(text: str) -> str:
    if "://" in text or "@" in text:
        raise ValueError("a constraint cannot be an address; write one such as 'cython<3'")
    return check_requirement(text)


def _requirement_or_file(text: str) -> str:
    if FILE_OPTION.fullmatch(text.strip()):
        return _text(text.strip())
    return check_requirement(with_whole_addresses(text))


def without_version(text: str) -> str:
    """Returns a requirement with only its name, extras and marker."""
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    requirement.url = None
    return str(requirement)


@cache
def name_in(text: str) -> str:
    """Returns the normalised name of the package that a requirement is about."""
    return canonicalize_name(Requirement(text).name)


def read_source(text: str) -> str:
    """Checks where `files_from` points: a source release, a repository or a path."""
    kind = kind_of(text)
    is_release = re.fullmatch(r"[\w.-]+==[\w.!+]+", text)
    if kind is ValueKind.GIT:
        normal_url(text)  # which refuses one that cannot be used
    elif kind is not ValueKind.PATH and not is_release:
        raise ValueError("write NAME==VERSION for a source release, git+https://HOST/PATH@ref, or ./a/path")
    return _text(text)


def _package(text: str) -> str:
    name = package_of(read_axis(text))
    if not is_package(name):
        raise ValueError(f"{name} is an axis, not a package")
    return name


def read_image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", text, re.ASCII):
        raise ValueError(f"{text!r} is not an image's name; write one such as {DEFAULT_BASE_IMAGE}")
    return text


def _debian_package(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", text):  # to apt, a final - means "remove"
        raise ValueError(f"{text!r} is not the name of a Debian package; write a list such as [libgl1, git]")
    return text


def _conda_spec(text: str) -> str:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    name = conda_name(text.strip())
    text = " ".join(text.split())
    if re.fullmatch(r"[\w.*+!<>=~,| -]*", text, re.ASCII):  # which rules out another channel, and an address
        with suppress(InvalidMatchSpecError):
            MatchSpec(text)
            return name + text[len(name) :]
    raise ValueError(f"{text!r} is not a conda-forge package; write one such as ffmpeg or 'gdal>=3.8'")


def _port(text: str) -> str:
    if text not in ("", ANY_PORT) and not (text.isascii() and text.isdigit() and 1024 <= int(text) <= 65535):
        raise ValueError(f"{text!r} is not a port; write a number from 1024 to 65535, or {ANY_PORT}")
    return text


def _plain_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,62}", text, re.ASCII):
        raise ValueError(f"{text!r} cannot be used as a name; write up to 63 letters, digits and the signs _ . -")
    return text


def _services(value: object) -> object:
    """Turns a list of services into a mapping, in which each has no options."""
    if isinstance(value, dict):
        named = {name: or_empty(options) for name, options in value.items()}
    elif all(isinstance(name, str) for name in listed(value)):
        named = {name: {} for name in listed(value)}
    else:
        raise ValueError("write a list of names, or a mapping such as {postgresql: {database: app}, redis: {}}")
    for name in named:
        if name not in SERVERS:
            raise ValueError(f"{name!r} is not a service{did_you_mean(name, SERVERS)}")
    return named


def _sorted(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(values)))


def _address(text: str) -> str:
    if not re.match(r"((https?|file)://\S|\$\{\w+\})\S*\Z", text):
        raise ValueError("an index is a URL that starts with https://, http:// or file://")
    return text


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("a value cannot hold a NUL character")
    return text


def _kept_pattern(text: str) -> str:
    if not text.strip() or text.startswith(("/", "~", "$")) or ".." in text.split("/"):
        raise ValueError(f"{text!r} is not within the cell's working folder; write a path such as plots/*.png")
    return text


def _command(value: object) -> object:
    """Splits a command that was written as one line into its words."""
    if not isinstance(value, str):
        return value
    words = split_command(value)
    for word in words:
        if word in SHELL_ONLY and word in value.split():  # and so it was not quoted
            raise ValueError(
                f"the command is not run by a shell, so {word} would be an argument; write [sh, -c, '...']"
            )
    return words


def _without_place(command: tuple[str, ...]) -> tuple[str, ...]:
    if has_place(command):
        raise ValueError("takes no arguments; {args} belongs in the scenario's `command`")
    return command


def or_empty(value: object) -> object:
    """Turns the empty text of a key whose entries are all commented out into an empty mapping."""
    return {} if value == "" else value


def _not_empty(values: tuple[object, ...]) -> tuple[object, ...]:
    if not values:
        raise ValueError("must not be empty")
    return values


def listed(value: object) -> Sequence[Any]:
    """Returns the value as a list. A single value stands for a list of one, and an empty key for an empty list."""
    if isinstance(value, list) and sum(isinstance(item, str) for item in value) > MOST_LISTED:
        raise ValueError(f"lists more than {MOST_LISTED:,} values; a setting needs far fewer")
    if isinstance(value, list | tuple):
        return value
    return [] if value == "" else [value]


T = TypeVar("T")
Many = Annotated[tuple[T, ...], BeforeValidator(listed)]  # a list, or one value that stands for it
Some = Annotated[Many[T], AfterValidator(_not_empty)]  # the same, but never empty
Text = Annotated[str, AfterValidator(_text)]
Command = Annotated[tuple[Text, ...], BeforeValidator(_command), AfterValidator(check_places)]
Package = Annotated[str, AfterValidator(_package)]
Constraint = Annotated[str, AfterValidator(check_constraint)]
Variable = Annotated[str, AfterValidator(check_variable)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


CondaSpecs = Annotated[Many[Annotated[str, AfterValidator(_conda_spec)]], AfterValidator(_sorted)]
PlainName = Annotated[str, AfterValidator(_plain_name)]


class Service(Section):
    port: Annotated[str, AfterValidator(_port)] = ""
    """Its port, if not the usual one. With `any`, cells that share the host's network take free ports."""
    conda: CondaSpecs = ()
    """conda-forge packages to install with the server, such as pgvector."""


class PostgresqlService(Service):
    database: Many[PlainName] = ()
    """Databases to make. The first is the one that the variables name, and the default has the user's name."""
    user: PlainName = "postgres"
    """A superuser to make, beside postgres."""
    password: Text = ""
    """The password of both users. It is recorded, so it must be no secret."""
    locale: PlainName = "C.UTF-8"
    """The locale by which text is sorted. The cell's system must have it."""


class Services(Section):
    postgresql: PostgresqlService | None = None
    """PostgreSQL. PGHOST, PGPORT, PGUSER and DATABASE_URL say where it is."""
    redis: Service | None = None
    """Redis. REDIS_URL says where it is."""

    @property
    def by_name(self) -> dict[str, Service]:
        return {name: service for name, service in self if service is not None}


class Settings(Section):
    as_of: Annotated[str, AfterValidator(read_as_of)] = "today"
    """The date for all that is not pinned: today, YYYY-MM-DD, an instant, or release (the newest pin's day)."""
    yanked_after: int = Field(0, ge=0)
    """With an as_of date: the days for which a release that is yanked now stayed on offer, if no newer one came."""
    build_as_of: Literal["as_of", "release"] = "as_of"
    """The date of the tools that build a source release: the cell's as_of, or the day of that release."""
    build_constraints: Annotated[dict[Package, Many[Constraint]], BeforeValidator(or_empty)] = {}
    """For a package that is built from source, bounds on its build tools, such as cython<3."""
    requirements: Many[Annotated[str, AfterValidator(_requirement_or_file)]] = Field((), alias="with")
    """Requirements that every cell gets. '-r requirements.txt' stands for those of a file."""
    groups: Many[Text] = ()
    """Dependency groups of pyproject.toml that every cell gets."""
    pins_from: Many[Text] = ()
    """Locks or requirements files, such as uv.lock. Test tools keep these versions wherever they can be installed."""
    constraints: Many[Constraint] = ()
    """Bounds that hold wherever a package is installed, and that install nothing, as pip's constraints."""
    env: Annotated[dict[Variable, Text], BeforeValidator(or_empty)] = {}
    """Environment variables that every cell gets."""
    profiles: Some[str] = ("default",)
    """Which --profile selects these cells."""
    expect: Some[Status] = EXPECTED_BY_DEFAULT
    """The statuses that are no news. Any other makes `run` exit with 1."""
    probe: bool = False
    """True where the cell stands in for hardware that it lacks."""
    timeout: Annotated[float, BeforeValidator(_seconds)] = 300
    """The limit on the scenario, not on building: seconds, or a time such as 5m or 1h."""
    memory: Annotated[int | None, BeforeValidator(_memory)] = None
    """The limit on the scenario's memory, such as 512M or 2G."""
    repeat: int = Field(1, ge=1, le=1000)
    """Runs per cell. Runs that disagree make it flaky."""
    network: bool = False
    """Whether the scenario may use the network. Such results are never reused."""
    override: Many[Package] = ()
    """Packages on which others' declared bounds are ignored, to learn whether a cap is needed."""
    ignore_bounds: Annotated[dict[Package, Many[Package]], BeforeValidator(or_empty)] = {}
    """For a package, the dependencies on which its own bounds are ignored. Those of other packages still hold."""
    resolution: Literal["highest", "lowest-direct"] = "highest"
    """lowest-direct takes the oldest release that installs of each direct dependency."""
    indexes: Annotated[dict[Package, Annotated[str, AfterValidator(_address)]], BeforeValidator(or_empty)] = {}
    """For a package, the index that serves it alone. ${VARIABLE} in the URL is read from the host."""
    torch_backend: Annotated[str, AfterValidator(read_torch_backend)] = ORDINARY
    """Which of PyTorch's own builds: cpu, one such as cu126, or auto, which follows the cuda axis."""
    files: Many[Text] = ()
    """Files, folders and glob patterns that the scenario must see."""
    keep: Many[Annotated[Text, AfterValidator(_kept_pattern)]] = ()
    """Files, folders and glob patterns to bring out of the cell's working folder. `show` says where they are."""
    files_from: Annotated[str, AfterValidator(read_source)] = ""
    """Where `files` are taken from, if not this project: a source release as NAME==VERSION, git+URL@ref or a path."""
    setup: Annotated[Command, AfterValidator(_without_place)] = ()
    """A command that runs first, with network, and may fill $COMPATGRID_DATA."""
    pass_env: Many[Variable] = ()
    """Host variables that are forwarded, and never recorded."""
    base_image: Annotated[str, AfterValidator(read_image)] = DEFAULT_BASE_IMAGE
    """Docker's starting point."""
    apt: Annotated[Many[Annotated[str, AfterValidator(_debian_package)]], AfterValidator(_sorted)] = ()
    """Debian packages. Docker installs them; the local back end skips a cell whose packages the host lacks."""
    conda: CondaSpecs = ()
    """conda-forge packages for the cell's runtime, such as ffmpeg or 'gdal>=3.8'."""
    services: Annotated[Services, BeforeValidator(_services)] = Services.model_construct()
    """Servers that are started inside each cell: postgresql and redis."""

    # The requirements and constraints that files and groups gave.
    _from_files: frozenset[str] = PrivateAttr(frozenset())

    _hashes: tuple[ListedHashes, ...] = PrivateAttr(())

    @property
    def hashes(self) -> tuple[ListedHashes, ...]:
        """The hashes that the requirements files of `with` list."""
        return self._hashes

    def with_hashes(self, hashes: Sequence[ListedHashes]) -> "Settings":
        """Returns a copy that also has these hashes."""
        if not hashes:
            return self
        noted = self.model_copy()
        noted._hashes = tuple(dict.fromkeys([*self._hashes, *hashes]))
        return noted

    @property
    def from_files(self) -> frozenset[str]:
        """The requirements and constraints that came from a file or a group. These give way to an axis."""
        return self._from_files

    def noting_files(self, texts: Iterable[str]) -> "Settings":
        """Returns a copy that knows that these requirements or constraints came from a file or a group."""
        noted = self.model_copy()
        noted._from_files = self._from_files.union(texts)
        return noted

    def yielding_to(self, axes: Mapping[str, str]) -> "Settings":
        """Returns a copy without the versions that files and groups give for the packages on these axes."""
        values = {package_of(axis): value for axis, value in axes.items()}
        overruled = {text for text in self._from_files if name_in(text) in values}
        if overruled.isdisjoint((*self.requirements, *self.constraints)):
            return self
        requirements = []
        for text in self.requirements:
            if text not in overruled:
                requirements.append(text)
            elif values[name_in(text)] != "none":
                requirements.append(without_version(text))  # its extras still count
        constraints = tuple(text for text in self.constraints if text not in overruled)
        return self.model_copy(update={"requirements": tuple(dict.fromkeys(requirements)), "constraints": constraints})

    def overlaid(self, inner: "Settings") -> "Settings":
        """Returns these settings with each one that `inner` gives replaced. Lists and mappings are not merged."""
        given = inner.model_fields_set & Settings.model_fields.keys()  # a section has other keys too
        merged = self
        if given:
            merged = merged.model_copy(update={name: getattr(inner, name) for name in given})
        if inner.from_files:
            merged = merged.noting_files(inner.from_files)
        return merged.with_hashes(inner.hashes)

    def as_written(self) -> dict[str, Any]:
        """Returns the settings that differ from the default, as a matrix file would have them."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
