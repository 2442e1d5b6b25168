"""Every error that a user can meet, and the exit codes. The command line catches them once."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    NEWS = 1  # a status outside `expect`, a regression, an affected environment, or no boundary
    USAGE = 2
    BROKEN = 3  # an `error` cell, or nothing was measured
    INTERRUPTED = 130


class CompatgridError(Exception):
    """Its message names the cause and the way out, and is shown without a traceback."""

    exit_code = ExitCode.BROKEN

    def __init__(self, cause: str, *, way_out: str | None = None, log: str = "") -> None:
        """Give `way_out` apart from the cause if `doctor` can meet the error, since it shows each in its own place."""
        super().__init__(f"{cause}; {way_out}" if way_out else cause)
        self.cause = cause
        self.way_out = way_out
        self.log = log


class UsageError(CompatgridError):
    """Bad arguments or configuration."""

    exit_code = ExitCode.USAGE


class HarnessError(CompatgridError):
    """The harness, Docker, the disk or an index failed. It says nothing about compatibility."""


class CannotBuild(HarnessError):
    """A build needs a compiler, another tool or the network, and the host lacks that."""


class InputLost(HarnessError):
    """A folder that a job needs has gone from the cache, or was damaged there. Its maker can make it again."""

    def __init__(
        self, message: str = "one of its inputs is no longer in the cache; run again", *, log: str = ""
    ) -> None:
        super().__init__(message, log=log)


class Unrunnable(CompatgridError):
    """A cell's verdict is settled before its scenario runs.

    `blamed` names the packages that it rests on.
    """

    def __init__(
        self,
        message: str,
        *,
        log: str = "",
        notes: tuple[str, ...] = (),
        build_tools: Mapping[str, Mapping[str, str]] | None = None,
        blamed: Iterable[str] = (),
    ) -> None:
        super().__init__(message, log=log)
        self.notes = notes
        self.build_tools = build_tools or {}  # those of the build that failed
        self.blamed = frozenset(blamed)


class Conflict(Unrunnable):
    """Each requirement resolves alone, and their metadata forbids them together."""


class Unavailable(Unrunnable):
    """No such release, or none that installs on this Python and platform."""


class WriterFailed(Unavailable):
    """A cell's writer ended in what would be a `fail`, so the cell has no data to read."""


class NoSystemPackage(Unrunnable):
    """apt cannot install what `apt` lists. Unlike Unavailable, it is never blamed on a source build."""


class Skipped(Unrunnable):
    """This host cannot run the cell."""


class BuildFailed(Unrunnable):
    """The user's own code, a path or git value, does not build."""


class SetupFailed(Unrunnable):
    """The cell's packages broke its `setup`."""

    def __init__(self, message: str, *, kind: str, log: str = "") -> None:
        super().__init__(message, log=log)
        self.kind = kind  # the type of the failure


class Interrupted(BaseException):
    """Unwinds a worker thread once the run is stopping. Like KeyboardInterrupt, it is never a verdict."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns the end of a message about an unknown word: its nearest neighbour, or else the choices."""
    options = sorted(set(choices))
    if not options:
        return ""
    close = get_close_matches(word, options, n=1)
    if close:
        return f"; did you mean {close[0]!r}?"
    return f"; choose from {', '.join(options[:20])}"
