"""Runs one cell of a bundle, with the local back end's launcher. It reports facts, and `ingest` judges them."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict

from compatgrid.standalone.answers import clean_answer, read_answer
from compatgrid.standalone.card_limits import why_unfit
from compatgrid.standalone.card_locks import LEAST_FREE, take_card
from compatgrid.standalone.folders import merge_into, remove_tree
from compatgrid.standalone.kept_files import mask_kept_folder
from compatgrid.standalone.launcher import Contents, LaidOutCell, Launcher
from compatgrid.standalone.masking import host_masker
from compatgrid.standalone.outcomes_file import KEPT
from compatgrid.standalone.parts import Parts
from compatgrid.standalone.repeating import is_reusable
from compatgrid.standalone.runner_process import JobSlots
from compatgrid.standalone.signs import Sign, read_signs
from compatgrid.standalone.survey import visible_cards
from compatgrid.standalone.this_host import driver_variables, host_variables, link_programs, system_variables
from compatgrid.standalone.written_names import WrittenNames

Launch = Dict[str, Any]  # a cell's entry in the manifest, under "launch", with its private part
SIGNAL_SECONDS = 2


class Stopped(Exception):
    """The bundle was asked to stop."""


class CellLauncher:
    """Runs a bundle's cells in the folder `work`, at most `capacity` at a time. Threads may share it."""

    def __init__(self, parts: Parts, work: Path, capacity: int, system_sites: Sequence[str]) -> None:
        self._launcher = Launcher(work)
        self._system_sites = system_sites
        self._parts = parts
        self._work = work
        self._slots = JobSlots(capacity)
        self._stopping = threading.Event()
        self._running: set[Callable[[], None]] = set()
        (work / "programs").mkdir()
        (work / KEPT).mkdir()
        link_programs(work / "programs")

    def stop(self) -> None:
        """Ends the cells that are running, and lets no other start."""
        self._stopping.set()
        for stop in list(self._running):
            stop()

    def run(self, launch: Launch) -> dict[str, Any]:
        """Returns the cell's answer. As in `run`, a cell that found a port in use runs again, alone."""
        kept = self._work / KEPT / secrets.token_hex(8)
        with self._card(launch) as card:
            answer = self._run_once(launch, card, kept, alone=False)
            if Sign.PORT_IN_USE in answer["signs"]:
                remove_tree(kept)
                answer = self._run_once(launch, card, kept, alone=True)
            answer["card_before"] = card
            answer["card_after"] = _card_now(card["uuid"]) if card else None
        # A scheduler signals all of a job's processes, and may reach the scenario a moment before us.
        was_signalled = answer.get("code", -signal.SIGTERM) in (-signal.SIGTERM, -signal.SIGINT)
        self._sleep(SIGNAL_SECONDS if was_signalled else 0)  # which raises Stopped if we were signalled too
        answer["is_reusable"] = is_reusable(answer)
        return self._masked(answer, kept, launch)

    def _masked(self, answer: dict[str, Any], kept: Path, launch: Launch) -> dict[str, Any]:
        """Masks the secrets in the kept folder, and returns the answer with its own masked."""
        own_files = self._parts.get(launch["folders"]["job"]) / "work"
        packages = [self._parts.get(name) for name in launch["wheels"]]
        written = WrittenNames([own_files], packages)
        masker = host_masker(launch["secrets"], launch["published"], launch["passwords"], written)
        if answer.get("has_kept_folder"):
            answer["keep_notes"] += mask_kept_folder(kept, masker, masker.text)
            answer["kept_folder"] = kept.name
        return clean_answer(answer, masker.text, masker.name)

    def _run_once(self, launch: Launch, card: Mapping[str, Any] | None, kept: Path, *, alone: bool) -> dict[str, Any]:
        with self._slots.take(alone=alone), self._folder() as root:
            cell = self._lay_out(root, launch, card)
            output, stderr = cell.run(kept, launch["runner_timeout"], self._on_stop)
        answer = read_answer(output, stderr)
        answer["signs"] = read_signs(answer, is_script=launch["is_script"])
        answer["places"] = {**cell.places, str(self._work): "<cache>", os.path.expanduser("~/"): "~/"}
        return answer

    def _lay_out(self, root: Path, launch: Launch, card: Mapping[str, Any] | None) -> LaidOutCell:
        folders = {place: self._parts.get(name) for place, name in launch["folders"].items()}
        merge_into(folders.pop("job"), root / "job", copy=True)
        (root / "job/job.json").write_text(launch["description"])
        packages = [self._parts.get(name) for name in launch["wheels"]]
        servers = {place: self._parts.get(name) for place, name in launch["servers"].items()}
        contents = Contents(packages, launch["site"], folders, servers=servers, uses_network=launch["network"])
        env = host_variables()
        if launch["runtime"]:
            contents = replace(contents, runtime=self._parts.get(launch["runtime"]), programs=self._work / "programs")
            if card:
                env.update(driver_variables())
        else:
            contents = replace(contents, system_python=shutil.which("python3"), system_sites=self._system_sites)
            env.update(system_variables())
        for name in launch["passed"]:
            if name in os.environ:
                env[name] = os.environ[name]
        env["CUDA_VISIBLE_DEVICES"] = card["uuid"] if card else ""
        return self._launcher.lay_out(root, contents, env)

    @contextmanager
    def _card(self, launch: Launch) -> Iterator[Mapping[str, Any] | None]:
        """Waits for a sound card that no cell on this host has, and holds it. A cell for the CPU gets None."""
        if launch["device"] != "cuda":
            yield None
            return
        cards = [card for card in _cards_now() if not why_unfit(launch["card_limits"], card)]
        of_its_model = [card for card in cards if card["name"] == launch["card"]]
        untried = [card["uuid"] for card in of_its_model or cards]
        while untried:
            with take_card(untried, self._sleep) as uuid:
                card = _card_now(uuid)
                if card and _has_room(card):
                    yield card
                    return
            untried.remove(uuid)
        raise OSError("every GPU has stopped responding, or another process has filled its memory; check `nvidia-smi`")

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Stopped

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        if self._stopping.is_set():
            raise Stopped
        folder = Path(tempfile.mkdtemp(prefix="cell", dir=self._work))
        try:
            yield folder
        finally:
            remove_tree(folder)

    @contextmanager
    def _on_stop(self, stop: Callable[[], None]) -> Iterator[None]:
        """Has `stop` called if the bundle is stopped during the block."""
        self._running.add(stop)
        try:
            if self._stopping.is_set():
                raise Stopped
            yield
        finally:
            self._running.discard(stop)


def _has_room(card: Mapping[str, Any]) -> bool:
    """Whether enough of the card's memory is free. Some cards do not say."""
    return card["free"] is None or card["free"] >= LEAST_FREE


def _card_now(uuid: str) -> dict[str, Any] | None:
    """Asks nvidia-smi about the card again. Returns None if it has gone."""
    for card in _cards_now():
        if card["uuid"] == uuid:
            return card
    return None


def _cards_now() -> list[dict[str, Any]]:
    try:
        return visible_cards()
    except LookupError:
        return []
