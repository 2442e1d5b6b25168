"""Whether a cell's builds can run on a card, judged before they are fetched."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.cuda import facts
from compatgrid.cuda.toolkit import wheel_toolkits


@dataclass(frozen=True, kw_only=True)
class Build:
    title: str
    cuda: str | None  # None for a build without it
    capabilities: tuple[str, ...] = ()  # where they are fewer than its CUDA's


def builds(toolkit: str | None, versions: Mapping[str, str], *, default_torch: bool) -> Iterator[Build]:
    """The cell's packages and toolkits that contain GPU code, as far as that is known."""
    if torch := versions.get("torch"):
        variant = Version(torch).local or ""
        if variant.startswith(("cpu", "rocm", "xpu")):
            yield Build(title=f"torch {torch}", cuda=None)
        elif found := re.match(r"cu(\d+)(\d)", variant):
            yield Build(title=f"torch {torch}", cuda=f"{found[1]}.{found[2]}")
        elif default_torch and not variant and (known := facts.row(facts.TORCH, torch)):
            title = f"torch {torch} (CUDA {known.cuda})"
            yield Build(title=title, cuda=known.cuda, capabilities=tuple(known.capabilities.split()))
    for release in filter(None, [toolkit, *wheel_toolkits(versions)]):
        yield Build(title=f"CUDA {release}", cuda=release)


def misfit(build: Build, *, card: str, capability: str | None, driver: str) -> str | None:
    """Why the build cannot run on this card and driver. None if it can, or if that is not known."""
    if build.cuda is None:
        return f"{build.title} is built without CUDA"
    if (cuda := facts.row(facts.CUDA, build.cuda)) is None:
        return None
    if capability and not _has_code(build, cuda, Version(capability)):
        span = f"{cuda.oldest} to {cuda.newest}" if cuda.newest else f"{cuda.oldest} and up"
        built = ", ".join(build.capabilities) or span
        return (
            f"{build.title} does not support the {card}: it is built for compute capability {built}, not {capability}"
        )
    if Version(driver) < Version(cuda.driver):
        return f"{build.title} needs driver {cuda.driver} or newer, and this host has {driver}"
    return None


def capability_of(card: str) -> str | None:
    return next((facts.CARDS[word] for word in re.split(r"\W+", card) if word in facts.CARDS), None)


def _has_code(build: Build, cuda: facts.Cuda, card: Version) -> bool:
    """Compiled code also runs on the higher minors of its major."""
    if build.capabilities:
        return any(built.major == card.major and built <= card for built in map(Version, build.capabilities))
    return Version(cuda.oldest) <= card and (cuda.newest is None or card.major <= Version(cuda.newest).major)
