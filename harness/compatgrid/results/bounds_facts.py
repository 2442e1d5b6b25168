"""What `bounds` found, as data. It is the command's JSON, and is stored for later reports."""

from enum import StrEnum

from compatgrid.base.json_model import JsonModel
from compatgrid.model.record import FORMAT_VERSION


class Obstacle(StrEnum):
    """Why a release is not among those that work."""

    FAILS = "fails"
    UNDECIDED = "undecided"  # only the host or chance kept it from answering
    NOT_INSTALLABLE = "not-installable"
    NO_WHEEL = "no-wheel"  # for this Python, so it was not tried


class Neighbour(JsonModel):
    """A release just outside those that work."""

    version: str
    reason: str  # the rest of a sentence about the release
    obstacle: Obstacle


class OwnDay(JsonModel):
    """Releases that fail with today's versions of their own dependencies, but work with those of their release date."""

    oldest: str
    newest: str
    pins: dict[str, str]  # with which the newest works


class RangeFacts(JsonModel):
    """One dependency on one Python."""

    python: str
    declared: str
    oldest_working: str | None
    newest_working: str | None
    newest_release: str | None  # of those that could have been tried
    declared_holds: bool | None  # None if that is not known
    suggested: str
    corrected: str
    below: Neighbour | None = None
    above: Neighbour | None = None
    failing: list[str] = []
    undecided: dict[str, str] = {}  # the reason, by version
    reasons: dict[str, str] = {}  # for every release that was tried and does not work
    sampled: bool = False
    untried: int = 0  # how many releases
    not_built: list[str] = []
    needless_holes: list[str] = []  # they work, though a `!=` leaves them out
    skipping: dict[str, list[str]] = {}  # the tests, by version
    unused: bool = False
    floor_installs: bool = True
    dead_floor: str | None = None  # the declared floor, if it installs on no supported Python
    work_in_their_day: OwnDay | None = None
    cells: dict[str, str] = {}  # the id, by version


class DependencyFacts(RangeFacts):
    """One dependency on every Python. Its own fields are those of the Python with the worst answer."""

    name: str
    pythons: list[RangeFacts]


class FloorsFacts(JsonModel):
    """A run with every dependency at its floor."""

    python: str
    floors: dict[str, str]
    declared: bool  # whether the declared ranges admit these floors
    works: bool | None
    reason: str | None
    culprits: list[str]  # the fewest that fail together
    cell: str | None


class BoundsFacts(JsonModel):
    version: int = FORMAT_VERSION
    project: str  # its name, extras and version
    revision: str | None = None  # of a project that was built from a checkout
    as_of: str
    pythons: list[str]
    runs: int
    dependencies: list[DependencyFacts]
    together: list[FloorsFacts] = []
    unmeasured: dict[str, str] = {}  # the Pythons on which nothing worked, and why
    notes: list[str] = []
    diff: str | None = None  # what `--write` changed
