"""Reads what the in-cell runner printed. Secrets and this host's paths are taken out on the way."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields

from harness.errors import HarnessError
from harness.execute.cell_folder import INCIDENTAL
from harness.execute.junit import read_junit
from harness.execute.store.environment import Store
from harness.model.host import HostFacts
from harness.model.job import Job
from harness.model.outcome import Outcome, Raised
from harness.text import without_credentials

SHORTEST_SECRET = 4  # to strike out every "1" would hide nothing, and spoil the log


def read_outcome(said: tuple[str, str], job: Job, host: HostFacts, store: Store, places: Mapping[str, str]) -> Outcome:
    """`said` is the runner's standard output and error. `places` renames the host's paths as a container has them."""
    try:
        data = json.loads(said[0].strip().rpartition("\n")[2])
    except ValueError:
        cause = " ".join(said[1].split())[-400:]
        data = {"problem": f"the cell's runner gave no outcome: {cause or 'it was killed'}"}
    secrets = [os.environ.get(name, "") for name in job.pass_env]
    spellings = (text for secret in secrets for text in (secret, repr(secret)[1:-1], *secret.splitlines()))
    renames = dict.fromkeys(sorted((s for s in spellings if len(s) >= SHORTEST_SECRET), key=len, reverse=True), "***")
    if scratch := data.get("scratch"):
        renames |= {f"{scratch}/work/": "", scratch: "/tmp/cell"}
    renames |= places
    if len(home := os.path.expanduser("~")) > 1:
        renames[f"{home}/"] = "~/"

    def clean(text: str) -> str:
        for old, new in renames.items():
            text = text.replace(old, new)
        return without_credentials(text).encode(errors="replace").decode()

    if "problem" in data:
        raise HarnessError(clean(data["problem"]))
    modules, raised = store.modules(job.lock) - INCIDENTAL, data["exception"]
    data |= {
        "log": clean(data["log"]),
        "suite": read_junit(data["junit"], clean) if "junit" in data else None,
        "exception": raised and Raised(**raised | {"message": clean(raised["message"])}),
        "imported": tuple(data["imported"]),
        "shadowed": {name: clean(file) for name, file in data["outside"].items() if name in modules},
    }
    return Outcome(host=host, **{spec.name: data[spec.name] for spec in fields(Outcome) if spec.name in data})
