"""Which cells a bundle runs again when it is resumed.

The judge cannot run on the target. So these rules go by its symptoms, and keep no answer that may be the host's doing.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import re
import signal
from collections.abc import Mapping
from typing import Any

from compatgrid.standalone import symptom_patterns as symptoms
from compatgrid.standalone.this_host import system_variables

DECLINED = 77
NOT_FOUND = 127
# With any of these, the judge gives no verdict that lasts.
DOUBTS = ("problem", "limit", "missing_program", "changed_packages", "uncalled_tests", "unversioned")


def is_reusable(answer: Mapping[str, Any]) -> bool:
    """Whether the same inputs should give this answer again. It must not have been masked yet."""
    if any(answer.get(name) for name in DOUBTS):
        return False
    results = {result for _, result, *_ in _cases(answer)}
    has_failed = answer["code"] != 0
    if results == {"skipped"}:
        return False
    if "failed" in results and not has_failed:
        return False
    if answer.get("card_before") and (has_failed or not answer["card_after"] or not answer["used_gpu"]):
        return False  # only the judge can tell a card's trouble from a package's

    ran_to_its_end = answer.get("reached_exit") and not answer.get("tests_were_cut_short")
    if ran_to_its_end and not has_failed:
        return True
    free_disk = answer.get("free_disk")
    if free_disk is not None and free_disk < symptoms.LOW_DISK:
        return False
    if has_failed:
        return not _may_be_the_hosts_doing(answer)
    return True


def _may_be_the_hosts_doing(answer: Mapping[str, Any]) -> bool:
    if answer["code"] in (DECLINED, NOT_FOUND, *symptoms.KILLED, -signal.SIGILL, -signal.SIGBUS):
        return True
    if answer.get("exception") and answer["exception"].get("is_skip"):
        return True
    if answer.get("needed_apt"):
        return True
    for text in _texts(answer):
        if re.search(symptoms.NO_POSTGRESQL, text) or re.search(symptoms.NO_REDIS, text):
            return True
        for symptom in symptoms.ALL:
            if re.match(symptom.exception, text, re.DOTALL) or re.search(symptom.words, text):
                return True
    return False


def _texts(answer: Mapping[str, Any]) -> list[str]:
    """Returns the log, and each exception and failed test as `Type: message`."""
    texts = [answer.get("log", "")]
    for raised in (answer.get("exception"), *answer.get("child_exceptions", ())):
        if raised:
            texts.append(f"{raised['type']}: {raised['message']}")
            texts += raised.get("causes", ())
    for _, result, kind, message, *_ in _cases(answer):
        if result == "failed":
            texts.append(f"{kind.rpartition('.')[2]}: {message}")
            texts.append(re.sub(r"^(\w+\.)+", "", message))  # JUnit has the type, with its module, in the message
    return texts


def _cases(answer: Mapping[str, Any]) -> list[list[str]]:
    cases = list(answer.get("junit") or ())
    for run in answer.get("test_runs", ()):
        cases += run["cases"]
    return cases


def host_inputs(launch: Mapping[str, Any], here: Mapping[str, Any], salt: bytes) -> str:
    """Returns a digest of all that a cell's result depends on and the bundle does not hold.

    `here` is this host's survey. The digest is salted, so that the outcomes cannot be used to guess a secret.
    """
    inputs = {fact: here[fact] for fact in ("machine", "glibc", "distribution", "software", "variables")}
    inputs["passed"] = {name: os.environ.get(name) for name in launch["passed"]}
    if not launch["runtime"]:
        inputs["python"] = here["python"]
        inputs["python_files"] = here["python_files"]
        inputs["system_variables"] = system_variables()
    if launch["device"] == "cuda":
        inputs["cards"] = sorted({(card["name"], card["driver"]) for card in here["cards"]})
    return hmac.new(salt, json.dumps(inputs, sort_keys=True).encode(), hashlib.sha256).hexdigest()


def may_skip(launch: Mapping[str, Any], entry: Mapping[str, Any], inputs: str) -> bool:
    """Whether a resumed bundle keeps this entry of an earlier run, as `run` would reuse its result."""
    if not launch["is_reusable"] or entry.get("inputs") != inputs or "answers" not in entry:
        return False
    return all(answer["is_reusable"] for answer in entry["answers"])
