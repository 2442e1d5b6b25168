"""Signs that a failure may be the host's doing. They are read from exceptions, and from the log only for a note."""

import re
from collections.abc import Iterator

from harness.model.outcome import Outcome
from harness.standalone import symptoms


class Symptom(symptoms.Patterns):
    """Looks for a sign in an outcome."""

    def is_in(self, chain: tuple[str, ...]) -> bool:
        return any(re.match(self.exception, text, re.DOTALL) for text in chain)

    def was_raised(self, outcome: Outcome) -> bool:
        return any(map(self.is_in, exception_chains(outcome)))

    def was_mentioned(self, outcome: Outcome) -> re.Match[str] | None:
        return re.search(self.words, exceptions_and_log(outcome))


FULL_DISK = Symptom(*symptoms.FULL_DISK)
NO_NETWORK = Symptom(*symptoms.NO_NETWORK)
PORT_IN_USE = Symptom(*symptoms.PORT_IN_USE)
NO_RESOURCES = Symptom(*symptoms.NO_RESOURCES)
NO_PROGRAM = Symptom(*symptoms.NO_PROGRAM)
NO_LIBRARY = Symptom(*symptoms.NO_LIBRARY)


def exceptions_and_log(outcome: Outcome) -> str:
    return "\n".join([*(text for chain in exception_chains(outcome) for text in chain), outcome.log])


def exception_chains(outcome: Outcome) -> Iterator[tuple[str, ...]]:
    """One for each failed test, or else for each process that ended in an exception."""
    if outcome.suite and outcome.suite.failures:
        yield from ((str(failure),) for failure in outcome.suite.failures)
    else:
        yield from (raised.chain for raised in (outcome.exception, *outcome.child_exceptions) if raised)
