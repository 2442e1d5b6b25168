"""The times in records, as views compare and show them."""

from datetime import UTC, datetime

from compatgrid.base.text import plural


def parse_time(text: str) -> datetime:
    """Reads a time. One with no zone is in UTC, and one that cannot be read is long ago."""
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        when = datetime.min
    return when if when.tzinfo else when.replace(tzinfo=UTC)


def age(time: str) -> str:
    """Returns such as `2026-01-05 06:00 UTC, 3 days ago`."""
    when = parse_time(time)
    seconds = (datetime.now(UTC) - when).total_seconds()
    return f"{when:%Y-%m-%d %H:%M} UTC, {_ago(seconds)}"


def _ago(seconds: float) -> str:
    for length, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"
