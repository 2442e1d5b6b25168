"""The answers that `check` can give."""

from collections.abc import Iterable
from enum import StrEnum


class Answer(StrEnum):
    """The worst first."""

    AFFECTED = "affected"  # a cell with these versions failed, or the error and the versions are a known issue's
    LIKELY = "likely"  # the text has a recorded error, or a rule covers its versions, or a probe failed
    UNTESTED = "untested"
    PASSES = "passes"
    UNRELATED = "unrelated"  # the scenario is about packages that are not installed

    @property
    def is_bad(self) -> bool:
        return self in (Answer.AFFECTED, Answer.LIKELY)

    @property
    def rank(self) -> int:
        """A key that sorts the worst first."""
        return list(Answer).index(self)


def worst_of(answers: Iterable[Answer]) -> Answer:
    """Returns the worst answer. If nothing applies, the environment was never tested."""
    applying = [answer for answer in answers if answer is not Answer.UNRELATED]
    return min(applying, key=lambda answer: answer.rank, default=Answer.UNTESTED)
