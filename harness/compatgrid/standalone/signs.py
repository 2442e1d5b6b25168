"""Reads all that the judge needs from a cell's words, before they are masked. So no secret can change a status."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from compatgrid.standalone import symptom_patterns as symptoms
from compatgrid.standalone.failures import junit_counts, read_failure, watched_cases


class Sign(str, Enum):
    """A fact about what a cell said. It holds none of the cell's words."""

    FULL_DISK = "full_disk"
    NO_NETWORK = "no_network"
    ONLY_NETWORK_ERRORS = "only_network_errors"
    NO_WAY_OUT = "no_way_out"
    NO_POSTGRESQL = "no_postgresql"
    NO_REDIS = "no_redis"
    ONLY_SERVER_ERRORS = "only_server_errors"
    PORT_IN_USE = "port_in_use"
    NO_COMPILER = "no_compiler"
    BUILD_OUT_OF_MEMORY = "build_out_of_memory"

    # In its last line.
    SKIP_TEST = "skip_test"
    NOT_FOUND = "not_found"
    NOT_FOUND_IS_A_PACKAGE = "not_found_is_a_package"

    # In the words that tell why it failed.
    BLAMES_DISK = "blames_disk"
    BLAMES_NETWORK = "blames_network"
    BLAMES_PORT = "blames_port"
    BLAMES_RESOURCES = "blames_resources"
    BLAMES_LIBRARY = "blames_library"
    BLAMES_PROGRAM = "blames_program"
    BLAMES_UNNAMED_PROGRAM = "blames_unnamed_program"

    NEEDS_GPU = "needs_gpu"
    GPU_OUT_OF_MEMORY = "gpu_out_of_memory"
    NO_CODE_FOR_GPU = "no_code_for_gpu"
    OLD_DRIVER = "old_driver"
    TORCH_WITHOUT_CUDA = "torch_without_cuda"
    GPU_TAKEN_AWAY = "gpu_taken_away"
    GPU_LOST = "gpu_lost"
    GPU_BUSY = "gpu_busy"


GPU_PATTERNS = {
    Sign.NO_CODE_FOR_GPU: symptoms.NO_CODE_FOR_GPU,
    Sign.OLD_DRIVER: symptoms.OLD_DRIVER,
    Sign.TORCH_WITHOUT_CUDA: symptoms.TORCH_WITHOUT_CUDA,
    Sign.GPU_TAKEN_AWAY: symptoms.GPU_TAKEN_AWAY,
    Sign.GPU_LOST: symptoms.GPU_LOST,
    Sign.GPU_BUSY: symptoms.GPU_BUSY,
}


def read_signs(answer: Mapping[str, Any], *, is_script: bool) -> list[Sign]:
    """Returns the signs in an answer that has not been masked yet."""
    log = answer.get("log", "")
    exception = answer.get("exception")
    failures = _failures(answer, is_script)
    # A chain is an exception and then its causes, each as `Type: message`.
    if failures:
        chains = [[_in_words(kind, message)] for kind, message in failures]
    else:
        exceptions = [exception, *answer.get("child_exceptions", ())]
        chains = [_chain(raised) for raised in exceptions if raised]

    # A script's exception says why it failed, and its log may only tell of what it had handled.
    exception_tells_why = exception and is_script and exception["type"] != "CalledProcessError"
    telling_log = "" if exception_tells_why else log
    blame_signs = list(_blame_signs(chains, telling_log))
    # A loader may try several builds, and list why each failed. If one got as far as a symbol, its libraries were all
    # there. Only the log has the whole of a long message.
    if exception_tells_why and re.search(symptoms.NO_SYMBOL, log):
        blame_signs = [sign for sign in blame_signs if sign is not Sign.BLAMES_LIBRARY]
    return [
        *_host_signs(chains, log),
        *_server_signs(chains),
        *_last_line_signs(log, answer.get("installed", {})),
        *blame_signs,
        *_gpu_signs(exception, failures, log),
    ]


def _failures(answer: Mapping[str, Any], is_script: bool) -> list[tuple[str, str]]:
    """Returns the type and the message of each failure in the job's suite."""
    cases = watched_cases(answer, is_script=is_script).get("suite", [])
    if junit_counts(answer, cases):
        cases = answer["junit"] or []
    failures = []
    for _test, result, kind, message, text in cases:
        if result == "failed":
            kind, message, _phase = read_failure(kind, message, text)
            failures.append((kind, message))
    return failures


def _in_words(kind: str, message: str) -> str:
    return f"{kind}: {message}" if message else kind


def _chain(raised: Mapping[str, Any]) -> list[str]:
    return [_in_words(raised["type"], raised["message"]), *raised.get("causes", ())]


def _is_raised(symptom: symptoms.Patterns, chains: list[list[str]]) -> bool:
    """Whether an exception in one of the chains has this symptom."""
    exceptions = itertools.chain.from_iterable(chains)
    return any(re.match(symptom.exception, text, re.DOTALL) for text in exceptions)


def _all_text(chains: list[list[str]], log: str) -> str:
    exceptions = itertools.chain.from_iterable(chains)
    return "\n".join([*exceptions, log])


def _host_signs(chains: list[list[str]], log: str) -> Iterator[Sign]:
    """Yields the signs of trouble with the host. A chain is an exception and then its causes, the deepest last."""
    said = _all_text(chains, log)
    if re.search(symptoms.FULL_DISK.words, said):
        yield Sign.FULL_DISK
    if re.search(symptoms.NO_NETWORK.words, said):
        yield Sign.NO_NETWORK
    if re.search(symptoms.NO_WAY_OUT, said):
        yield Sign.NO_WAY_OUT
    if re.search(symptoms.PORT_IN_USE.words, said):
        yield Sign.PORT_IN_USE
    if re.search(symptoms.NO_COMPILER, log):
        yield Sign.NO_COMPILER
    if re.search(symptoms.BUILD_OUT_OF_MEMORY, log):
        yield Sign.BUILD_OUT_OF_MEMORY
    # A chain that ends in CalledProcessError says that a child failed, and not why.
    telling = [chain for chain in chains if not chain[-1].startswith("CalledProcessError")]
    if telling and all(_is_raised(symptoms.NO_NETWORK, [chain]) for chain in telling):
        yield Sign.ONLY_NETWORK_ERRORS


def _server_signs(chains: list[list[str]]) -> Iterator[Sign]:
    """Yields the signs of a database that is not there."""
    texts = ["\n".join(chain) for chain in chains if not chain[-1].startswith("CalledProcessError")]
    patterns = {Sign.NO_POSTGRESQL: symptoms.NO_POSTGRESQL, Sign.NO_REDIS: symptoms.NO_REDIS}
    for sign, pattern in patterns.items():
        if any(re.search(pattern, text) for text in texts):
            yield sign
    if texts and all(re.search("|".join(patterns.values()), text) for text in texts):
        yield Sign.ONLY_SERVER_ERRORS


def _last_line_signs(log: str, installed: Mapping[str, str]) -> Iterator[Sign]:
    lines = [line for line in log.splitlines() if line.strip()]
    last = lines[-1][:300] if lines else ""
    if re.match(r"[\w.]*SkipTest\b", last):
        yield Sign.SKIP_TEST
    missing = re.search(symptoms.NOT_FOUND, last)
    if missing:
        yield Sign.NOT_FOUND
        if _canonical(missing[1]) in map(_canonical, installed):
            yield Sign.NOT_FOUND_IS_A_PACKAGE


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _blame_signs(chains: list[list[str]], log: str) -> Iterator[Sign]:
    said = _all_text(chains, log)
    if _is_raised(symptoms.FULL_DISK, chains):
        yield Sign.BLAMES_DISK
    if re.search(symptoms.NO_NETWORK.words, said):
        yield Sign.BLAMES_NETWORK
    if re.search(symptoms.PORT_IN_USE.words, said):
        yield Sign.BLAMES_PORT
    if _is_raised(symptoms.NO_RESOURCES, chains) or re.search(symptoms.NO_RESOURCES.words, said):
        yield Sign.BLAMES_RESOURCES
    if re.search(symptoms.NO_LIBRARY.words, said):
        yield Sign.BLAMES_LIBRARY
    if re.search(symptoms.NO_PROGRAM.words, said):
        yield Sign.BLAMES_PROGRAM
    elif _is_raised(symptoms.NO_PROGRAM, chains):
        yield Sign.BLAMES_UNNAMED_PROGRAM


def _gpu_signs(exception: Mapping[str, Any] | None, failures: list[tuple[str, str]], log: str) -> Iterator[Sign]:
    if re.search(symptoms.NEEDS_GPU, exception["message"] if exception else log):
        yield Sign.NEEDS_GPU
    messages = [message for _, message in failures]
    said = "\n".join([exception["message"] if exception else "", *messages, log])
    if re.search(symptoms.GPU_OUT_OF_MEMORY, said):
        yield Sign.GPU_OUT_OF_MEMORY
    for sign, pattern in GPU_PATTERNS.items():
        if re.search(pattern, said, re.IGNORECASE):
            yield sign
