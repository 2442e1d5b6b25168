"""What a project declares, whichever file says it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Declared:
    """None is "this file does not say"."""

    name: str | None = None
    python: str | None = None
    classifiers: Sequence[str] | None = None
    dependencies: Sequence[str] | None = None
    extras: Mapping[str, Sequence[str]] = field(default_factory=dict)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for developers; no install can ask for them
