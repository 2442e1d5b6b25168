"""Reads the flags that name one night's share of a grid."""

from compatgrid.base.errors import UsageError
from compatgrid.commands.shared.options import NightFlags
from compatgrid.shares.nights import Share
from compatgrid.shares.shards import read_part


def read_share(flags: NightFlags) -> Share:
    """Returns the share, which is the whole grid if there is no --night."""
    profiles = read_every_night(flags.every_night)
    if profiles and not flags.night:
        raise UsageError("--every-night goes with --night; add that, such as --night 3/7")
    number, count = read_part("--night", flags.night)
    return Share(number=number, count=count, every_night=profiles)


def read_every_night(given: list[str] | None) -> tuple[str, ...]:
    """Returns the profiles' names. An empty value names none, since a workflow cannot leave out a flag."""
    names = ",".join(given or ()).split(",")
    return tuple(name.strip() for name in names if name.strip())
