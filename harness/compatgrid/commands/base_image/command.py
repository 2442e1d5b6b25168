"""`compatgrid base-image`."""

from typing import Annotated

import typer

from compatgrid.backends.docker.engine import Engine
from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.run_context import RunContext
from compatgrid.commands.base_image.debootstrap import make_base_image
from compatgrid.commands.shared.printing import say
from compatgrid.model.settings import DEFAULT_BASE_IMAGE


def command(
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="The Debian mirror to download from.  [default: debootstrap's]")
    ] = None,
) -> None:
    """Make the base image with debootstrap, for hosts that cannot reach a registry.

    It needs root, takes about a minute, and leaves an image that is already there alone.

    \b
    Example:
      sudo compatgrid base-image
    """
    with Cache(cache_root()) as cache:
        made = make_base_image(Engine(cache, RunContext()), cache, mirror)
    say(f"Made {DEFAULT_BASE_IMAGE}." if made else f"{DEFAULT_BASE_IMAGE} already exists, so it was left as it is.")
