"""Tests a cell against thousands of selectors at once. A set of selectors is a number, with a bit for each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from packaging.utils import canonicalize_version
from packaging.version import Version

from compatgrid.matrix.selectors import Condition, Resolve, Selector
from compatgrid.model.axes import is_any_package, is_variable, is_version


class SelectorIndex:
    """Each condition is tested once for each value of its axis, not once for each cell."""

    def __init__(self, selectors: Sequence[Selector]) -> None:
        self._all = (1 << len(selectors)) - 1
        by_name: dict[str, dict[Condition, int]] = defaultdict(lambda: defaultdict(int))
        for n, selector in enumerate(selectors):
            for condition in selector:
                by_name[condition.name][condition] |= 1 << n
        self._axes = [_AxisConditions(name, conditions) for name, conditions in by_name.items()]
        self._subjects = cache(lambda names: [Condition(name, ()).subject(names) for name in by_name])

    def matching(self, values: Mapping[str, str], resolve: Resolve) -> int:
        """A floating value is resolved only if a selector that could still match depends on it."""
        found, undecided = self._all, []
        for axis, subject in zip(self._axes, self._subjects(tuple(values)), strict=True):
            failing, unsure = axis.test(subject, values[subject] if subject else "none", None)
            found &= ~failing
            if unsure and subject:
                undecided.append((axis, subject, unsure))
        for axis, subject, unsure in undecided:
            if found & unsure:
                found &= ~axis.test(subject, values[subject], resolve(subject) or "")[0]
        return found


class _AxisConditions:
    def __init__(self, name: str, conditions: Mapping[Condition, int]) -> None:
        self._name, self._conditions = name, conditions
        self._by_value: dict[object, set[Condition]] = defaultdict(set)  # under None, those that list no exact values
        self._listing = repeated = tested = 0
        for selectors in conditions.values():
            repeated |= tested & selectors
            tested |= selectors
        for condition, selectors in conditions.items():
            keys = list(map(self._key, condition.alternatives))
            listed = None not in keys and not selectors & repeated
            self._listing |= selectors if listed else 0
            for key in keys if listed else [None]:
                self._by_value[key].add(condition)
        self.test = cache(self._test)

    def _key(self, text: str) -> object:
        """The same for an exact test and for every value that passes it."""
        if is_variable(self._name):
            return None if text.startswith("!=") else text
        is_release = is_any_package(self._name) and is_version(text)
        return canonicalize_version(Version(text).base_version) if is_release else None

    def _test(self, subject: str | None, written: str, version: str | None) -> tuple[int, int]:
        """The selectors that fail, and those that need the `version` that the value stands for."""
        key = self._key(written)
        conditions = self._conditions.keys() if key is None else self._by_value[key] | self._by_value[None]
        failing = 0 if key is None else self._listing
        unsure, asked = 0, list[str]()

        def resolve(axis: str) -> str | None:
            asked.append(axis)
            return version

        for condition in conditions:
            selectors = self._conditions[condition]
            asked.clear()
            if condition.holds({subject: written} if subject else {}, resolve):
                failing &= ~(selectors & self._listing)
            elif asked and version is None:
                unsure |= selectors
            else:
                failing |= selectors
        return failing, unsure
