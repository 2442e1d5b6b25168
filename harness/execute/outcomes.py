"""Reads what the in-cell runner printed. Secrets and this host's paths are taken out on the way."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter

from harness.errors import HarnessError
from harness.execute.on_host import secrets_of
from harness.execute.store.environment import Store
from harness.execute.suites import read_suite
from harness.model.host import HostFacts
from harness.model.job import Job
from harness.model.outcome import Outcome, SuiteResults
from harness.redaction import redactor

TEXTS = ("problem", "log", "stacks", "exception", "child_exceptions", "outside", "junit", "test_runs")
_OUTCOME = TypeAdapter(Outcome)


def read_outcome(said: tuple[str, str], job: Job, host: HostFacts, store: Store, places: Mapping[str, str]) -> Outcome:
    """`said` is the runner's standard output and error. `places` renames the host's paths as a container has them."""
    try:
        data = json.loads(said[0].strip().rpartition("\n")[2])
    except ValueError:
        cause = " ".join(said[1].split())[-400:]
        data = {"problem": f"the cell's runner gave no outcome: {cause or 'it was killed'}"}
    renames = {f"{scratch}/work/": "", scratch: "/tmp/cell"} if (scratch := data.get("scratch")) else {}
    renames |= places
    if len(home := os.path.expanduser("~")) > 1:
        renames[f"{home}/"] = "~/"
    redact = redactor(secrets_of(job, store))

    def clean(text: str) -> str:
        text = redact(text)
        for old, new in renames.items():
            text = text.replace(old, new)
        return text.encode(errors="replace").decode()

    data |= {name: _each_text(clean, data[name]) for name in TEXTS if name in data}
    if "problem" in data:
        raise HarnessError(data["problem"])
    modules = store.modules(job.lock)
    data["shadowed"] = {name: file for name, file in data.get("outside", {}).items() if name in modules}
    data["overlaps"] = store.overlaps(job.lock)
    return _OUTCOME.validate_python(data | _suites(data, job) | {"host": host})


def _each_text(clean: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(clean, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_each_text(clean, item) for item in value]
    return clean(value) if isinstance(value, str) and value not in ("passed", "failed", "skipped") else value


def _suites(data: Mapping[str, Any], job: Job) -> dict[str, SuiteResults]:
    """A JUnit file has the last word, unless it leaves out that tests failed, as when a second run overwrote it."""
    runs: dict[str, list[list[str]]] = {}
    for run in data.get("test_runs", ()):
        runs.setdefault("suite" if run["in_main_process"] or not job.script else "child_suite", []).extend(run["cases"])
    suites = {name: read_suite(cases) for name, cases in runs.items()}
    if "junit" in data:
        written = SuiteResults(readable=False) if data["junit"] is None else read_suite(data["junit"], from_junit=True)
        if written.failures or not suites.get("suite", written).failures:
            suites["suite"] = written
    return suites
