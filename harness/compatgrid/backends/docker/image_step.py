"""Builds one step of an image. Its tag is the digest of its inputs, so it is built once."""

import json
import logging
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from compatgrid.backends.docker.apt import apt_error
from compatgrid.backends.docker.engine import Engine, network_mode, proxy_variables
from compatgrid.base.cache import touch
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.store.store import Store

log = logging.getLogger(__name__)
REPOSITORY = "compatgrid"
ONLY_COPY = ("large", "rest", "job")
USE_APT = ("apt", "compilers")
KEPT_OUTPUT = 20_000  # characters, for an error's cause


@dataclass(frozen=True, kw_only=True)
class ImageStep:
    name: str
    instructions: str
    parent: str
    inputs: object = None  # they stand for all that it depends on, besides its instructions and its parent
    title: str | None = None  # with one, the user is told of the build
    fill: Callable[[Path], object] | None = None  # writes the files that the instructions copy

    @property
    def dockerfile(self) -> str:
        lines = [f"FROM {self.parent}"]
        if self.name not in ONLY_COPY:
            # Where NVIDIA's runtime is the default, a RUN would get the cards, and keep the driver's files.
            lines.append("ENV NVIDIA_VISIBLE_DEVICES=void")
        return "\n".join([*lines, self.instructions, ""])

    @cached_property
    def key(self) -> str:
        return digest(self.dockerfile, self.inputs)[:24]

    @property
    def tag(self) -> str:
        return f"{REPOSITORY}/{self.name}:{self.key}"


def build_step(step: ImageStep, engine: Engine, store: Store) -> str:
    """Builds the step unless the engine has it, and returns its tag."""
    with store.cache.guard(f"images-{step.key}"), engine.doing(f"building the {step.name} image"):
        if not engine.client.images.list(step.tag):
            if step.title:
                log.info("Building the image with %s", step.title)
            with store.cache.temporary() as folder:
                archive = _pack_context(step, folder, store.context)
                with archive.open("rb") as context:
                    _build(step, context, engine, store.context)
        _note_for_prune(step, engine, store)
    return step.tag


def _pack_context(step: ImageStep, folder: Path, run: RunContext) -> Path:
    """Writes the step's Dockerfile and files into an archive within the folder."""

    def as_roots(member: tarfile.TarInfo) -> tarfile.TarInfo:
        run.check()
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(member.mtime)  # as bytecode records it
        is_executable = member.mode & 0o100
        member.mode = 0o755 if is_executable else 0o644
        return member

    context = folder / "context"
    context.mkdir()
    (context / "Dockerfile").write_text(step.dockerfile)
    if step.fill:
        step.fill(context)
    with tarfile.open(folder / "context.tar", "w") as archive:
        archive.add(context, ".", filter=as_roots)
    return folder / "context.tar"


def _build(step: ImageStep, context: BinaryIO, engine: Engine, run: RunContext) -> None:
    uses_apt = step.name in USE_APT
    with engine.without_logins():
        messages = engine.client.api.build(
            fileobj=context,
            custom_context=True,
            tag=step.tag,
            rm=True,
            forcerm=True,
            decode=True,
            nocache=uses_apt,  # Docker would give the layer that it made from the mirror's older packages
            network_mode=network_mode() if uses_apt else "none",
            buildargs=proxy_variables() if uses_apt else {},
        )
    output = ""
    for message in messages:
        run.check()
        output += message.get("stream", "")
        output = output[-KEPT_OUTPUT:]
        if "error" in message:  # a failed step is a message, not an exception
            what_failed = f"Docker could not build {REPOSITORY}/{step.name}"
            if uses_apt:
                raise apt_error(what_failed, output, message["error"])
            raise HarnessError(f"{what_failed}: {message['error']}")


def _note_for_prune(step: ImageStep, engine: Engine, store: Store) -> None:
    """Keeps a note of the step's size, whose time says when the step was last used."""
    was_noted = touch(store.cache.root / "images" / step.key)
    if not was_noted:
        images = engine.client.images
        size = images.get(step.tag).attrs["Size"] - images.get(step.parent).attrs["Size"]
        store.cache.write("images", step.key, json.dumps([step.tag, size]).encode())
