"""Describes this host, for `pack` to lock cells for it, and for a bundle to tell whether it is that host."""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from compatgrid.incell import system
from compatgrid.standalone.card_locks import query_cards, visible_uuids
from compatgrid.standalone.this_host import (
    debian_packages,
    distribution,
    host_variables,
    python_files_digest,
    software_digest,
    system_variables,
)

FORMAT = 1  # of surveys, bundles and outcomes
SECONDS = 120


def survey() -> dict[str, Any]:
    """Returns this host's facts. `no_card` and `no_python` say why it has none, where that is so."""
    library, version = platform.libc_ver()
    python = no_python = None
    try:
        python = _ask_python()
    except LookupError as error:
        no_python = str(error)
    cards = []
    no_card = None
    try:
        cards = visible_cards()
    except LookupError as error:
        no_card = str(error)
    return {
        "compatgrid_survey": FORMAT,
        "machine": platform.machine(),
        "glibc": version if library == "glibc" else None,
        "cards": cards,
        "no_card": no_card,
        "variables": host_variables(),
        "software": software_digest(),
        "distribution": distribution(),
        "no_python": no_python,
        "python": python,
        "python_files": python_files_digest(python) if python else None,
        "debian_packages": sorted(debian_packages()),
    }


def visible_cards() -> list[dict[str, Any]]:
    """Returns the cards that cells may use. Raises LookupError with the reason if there is none."""
    if not shutil.which("nvidia-smi"):
        raise LookupError("no nvidia-smi on PATH")
    cards = {card["uuid"]: card for card in query_cards(_output_of)}
    by_index = {card["index"]: uuid for uuid, card in cards.items()}
    uuids = visible_uuids(by_index, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if not uuids:
        raise LookupError("CUDA_VISIBLE_DEVICES names none of this host's cards")
    return [cards[uuid] for uuid in uuids]


def _ask_python() -> dict[str, Any]:
    """Returns the survey of the first python3 on the PATH. Raises LookupError with the reason if there is none."""
    python = shutil.which("python3")
    if not python:
        raise LookupError("there is no python3 on its PATH")
    output = _output_of(system.survey_command(python), system_variables())
    facts = system.read_facts(output)
    if not facts:
        last_line = output.strip().rpartition("\n")[2]
        raise LookupError(f"its python3 does not start: {last_line}")
    return facts


def _output_of(command: Sequence[str], env: dict[str, str] | None = None) -> str:
    """Returns all that the command prints, or the reason why it did not run."""
    try:
        done = subprocess.run(command, env=env, input="", capture_output=True, errors="replace", timeout=SECONDS)
    except OSError as error:
        return str(error.strerror)
    except subprocess.TimeoutExpired:
        return f"{command[0]} gave no answer in {SECONDS} s"
    return f"{done.stdout}\n{done.stderr}"


def main() -> int:
    if sys.argv[1:]:
        print(f"usage: python3 {sys.argv[0]} > host.json", file=sys.stderr)
        return 0 if sys.argv[1] in ("-h", "--help") else 2
    host = survey()
    print(json.dumps(host, indent=1))
    print(f"This host has {_python_in_words(host)}, and {_cards_in_words(host)}.", file=sys.stderr)
    return 0


def _python_in_words(host: dict[str, Any]) -> str:
    python = host["python"]
    if not python:
        return "no Python for `python: system`"
    return f"Python {python['version']} ({python['executable']}) with {len(python['packages'])} packages"


def _cards_in_words(host: dict[str, Any]) -> str:
    if not host["cards"]:
        return f"no GPU ({host['no_card']})"
    return ", ".join(card["name"] for card in host["cards"])
