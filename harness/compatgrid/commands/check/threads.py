"""Tells which of a thread's errors a version belongs to. A pasted thread does not show who wrote what."""

from compatgrid.commands.check.signatures import ErrorSignature
from compatgrid.model.axes import family
from compatgrid.project.pasted.reading import Reading

MOST_ERRORS = 500  # a log may repeat them without end


def stated_beside_other_errors(reading: Reading, signature: ErrorSignature) -> set[str]:
    """Returns the packages, and perhaps Python, whose versions all stand nearer to another error than to this one."""
    own_lines, other_lines = _lines_of_errors(reading, signature)
    if not own_lines or not other_lines:
        return set()
    beside_own: set[str] = set()
    beside_others: set[str] = set()
    for mention in reading.mentions:
        if mention.is_cure:
            continue
        if _distance(mention.line, own_lines) <= _distance(mention.line, other_lines):
            beside_own.add(family(mention.name))
        else:
            beside_others.add(family(mention.name))
    return beside_others - beside_own


def _lines_of_errors(reading: Reading, signature: ErrorSignature) -> tuple[list[int], list[int]]:
    """Returns the lines of this error, and those of the others. The links of a chain count as one error."""
    own_lines: list[int] = []
    other_lines: list[int] = []
    chain: list[int] = []
    is_own = False
    for traceback in reading.tracebacks[:MOST_ERRORS]:
        if not traceback.type:
            continue
        chain.append(traceback.line)
        if signature.message and signature.message.search(traceback.message):
            is_own = True
        if traceback.handled:
            continue
        if is_own:
            own_lines += chain
        else:
            other_lines += chain
        chain = []
        is_own = False
    return own_lines, other_lines


def _distance(line: int, lines: list[int]) -> int:
    return min(abs(line - other) for other in lines)
