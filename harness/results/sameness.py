"""Tells whether two errors are sightings of one fault."""

import re
from functools import lru_cache

from harness.model.record import Failure

# What differs between two sightings of one fault. A digit inside a name, as in float32, is not among it.
_INCIDENTAL = re.compile(
    r"""
      (?<!\w)\.{0,2}/[^\s'"()]+                        # a path
    | \b(?=[a-f]*\d)[0-9a-f]{8}[0-9a-f-]*\b            # a digest
    | \btmp\w{8}\b                                     # a temporary name
    | (?:(?<![\w.])-?v?|(?<=python)|(?<=\bcp))\d[\w.+!]*  # a number, an address or a version
    """,
    re.VERBOSE,
)
_NUMBERS = re.compile(r"#(?:[\s,]*#)*,?")
_REWORDED_BY_PYTHON = re.compile(r"\.? Did you (?:mean|forget).*|(?<=') from '[\w.]+' \(.*\)$")


@lru_cache(maxsize=4096)
def pattern_of(text: str) -> str:
    return _NUMBERS.sub("#", _INCIDENTAL.sub("#", _REWORDED_BY_PYTHON.sub("", text)))


def fault_of(failure: Failure) -> tuple[str, str]:
    """The error's type, and the pattern of its message's first line."""
    line = failure.message.strip().partition("\n")[0][:1000]
    code = re.findall(r"\d+", line)[:1] if failure.type == "Exit" else []  # this one number is the cause
    return failure.type, " ".join([*code, pattern_of(line)])
