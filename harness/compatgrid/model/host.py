"""Facts about the machine that runs a job."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compatgrid.model.target import Platform
from compatgrid.standalone.card_locks import LEAST_FREE

OTHERS_SHARE = 0.1  # an idle card shows a few percent in use, for the driver and a desktop


@dataclass(frozen=True, kw_only=True)
class HostFacts:
    backend: str
    platform: Platform
    system: str  # the base image's id, or a description of the host's own system. Wheels are built once for each
    software: str = ""  # changes when a program or a library is installed or upgraded on that system
    distribution: str = ""  # of the host's own system, such as `debian 12`; empty for a container
    variables: Mapping[str, str] = field(default_factory=dict)  # those of the host's that every job gets
    name: str | None = None  # None for this machine

    @property
    def kind(self) -> str:
        """What tells it from other hosts of its back end and platform, and outlasts an upgrade of its packages."""
        variables = [f"{name}={value}" for name, value in sorted(self.variables.items())]
        return " ".join([self.distribution, *variables]).strip()


@dataclass(frozen=True, kw_only=True)
class Card:
    index: str
    uuid: str
    name: str
    driver: str
    capability: str | None
    total: int | None  # MiB; a card that shares the host's memory reports none
    free: int | None

    @property
    def model(self) -> dict[str, str]:
        """What is recorded. Two cards that agree in it give the same results."""
        return {"card": self.name, "driver": self.driver}

    @property
    def is_full(self) -> bool:
        return self.free is not None and self.free < LEAST_FREE

    @property
    def is_shared(self) -> bool:
        """Whether something holds much of its memory. Ask while no cell does."""
        return self.total is not None and self.free is not None and self.total - self.free > OTHERS_SHARE * self.total


@dataclass(frozen=True)
class Diagnosis:
    pattern: str
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


@dataclass(frozen=True, kw_only=True)
class CardSurvey:
    route: str | None = None  # how cards reach a job
    cards: tuple[Card, ...] = ()  # those that jobs may use
    problem: Diagnosis | None = None  # why there are none
    refusals: Mapping[str, Diagnosis] = field(default_factory=dict)  # why other routes did not work
