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
    library, version = platform.libc_ver()
    python, no_python = _ask_python()
    try:
        cards, no_card = visible_cards(), None
    except LookupError as error:
        cards, no_card = [], str(error)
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
        "python_files": python and python_files_digest(python),
        "debian_packages": sorted(debian_packages()),
    }


def visible_cards() -> list[dict[str, Any]]:
    """Raises LookupError with the reason if there is none."""
    if not shutil.which("nvidia-smi"):
        raise LookupError("no nvidia-smi on PATH")
    cards = {card["uuid"]: card for card in query_cards(_output_of)}
    uuids = visible_uuids({card["index"]: uuid for uuid, card in cards.items()}, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if not uuids:
        raise LookupError("CUDA_VISIBLE_DEVICES names none of this host's cards")
    return [cards[uuid] for uuid in uuids]


def _ask_python() -> tuple[dict[str, Any] | None, str | None]:
    if not (python := shutil.which("python3")):
        return None, "there is no python3 on its PATH"
    said = _output_of(system.survey_command(python), system_variables())
    facts = system.read_facts(said)
    return facts, None if facts else "its python3 does not start: " + said.strip().rpartition("\n")[2]


def _output_of(command: Sequence[str], env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, env=env, input="", capture_output=True, errors="replace", timeout=SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(getattr(error, "strerror", f"{command[0]} gave no answer in {SECONDS} s"))
    return f"{done.stdout}\n{done.stderr}"


def main() -> int:
    if sys.argv[1:]:
        print(f"usage: python3 {sys.argv[0]} > host.json", file=sys.stderr)
        return 0 if sys.argv[1] in ("-h", "--help") else 2
    found = survey()
    print(json.dumps(found, indent=1))
    python = found["python"]
    has = python and f"Python {python['version']} ({python['executable']}) with {len(python['packages'])} packages"
    cards = ", ".join(card["name"] for card in found["cards"]) or f"no GPU ({found['no_card']})"
    print(f"This host has {has or 'no Python for `python: system`'}, and {cards}.", file=sys.stderr)
    return 0
