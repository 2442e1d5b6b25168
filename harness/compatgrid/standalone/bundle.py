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
from compatgrid.standalone.card_limits import why_unfit
from compatgrid.standalone.folders import remove_tree
from compatgrid.standalone.outcomes_file import MANIFEST, PRIVATE, SALT, OutcomesFile, read_outcomes
from compatgrid.standalone.parts import Parts
from compatgrid.standalone.repeating import host_inputs, may_skip
from compatgrid.standalone.survey import survey
from compatgrid.standalone.this_host import default_capacity

USAGE = 2
BROKEN = 3
INTERRUPTED = 130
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

    bundle = Path(sys.argv[0])
    try:
        return _run(bundle, options.output, options.work, options.jobs or default_capacity())
    except CannotRun as error:
        _say(f"{bundle.name}: {error}")
        return USAGE
    except OSError as error:
        _say(f"{bundle.name}: {error}")
        return BROKEN
    except KeyboardInterrupt:
        _say("Stopped. Run the same command again to continue with the remaining cells.")
        return INTERRUPTED


def _run(bundle: Path, output: Path, work: Path | None, capacity: int) -> int:
    """Runs the cells that are left, adds each to the outcomes as it ends, and returns the exit code."""
    with zipfile.ZipFile(bundle) as archive:
        manifest_text = archive.read(MANIFEST)
        salt = archive.read(SALT)
        private = json.loads(archive.read(PRIVATE))
    manifest = json.loads(manifest_text)
    here = survey()
    check_platform(manifest["target"], here)
    launches = _read_launches(manifest, private)
    if any(launch["device"] == "cuda" for launch in launches.values()):
        _say(gpu_outlook(launches, manifest["target"], here))
    inputs = {name: host_inputs(launch, here, salt) for name, launch in launches.items()}

    exit_code = 0
    with work_folder(output, work) as folder:
        parts = Parts(bundle, manifest["parts"], folder)
        if not parts.digests_match():
            raise CannotRun("this bundle is damaged; copy it again, or pack it again")
        left = cells_left(launches, earlier_entries(output, manifest_text), inputs)
        done = len(launches) - len(left)
        others = "; the others are done" if done else ""
        _say(f"Running {len(left)} of the bundle's {len(launches)} cells{others}.")

        system_sites = here["python"]["sites"] if here["python"] else ()
        launcher = CellLauncher(parts, folder, capacity, system_sites)
        entries = _run_cells(left, launcher, capacity, manifest["target"], here)
        with closing(OutcomesFile(output, manifest_text, folder)) as outcomes, closing(entries):
            for entry in entries:
                name = entry["cell"]
                outcomes.add({**entry, "inputs": inputs[name]})
                done += 1
                if "problem" in entry:
                    exit_code = BROKEN
                _say(f"[{done}/{len(launches)}] {left[name]['title']}: {summary(entry)}")
    _say(f"Wrote {output}. Take it to where the bundle was packed, and run: compatgrid ingest {output.name}")
    return exit_code


def _read_launches(manifest: Facts, private: dict[str, Launch]) -> dict[str, Launch]:
    """Returns how to start each cell. One that was settled as the bundle was packed has no launch."""
    launches = {}
    for name, cell in manifest["cells"].items():
        if cell["launch"]:
            launches[name] = {**cell["launch"], **private[name]}
    return launches


def gpu_outlook(launches: dict[str, Launch], target: Facts, here: Facts) -> str:
    """Names the cards and the driver, and says which cells can run here, before any time is spent."""
    lines = []
    for card in here["cards"]:
        lines.append(f"GPU {card['index']}: {card['name']}, driver {card['driver']}")
    if not lines:
        lines.append(f"No GPU: {here['no_card']}")
    able = []
    unable = []
    for launch in launches.values():
        obstacle = _obstacle(launch, target, here)
        if obstacle:
            unable.append(f"  {launch['title']}: {_why_not_run(obstacle)}")
        else:
            able.append(f"  {launch['title']}")
    lines += [f"{len(able)} of {len(launches)} cells can run here{':' if able else '.'}", *able]
    if unable:
        lines += ["These cannot:", *unable]
    return "\n".join(lines)


def cells_left(launches: dict[str, Launch], earlier: dict[str, Facts], inputs: dict[str, str]) -> dict[str, Launch]:
    """Returns the cells to run. Those that never ran come first, so that a run with a time limit gets further."""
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
                futures.append(pool.submit(run_cell, name, launch, launcher, target, here))
            for future in as_completed(futures):
                yield future.result()
        finally:
            for future in futures:
                future.cancel()
            launcher.stop()


def run_cell(name: str, launch: Launch, launcher: CellLauncher, target: Facts, here: Facts) -> Facts:
    """Returns the cell's entry in the outcomes: its answers, or the reason why it did not run."""
    entry = _obstacle(launch, target, here) or _run_repeats(launch, launcher)
    host = {fact: here[fact] for fact in ("machine", "glibc", "software", "variables")}
    return {**entry, "cell": name, "time": time.time(), "host": host}


def _obstacle(launch: Launch, target: Facts, here: Facts) -> Facts | None:
    """Returns the entry's fields that say why this host cannot run the cell, or None if it can."""
    if not launch["runtime"]:
        difference = _python_difference(target["python"], here)
        if difference:
            return {"problem": f"the target differs from its survey: {difference}; {SURVEY_AGAIN}"}
    lacking = [package for package in launch["apt"] if package not in here["debian_packages"]]
    if lacking:
        return {"lacking": lacking}
    if launch["device"] == "cuda" and here["no_card"]:
        return {"no_card": here["no_card"]}
    if launch["device"] == "cuda":
        reasons = [why_unfit(launch["card_limits"], card) for card in here["cards"]]
        if reasons and all(reasons):
            return {"unfit": reasons[0], "cards": here["cards"]}
    return None


def _run_repeats(launch: Launch, launcher: CellLauncher) -> Facts:
    """Runs the cell as often as it asks. Returns the entry's `answers`, and its `problem` if there was one."""
    try:
        answers = [launcher.run(launch) for _ in range(launch["repeat"])]
    except OSError as error:
        return {"problem": f"{error.strerror or error}, on the target"}
    entry: Facts = {"answers": answers}
    for answer in answers:
        if "problem" in answer:
            entry["problem"] = answer["problem"]
    return entry


def check_platform(target: Facts, here: Facts) -> None:
    """Raises CannotRun on another processor than the target's, or with an older glibc."""
    if here["machine"] != target["machine"] or _glibc_release(here) < _glibc_release(target):
        raise CannotRun(f"it was packed for {_platform(target)}, and this host is {_platform(here)}; {SURVEY_AGAIN}")


def _glibc_release(host: Facts) -> list[int]:
    version = host["glibc"] or "0"
    return [int(part) for part in version.split(".")[:2]]


def _platform(host: Facts) -> str:
    return f"{host['machine']} with glibc {host['glibc'] or 'missing'}"


def _python_difference(surveyed: Facts, here: Facts) -> str:
    """Says how this host's Python and packages differ from the survey's. The text is empty if they do not."""
    if not here["python"]:
        return str(here["no_python"])
    then = _versions(surveyed)
    now = _versions(here["python"])
    differences = []
    for name in {**then, **now}:
        if then.get(name) != now.get(name):
            differences.append(f"{name} is {now.get(name, 'absent')}, not {then.get(name, 'absent')}")
    text = "; ".join(differences[:MOST_DIFFERENCES])
    if len(differences) > MOST_DIFFERENCES:
        text += f", and {len(differences) - MOST_DIFFERENCES} more"
    return text


def _versions(python: Facts) -> dict[str, str]:
    """Returns the version of Python and of each package, by name."""
    versions = {"Python": python["version"]}
    if python["free_threaded"]:
        versions["Python"] += "t"
    for name, package in python["packages"].items():
        versions[name] = package["version"]
    return versions


def earlier_entries(output: Path, manifest: bytes) -> dict[str, Facts]:
    """Returns what earlier runs of this bundle wrote for each cell. Raises CannotRun for any other file."""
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
def work_folder(output: Path, parent: Path | None) -> Iterator[Path]:
    """Yields an empty folder that no other run is using, and removes it afterwards.

    Its name is fixed, so that what a killed run left is removed by the next.
    """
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


def summary(entry: Facts) -> str:
    """Says in a few words how a cell ended. It gives no status, which is for `ingest` to decide."""
    reason = _why_not_run(entry)
    if reason:
        return f"not run: {reason}"
    answer = entry["answers"][-1]
    ending = f"reached its {answer['limit']} limit" if answer.get("limit") else f"exit code {answer['code']}"
    text = f"{ending} in {answer.get('seconds', 0):.1f} s"
    if answer["card_before"]:
        text += f" on {answer['card_before']['name']}"
    return text


def _why_not_run(entry: Facts) -> str | None:
    if "lacking" in entry:
        return f"this host lacks {', '.join(entry['lacking'])}"
    return entry.get("problem") or entry.get("no_card") or entry.get("unfit")


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # a second signal must not interrupt the clean-up
    raise KeyboardInterrupt


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        print(text, file=sys.stderr, flush=True)
