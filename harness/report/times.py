"""The times in records."""

from datetime import UTC, datetime

from harness.text import plural


def moment(text: str) -> datetime:
    """A time with no zone is in UTC. One that cannot be read is long ago."""
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        when = datetime.min
    return when if when.tzinfo else when.replace(tzinfo=UTC)


def age(time: str) -> str:
    """`2026-01-05 06:00 UTC, 3 days ago`"""
    when = moment(time)
    seconds = (datetime.now(UTC) - when).total_seconds()
    spans = ((int(seconds // size), unit) for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")))
    ago = next((f"{plural(count, unit)} ago" for count, unit in spans if count > 0), "just now")
    return f"{when:%Y-%m-%d %H:%M} UTC, {ago}"
