"""Finds versions outside a list of packages: in a sentence, a command, or a field of an issue template."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache

from packaging.utils import canonicalize_name

from compatgrid.model.axes import is_package, is_version
from compatgrid.project.listings import CONDA_NAMES
from compatgrid.project.module_names import PUBLISHED_AS
from compatgrid.project.pasted.cues import names_cure, standing_in_sentence
from compatgrid.project.pasted.reading import Catalogue, Mention, Standing

MOST_MENTIONS = 200  # of one package; a log may repeat a line without end
LIKENESS = 0.88  # of a misspelt name to the right one: a letter or so in eight

_VERSION = r"(?P<version>\d{1,4}(?:\.\d{1,8}){1,4}(?:(?:a|b|rc|\.?post|\.?dev)\d{1,8}){0,2}(?:\+[a-z]+\d[\w]*|\+cpu)?)"
_VERSION_PATTERN = re.compile(rf"(?<![\d.]){_VERSION}", re.ASCII)
_NAME = r"(?P<name>[A-Za-z][\w.-]{0,60}?)"
# What may stand between a name and its version.
_FILLERS = {"", "v", "--version", "version", "versions", "ver", "used", "runtime", "package", "library", "installed"}
_FILLERS |= {"is", "was", "at", "to", "from"}
_SEPARATOR = re.compile(r"""\[[\w,-]*\]|[ :=@(\['"]+|版本|-v?$""")
_NAME_AT_END = re.compile(r"(?<![\w.-])[A-Za-z][\w.-]*(?<![.-])$", re.ASCII)
_BARE_VERSION = re.compile(r"(?i:- \[x\] )?(?P<value>(?i:version:? )?['\"v]?\d[\w.+]*['\"]?)")
_NAME_AFTER = re.compile(rf" of (?:the )?{_NAME}(?![\w-]|\.\w)", re.ASCII)
_SAME_PACKAGE = re.compile(r" ?(?:,|/|,? and|,? or|(?P<moved>to|-+>|→)) ?v?")
_ALREADY_INSTALLED = re.compile(r"Requirement already satisfied: ([\w.-]+).*\((\d[\w.+]*)\)$")
_IN_PIPDEPTREE = re.compile(r"([\w.-]{1,100}) \[required: [^\]]{1,100}, installed: (\d[\w.+]*)\]")
_ABSENT = re.compile(rf"[ +-]*{_NAME}(?i:(?: version)? ?: ?(?:none|not installed)| is not installed)\.?", re.ASCII)
_START_OF_FIELD = re.compile(r"(?!\+$)[^\w]*(?:\d+\. |\[\w+\] |Name: )?")  # a lone plus marks a line of a patch
_END_OF_FIELD = re.compile(r"[\w.+-]*['\"]?(?: ?$| ?[(\[,;#-]| (?!is |has |was )\S+(?: \S+)?$)", re.ASCII)
_RULE_OF_TABLE = re.compile(r"\|[ :]*-[-|: ]*")
_PLACE = re.compile(r"(?<!\S)[^\s/\\]{0,40}[/\\][^\s/\\]{0,200}[/\\]\S*")  # an address or a path
_LINK = re.compile(r"\[([^\[\]]{1,100})\]\(https?://[^\s()]{1,600}\)")
_HINT_IN_LABEL = re.compile(r"\([^()]{1,60}\)(?=[* ]{0,3}:)")  # Python version (run `python -V`): 3.12
_MARKUP = re.compile(r"[*`|]+|</?\w{1,10}>")
_LOOKS_LIKE_VERSION = re.compile(
    r"[A-Za-z] ?(?:[<>=~!]=|[<>]) ?\d+\.\d|(?<![\d.])\d+\.\d+\.\d+(?![\d.]*\d)|(?i:version)"
)
_ORDINARY_WORDS = re.compile(
    "a|an|and|are|as|at|be|both|build|but|by|for|from|has|have|in|is|it|like|line|of|on|or|release|since|than|that|the"
    "|to|use|using|v|ver|version|versions|was|with"
)
# Many packages share the module google, so it names none of them.
_BY_IMPORT_NAME = {module.lower(): names for module, names in PUBLISHED_AS.items() if module != "google"}


@dataclass
class LineFacts:
    """What one line states."""

    mentions: list[Mention] = field(default_factory=list)
    absent: str | None = None
    looks_like_version: bool = False


class SentenceReader:
    def __init__(self, catalogue: Catalogue, error_line: int, modules: Collection[str]) -> None:
        """`error_line` is the line on which the text shows its error. With no error, it lies past the end.

        `modules` are those that the text shows in use. A word that nearly names one of them is taken for a slip.
        """
        self._in_use = [name for module in modules for name in spellings(module)]
        self._catalogue = catalogue
        self._error_line = error_line
        self._columns: list[str] = []  # the head of the last table
        self._answers: dict[tuple[str, str | None], bool] = {}
        self._packages_of: dict[str, list[str]] = {}  # most words before a number are no package at all
        self._times_named: Counter[str] = Counter()

    def read(self, number: int, line: str, previous: str) -> LineFacts:
        """Reads a line. The `previous` one may be its label, as in a form that has each answer below its question."""
        if _RULE_OF_TABLE.fullmatch(line):
            self._columns = _cells(previous)
        if not _VERSION_PATTERN.search(line):
            return LineFacts(absent=self._absent_package(line))
        by_column = self._mentions_by_column(number, line)
        if by_column:
            return LineFacts(mentions=by_column)
        installed = _installed_by_tool(line)
        if installed:
            line = f"{installed[1]}: {installed[2]}"
        line = _plain(line)
        bare = _BARE_VERSION.fullmatch(line)
        if bare:
            line = f"{_plain(previous[-200:]).rstrip('?:)')} {bare['value']}"
        mentions = list(self._mentions(number, line))
        return LineFacts(mentions=mentions, looks_like_version=looks_like_version(line))

    def _mentions_by_column(self, number: int, line: str) -> list[Mention]:
        """Reads a row of a table that has a column for each package."""
        if not line.startswith("|"):
            return []
        cells = _cells(line)
        if len(cells) != len(self._columns):
            return []
        remarks = " ".join(cell for cell in cells if not _BARE_VERSION.fullmatch(cell))
        mentions: list[Mention] = []
        for column, cell in zip(self._columns, cells, strict=True):
            if _BARE_VERSION.fullmatch(cell):
                mentions += self._mentions(number, f"{column} {cell}")
        if names_cure(remarks):
            return [replace(mention, standing=Standing.CURE) for mention in mentions]
        return mentions

    def _mentions(self, number: int, line: str) -> Iterator[Mention]:
        name = None
        end_of_last = 0
        for found in _VERSION_PATTERN.finditer(line):
            version = found["version"]
            between = line[max(end_of_last, found.start() - 100) : found.start()]
            start = found.start()
            # "Python 3.11 and 3.12" names its package once.
            if not (name and _SAME_PACKAGE.fullmatch(between)):
                name, name_length = self._package_beside(between, line[found.end() : found.end() + 80], version)
                start -= name_length
            end_of_last = found.end()
            if not name or not self._has(name, version):
                continue
            self._times_named[name] += 1
            if self._times_named[name] > MOST_MENTIONS:
                continue
            standing = _standing(line, start, found, follows_error=number > self._error_line)
            if standing:
                yield Mention(name=name, version=version, line=number, standing=standing)

    def _package_beside(self, before: str, after: str, version: str) -> tuple[str | None, int]:
        """Returns the package that a version belongs to, and how far before the version its name starts."""
        following = _NAME_AFTER.match(after)
        if following:
            name = self._package(following["name"], version)
            if name:
                return name, 0
        word = _word_before(before)
        if not word:
            return None, 0
        return self._package(word, version), len(before) - before.rfind(word)

    def _absent_package(self, line: str) -> str | None:
        if len(line) > 200 or not ("None" in line or "installed" in line):
            return None
        found = _ABSENT.fullmatch(_plain(line))
        return self._package(found["name"], None) if found else None

    def _package(self, word: str, version: str | None) -> str | None:
        """Returns the package that a word stands for, if any."""
        if word not in self._packages_of:
            self._packages_of[word] = self._packages_named(word)
        for name in self._packages_of[word]:
            if self._has(name, version):
                return name
        return None

    def _packages_named(self, word: str) -> list[str]:
        if _ORDINARY_WORDS.fullmatch(word.lower()):
            return []
        names = [name for name in spellings(word) if name == "python" or self._has(name, None)]
        if names or not self._catalogue.is_complete:  # only the index can tell that ctransformers is no slip
            return names
        return get_close_matches(word.lower(), self._in_use, n=1, cutoff=LIKENESS)

    def _has(self, name: str, version: str | None) -> bool:
        if name == "python":
            return bool(version and re.fullmatch(r"[23]\.\d\d?(\.\d+\w*)?", version))
        if (name, version) not in self._answers:
            is_valid = version is None or is_version(version)
            self._answers[name, version] = is_package(name) and is_valid and self._catalogue.has(name, version)
        return self._answers[name, version]


def looks_like_version(line: str) -> bool:
    return bool(_VERSION_PATTERN.search(line) and _LOOKS_LIKE_VERSION.search(line))


def _installed_by_tool(line: str) -> re.Match[str] | None:
    """Finds the name and the installed version in a line that also has the range which was asked for."""
    if "[required: " in line:
        return _IN_PIPDEPTREE.search(line, 0, 1000)
    return _ALREADY_INSTALLED.search(line, 0, 1000)


def _cells(row: str) -> list[str]:
    return [_plain(cell) for cell in row[:1000].strip("|").split("|")]


@lru_cache(maxsize=4096)
def _word_before(text: str) -> str | None:
    """Returns the last word before a version, passing over those such as "version is"."""
    words = _SEPARATOR.split(text)
    has_filler = False
    while words and words[-1].lower() in _FILLERS:
        has_filler = bool(words.pop()) or has_filler
    if not words:
        return None
    found = _NAME_AT_END.search(words[-1].removesuffix(",") if has_filler else words[-1])
    return found[0] if found else None


@lru_cache(maxsize=4096)
def spellings(word: str) -> list[str]:
    """Returns the names under which the package that people call `word` may be published."""
    name: str = canonicalize_name(word).strip("-")
    if name in ("python3", "cpython", "py"):
        return ["python"]
    if name in CONDA_NAMES:
        return [CONDA_NAMES[name]]
    if name.startswith("sk"):  # the scikits are imported by a short name
        scikits = _BY_IMPORT_NAME.get(name, [f"scikit-{name.removeprefix('sk')}"])
        return [*scikits, name]
    if word.lower() in _BY_IMPORT_NAME:
        return [name, *_BY_IMPORT_NAME[word.lower()]]
    return [name, f"python-{name}"]


def _plain(line: str) -> str:
    """Returns the line without Markdown, addresses and paths."""
    line = line.replace(".__version__", " version")
    if ".*" in line:
        line = re.sub(r"(==\d+\.\d+)\.\*", r"\1+", line)  # a range, whose star is no Markdown
    line = _LINK.sub(r"\1", line)
    line = _HINT_IN_LABEL.sub(_keep_if_versioned, line)
    if "/" in line or "\\" in line:
        line = _PLACE.sub(" ", line)
    return " ".join(_MARKUP.sub(" ", line).split())


def _keep_if_versioned(hint: re.Match[str]) -> str:
    return hint[0] if _VERSION_PATTERN.search(hint[0]) else ""


def _standing(line: str, start: int, version: re.Match[str], *, follows_error: bool) -> Standing | None:
    """Judges a version whose package's name begins at `start`."""
    after = line[version.end() : version.end() + 200]
    if re.match(r"\+(?![A-Za-z])| (?:or|and) (?:newer|later|above|higher|older|earlier|below|lower|up)", after):
        return None  # it is the end of a range
    is_field = start < 40 and bool(_START_OF_FIELD.fullmatch(line[:start]) and _END_OF_FIELD.match(after))
    standing = standing_in_sentence(line, start, version.end(), is_field=is_field, follows_error=follows_error)

    # In "from 1.0 to 2.0", the words around it are about the second version.
    move = _SAME_PACKAGE.match(after)
    is_left_behind = move and move["moved"] and _VERSION_PATTERN.match(after, move.end())
    if is_left_behind:
        return Standing.SAID if standing is Standing.CURE else None
    return standing
