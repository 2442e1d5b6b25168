"""Renders the templates of Dockerfiles, and writes the folders that their COPY lines name."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from compatgrid.backends.docker.quoting import FILTERS
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.store.store import RUNTIME_PATH, Store

if TYPE_CHECKING:
    import jinja2

LARGE_BYTES = 100 * 1024**2  # unpacked


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("compatgrid.backends.docker"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.filters.update(FILTERS)
    templates.globals["DEBIAN"] = DEFAULT_BASE_IMAGE
    return templates


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def step(name: str, *arguments: object) -> str:
    return str(getattr(_templates().get_template("steps.jinja").module, name)(*arguments))


def split_by_size(lock: Lock, store: Store) -> tuple[Lock, Lock]:
    """The large packages, and the rest."""
    entries = store.fetch(lock)
    large = tuple(package for package in lock.packages if entries[package.name].size >= LARGE_BYTES)
    return replace(lock, packages=large), replace(lock, packages=tuple(p for p in lock.packages if p not in large))


def write_runtime(context: Path, lock: Lock, store: Store) -> None:
    store.prefixes.install_compiled(lock.runtime, context / "runtime", path=RUNTIME_PATH)


def write_large(context: Path, large: Lock, store: Store, *, private: bool = False) -> None:
    (context / "large").mkdir()
    store.lay_out(context / "large", large, {}, None, private=private)


def write_rest(context: Path, rest: Lock, job: Job, store: Store, *, private: bool = False) -> None:
    (context / "rest").mkdir()
    store.lay_out(context / "rest", rest, store.folders(job), RUNTIME_PATH, private=private)
