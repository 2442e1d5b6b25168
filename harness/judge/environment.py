"""Rules for an outcome that does not count, because the cell was not what its job describes."""

import re
from collections.abc import Mapping

from packaging.utils import canonicalize_name, canonicalize_version

from harness.judge.verdict import (
    Verdict,
    errored,
    last_lines,
)
from harness.model.job import Job
from harness.model.outcome import Outcome

NOT_FOUND = 127  # as a shell has it
FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")


def shared_files_changed(job: Job, outcome: Outcome) -> Verdict | None:
    return errored("files that cells share changed while it ran") if outcome.shared_files_changed else None


def disk_is_full(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.code and (
        FULL_DISK.search(outcome.log) or (outcome.free_disk is not None and outcome.free_disk < 2**20)
    ):
        return errored("the disk is full; free some, for instance with `compatgrid prune`")
    return None


def program_is_missing(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.code == NOT_FOUND and not job.script and (last := last_lines(outcome.log)).endswith("not found"):
        return errored(f"{last}; add its package to `with`, or its file to `files`")
    return None


def wrong_python(job: Job, outcome: Outcome) -> Verdict | None:
    if _is_verified(job, outcome) and outcome.python != job.lock.runtime.python:
        return errored(f"the cell ran Python {outcome.python}, not {job.lock.runtime.python}")
    return None


def wrong_packages(job: Job, outcome: Outcome) -> Verdict | None:
    found, wanted = _normalized(outcome.installed), _normalized(job.lock.versions)
    for name in sorted(found | wanted) if _is_verified(job, outcome) else ():
        if found.get(name) != wanted.get(name):
            return errored(f"the cell does not hold its lock: {name} is {found.get(name)}, not {wanted.get(name)}")
    return None


def package_is_shadowed(job: Job, outcome: Outcome) -> Verdict | None:
    for name, file in sorted(outcome.shadowed.items()) if _is_verified(job, outcome) else ():
        return errored(f"{name} was imported from {file}, not from the installed package")
    return None


def needs_private_packages(outcome: Outcome) -> bool:
    """Cells share their packages' files. One that writes to them, or meets such a write, runs again on copies."""
    refused = r"(Read-only file system|Permission denied|attempt to write a readonly)[^\n]*/opt/(cell|data)/"
    return outcome.shared_files_changed or bool(outcome.code and re.search(refused, outcome.log))


def _is_verified(job: Job, outcome: Outcome) -> bool:
    """A job with no runtime runs in the user's own environment, which is taken as it is."""
    return bool(job.lock.runtime.packages) and not outcome.limit


def _normalized(versions: Mapping[str, str]) -> dict[str, str]:
    """Wheels such as torch's have a local version in their metadata that their file's name lacks."""
    return {canonicalize_name(name): canonicalize_version(found.partition("+")[0]) for name, found in versions.items()}
