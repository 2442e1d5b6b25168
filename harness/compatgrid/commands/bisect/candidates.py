"""The values that one search along a line chooses from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.result import Untested
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.trials import Trial, describe


class Candidates:
    """Values in order from the good end to the bad, each with its trial."""

    def __init__(
        self, bisector: Bisector, values: Sequence[str], trial_of: Callable[[str], Trial], barred: Mapping[str, str]
    ) -> None:
        """`barred` has the values that are never tried, and why."""
        self.values = values
        self._bisector = bisector
        self._trial_of = cache(trial_of)
        self._barred = barred
        self._skipped_because: dict[str, str] = {}

    def __getitem__(self, point: int) -> Trial:
        return self._trial_of(self.values[point])

    def narrow(self, *, trust_good_end: bool = True) -> Iterator[Bracket]:
        """Narrows the boundary. Unless `trust_good_end`, a bracket's good side is -1 until some value passes."""
        whole = Bracket(good=0 if trust_good_end else -1, bad=len(self.values) - 1)
        return narrow(whole, self._ask, jobs=self._bisector.runner.jobs, linear=self._bisector.method.linear)

    def untested(self, prefix: str = "") -> tuple[Untested, ...]:
        """The values that the search had to skip so far, and why."""
        skipped = [value for value in self.values if value in self._skipped_because]
        return tuple(Untested(value=prefix + value, reason=self._skipped_because[value]) for value in skipped)

    def _ask(self, points: Sequence[int]) -> list[Mark]:
        values = [self.values[point] for point in points]
        tried = {value: self._trial_of(value) for value in values if value not in self._barred}
        marks = dict(zip(tried, self._bisector.ask(list(tried.values())), strict=True))
        for value in values:
            if value in self._barred:
                self._skipped_because[value] = self._barred[value]
            elif marks[value] is Mark.OTHER:
                self._skipped_because[value] = describe(self._bisector.record(tried[value]))
        return [marks.get(value, Mark.OTHER) for value in values]
