"""Text that comes from users, packages and scenarios, made fit to show."""

import json
import re
from typing import Any

_ANSI = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#\[)", re.MULTILINE)


def visible(text: str) -> str:
    """Drops colour codes, and spells out every other control character but tab and newline."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _ANSI.sub("", text.replace("\r\n", "\n")))


def printable(text: str) -> str:
    """Fit for a terminal or a CI log, where a line such as `::error::` would be obeyed."""
    return _WORKFLOW_COMMAND.sub(lambda found: f"{found[0]}\\", visible(text))


def dumps(data: object, **options: Any) -> str:
    return json.dumps(data, **options).replace("##[", "#\\u0023[")  # which a GitHub log obeys anywhere in a line


def without_credentials(text: str) -> str:
    """Drops `user:password@` from web addresses. `ssh://git@` is a login name, not a secret."""
    return re.sub(r"(?<=://)(?<!ssh://)[^/\s]*@", "", text)


def size(count: float) -> str:
    return (
        f"{count / 1e9:.1f} GB"
        if count >= 1e9
        else f"{count / 1e6:.0f} MB"
        if count >= 1e6
        else f"{count / 1e3:.0f} kB"
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
