"""Whether a card and its driver are within what a build of GPU code needs. A bundle carries these limits as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class CardLimits(TypedDict):
    title: str  # of the build
    driver: str | None  # the oldest that runs it; None for a build without CUDA
    capabilities: Sequence[str]  # those that it has code for, where they are fewer than its CUDA's
    oldest: str  # the compute capabilities of its CUDA
    newest: str | None


def beyond_limits(limits: CardLimits, *, card: str, capability: str | None, driver: str) -> str | None:
    """Says why the build cannot run on this card and driver. None if it can, or if that is not known."""
    title = limits["title"]
    if limits["driver"] is None:
        return f"{title} is built without CUDA"
    if capability and not _has_code(limits, _numbers(capability)):
        built = _capabilities_in_words(limits)
        return f"{title} does not support the {card}: it is built for compute capability {built}, not {capability}"
    if _numbers(driver) < _numbers(limits["driver"]):
        return f"{title} needs driver {limits['driver']} or newer, and this host has {driver}"
    return None


def why_unfit(needs: Sequence[CardLimits], card: Mapping[str, Any]) -> str | None:
    """Says why a card of a survey cannot run one of these builds. None if it can run them all."""
    for limits in needs:
        reason = beyond_limits(limits, card=card["name"], capability=card["capability"], driver=card["driver"])
        if reason:
            return reason
    return None


def _has_code(limits: CardLimits, card: list[int]) -> bool:
    """Whether the build has code for this compute capability. Code also runs on the higher minors of its major."""
    major = card[0]
    if limits["capabilities"]:
        return any(built[0] == major and built <= card for built in map(_numbers, limits["capabilities"]))
    if limits["newest"] and major > _numbers(limits["newest"])[0]:
        return False
    return _numbers(limits["oldest"]) <= card


def _capabilities_in_words(limits: CardLimits) -> str:
    if limits["capabilities"]:
        return ", ".join(limits["capabilities"])
    if limits["newest"]:
        return f"{limits['oldest']} to {limits['newest']}"
    return f"{limits['oldest']} and up"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
