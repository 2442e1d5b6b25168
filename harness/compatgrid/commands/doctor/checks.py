"""Looks at each thing that a run needs from its host."""

import shutil
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from compatgrid.backends.docker.executor import DockerExecutor
from compatgrid.backends.protocol import Executor
from compatgrid.base.errors import HarnessError
from compatgrid.base.text import size
from compatgrid.commands.doctor.doctor_json import Check, State
from compatgrid.model.host import Card
from compatgrid.model.target import host_platform
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.store.store import Store

LEAST_DISK = 500 * 10**6
ENOUGH_DISK = 20 * 10**9


def check_host(
    store: Store, executor: Executor, base_images: Sequence[str], *, backend: str, require_gpu: bool
) -> list[Check]:
    """Checks what a host needs that runs cells itself."""
    checks: list[Check] = []
    if backend != "local":
        checks += _docker(store, base_images, without="broken" if backend == "docker" else "limited")
    if not any(check.state == "broken" for check in checks):  # the GPU is asked through the back end
        checks += _gpu(executor, base_images[0], require_gpu)
    return checks + check_client(store)


def check_client(store: Store) -> list[Check]:
    """What a host needs that only resolves cells, for a cluster to run."""
    return [_disk(store), _index(store), _channel(store)]


def _docker(store: Store, base_images: Sequence[str], without: State) -> Iterator[Check]:
    """Checks the engine and the base images. `without` is the state of one that is missing."""
    backend = DockerExecutor(store)
    try:
        title = backend.engine.title
        has_selinux = backend.engine.has_selinux
    except HarnessError as error:
        yield _failed("docker", without, error)
        return
    if backend.engine.is_remote:
        title += ", remote"
    yield Check(name="docker", state="ok", found=title)
    if has_selinux:
        found = "containers with mounts or a card run with label=disable; with --bake, only those with a card"
        yield Check(name="selinux", state="ok", found=found)
    for image in base_images:
        try:
            platform = backend.host(image).platform
        except HarnessError as error:
            yield _failed("base image", without, error)
        else:
            yield Check(name="base image", state="ok", found=f"{image}, {platform.machine}, glibc {platform.glibc}")


def _gpu(executor: Executor, base_image: str, required: bool) -> Iterator[Check]:
    without: State = "broken" if required else "limited"
    try:
        survey = executor.survey(base_image)
    except HarnessError as error:
        yield _failed("gpu", without, error)
        return
    if survey.route:
        yield Check(name="gpu route", state="ok", found=survey.route)
    if survey.problem:
        yield Check(name="gpu", state=without, found=survey.problem.cause, fix=survey.problem.fix)
        routes_fail_differently = len(set(survey.refusals.values())) > 1
        if not survey.route and routes_fail_differently:
            for route, refusal in survey.refusals.items():
                yield Check(name="gpu route", state="limited", found=f"{route}: {refusal.cause}", fix=refusal.fix)
        return
    yield Check(name="driver", state="ok", found=survey.cards[0].driver)
    all_full = all(card.is_full for card in survey.cards)
    for card in survey.cards:
        yield _card(card, if_full=without if all_full else "limited")


def _card(card: Card, if_full: State) -> Check:
    name = f"card {card.index}"
    found = f"{card.name}, compute capability {card.capability or 'unknown'}"
    if card.total:
        found += f", {card.free} of {card.total} MiB free"
    fix = "end the process that holds its memory, or leave the card out of CUDA_VISIBLE_DEVICES"
    if card.is_full:
        return Check(name=name, state=if_full, found=found, fix=fix)
    if card.is_shared:
        return Check(name=name, state="limited", found=found, fix=fix)
    return Check(name=name, state="ok", found=found)


def _disk(store: Store) -> Check:
    folder = store.cache.root.parent
    free = shutil.disk_usage(folder).free
    found = f"{size(free)} free for the cache, {folder}"
    if free >= ENOUGH_DISK:
        return Check(name="disk", state="ok", found=found)
    fix = "torch and cupy take gigabytes each: run `compatgrid prune`, or set COMPATGRID_CACHE"
    return Check(name="disk", state="broken" if free < LEAST_DISK else "limited", found=found, fix=fix)


def _index(store: Store) -> Check:
    index = store.index
    try:
        if index.merged_urls:  # one of pip's may refuse what it lacks, so they are asked together
            index.releases("pip")
            index.check_address("pip")
        for url in index.config.urls:
            if url not in index.config.merged and not index.releases("pip", index=url or None):
                index.check_address("pip", url or None)
    except HarnessError as error:
        return _failed("index", "broken", error, "check the network, and the index in pip's or uv's settings")
    return Check(name="index", state="ok", found=", ".join(_index_name(url) for url in index.urls))


def _index_name(url: str) -> str:
    if not url:
        return "the default"
    return urlsplit(url).netloc or url  # a server's path may hold a token


def _channel(store: Store) -> Check:
    try:
        pythons = RuntimeSolver(store.cache).python_releases(host_platform())
    except HarnessError as error:
        return _failed("runtimes", "broken", error)
    if not pythons:
        return Check(
            name="runtimes", state="broken", found="the conda channel has no Python", fix="check COMPATGRID_CHANNEL"
        )
    return Check(name="runtimes", state="ok", found=f"Python {pythons[0].version} to {pythons[-1].version}")


def _failed(
    name: str, state: State, error: HarnessError, otherwise: str = "try again, or use --backend local"
) -> Check:
    """Returns the check that an error ended. `otherwise` is the fix if the error knows no way out."""
    return Check(name=name, state=state, found=error.cause, fix=error.way_out or otherwise)
