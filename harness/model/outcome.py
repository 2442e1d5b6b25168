"""What happened to a job. It holds facts alone: the judge gives them a status."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.model.host import Card, HostFacts
from harness.model.record import Failure


@dataclass(frozen=True, kw_only=True)
class Raised:
    """An exception that ended a process."""

    type: str
    message: str
    phase: str = "run"  # or "import"
    is_skip: bool = False  # it is a unittest.SkipTest


@dataclass(frozen=True, kw_only=True)
class SuiteResults:
    tests: Mapping[str, str] = field(default_factory=dict)  # by id: passed, failed or skipped
    failures: tuple[Failure, ...] = ()
    readable: bool = True  # False for a JUnit file that is not XML


@dataclass(frozen=True, kw_only=True)
class Outcome:
    host: HostFacts
    code: int  # negative for a signal
    limit: Literal["timeout", "memory"] | None = None  # the limit that ended it
    in_gpu_check: bool = False  # it ended in the check of torch or cupy that comes before a cuda scenario
    seconds: float = 0
    log: str = ""
    reached_exit: bool = False  # the main process was a Python that ran its exit handlers
    exception: Raised | None = None  # of the main process
    suite: SuiteResults | None = None
    output: str | None = None  # the digest of what a build or `setup` left in $COMPATGRID_DATA

    python: str = ""
    installed: Mapping[str, str] = field(default_factory=dict)
    imported: tuple[str, ...] = ()  # files within site-packages
    shadowed: Mapping[str, str] = field(default_factory=dict)  # installed modules that were imported from elsewhere
    shared_files_changed: bool = False  # files that it shares with other cells were written to while it ran

    free_disk: int | None = None
    used_gpu: bool = False  # one of its Python processes ended with a CUDA context
    card_before: Card | None = None
    card_after: Card | None = None  # None if the card has gone
