"""What happened to a job, before anything is made of it."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any
from xml.etree import ElementTree

from harness.errors import HarnessError
from harness.text import without_credentials

SHORTEST_SECRET = 4  # to strike out every "1" would hide nothing, and spoil the log


@dataclass(frozen=True, kw_only=True)
class Outcome:
    code: int  # negative for a signal
    limit: str | None = None  # "timeout" or "memory", if that ended it
    before: bool = False  # it was one of the job's `before` commands that failed
    seconds: float = 0
    log: str = ""
    witnessed: bool = False  # the main process was a Python that reached its end
    error: Mapping[str, Any] | None = None  # its unhandled exception: type, message, phase, declined
    junit: str | None = None
    python: str = ""
    installed: Mapping[str, str] = field(default_factory=dict)
    imported: list[str] = field(default_factory=list)  # files within site-packages
    outside: Mapping[str, str] = field(default_factory=dict)  # top-level modules that came from anywhere else
    used_gpu: bool = False  # one of its Python processes ended with a CUDA context
    free_disk: int | None = None
    tainted: bool = False  # the files that it shares with other cells changed while it ran


def read_outcome(output: str, trouble: str, *, places: Mapping[str, str], secrets: Iterable[str]) -> Outcome:
    """`places` renames the host's paths as a container has them, so that no record holds them."""
    try:
        data = json.loads(output.strip().rpartition("\n")[2])
    except ValueError:
        cause = _cleaned(" ".join(trouble.split())[-400:], {**places, **_struck(secrets)})
        raise HarnessError(f"the cell's runner gave no outcome: {cause or 'it was killed'}") from None
    scratch = data.get("scratch")
    renames = {f"{scratch}/work/": "", scratch: "/tmp/cell"} if scratch else {}
    renames = {**_struck(secrets), **renames, **places}
    if len(home := os.path.expanduser("~")) > 1:
        renames[f"{home}/"] = "~/"
    if "problem" in data:
        raise HarnessError(_cleaned(data["problem"], renames))
    data["log"] = _cleaned(data["log"], renames)
    if "junit" in data:
        data["junit"] = _cleaned_xml(data["junit"], renames)
    data["outside"] = {name: _cleaned(file, renames) for name, file in data["outside"].items()}
    if data["error"]:
        data["error"]["message"] = _cleaned(data["error"]["message"], renames)
    return Outcome(**{spec.name: data[spec.name] for spec in fields(Outcome) if spec.name in data})


def _struck(secrets: Iterable[str]) -> dict[str, str]:
    spellings = (text for secret in secrets for text in (secret, repr(secret)[1:-1], *secret.splitlines()))
    return dict.fromkeys(sorted((s for s in spellings if len(s) >= SHORTEST_SECRET), key=len, reverse=True), "***")


def _cleaned(text: str, renames: Mapping[str, str]) -> str:
    for old, new in renames.items():
        text = text.replace(old, new)
    return without_credentials(text).encode(errors="replace").decode()


def _cleaned_xml(text: str, renames: Mapping[str, str]) -> str:
    """Within the markup, where a secret is escaped and a replacement could break a tag. Empty if it is no XML."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return ""
    for element in root.iter():
        element.text, element.tail = element.text and _cleaned(element.text, renames), None
        element.attrib = {name: _cleaned(value, renames) for name, value in element.attrib.items()}
    return ElementTree.tostring(root, "unicode")
