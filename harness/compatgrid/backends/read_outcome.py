"""Reads what the in-cell runner printed. Secrets and this host's paths are taken out on the way."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from compatgrid.backends.kept_folders import store_kept
from compatgrid.backends.on_host import secrets_of, written_names
from compatgrid.backends.protocol import Watch
from compatgrid.backends.read_suite import read_suite
from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.redaction import redactor
from compatgrid.incell.kept import failure_note
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome, SuiteResults
from compatgrid.standalone.answers import OnLive, clean_answer, read_answer
from compatgrid.standalone.failures import junit_counts, watched_cases
from compatgrid.standalone.masking import Masker
from compatgrid.standalone.signs import read_signs
from compatgrid.store.store import Store

_OUTCOME = TypeAdapter(Outcome)


class WheelContents(NamedTuple):
    modules: Collection[str]  # top-level ones
    overlaps: Mapping[str, tuple[str, ...]]  # modules that several packages hold


def read_outcome(
    printed: tuple[str, str],
    job: Job,
    host: HostFacts,
    store: Store,
    places: Mapping[str, str],
    fetch_kept: Callable[[Path], object],
) -> Outcome:
    """Returns the outcome of a job that ran on this host. `printed` is the runner's standard output and error."""
    contents = WheelContents(store.modules(job.lock), store.overlaps(job.lock))
    masker = _masker_of(job, store)
    return outcome_of(read_answer(*printed), job, host, contents, masker, _with_home(places), store.cache, fetch_kept)


def live_reader(watch: Watch | None, job: Job, store: Store, places: Mapping[str, str]) -> OnLive | None:
    """Returns the function that cleans the runner's live output, as its log will be, and hands it to `watch`."""
    if not watch:
        return None
    redact = redactor(_masker_of(job, store))

    def read(message: Mapping[str, str]) -> None:
        renames = _renames(message["scratch"], _with_home(places))
        watch(_renamed(redact(message["live"]), renames))

    return read


def _masker_of(job: Job, store: Store) -> Masker:
    return Masker(secrets_of(job, store), job.published, written_names(job, store))


def _with_home(places: Mapping[str, str]) -> dict[str, str]:
    return {**places, os.path.expanduser("~/"): "~/"}


def outcome_of(
    answer: dict[str, Any],
    job: Job,
    host: HostFacts,
    contents: WheelContents,
    masker: Masker,
    places: Mapping[str, str],
    cache: Cache,
    fetch_kept: Callable[[Path], object],
) -> Outcome:
    """Cleans the runner's answer, stores the cell's kept folder, and returns the outcome.

    `places` renames the host's paths as a container has them. `fetch_kept` puts the cell's kept folder at a path.
    """
    renames = _renames(answer.get("scratch"), places)
    redact = redactor(masker)

    def clean(text: str) -> str:
        return _renamed(redact(text), renames)

    def clean_name(name: str) -> str:
        # An address in a test's id keeps its made-up login, which may be all that tells two tests apart.
        return _renamed(masker.name(name), renames)

    data = clean_answer(answer, clean, clean_name)
    if "signs" not in answer:  # a bundle has read them, and masked its answer since
        data["signs"] = read_signs(answer, is_script=bool(job.script))
    if "problem" in data:
        raise HarnessError(data["problem"])
    if job.step == "scenario":
        try:
            fetch = fetch_kept if data.get("has_kept_folder") else None
            data["kept"], notes = store_kept(cache, fetch, data.get("log", ""), masker, clean)
        except OSError as error:  # the verdict is still sound
            notes = [failure_note(error)]
        data["keep_notes"] = [*data.get("keep_notes", ()), *notes]
    outside = data.get("outside", {})
    data["shadowed"] = {name: file for name, file in outside.items() if name.partition(".")[0] in contents.modules}
    data |= _suites(data, job)
    data["host"] = host
    data["overlaps"] = contents.overlaps
    return _OUTCOME.validate_python(data)


def _renames(scratch: str | None, places: Mapping[str, str]) -> dict[str, str]:
    """Returns what to put for each of the host's paths, in the order in which they must be replaced."""
    renames = {}
    if scratch:
        renames[f"{scratch}/work/"] = ""
        renames[scratch] = "/tmp/cell"
    for old, new in places.items():
        if old != "/":  # which a user's home may be
            renames[old] = new
    return renames


def _renamed(text: str, renames: Mapping[str, str]) -> str:
    for old, new in renames.items():
        text = text.replace(old, new)
    return text.encode(errors="replace").decode()


def _suites(data: Mapping[str, Any], job: Job) -> dict[str, SuiteResults]:
    """Returns the outcome's `suite` and `child_suite`, where the job ran them."""
    watched = watched_cases(data, is_script=bool(job.script))
    suites = {name: read_suite(cases) for name, cases in watched.items()}
    if junit_counts(data, watched.get("suite", [])):
        cases = data["junit"]
        suites["suite"] = SuiteResults(readable=False) if cases is None else read_suite(cases, from_junit=True)
    return suites
