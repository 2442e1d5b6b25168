"""How the tests of one run of a suite differ from those of another."""

from collections.abc import Mapping
from dataclasses import dataclass

TestResults = Mapping[str, str]  # by id: passed, failed or skipped


@dataclass(frozen=True, kw_only=True)
class SuiteChanges:
    newly_failing: tuple[str, ...] = ()  # these fail now, and passed, were skipped or were not there before
    newly_passing: tuple[str, ...] = ()  # these failed before
    now_skipped: tuple[str, ...] = ()  # these ran before
    vanished: tuple[str, ...] = ()


def compare_tests(before: TestResults, after: TestResults) -> SuiteChanges:
    def moved(was: set[str | None], now: str | None) -> tuple[str, ...]:
        return tuple(sorted(test for test in {*before, *after} if before.get(test) in was and after.get(test) == now))

    return SuiteChanges(
        newly_failing=moved({"passed", "skipped", None}, "failed"),
        newly_passing=moved({"failed"}, "passed"),
        now_skipped=moved({"passed", "failed"}, "skipped"),
        vanished=moved({"passed", "failed", "skipped"}, None),
    )
