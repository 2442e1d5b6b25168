"""`compatgrid base-image`."""

from typing import Annotated

import typer

from harness.cli.output import say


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
    from harness.cache import Cache, cache_root
    from harness.execute.docker.base_image import make_base_image
    from harness.execute.docker.engine import Engine
    from harness.model.settings import DEFAULT_BASE_IMAGE
    from harness.run_context import RunContext

    with Cache(cache_root()) as cache:
        made = make_base_image(Engine(cache, RunContext()), cache, mirror)
    say(f"Made {DEFAULT_BASE_IMAGE}." if made else f"{DEFAULT_BASE_IMAGE} already exists, so it was left as it is.")
