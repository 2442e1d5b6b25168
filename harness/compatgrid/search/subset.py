"""Finds the fewest of many changes that turn good to bad."""

from collections.abc import Callable, Sequence

from compatgrid.search.line import Bracket, Mark, narrowest

Changes = frozenset[str]
AskSets = Callable[[Sequence[Changes]], Sequence[Mark]]
"""Answers for the good side with each set of changes made, and with whatever those cannot be made without."""
Closure = Callable[[Changes], Changes]
"""A set of changes, with those that it cannot be made without."""


def smallest_set(changes: Sequence[str], ask: AskSets, closure: Closure = frozenset, *, jobs: int = 1) -> Changes:
    """Finds a bad set from which nothing can be taken.

    The caller knows that making all the changes is bad, and that making none is good. The likeliest should come first.
    """
    found = _prune(closure(enough(changes, ask, jobs=jobs)), ask, closure)
    rest = [change for change in changes if change not in found]
    if len(found) <= 1 or not rest:
        return found

    # The other changes may hold a second cause, which may be a simpler one.
    brings_in_found = closure(frozenset(rest)) & found
    if brings_in_found or not _is_bad(frozenset(rest), ask):
        return found
    second = smallest_set(rest, ask, closure, jobs=jobs)
    return min(found, second, key=len)


def enough(changes: Sequence[str], ask: AskSets, *, jobs: int = 1) -> Changes:
    """Finds a small bad set. The shortest bad prefix needs its last change, so a member costs one binary search."""
    needed: Changes = frozenset()
    while changes:
        if needed and _is_bad(needed, ask):
            break
        length = _shortest_bad_prefix(needed, changes, ask, jobs)
        needed |= {changes[length - 1]}
        changes = changes[: length - 1]
    return needed


def _shortest_bad_prefix(needed: Changes, changes: Sequence[str], ask: AskSets, jobs: int) -> int:
    def ask_prefixes(lengths: Sequence[int]) -> Sequence[Mark]:
        # Another failure may hide ours. Passing over it costs at worst a member too many, which pruning removes.
        answers = ask([needed.union(changes[:length]) for length in lengths])
        return [Mark.BAD if answer is Mark.BAD else Mark.GOOD for answer in answers]

    return narrowest(Bracket(good=0, bad=len(changes)), ask_prefixes, jobs=jobs).bad


def _prune(found: Changes, ask: AskSets, closure: Closure) -> Changes:
    """Removes each change that the failure does not need, along with the changes that require it."""
    for change in sorted(found):
        kept = frozenset(other for other in found if change not in closure(frozenset({other})))
        if kept and closure(kept) < found and _is_bad(kept, ask):
            return _prune(closure(kept), ask, closure)
    return found


def _is_bad(changes: Changes, ask: AskSets) -> bool:
    return ask([changes])[0] is Mark.BAD
