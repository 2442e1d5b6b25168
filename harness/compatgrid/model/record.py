"""What is known of one cell, from one run. This is the stored format, and the `cells` of every JSON output."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from compatgrid.model.axes import (
    DIRECT,
    WRITER,
    as_writers,
    conda_name,
    family,
    is_package,
    kind_of,
    of_writer,
    package_of,
    split_python,
    without_writer,
)
from compatgrid.model.origin import Origin
from compatgrid.model.servers import SERVERS
from compatgrid.model.status import Status
from compatgrid.model.torch_builds import ORDINARY, TORCH_PACKAGES, chosen_backend

FORMAT_VERSION = 1
_ONLY_TEST = "COMPATGRID_ONLY_TEST"  # the variable that marks a run of one test in older records


@dataclass(frozen=True, kw_only=True, slots=True)
class Failure:
    type: str  # an exception's bare class name, or Exit, Signal, Timeout, OutOfMemory or BuildFailed
    message: str
    phase: str | None = None  # "build", "setup", "import" or "run"
    test: str | None = None

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(frozen=True, kw_only=True, slots=True)
class WriterRecord:
    """What a cell's writer had, and what it wrote. The fields mean what they do in a record."""

    python: str | None = None
    installed: Mapping[str, str] = field(default_factory=dict)
    build_tools: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    conda: Mapping[str, str] = field(default_factory=dict)
    lock: str = ""
    locked: tuple[str, ...] = ()
    built_from: Mapping[str, str] = field(default_factory=dict)
    script_digest: str | None = None
    files_digest: str | None = None
    output: str | None = None  # the digest of its data; None if it gave none
    failed: bool = False  # its script, its `setup` or its own code's build failed


@dataclass(frozen=True, kw_only=True, slots=True)
class Record:
    id: str
    scenario: str
    axes: Mapping[str, str]
    status: Status
    known: str | None = None  # set when viewing, never stored
    reason: str | None = None
    error: Failure | None = None
    failures: tuple[Failure, ...] = ()  # each failed test of a suite; `error` is one of them
    exit: Failure | None = None  # how the command itself ended, where `failures` were picked up with no JUnit
    tests: Mapping[str, int] | None = None  # of a suite: how many passed, failed and were skipped
    notes: tuple[str, ...] = ()  # how it differs from what pip gives, or what probably caused its failure
    cause: Failure | None = None  # the exception behind `error`, such as that of a child process
    host_suspicions: tuple[str, ...] = ()  # those of the notes which say that the host may be at fault
    beyond_card: bool = False  # it was skipped because a working card, or its driver, cannot run its build
    stopped_early: bool = False  # pytest gave up after some failures, as it does with -x
    installed: Mapping[str, str] = field(default_factory=dict)
    build_tools: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # built package -> its tools' versions
    commits: Mapping[str, str] = field(default_factory=dict)  # package built from a checkout -> HASH, or HASH-dirty
    tags: Mapping[str, str] = field(default_factory=dict)  # and the tags at that commit, with spaces between them
    python: str | None = None  # the interpreter's full version
    conda: Mapping[str, str] = field(default_factory=dict)  # the runtime's packages, if it names any; and its servers
    writer: WriterRecord | None = None  # None if the scenario has none, or if the cell itself does not resolve

    run: str = ""
    time: str = ""  # when it was measured; a reused result keeps it
    recorded: str = ""  # when a run last ran or reused it; the newest wins
    seconds: float = 0
    backend: str = ""
    platform: str = ""
    host_kind: str | None = None  # see `HostFacts.kind`. None where it is not known, as in older records
    gpu: Mapping[str, str] | None = None  # card, driver, and the CUDA that was loaded
    image: str | None = None  # the id of the base image; None on the local back end
    host: str | None = None  # the name of the machine that ran it; None for the one that recorded it
    software: str | None = None  # a digest of the host's programs and libraries, or of the image's `apt` packages
    not_before: str | None = None  # just after the newest record that its run had seen; see results/clock.py

    executed: bool = False  # the scenario, or the build of the user's own code, ran. A skip without it is the host's
    cached: bool = False
    probe: bool = False
    forced: bool = False  # some declared bounds were overridden
    inferred: bool = False  # only ever in the output of `map`
    origin: Origin | None = None  # None unless a search made the cell

    key: str | None = None  # digest of every input, if the result may be reused
    recipe: Mapping[str, Any] = field(default_factory=dict)  # script or command, and settings, as in a matrix file
    arguments: tuple[str, ...] = ()  # those that were added to the script or the command, in a partial run
    only_tests: tuple[str, ...] = ()  # the tests, classes and modules that a partial run was narrowed to
    part_of: str | None = None  # of a partial run: the id of the whole cell. None in older records
    gated: bool = False  # its run had --fail-on regression, so if it is a regression it is no later run's baseline
    script_digest: str | None = None  # of the script that ran
    files_digest: str | None = None  # of all that `files` named. None where it is not known, as in older records
    reports: tuple[str, ...] = ()  # the files among those that it leaves out, because compatgrid wrote them
    input_digests: Mapping[str, str | None] | None = None  # see results/input_digests.py. None in older records
    from_flags: tuple[str, ...] = ()  # the settings in `recipe` that the command gave, in place of the matrix file's
    test_results: str | None = None  # the digest under which each test's own result is stored
    kept: str | None = None  # the name of its folder in the cache: the whole log, the JUnit file and what `keep` names
    lock: str = ""  # a requirements file, with digests. It is for people and installers: code reads the next two
    locked: tuple[str, ...] = ()  # the packages in the lock. The rest of `installed` came with the Python
    built_from: Mapping[str, str] = field(default_factory=dict)  # built package -> the digest of its source
    runtime: str = ""  # a line for each conda package
    declared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # requested package -> its declared bounds
    log: str = ""

    @property
    def device(self) -> str:
        return self.axes.get("device", "cpu")

    @property
    def interpreter(self) -> str | None:
        """Python's full version as an axis would have it: 3.14.2, or 3.14.2t if it is free-threaded."""
        if not self.python:
            return None
        _, build = split_python(self.axes.get("python", ""))
        return self.python + build

    @property
    def is_verdict(self) -> bool:
        """Whether it says something about the cell. An `error` or a host's skip is only about the host."""
        return self.status.is_verdict(executed=self.executed)

    @property
    def is_partial(self) -> bool:
        """Whether it is from a partial run, and so is no verdict on its scenario."""
        return bool(self.part_of or self.arguments) or _ONLY_TEST in self.recipe.get("env", ())

    @property
    def card(self) -> str | None:
        """The model of card that the verdict is for."""
        return self.gpu.get("card") if self.gpu and self.is_verdict else None

    @property
    def host_title(self) -> str:
        """The back end and the kind of host, such as `local debian 12`."""
        return f"{self.backend} {self.host_kind or ''}".strip()

    def ran_like(self, other: "Record") -> bool:
        """Whether both are from one back end and kind of host, as far as that is known."""
        kinds = {self.host_kind, other.host_kind} - {None}
        return self.backend == other.backend and len(kinds) < 2

    @property
    def all_failures(self) -> tuple[Failure, ...]:
        """Each failed test, or else the one error."""
        if self.failures:
            return self.failures
        return (self.error,) if self.error else ()

    @property
    def direct_axes(self) -> dict[str, str]:
        """The packages that came from a path or an address, whatever version they claim."""
        direct = {}
        for axis, value in self.axes.items():
            if kind_of(value) in DIRECT and is_package(without_writer(axis)):
                direct[package_of(axis)] = value
        return direct

    @property
    def conda_versions(self) -> dict[str, str]:
        """Each package of the runtime but Python, as `conda/NAME`."""
        return {f"conda/{name}": version for name, version in self.conda.items() if name != "python"}

    @property
    def conda_requested(self) -> dict[str, str]:
        """The conda packages that the cell names, as `conda/NAME`, with their versions."""
        if not self.conda:
            return {}
        in_setting = [f"conda/{conda_name(spec)}" for spec in self.recipe.get("conda", ())]
        named = {*self.axes, *in_setting, *self.servers}
        return {name: version for name, version in self.conda_versions.items() if name in named}

    @property
    def servers(self) -> set[str]:
        """The conda packages of the cell's `services`, as `conda/NAME`."""
        return {f"conda/{SERVERS[service].package}" for service in self.recipe.get("services", ())}

    @property
    def writers_view(self) -> "Record | None":
        """The writer's axes and environment as a record, so that they can be read like the cell's own."""
        writer = self.writer
        if not writer:
            return None
        axes = {}
        if "python" in self.axes:  # the writer has the cell's Python, unless it has an axis for its own
            axes["python"] = self.axes["python"]
        axes.update(of_writer(self.axes))
        common_fields = {spec.name for spec in fields(writer)} & {spec.name for spec in fields(self)}
        facts = {name: getattr(writer, name) for name in common_fields}
        recipe = {"conda": self.recipe.get("conda", ()), **self.recipe.get("writer", {})}
        return Record(id=self.id, scenario=self.scenario, axes=axes, status=self.status, recipe=recipe, **facts)

    def source_commit(self, package: str) -> str | None:
        """Returns the commit that the package was built from, if it came from a git address."""
        kind, _, commit = self.built_from.get(package, "").partition(":")
        return commit if kind == "commit" else None

    @property
    def all_installed(self) -> Mapping[str, str]:
        """Its own packages, and its writer's as `writer.NAME`."""
        return {**self.installed, **as_writers(self.writer.installed)} if self.writer else self.installed

    @property
    def torch_backend(self) -> str | None:
        """Which of PyTorch's own builds the cell asked for, if it installed a package that has such builds."""
        if self.installed.keys().isdisjoint(TORCH_PACKAGES):
            return None
        return chosen_backend(self.recipe.get("torch_backend", ORDINARY), self.axes)

    @property
    def versions(self) -> dict[str, str]:
        """What a `known` entry's selector sees: the axes, overlaid with all that was installed."""
        axes = {package_of(axis): value for axis, value in self.axes.items()}
        if "cupy" in axes and "cupy" in map(family, self.installed):
            del axes["cupy"]  # it is installed under a name such as cupy-cuda11x
        axes |= self.conda_requested
        writer = self.writers_view
        if writer:
            axes = {axis: value for axis, value in axes.items() if not axis.startswith(WRITER)}
            axes |= as_writers(writer.versions)
        versions = {"device": self.device, **axes, **self.installed}
        python = self.interpreter
        if python:
            versions["python"] = python
        return versions

    def to_json(self) -> dict[str, Any]:
        data = {name: getattr(self, name) for name in _FIELDS}
        return data | {
            "error": self.error and asdict(self.error),
            "failures": [asdict(f) for f in self.failures],
            "exit": self.exit and asdict(self.exit),
            "cause": self.cause and asdict(self.cause),
            "writer": self.writer and asdict(self.writer),
            "origin": self.origin and asdict(self.origin),
        }


_FIELDS = tuple(spec.name for spec in fields(Record))


def timestamp(timespec: str = "seconds", moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat(timespec=timespec).replace("+00:00", "Z")
