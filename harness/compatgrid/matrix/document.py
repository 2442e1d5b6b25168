"""Reads YAML into plain strings, lists and dicts, and remembers the line of each key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from compatgrid.base.errors import UsageError
from compatgrid.base.text import decode, without_credentials

MOST_BYTES = 1024**2
MOST_DEPTH = 20
MOST_NODES = 200_000  # with aliases expanded; every ten characters of a value count as one more
MOST_PROBLEMS = 500
TOO_DEEP = f"nested more than {MOST_DEPTH} deep; a matrix file needs far less"

Location = tuple[str | int, ...]


@dataclass
class Document:
    """A matrix file's data, and the problems found in it. Scalars stay as typed, so that 3.10 is never 3.1."""

    path: Path
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: dict[tuple[Location, str], None] = field(default_factory=dict)
    dropped: set[Location] = field(default_factory=set)  # places that were removed after a problem was noted

    def note(self, where: Location, text: str) -> None:
        self.problems[where, text] = None
        if len(self.problems) >= MOST_PROBLEMS:
            self.raise_problems(f"\n{self.path}: stopped after {MOST_PROBLEMS} problems")

    def raise_problems(self, ending: str = "") -> None:
        """Raises UsageError with all the problems that were noted, in the file's order. Does nothing if none was."""
        found = []
        for where, text in self.problems:
            line, key = self._place(where)
            found.append((line, f"{key}: " if key else "", text))
        if found:
            lines = [without_credentials(f"{self.path}:{line}: {key}{text}") for line, key, text in sorted(found)]
            raise UsageError("\n".join(lines) + ending)

    def _place(self, location: Location) -> tuple[int, str]:
        """Returns the line, and the key as it is written: a single value that stands for a list has no index."""
        where: Location = ()
        line = 1
        key = ""
        for part in location:
            if isinstance(part, int) and (*where, part) not in self.lines:
                continue
            where = (*where, part)
            line = self.lines.get(where, line)
            key += f"[{part}]" if isinstance(part, int) else f".{part}"
        return line, key.removeprefix(".")


def read_document(path: Path) -> Document:
    text = _read_text(path)
    document = Document(path)
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        _check_size(path, text, loader)
        root = yaml.compose(text, loader)
    except yaml.YAMLError as error:
        raise UsageError(_describe(path, text, error)) from None
    if root is None:
        raise UsageError(f"{path} is empty; `compatgrid init` writes a first one")
    document.data = _plain(document, root, ())
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise UsageError(
            f"there is no {path}; name a matrix file with -f, or write one with `compatgrid init`"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise UsageError(f"{path} is over the limit of 1 MiB; write ranges, or split it")
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}:{line}: this is neither UTF-8 nor UTF-16; save the file as UTF-8") from None


def _check_size(path: Path, text: str, loader: type) -> None:
    """Measures the tree from the parser's events, before any of it is built."""
    nodes = 0
    problem = None
    sizes: dict[str | None, int] = {}  # by anchor
    opened: list[tuple[str | None, int]] = []  # each list or mapping that has not ended: its anchor, and `nodes` then
    for event in yaml.parse(text, loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 10
            nodes += sizes[event.anchor]
            if event.tag and event.tag.startswith("!"):
                problem = f"YAML reads {event.tag} as a tag; quote values that start with !"
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        elif isinstance(event, yaml.AliasEvent):
            nodes += sizes.get(event.anchor, 1)
            if any(anchor == event.anchor for anchor, _ in opened):
                problem = f"*{event.anchor} is used inside itself; move it out"
        if len(opened) > MOST_DEPTH:
            problem = TOO_DEEP
        if nodes > MOST_NODES:
            problem = f"more than {MOST_NODES:,} values, counting aliases; write ranges, or split it"
        if problem:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise UsageError(f"{path}:{line}: {problem}")


class _Entry(NamedTuple):
    key: yaml.Node
    value: yaml.Node


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _plain(document: Document, node: yaml.Node, where: Location) -> object:
    """Turns a node into strings, lists and dicts, and notes the line of each part in the document."""
    document.lines.setdefault(where, _line_of(node))
    if len(where) > MOST_DEPTH:
        raise UsageError(f"{document.path}:{_line_of(node)}: aliases nest more than {MOST_DEPTH} deep")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(document, item, (*where, index)) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    mapping = {}
    for name, entry in _entries(document, node, where, depth=0).items():
        document.lines[*where, name] = _line_of(entry.key)
        mapping[name] = _plain(document, entry.value, (*where, name))
    return mapping


def _entries(document: Document, node: yaml.Node, where: Location, depth: int) -> dict[str, _Entry]:
    """Returns a mapping's own entries, over those that it merges with `<<`. `depth` counts the merges so far."""
    if depth == MOST_DEPTH:
        raise UsageError(f"{document.path}:{_line_of(node)}: << nests more than {MOST_DEPTH} deep")
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"{document.path}:{_line_of(node)}: << takes other mappings, such as *anchor")
    merged: dict[str, _Entry] = {}
    own: dict[str, _Entry] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            document.note(where, "a key must be a plain word; quote text that holds { or [")
        elif key.value == "<<":
            sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for source in sources:
                for name, entry in _entries(document, source, where, depth + 1).items():
                    merged.setdefault(name, entry)
        else:
            if key.value in own:
                first = _line_of(own[key.value].key)
                document.note((*where, key.value), f"written twice, first on line {first}; keep one")
            own[key.value] = _Entry(key, value)
    return merged | own


def _describe(path: Path, text: str, error: yaml.YAMLError) -> str:
    """Says why the text is not YAML. For the usual slips, that is in plainer words than the parser's."""
    unprintable = yaml.reader.Reader.NON_PRINTABLE.search(text)
    if unprintable:
        number = text.count("\n", 0, unprintable.start()) + 1
        return f"{path}:{number}: YAML cannot hold the character {unprintable[0]!a}; remove it"
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path}: not YAML: {' '.join(str(error).split())}"

    number = error.problem_mark.line + 1
    lines = text.splitlines()
    line = lines[number - 1] if number <= len(lines) else ""
    if "nesting depth" in str(error.problem):  # the parser's own limit, which it may meet as it reads ahead
        return f"{path}:{number}: {TOO_DEEP}"
    if re.match(r"\s*\t", line):
        return f"{path}:{number}: YAML cannot be indented with tabs; use spaces"
    if line.startswith("```"):
        return f"{path}:{number}: this line is a Markdown fence; remove it"
    no_break_space = re.search(r"(^ *|:)\xa0", text, re.MULTILINE)
    if no_break_space:
        number = len(text[: no_break_space.end()].splitlines())
        return f"{path}:{number}: this line has a no-break space (U+00A0); replace it with an ordinary space"

    message = f"{path}:{number}: not YAML: {error.problem} {error.context or ''}".rstrip()
    if re.search(r"[\[{<>*]", line) or line.count(": ") > 1:
        message += "; quote values that hold [, {, <, >, * or a colon"
    return message
