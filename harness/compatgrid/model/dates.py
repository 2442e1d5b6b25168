"""The days and instants that `as_of` takes. They are in UTC, and are kept as text that sorts by time."""

import re
from datetime import UTC, date, datetime

_END_OF_DAY = "T23:59:59Z"
_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_DAY_AND_HOUR = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d")


def read_as_of(text: str) -> str:
    """Returns today, release, a day as 2025-03-24, or an instant as 2025-03-24T16:00:00Z. Raises ValueError."""
    if text.lower() in ("today", "release"):
        return text.lower()
    return read_moment(text, other_words="today or release")


def read_moment(text: str, other_words: str = "or today") -> str:
    """Returns a day or an instant. Raises ValueError, which also offers the words that the caller takes."""
    if _DAY_AND_HOUR.match(text):
        return _read_instant(text)
    try:
        year_first = _DAY.fullmatch(text)
        if year_first:
            year, month, day = map(int, year_first.groups())
            return date(year, month, day).isoformat()
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f"{text!r} is not a date; write YYYY-MM-DD, {other_words}") from None


def _read_instant(text: str) -> str:
    try:
        instant = datetime.fromisoformat(text.upper())
        in_utc = instant.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not an instant; write one such as 2025-03-24T16:00:00Z") from None
    if instant.tzinfo is None:
        raise ValueError(f"{text!r} has no time zone; add Z for UTC, or an offset such as +01:00")
    return in_utc.isoformat(timespec="seconds").replace("+00:00", "Z")


def last_second(moment: str) -> str:
    """The instant at which a day ends. An instant stands for itself."""
    return moment if "T" in moment else moment + _END_OF_DAY


def day_or_instant(cutoff: str) -> str:
    """A cut-off as a user would write it: the end of a day is just that day."""
    return cutoff.removesuffix(_END_OF_DAY)
