"""Whether a cell's builds can run on a card, judged before they are fetched."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.cuda import facts
from compatgrid.cuda.toolkit import wheel_toolkits
from compatgrid.standalone.card_limits import CardLimits, beyond_limits


@dataclass(frozen=True, kw_only=True)
class Build:
    title: str
    cuda: str | None  # None for a build without it
    capabilities: tuple[str, ...] = ()  # where they are fewer than its CUDA's


def builds(toolkit: str | None, versions: Mapping[str, str], *, default_torch: bool) -> Iterator[Build]:
    """Yields the cell's packages and toolkits that contain GPU code, as far as that is known."""
    if "torch" in versions:
        torch = _torch_build(versions["torch"], is_default=default_torch)
        if torch:
            yield torch
    for release in filter(None, [toolkit, *wheel_toolkits(versions)]):
        yield Build(title=f"CUDA {release}", cuda=release)


def _torch_build(version: str, *, is_default: bool) -> Build | None:
    """Tells torch's CUDA from a suffix such as +cu126, or from the table of default builds. None if neither does."""
    variant = Version(version).local or ""
    if variant.startswith(("cpu", "rocm", "xpu")):
        return Build(title=f"torch {version}", cuda=None)
    named = re.match(r"cu(?P<major>\d+)(?P<minor>\d)", variant)
    if named:
        return Build(title=f"torch {version}", cuda=f"{named['major']}.{named['minor']}")
    known = facts.row(facts.TORCH, version)
    if variant or not is_default or not known:
        return None
    title = f"torch {version} (CUDA {known.cuda})"
    return Build(title=title, cuda=known.cuda, capabilities=tuple(known.capabilities.split()))


def misfit(build: Build, *, card: str, capability: str | None, driver: str) -> str | None:
    """Says why the build cannot run on this card and driver. None if it can, or if that is not known."""
    limits = limits_of(build)
    if limits is None:
        return None
    return beyond_limits(limits, card=card, capability=capability, driver=driver)


def limits_of(build: Build) -> CardLimits | None:
    """Returns what the build needs of a card and its driver. None if its CUDA is not known."""
    if build.cuda is None:
        return CardLimits(title=build.title, driver=None, capabilities=(), oldest="", newest=None)
    cuda = facts.row(facts.CUDA, build.cuda)
    if cuda is None:
        return None
    return CardLimits(
        title=build.title, driver=cuda.driver, capabilities=build.capabilities, oldest=cuda.oldest, newest=cuda.newest
    )


def newest_cuda(driver: str | None) -> str | None:
    """Returns the newest known release of CUDA that the driver runs. With no driver known, the newest of all."""
    for release, cuda in reversed(list(facts.CUDA.items())):
        if cuda and (driver is None or Version(cuda.driver) <= Version(driver)):
            return release
    return None


def capability_of(card: str) -> str | None:
    """Returns a card's compute capability by its name, for a driver that is too old to report it."""
    for word in re.split(r"\W+", card):
        if word in facts.CARDS:
            return facts.CARDS[word]
    return None
