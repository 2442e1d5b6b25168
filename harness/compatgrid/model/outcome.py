"""What happened to a job. It holds facts alone: the judge gives them a status."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from compatgrid.model.coverage_data import CellCoverage
from compatgrid.model.host import Card, HostFacts
from compatgrid.model.record import Failure
from compatgrid.standalone.signs import Sign


@dataclass(frozen=True, kw_only=True)
class Raised:
    """An exception that ended a process."""

    type: str
    message: str
    phase: str = "run"  # or "import"
    is_skip: bool = False  # it is a unittest.SkipTest
    is_os_error: bool = False
    causes: tuple[str, ...] = ()  # the exceptions behind it, each as `Type: message`, with the deepest last

    @property
    def chain(self) -> tuple[str, ...]:
        return f"{self.type}: {self.message}".removesuffix(": "), *self.causes


@dataclass(frozen=True, kw_only=True)
class SuiteResults:
    tests: Mapping[str, str] = field(default_factory=dict)  # by id: passed, failed or skipped
    failures: tuple[Failure, ...] = ()
    from_junit: bool = False  # they are from the job's JUnit file, not from watching pytest or unittest
    readable: bool = True  # False for a JUnit file that is not XML


@dataclass(frozen=True, kw_only=True)
class Outcome:
    host: HostFacts
    code: int  # negative for a signal
    limit: Literal["timeout", "memory"] | None = None  # the limit that ended it
    in_gpu_check: bool = False  # it ended in the check of torch or cupy that comes before a cuda scenario
    seconds: float = 0
    log: str = ""
    signs: tuple[Sign, ...] = ()  # what it said, read before any masking. Rules go by these, not by its words
    reached_exit: bool = False  # the main process was a Python that ran its exit handlers
    exception: Raised | None = None  # of the main process
    child_exceptions: tuple[Raised, ...] = ()  # of the last few other processes that ended in one
    stacks: str = ""  # where each thread was when the time ran out
    missing_program: str | None = None  # the command's own program, if the cell has none of that name
    needed_apt: tuple[str, ...] = ()  # Debian packages that a command missed where it failed
    wanted_apt: tuple[str, ...] = ()  # those whose programs it looked for in vain, if it skipped tests
    suite: SuiteResults | None = None
    child_suite: SuiteResults | None = None  # tests that a script ran in another process, and is itself the judge of
    tests_were_cut_short: bool = False  # a run of pytest or unittest began, and did not end
    uncalled_tests: tuple[str, ...] = ()  # those that a script defines and never calls
    output: str | None = None  # the digest of what a build, a writer or `setup` left in $COMPATGRID_DATA
    kept: str | None = None  # the name of the cache's folder with a scenario's whole log, JUnit and `keep` files
    keep_notes: tuple[str, ...] = ()  # sentences on what could not be kept
    coverage: CellCoverage | None = None  # if the job asked for it, and some process has measured it

    python: str = ""
    free_threaded: bool = False
    enabled_gil: bool = False  # a process of a free-threaded Python ended with the GIL on
    installed: Mapping[str, str] = field(default_factory=dict)
    changed_packages: Mapping[str, str | None] = field(default_factory=dict)  # by the job: each one's version after
    imported: tuple[str, ...] = ()  # files within site-packages
    rewritten: tuple[str, ...] = ()  # the digests of the files in which pytest had to rewrite assertions
    shadowed: Mapping[str, str] = field(default_factory=dict)  # installed modules that were imported from elsewhere
    links_out: tuple[str, ...] = ()  # links among its files that lead out of them, to nothing that the cell has
    unversioned: tuple[str, ...] = ()  # modules that the system's Python has from a source folder, and that it used
    overlaps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # modules that several packages hold
    borrowed_libraries: tuple[str, ...] = ()  # shared libraries that a package found only in the runtime

    free_disk: int | None = None  # the least that there was while it ran
    used_gpu: bool = False  # one of its Python processes had a CUDA context
    cuda: tuple[str, ...] = ()  # the releases of CUDA that they had loaded, in a cuda or stub job
    card_before: Card | None = None
    card_after: Card | None = None  # None if the card has gone
