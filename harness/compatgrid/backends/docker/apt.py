"""Asks an image's mirror which versions of Debian packages it offers today, and reads apt's errors."""

import re

from compatgrid.backends.docker.engine import Engine, network_mode, proxy_variables
from compatgrid.base.errors import HarnessError, NoSystemPackage
from compatgrid.base.text import without_credentials

SECONDS = 600
SIMULATE = (
    "apt-get update -o APT::Update::Error-Mode=any &&"
    ' apt-get install --simulate --no-install-recommends -o APT::Cmd::Pattern-Only=true "$@"'
)


def offered_versions(engine: Engine, image: str, packages: tuple[str, ...]) -> list[str]:
    """Returns `NAME=VERSION` for all that installing these packages would add to the image. It installs nothing.

    Raises NoSystemPackage if apt cannot install them, and HarnessError if the mirror does not answer.
    """
    variables = proxy_variables() | {"LC_ALL": "C"}
    options = {"user": "0", "network_mode": network_mode() or "bridge", "environment": variables}
    with engine.container(image, ["sh", "-c", SIMULATE, "sh", *packages], **options) as container:
        output, failure = engine.wait(container, SECONDS)
    return read_simulation(output, failure)


def read_simulation(output: str, failure: str) -> list[str]:
    """Reads what a simulated install printed. `failure` is its standard error, if it failed."""
    said = f"{output}\n{failure}"
    # An old apt goes on without the lists that it could not fetch, and then finds no package.
    if not _unfetched(said):
        _check_packages(said)
    if failure:
        raise apt_error("apt failed in Docker", said, failure.strip())
    found = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", output, re.MULTILINE)
    return sorted(f"{name}={version}" for name, version in found)


def apt_error(what_failed: str, output: str, otherwise: str) -> HarnessError:
    """Says why apt failed. `otherwise` is the cause if apt's output gives none."""
    if re.search(r"apt-get: (command )?not found", output):
        return HarnessError(f"{what_failed}: the base_image has no apt; use one from Debian or Ubuntu")
    without_colours = re.sub(r"\x1b\[\d*m", "", output)
    errors = re.findall(r"^E: .*", without_colours, re.MULTILINE)
    causes = [*_unfetched(without_colours), *errors, otherwise]
    cause = without_credentials(causes[0])
    return HarnessError(f"{what_failed}: {cause}; behind a proxy, try COMPATGRID_DOCKER_NETWORK=host")


def _unfetched(output: str) -> list[str]:
    return re.findall(r"^[EW]: (Failed to fetch .*)", output, re.MULTILINE)


def _check_packages(output: str) -> None:
    """Raises NoSystemPackage if apt has said that it cannot install them."""
    unknown = re.findall(r"^E: Unable to locate package (\S+)", output, re.MULTILINE)
    without_candidate = re.findall(r"^E: Package '(\S+)' has no inst", output, re.MULTILINE)
    if unknown or without_candidate:
        names = ", ".join([*unknown, *without_candidate])
        raise NoSystemPackage(f"apt has no package {names} for this base_image; correct `apt`")
    unmet = re.search(r"have unmet dependencies:\s+(.*)", output)
    if unmet:
        raise NoSystemPackage(f"apt cannot install these packages together ({unmet[1]}); correct `apt`")
