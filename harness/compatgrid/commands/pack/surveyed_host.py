"""The host that a bundle is for, as its survey describes it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from compatgrid.backends.cards.listing import card_of
from compatgrid.backends.choose import choose_executor
from compatgrid.backends.protocol import Executor, Watch
from compatgrid.backends.system_survey import system_of
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError, Skipped, UsageError
from compatgrid.base.run_context import Once
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython
from compatgrid.model.target import Platform
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.standalone.survey import FORMAT
from compatgrid.standalone.this_host import default_capacity
from compatgrid.store.store import Store

BACKEND = "bundle"
HINT = (
    "To make a new one, run `compatgrid pack --survey -o survey.pyz` here,"
    " then `python3 survey.pyz > host.json` on the target."
)


def read_survey_file(path: Path) -> dict[str, Any]:
    """Reads the file that `--host` names. Raises UsageError unless it is a whole survey of a usable host."""
    try:
        survey = dict(json.loads(path.read_bytes()))
        if survey["compatgrid_survey"] != FORMAT:
            raise UsageError(f"--host: {path} is from another release of compatgrid. {HINT}")
        if survey["glibc"] is None:
            raise UsageError(f"--host: {path} describes a host without glibc, and cells need glibc")
        _read_every_field(survey)
    except OSError as error:
        raise UsageError(f"--host: cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"--host: {path} is not a complete survey of a host. {HINT}") from None
    return survey


def _read_every_field(survey: Mapping[str, Any]) -> None:
    """Reads each field, so that a missing or malformed one raises now, and not in the middle of packing."""
    host_facts(survey, "")
    Version(survey["glibc"])
    list(survey["debian_packages"])
    for card in survey["cards"]:
        card_of(card)
    if not survey["no_python"]:
        with suppress(Skipped):  # only the cells that use this Python are skipped
            system_of(survey["python"])


def host_facts(survey: Mapping[str, Any], label: str, system: str = "") -> HostFacts:
    return HostFacts(
        backend=BACKEND,
        platform=Platform(survey["machine"], survey["glibc"]),
        system=system,
        software=survey["software"],
        distribution=survey.get("distribution", ""),
        variables=survey["variables"],
        name=label,
    )


class TargetExecutor:
    """Stands for the target while cells are locked. Builds and `setup` need the network, so they run on this host."""

    name = BACKEND

    def __init__(self, store: Store, survey: Mapping[str, Any], label: str, backend: str) -> None:
        self.capacity = default_capacity()
        self._store = store
        self._survey = survey
        self._backend = backend
        self._host = host_facts(survey, label, f"for {survey['machine']} glibc {survey['glibc']}, on {backend}")
        self._here: Once[Executor] = Once()

    def host(self, base_image: str) -> HostFacts:
        return self._host

    def survey(self, base_image: str) -> CardSurvey:
        """A survey without cards skips no cell, since it may come from a cluster's login node."""
        return CardSurvey(cards=tuple(map(card_of, self._survey["cards"])))

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        if not self._survey["python"]:
            raise Skipped(f"the target has no Python for `python: system`: {self._survey['no_python']}")
        system = system_of(self._survey["python"])
        return replace(system, variables=digest(self._survey["variables"]))

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return [name for name in apt if name not in self._survey["debian_packages"]]

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        return ()

    def room_for(self, job: Job) -> AbstractContextManager[None]:
        """Does nothing, since a bundle needs all of its wheels at once."""
        return nullcontext()

    def prefetch(self, job: Job) -> None:
        self._store.fetch(job.lock)

    def execute(self, job: Job, watch: Watch | None = None) -> Outcome:
        here = self._here.get(None, lambda: choose_executor(self._store, self._backend, [job.base_image]))
        job = self._for_this_host(job, here)
        ours = here.host(job.base_image).platform
        self._check_can_run(job, here, ours)
        with here.room_for(job):
            here.prefetch(job)
            outcome = here.execute(job)
        if job.step == "build" and outcome.output:
            self._check_glibc(self._store.inputs.path(outcome.output), ours)
        return outcome

    def _check_can_run(self, job: Job, here: Executor, ours: Platform) -> None:
        """Refuses a step whose packages, which were locked for the target, do not suit this machine."""
        target = replace(job.lock.runtime.target, platform=ours)
        is_same_machine = ours.machine == self._host.platform.machine
        if not is_same_machine or not all(target.best([package.file]) for package in job.lock.packages):
            raise HarnessError(
                f"its {job.step} must run on this machine, but is for another platform;"
                " pack on a machine like the target"
            )
        lacking = here.lacks(job.apt)
        if lacking:
            raise HarnessError(
                f"its {job.step} must run on this machine, which lacks {', '.join(lacking)}; install that with apt"
            )

    def _check_glibc(self, built: Path, ours: Platform) -> None:
        """Refuses a wheel that was compiled with a newer glibc than the target has."""
        theirs = self._host.platform.glibc
        if Version(ours.glibc) <= Version(theirs):
            return
        for wheel in built.glob("*.whl"):
            if not wheel.name.endswith("-any.whl"):
                raise HarnessError(
                    f"{wheel.name} was compiled with glibc {ours.glibc}, and may not load with the target's {theirs};"
                    " pack on a system with the target's glibc or an older one, or use a release that has a wheel"
                )

    def _for_this_host(self, job: Job, here: Executor) -> Job:
        """Adapts a step to the machine that packs. Raises Skipped if it needs the target's own Python or GPU."""
        runtime = job.lock.runtime
        if runtime.system and job.step == "build":  # which sees none of the system's packages
            runtime = RuntimeSolver(self._store.cache).python(runtime.minor, runtime.platform, past=True)
        elif runtime.system and not _has_the_same_python(here, job, runtime.system):
            if job.step == "writer":
                raise Skipped(
                    "it runs on the machine where you pack, which lacks the target's Python; set writer.python"
                )
            raise Skipped("its `setup` needs both the network and the target's own Python; put the data in `files`")
        if job.step == "writer" and job.device == "cuda":
            raise Skipped(
                "it runs on the machine where you pack, so it cannot use the target's GPU; remove writer.device"
            )
        device = "cpu" if job.device == "cuda" else job.device
        return replace(job, lock=replace(job.lock, runtime=runtime), device=device, gpu=None)


def _has_the_same_python(here: Executor, job: Job, theirs: SystemPython) -> bool:
    """Whether this machine's own Python has the version and the packages that the target's has."""
    try:
        ours = here.system_python(job.base_image, job.apt)
    except Skipped:
        return False
    return ours.version == job.lock.runtime.python and ours.versions == theirs.versions
