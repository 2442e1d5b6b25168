"""Reads a text that a person put together: its tracebacks first, then its lists, then every other line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from packaging.utils import canonicalize_name

from compatgrid.model.axes import is_version
from compatgrid.project.pasted.cleaning import without_asides
from compatgrid.project.pasted.cues import doubt_below, introduces_environment, may_advise, names_cure, tells_of_failure
from compatgrid.project.pasted.frames import python_of
from compatgrid.project.pasted.list_rows import RowReader
from compatgrid.project.pasted.package_lists import PackageList, find_lists
from compatgrid.project.pasted.reading import Catalogue, Mention, Standing, Tool, UnusedLine
from compatgrid.project.pasted.sentences import SentenceReader, looks_like_version
from compatgrid.project.pasted.tracebacks import Traceback, find_tracebacks

FEW_ROWS = 8  # a person may have typed so many
MOST_ROWS_CHECKED = 30  # for their dependencies, each of which may cost a request to the index
MOST_LINES_OF_CODE = 2000  # that are searched for imports

_IMPORT = re.compile(r"[\s>]*(?:import|from(?= [\w.]+ import)) (\w+)")
# A label with its value, a bullet, a row of a table, a tag, or a line with no word.
_ANY_FIELD = re.compile(r"[\w ./()*-]{1,40}:[* ]+[^* ]|[-*] .{0,80}[^:*]$|[|\[<]|\W+$")


@dataclass
class Statements:
    """All that was found in a text, before one version of each package is chosen."""

    mentions: list[Mention] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)
    unused: list[UnusedLine] = field(default_factory=list)
    tracebacks: list[Traceback] = field(default_factory=list)
    tells_of_failure: bool = False
    complete: bool = False
    frozen: bool = False
    tool: Tool | None = None


def read_report_text(text: str, catalogue: Catalogue, rows: RowReader) -> Statements:
    """Reads a cleaned text."""
    lines = text.split("\n")
    tracebacks, taken = find_tracebacks(lines)
    found = Statements(tracebacks=tracebacks, mentions=list(_pythons_in(tracebacks)))
    error_line = _error_line(tracebacks, lines)

    claimed = without_asides(text).split("\n")
    own_lists = []
    for package_list in find_lists(claimed, taken):
        standing = _standing_of(package_list, claimed, error_line)
        found.mentions += rows.mentions(package_list.rows, standing)
        taken.update(package_list.lines)
        if standing is Standing.LISTED:
            own_lists.append(package_list)
    _read_other_lines(found, claimed, taken, catalogue, error_line)
    found.unused = sorted([*found.unused, *_unused_asides(found, lines, claimed)])

    if own_lists:
        longest = max(own_lists, key=lambda package_list: len(package_list.rows))
        found.complete = _is_complete(longest, catalogue) and not _lacks_what_ran(longest, tracebacks, catalogue)
        found.frozen = longest.sure_rows > 0 and longest.tool is not Tool.CONDA
        found.tool = longest.tool or (Tool.PIP if found.complete and found.frozen else None)
    if found.tool in (None, Tool.PIP) and _ran_in_conda(tracebacks) and not found.complete:
        found.tool = Tool.CONDA
    return found


def _pythons_in(tracebacks: Sequence[Traceback]) -> Iterator[Mention]:
    """Yields the version of Python in each traceback's paths."""
    for traceback in tracebacks:
        paths = [frame.path for frame in reversed(traceback.frames)]
        for path in [*paths, traceback.message]:
            version = python_of(path)
            if version:
                yield Mention(name="python", version=version, line=traceback.line, standing=Standing.FIELD)
                break


def _ran_in_conda(tracebacks: Sequence[Traceback]) -> bool:
    for traceback in tracebacks:
        if any(re.search(r"(?i)/\.?\w*(conda|forge|mamba)\d?/", frame.path) for frame in traceback.frames):
            return True
    return False


def _error_line(tracebacks: Sequence[Traceback], lines: Sequence[str]) -> int:
    """Returns the line of the first traceback, or else of the first error that is quoted below the title."""
    for traceback in tracebacks:
        if traceback.frames:
            return traceback.line
    if not tracebacks:
        return len(lines) + 1
    below_title = [traceback.line for traceback in tracebacks if not lines[traceback.line - 1].startswith("# ")]
    return min(below_title, default=tracebacks[0].line)


def _standing_of(package_list: PackageList, lines: Sequence[str], error_line: int) -> Standing:
    """Tells from the words before and after a list whether it is the writer's environment, or advice."""
    if package_list.is_whole_text:
        return Standing.LISTED
    first = package_list.rows[0][0]
    last = package_list.rows[-1][0]
    follows_error = first > error_line
    start = max(first - 8, error_line if follows_error else 0)
    before = _first_prose(reversed(lines[start : first - 1]))
    after = _first_prose(iter(lines[last : last + 4]))
    doubt = doubt_below(before, follows_error=follows_error)
    if doubt:
        return doubt
    if len(package_list.rows) > FEW_ROWS or package_list.has_header or package_list.follows_command:
        return Standing.LISTED
    opening_after = " ".join(after.split()[:4])
    is_about_others = after.endswith(":") or re.search(r"\d\.\d", after)
    if names_cure(opening_after) and not is_about_others:
        return Standing.CURE
    if may_advise(before):
        return Standing.MENTIONED
    if follows_error and before and not introduces_environment(before):
        return Standing.MENTIONED
    return Standing.LISTED


def _first_prose(lines: Iterator[str]) -> str:
    for line in lines:
        if re.search(r"\w", line) and not re.match(r"\s*(```|~~~|Package\s+Version|\$ )", line):
            return line.strip(" *")
    return ""


def _read_other_lines(
    found: Statements, lines: Sequence[str], taken: set[int], catalogue: Catalogue, error_line: int
) -> None:
    """Reads the sentences and the fields, which are all that is neither a traceback nor a list."""
    reader = SentenceReader(catalogue, error_line, _modules_in_use(found.tracebacks, lines))
    previous = ""
    introduction = ""  # the last line that was no field
    for number, line in enumerate(lines, 1):
        line = line.strip()
        if number in taken:
            introduction = ""
            continue
        if not line or line.startswith(("```", "~~~")):
            continue
        facts = reader.read(number, line, previous)
        previous = line
        found.tells_of_failure = found.tells_of_failure or tells_of_failure(line)
        if facts.absent:
            found.absent.add(facts.absent)
        if facts.looks_like_version and not facts.mentions:
            found.unused.append(UnusedLine(number, line[:200]))
        mentions = facts.mentions
        if any(mention.standing is Standing.FIELD for mention in mentions):
            doubt = _doubt_of_field(line, introduction, follows_error=number > error_line)
            if doubt:
                mentions = [replace(mention, standing=max(doubt, mention.standing)) for mention in mentions]
        elif not _is_other_field(line):
            introduction = line
        found.mentions += mentions


def _modules_in_use(tracebacks: Sequence[Traceback], lines: Sequence[str]) -> list[str]:
    """Returns the first few modules that the text's frames lie in, or that its code imports."""
    modules = [frame.package for traceback in tracebacks for frame in traceback.frames if frame.package]
    for line in lines[:MOST_LINES_OF_CODE]:
        imported = _IMPORT.match(line)
        if imported:
            modules.append(imported[1])
    return list(dict.fromkeys(modules))[:MOST_ROWS_CHECKED]


def _is_other_field(line: str) -> bool:
    """Whether a line such as `OS: Linux` stands among the fields, and so introduces none of them."""
    return bool(_ANY_FIELD.match(line)) and not names_cure(line[:200])


def _doubt_of_field(line: str, introduction: str, *, follows_error: bool) -> Standing | None:
    """Returns None if the field's version is the writer's. Below the error, something must say that it is."""
    doubt = doubt_below(introduction, follows_error=follows_error)
    if doubt or not follows_error or not introduction:
        return doubt
    if introduces_environment(introduction) or introduces_environment(line):
        return None
    return Standing.MENTIONED


def _unused_asides(found: Statements, lines: Sequence[str], claimed: Sequence[str]) -> Iterator[UnusedLine]:
    """Yields the lines whose only version stands in an aside."""
    accounted_for = {mention.line for mention in found.mentions} | {line.number for line in found.unused}
    for number, (line, rest) in enumerate(zip(lines, claimed, strict=True), 1):
        if line != rest and number not in accounted_for and looks_like_version(line):
            yield UnusedLine(number, line.strip()[:200])


def _is_complete(package_list: PackageList, catalogue: Catalogue) -> bool:
    """Whether a tool wrote the list, and it is all there."""
    if package_list.is_partial:
        return False
    if package_list.has_header:
        return True
    names = [row.name.lower() for _, row in package_list.rows]
    if names == ["python"]:
        return False
    is_long_and_sorted = len(names) > FEW_ROWS and _is_mostly_sorted(names)
    is_on_its_own = package_list.is_whole_text or package_list.follows_command
    if is_on_its_own and is_long_and_sorted and len(names) > MOST_ROWS_CHECKED:
        return True
    return (is_on_its_own or is_long_and_sorted) and _holds_its_dependencies(package_list, catalogue)


def _is_mostly_sorted(names: Sequence[str]) -> bool:
    """Tools sort their lists, though they differ over dashes and underscores."""
    initials = [name[0] for name in names if name != "python"]
    return initials == sorted(initials)


def _holds_its_dependencies(package_list: PackageList, catalogue: Catalogue) -> bool:
    versions = {str(canonicalize_name(row.name)): row.version for _, row in package_list.rows}
    present = {*versions, "setuptools", "pip", "wheel"}  # `pip freeze` leaves these out
    known = (name for name in versions if name != "python" and catalogue.has(name, None))
    for name in islice(known, MOST_ROWS_CHECKED):
        if is_version(versions[name]) and not present.issuperset(catalogue.requires(name, versions[name])):
            return False
    return True


def _lacks_what_ran(package_list: PackageList, tracebacks: Sequence[Traceback], catalogue: Catalogue) -> bool:
    """Whether a traceback passes through a package that the list lacks. The list is then cut, or someone else's."""
    listed = [canonicalize_name(row.name) for _, row in package_list.rows]
    ran: set[str] = set()
    for traceback in tracebacks:
        ran.update(canonicalize_name(frame.package) for frame in traceback.frames if frame.package)
    for module in sorted(ran - {"pip", "setuptools"})[:MOST_ROWS_CHECKED]:
        is_listed = any(module in name for name in listed)  # yaml is in pyyaml
        if not is_listed and catalogue.has(module, None):
            return True
    return False
