"""The settings of `defaults`, a scenario or a block."""

import re
import shlex
from datetime import date
from typing import Annotated, Any, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from harness.matrix.values import VARIABLE, is_distribution, package_of, read_axis
from harness.status import Status

DEFAULT_BASE_IMAGE = "debian:bookworm-slim"
NO_NEWS = tuple(status for status in Status if status not in (Status.FAIL, Status.FLAKY, Status.ERROR))


def read_as_of(text: str) -> str:
    if text in ("today", "release"):
        return text
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f"{text!r} is not a date; write YYYY-MM-DD, today or release") from None


def read_size(value: object) -> int:
    """Bytes, from `512M` or `2GB`. Units are powers of 1024, as Docker has them."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not found:
        raise ValueError(f"{value!r} is not a size; write one such as 512M or 2G")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def _memory(value: object) -> int:
    if (size := read_size(value)) < 16 * 1024**2:
        raise ValueError(f"{value!r} is too little for Python to start; write a unit, such as 512M or 2G")
    return size


def _seconds(value: object) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)\s*([smh]?)", str(value).strip())
    if not found or not float(found[1]):
        raise ValueError(f"{value!r} is not a time; write seconds above zero, or a time such as 5m")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def _requirement(text: str) -> str:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"{text!r} is not a requirement; write one such as packaging or 'numpy<2'") from None
    if not is_distribution(requirement.name.lower()):
        raise ValueError(f"{requirement.name} is an axis, not a package; put it under matrix")
    return str(requirement)


def _variable(text: str) -> str:
    if not VARIABLE.fullmatch(text):
        raise ValueError(f"{text!r} is not a variable's name; use letters, digits and underscores")
    return text


def _image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", text, re.ASCII):
        raise ValueError(f"{text!r} is not an image's name; write one such as {DEFAULT_BASE_IMAGE}")
    return text


def _address(text: str) -> str:
    if not re.match(r"(https?|file)://\S+$", text):
        raise ValueError("an index is a URL that starts with https://, http:// or file://")
    return text


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("a value cannot hold a NUL character")
    return text


def _command(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def listed(value: object) -> object:
    """A single value may stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


T = TypeVar("T")
Many = Annotated[tuple[T, ...], BeforeValidator(listed)]
Text = Annotated[str, AfterValidator(_text)]
Command = Annotated[tuple[Text, ...], BeforeValidator(_command)]
Package = Annotated[str, AfterValidator(lambda text: package_of(read_axis(text)))]
Variable = Annotated[str, AfterValidator(_variable)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Settings(Section):
    as_of: Annotated[str, AfterValidator(read_as_of)] = "today"
    requirements: Many[Annotated[str, AfterValidator(_requirement)]] = Field((), alias="with")
    env: dict[Variable, Text] = {}
    profiles: Many[str] = ("default",)
    expect: Many[Status] = NO_NEWS
    probe: bool = False
    timeout: Annotated[float, BeforeValidator(_seconds)] = 300
    memory: Annotated[int | None, BeforeValidator(_memory)] = None
    repeat: int = Field(1, ge=1, le=1000)
    network: bool = False
    override: Many[Package] = ()
    indexes: dict[Package, Annotated[str, AfterValidator(_address)]] = {}
    files: Many[Text] = ()
    setup: Command = ()
    pass_env: Many[Variable] = ()
    base_image: Annotated[str, AfterValidator(_image)] = DEFAULT_BASE_IMAGE

    def overlaid(self, inner: "Settings") -> "Settings":
        """The innermost setting wins, whole."""
        given = inner.model_fields_set & Settings.model_fields.keys()
        return self.model_copy(update={name: getattr(inner, name) for name in given})

    def as_written(self) -> dict[str, Any]:
        """Those that differ from the default, as a matrix file would have them."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
