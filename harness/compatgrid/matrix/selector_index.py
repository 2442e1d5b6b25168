"""Tests a cell against thousands of selectors at once. A set of selectors is a number, with a bit for each."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from packaging.utils import canonicalize_version
from packaging.version import Version

from compatgrid.matrix.selectors import Condition, Resolve, Selector
from compatgrid.model.axes import is_any_package, is_variable, is_version
from compatgrid.model.servers import SERVER_AXES


class _Result(NamedTuple):
    """What one value of an axis means for the selectors."""

    failing: int
    undecided: int  # these depend on the version that the value stands for


class SelectorIndex:
    """Each condition is tested once for each value of its axis, not once for each cell."""

    def __init__(self, selectors: Sequence[Selector]) -> None:
        self._all = (1 << len(selectors)) - 1
        by_name: dict[str, dict[Condition, int]] = {}  # the selectors that have each condition
        for number, selector in enumerate(selectors):
            for condition in selector:
                conditions = by_name.setdefault(condition.name, {})
                conditions[condition] = conditions.get(condition, 0) | (1 << number)
        self._axes = [_AxisConditions(name, conditions) for name, conditions in by_name.items()]
        self._subjects = cache(self._find_subjects)

    def matching(self, values: Mapping[str, str], resolve: Resolve) -> int:
        """Returns the selectors that the values match.

        A floating value is resolved only if a selector that could still match depends on it.
        """
        found = self._all
        open_questions = []
        for axis, subject in zip(self._axes, self._subjects(tuple(values)), strict=True):
            written = values[subject] if subject else "none"
            result = axis.test(subject, written, None)
            found &= ~result.failing
            if result.undecided and subject:
                open_questions.append((axis, subject, result.undecided))
        for axis, subject, undecided in open_questions:
            if found & undecided:
                version = resolve(subject) or ""
                found &= ~axis.test(subject, values[subject], version).failing
        return found

    def _find_subjects(self, names: tuple[str, ...]) -> list[str | None]:
        """Returns which of a cell's axes each group of conditions is about."""
        return [Condition(axis.name, ()).subject(names) for axis in self._axes]


class _AxisConditions:
    """All the conditions on one axis. Those that only list exact values are looked up, and the others are tested."""

    def __init__(self, name: str, conditions: Mapping[Condition, int]) -> None:
        self.name = name
        self._selectors_of = conditions
        self._exact: dict[str | None, set[Condition]] = {}  # by each key that they list
        self._others: set[Condition] = set()
        self._with_exact = 0  # the selectors whose only condition on this axis is an exact one
        repeated = _with_several(conditions.values())
        for condition, selectors in conditions.items():
            keys = [self._key(text) for text in condition.alternatives]
            if None in keys or selectors & repeated:
                self._others.add(condition)
                continue
            self._with_exact |= selectors
            for key in keys:
                self._exact.setdefault(key, set()).add(condition)
        self.test = cache(self._test)

    def _key(self, text: str) -> str | None:
        """Returns what an exact test shares with every value that passes it. None if the text is not exact."""
        if is_variable(self.name):
            return None if text.startswith("!=") else text
        if is_any_package(self.name) and is_version(text) and self.name not in SERVER_AXES:
            return canonicalize_version(Version(text).base_version)
        return None

    def _test(self, subject: str | None, written: str, version: str | None) -> _Result:
        """Tests one value. `version` is what it stands for, or None if that has not been asked yet."""
        key = self._key(written)
        if key is None:
            to_test = set(self._selectors_of)
            failing = 0
        else:
            to_test = self._others | self._exact.get(key, set())
            failing = self._with_exact  # until a test below shows otherwise
        undecided = 0
        asked: list[str] = []

        def resolve(axis: str) -> str | None:
            asked.append(axis)
            return version

        values = {subject: written} if subject else {}
        for condition in to_test:
            selectors = self._selectors_of[condition]
            asked.clear()
            if condition.holds(values, resolve):
                failing &= ~(selectors & self._with_exact)
            elif asked and version is None:
                undecided |= selectors
            else:
                failing |= selectors
        return _Result(failing, undecided)


def _with_several(selectors_of_each_condition: Iterable[int]) -> int:
    """Returns the selectors that have more than one of these conditions."""
    seen = 0
    several = 0
    for selectors in selectors_of_each_condition:
        several |= seen & selectors
        seen |= selectors
    return several
