"""Runs the cells that `compatgrid pack` put in this file, and writes their outcomes for `compatgrid ingest`.

It needs no network. Stop it at any time: the same command goes on with the cells that are left.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import signal
import sys
import time
import zipfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Dict

from compatgrid.standalone.bundled_cells import CellLauncher, Launch
from compatgrid.standalone.folders import remove_tree
from compatgrid.standalone.outcomes_file import MANIFEST, PRIVATE, SALT, OutcomesFile, read_outcomes
from compatgrid.standalone.parts import Parts
from compatgrid.standalone.repeating import host_inputs, may_skip
from compatgrid.standalone.survey import survey
from compatgrid.standalone.this_host import default_capacity

USAGE, BROKEN, INTERRUPTED = 2, 3, 130
SURVEY_AGAIN = "run survey.pyz here, and pack again with what it prints"
MOST_DIFFERENCES = 5
Facts = Dict[str, Any]


class CannotRun(Exception):
    """The bundle cannot run as it was asked to. The message names the cause and the way out."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("outcomes.zip"), metavar="FILE")
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="cells at a time (default: by cores and memory)")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where to unpack (default: beside the outcomes)")
    options = parser.parse_args()
    if options.jobs is not None and options.jobs < 1:
        parser.error("-j must be 1 or more")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        return _run(Path(sys.argv[0]), options.output, options.work, options.jobs or default_capacity())
    except (CannotRun, OSError) as error:
        _say(f"{Path(sys.argv[0]).name}: {error}")
        return USAGE if isinstance(error, CannotRun) else BROKEN
    except KeyboardInterrupt:
        _say("Stopped. Run the same command again to continue with the remaining cells.")
        return INTERRUPTED


def _run(bundle: Path, output: Path, work: Path | None, capacity: int) -> int:
    with zipfile.ZipFile(bundle) as archive:
        manifest_text, salt = archive.read(MANIFEST), archive.read(SALT)
        private = json.loads(archive.read(PRIVATE))
    manifest = json.loads(manifest_text)
    here = survey()
    _check_platform(manifest["target"], here)
    launches = {name: {**cell["launch"], **private[name]} for name, cell in manifest["cells"].items() if cell["launch"]}
    inputs = {name: host_inputs(launch, here, salt) for name, launch in launches.items()}

    with _work_folder(output, work) as folder:
        parts = Parts(bundle, manifest["parts"], folder)
        if not parts.digests_match():
            raise CannotRun("this bundle is damaged; copy it again, or pack it again")
        left = _cells_left(launches, _earlier_entries(output, manifest_text), inputs)
        done, problems = len(launches) - len(left), 0
        others = "; the others are done" if done else ""
        _say(f"Running {len(left)} of the bundle's {len(launches)} cells{others}.")

        launcher = CellLauncher(parts, folder, capacity, here["python"]["sites"] if here["python"] else ())
        entries = _run_cells(left, launcher, capacity, manifest["target"], here)
        with closing(OutcomesFile(output, manifest_text, folder)) as outcomes, closing(entries):
            for entry in entries:
                name = entry["cell"]
                outcomes.add({**entry, "inputs": inputs[name]})
                done += 1
                problems += "problem" in entry
                _say(f"[{done}/{len(launches)}] {left[name]['title']}: {_summary(entry)}")
    _say(f"Wrote {output}. Take it to where the bundle was packed, and run: compatgrid ingest {output.name}")
    return BROKEN if problems else 0


def _cells_left(launches: dict[str, Launch], earlier: dict[str, Facts], inputs: dict[str, str]) -> dict[str, Launch]:
    """The cells to run. Those that have never run come first, so that a run with a time limit always gets further."""
    left = {name: launch for name, launch in launches.items() if name not in earlier}
    for name, launch in launches.items():
        if name in earlier and not may_skip(launch, earlier[name], inputs[name]):
            left[name] = launch
    return left


def _run_cells(
    launches: dict[str, Launch], launcher: CellLauncher, capacity: int, target: Facts, here: Facts
) -> Generator[Facts, None, None]:
    """Yields each cell's entry as it ends. Closing it ends the cells that are running."""
    # A cuda cell waits for a card, and must not keep a CPU cell waiting meanwhile.
    with ThreadPoolExecutor(capacity) as on_cpu, ThreadPoolExecutor(len(here["cards"]) or 1) as on_cards:
        futures = []
        try:
            for name, launch in launches.items():
                pool = on_cards if launch["device"] == "cuda" else on_cpu
                futures.append(pool.submit(_run_cell, name, launch, launcher, target, here))
            for future in as_completed(futures):
                yield future.result()
        finally:
            for future in futures:
                future.cancel()
            launcher.stop()


def _run_cell(name: str, launch: Launch, launcher: CellLauncher, target: Facts, here: Facts) -> dict[str, Any]:
    """Returns the cell's entry in the outcomes: its answers, or the reason why it did not run."""
    entry: dict[str, Any] = {}
    if not launch["runtime"] and (difference := _python_difference(target["python"], here)):
        entry["problem"] = f"the target differs from its survey: {difference}; {SURVEY_AGAIN}"
    elif lacking := [package for package in launch["apt"] if package not in here["debian_packages"]]:
        entry["lacking"] = lacking
    elif launch["device"] == "cuda" and here["no_card"]:
        entry["no_card"] = here["no_card"]
    else:
        try:
            entry["answers"] = [launcher.run(launch) for _ in range(launch["repeat"])]
        except OSError as error:
            entry["problem"] = f"{error.strerror or error}, on the target"
        for answer in (answer for answer in entry.get("answers", ()) if "problem" in answer):
            entry["problem"] = answer["problem"]
    host = {fact: here[fact] for fact in ("machine", "glibc", "software", "variables")}
    return {**entry, "cell": name, "time": time.time(), "host": host}


def _check_platform(target: Facts, here: Facts) -> None:
    def release(facts: Facts) -> list[int]:
        return [int(part) for part in (facts["glibc"] or "0").split(".")[:2]]

    if here["machine"] != target["machine"] or release(here) < release(target):
        theirs, ours = (f"{facts['machine']} with glibc {facts['glibc'] or 'missing'}" for facts in (target, here))
        raise CannotRun(f"it was packed for {theirs}, and this host is {ours}; {SURVEY_AGAIN}")


def _python_difference(surveyed: Facts, here: Facts) -> str:
    if not here["python"]:
        return str(here["no_python"])
    then, now = _versions(surveyed), _versions(here["python"])
    changed = [name for name in {**then, **now} if then.get(name) != now.get(name)]
    more = f", and {len(changed) - MOST_DIFFERENCES} more" if len(changed) > MOST_DIFFERENCES else ""
    shown = (
        f"{name} is {now.get(name, 'absent')}, not {then.get(name, 'absent')}" for name in changed[:MOST_DIFFERENCES]
    )
    return "; ".join(shown) + more


def _versions(python: Facts) -> dict[str, str]:
    packages = {name: package["version"] for name, package in python["packages"].items()}
    return {"Python": python["version"] + ("t" if python["free_threaded"] else ""), **packages}


def _earlier_entries(output: Path, manifest: bytes) -> dict[str, Facts]:
    """What earlier runs of this bundle wrote for each cell."""
    if not output.exists():
        return {}
    try:
        theirs, entries = read_outcomes(output)
    except ValueError:
        raise CannotRun(f"{output} exists, and is damaged or holds no outcomes; name another file with -o") from None
    if theirs != manifest:
        raise CannotRun(f"{output} holds the outcomes of another bundle; name another file with -o")
    return entries


@contextmanager
def _work_folder(output: Path, parent: Path | None) -> Iterator[Path]:
    """Its name is fixed, so that what a killed run left is removed by the next."""
    output.parent.mkdir(parents=True, exist_ok=True)
    folder = (parent or output.parent).resolve() / f".{output.name}.work"
    if folder.is_symlink():  # the folder is emptied, and what a link leads to is not ours
        raise CannotRun(f"{folder} is a link; remove it, and choose where to unpack with --work")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CannotRun(f"another run is writing {output}; wait for it, or name another file with -o") from None
    except OSError:
        pass  # a file system without locks
    try:
        if os.statvfs(folder).f_flag & os.ST_NOEXEC:
            raise CannotRun(f"programs cannot run in {folder.parent}; name another folder with --work")
        for left in folder.iterdir():
            remove_tree(left)
        yield folder
    finally:
        remove_tree(folder)


def _summary(entry: Facts) -> str:
    if "lacking" in entry:
        return f"not run: this host lacks {', '.join(entry['lacking'])}"
    if reason := entry.get("problem") or entry.get("no_card"):
        return f"not run: {reason}"
    answer = entry["answers"][-1]
    card = f" on {answer['card_before']['name']}" if answer["card_before"] else ""
    ending = f"reached its {answer['limit']} limit" if answer.get("limit") else f"exit code {answer['code']}"
    return f"{ending} in {answer.get('seconds', 0):.1f} s{card}"


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # a second signal must not interrupt the clean-up
    raise KeyboardInterrupt


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        print(text, file=sys.stderr, flush=True)
