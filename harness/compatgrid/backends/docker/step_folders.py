"""Writes the folders that the COPY lines of steps.py name."""

from dataclasses import replace
from pathlib import Path

from compatgrid.model.job import Job
from compatgrid.model.lock import Lock, Runtime
from compatgrid.store.prefixes import RUNTIME_PATH, path_in_container
from compatgrid.store.store import Store

LARGE_BYTES = 100 * 1024**2  # unpacked


def split_by_size(lock: Lock, store: Store) -> tuple[Lock, Lock]:
    """Returns a lock of the large packages, and a lock of the rest."""
    entries = store.fetch(lock)
    large = []
    rest = []
    for package in lock.packages:
        if entries[package.name].size >= LARGE_BYTES:
            large.append(package)
        else:
            rest.append(package)
    return replace(lock, packages=tuple(large)), replace(lock, packages=tuple(rest))


def write_runtime(context: Path, runtime: Runtime, store: Store) -> None:
    store.prefixes.install_compiled(runtime, context / runtime.folder, path=path_in_container(runtime))


def write_large(context: Path, large: Lock, store: Store, *, private: bool = False) -> None:
    (context / "large").mkdir()
    store.lay_out(context / "large", large, {}, None, private=private)


def write_rest(context: Path, rest: Lock, job: Job, store: Store, *, private: bool = False) -> None:
    (context / "rest").mkdir()
    store.lay_out(context / "rest", rest, store.folders(job), RUNTIME_PATH, private=private)
