"""Runs one cell of a bundle, much as the local back end would. It reports facts, and `ingest` judges them."""

from __future__ import annotations

import fcntl
import json
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Dict

from harness.incell.venvs import make_venv, point_scripts_at
from harness.standalone.answers import clean_answer, read_answer
from harness.standalone.cards import LEAST_FREE
from harness.standalone.host import driver_variables, host_variables, link_programs, system_variables
from harness.standalone.kept_files import mask_kept_folder
from harness.standalone.launch import JobSlots, remove_tree, runner_command, scratch_folder, supervise
from harness.standalone.masking import host_masker
from harness.standalone.outcomes import KEPT
from harness.standalone.parts import Parts, merge_into
from harness.standalone.survey import visible_cards

STORED_SITE = "lib/python/site-packages"
Launch = Dict[str, Any]  # a cell's entry in the manifest, under "launch"


class Stopped(Exception):
    """The bundle was asked to stop."""


class CellLauncher:
    def __init__(self, parts: Parts, work: Path, capacity: int) -> None:
        self._parts, self._work, self._slots = parts, work, JobSlots(capacity)
        self._stopping = threading.Event()
        self._running: set[Callable[[], None]] = set()
        (work / "programs").mkdir()
        (work / KEPT).mkdir()
        link_programs(work / "programs")

    def stop(self) -> None:
        self._stopping.set()
        for stop in list(self._running):
            stop()

    def run(self, launch: Launch) -> dict[str, Any]:
        """A cell that wrote to shared files runs again on private copies. One that found a port in use runs alone."""
        with self._card(launch) as card:
            answer = self._try(launch, card, private=False, alone=False)
            if private := answer.pop("shared_files_changed"):
                answer = self._try(launch, card, private=True, alone=False)
            if answer.get("code") and "address already in use" in json.dumps(answer).lower():
                answer = self._try(launch, card, private=private, alone=True)
            after = _card_now(card) if card else None
        # A scheduler signals all of a job's processes, and may reach the scenario a moment before us.
        if self._stopping.wait(2 if answer.get("code", -signal.SIGTERM) in (-signal.SIGTERM, -signal.SIGINT) else 0):
            raise Stopped
        return {**answer, "card_before": card, "card_after": after}

    def _try(self, launch: Launch, card: Mapping[str, Any] | None, *, private: bool, alone: bool) -> dict[str, Any]:
        kept = self._work / KEPT / secrets.token_hex(8)
        with self._slots.take(alone=alone), self._folder() as root, scratch_folder() as scratch:
            wanted = [*launch["wheels"], *launch["folders"].values(), *filter(None, [launch["runtime"]])]
            shared = {name: self._parts.get(name) for name in wanted}
            python = self._lay_out(root, launch, {name: part.folder for name, part in shared.items()}, private=private)
            env = {**self._env(launch, card), **scratch, "COMPATGRID_KEPT": str(kept)}
            answer = read_answer(*supervise(runner_command(python, root), env, launch["runner_timeout"], self._on_stop))
            changed = not (private or all(part.is_intact() for part in shared.values()))
        places = {str(shared[launch["runtime"]].folder): "/opt/runtime"} if launch["runtime"] else {}
        places = {**places, str(root): "/opt", str(self._work): "<cache>", os.path.expanduser("~/"): "~/"}
        masker = host_masker(launch["secrets"])
        if answer.get("has_kept_folder"):
            answer["keep_notes"] += mask_kept_folder(kept, masker, masker.text)
            answer["kept_folder"] = kept.name
        return {**clean_answer(answer, masker.text, masker.name), "places": places, "shared_files_changed": changed}

    def _lay_out(self, root: Path, launch: Launch, folders: Mapping[str, Path], *, private: bool) -> Path | str | None:
        """Fills `root` as /opt is filled in a container. Returns the Python that starts the runner."""
        cell, site = root / "cell", root / "cell" / launch["site"]
        for folder in (cell / "bin", site, root / "data"):
            folder.mkdir(parents=True)
        for name in launch["wheels"]:
            merge_into(folders[name], cell, copy=private, renames=(STORED_SITE, launch["site"]))
        for place, name in launch["folders"].items():
            merge_into(folders[name], root / place, copy=private or place == "job")
        (root / "job/job.json").write_text(launch["description"])
        point_scripts_at(f"{cell}/bin", f"{cell}/bin/python")
        if not launch["runtime"]:
            return shutil.which("python3")
        prefix = folders[launch["runtime"]]
        if private:
            prefix = shutil.copytree(prefix, root / "runtime", symlinks=True)
        else:
            (root / "runtime").symlink_to(prefix)
        make_venv(str(cell), str(site), str((prefix / "bin/python").resolve()), f"{prefix}/bin", f"{root}/job")
        return prefix / "bin/python"

    def _env(self, launch: Launch, card: Mapping[str, Any] | None) -> dict[str, str]:
        passed = {name: os.environ[name] for name in launch["passed"] if name in os.environ}
        own = {"PATH": f"{self._work}/programs", **(driver_variables() if card else {})}
        env = {**host_variables(), **(own if launch["runtime"] else system_variables()), **passed}
        return {**env, "CUDA_VISIBLE_DEVICES": card["uuid"] if card else ""}

    @contextmanager
    def _card(self, launch: Launch) -> Iterator[Mapping[str, Any] | None]:
        """Waits for a card that no cell has, of this bundle or of another that this user runs."""
        if launch["device"] != "cuda":
            yield None
            return
        cards = _cards_now()
        cards = [card for card in cards if card["name"] == launch["card"]] or cards
        while cards:
            for card in list(cards):
                with open(f"{tempfile.gettempdir()}/compatgrid-{os.getuid()}-{card['uuid']}", "a") as guard:
                    try:
                        fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        continue
                    now = _card_now(card)
                    if now and (now["free"] is None or now["free"] >= LEAST_FREE):
                        yield now
                        return
                cards.remove(card)
            if self._stopping.wait(0.05):
                raise Stopped
        raise OSError("every GPU has stopped responding, or another process has filled its memory; check `nvidia-smi`")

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
        self._running.add(stop)
        try:
            if self._stopping.is_set():
                raise Stopped
            yield
        finally:
            self._running.discard(stop)


def _card_now(card: Mapping[str, Any]) -> dict[str, Any] | None:
    return next((now for now in _cards_now() if now["uuid"] == card["uuid"]), None)


def _cards_now() -> list[dict[str, Any]]:
    with suppress(LookupError):
        return visible_cards()
    return []
