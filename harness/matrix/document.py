"""Reads YAML into plain strings, lists and dicts, and remembers the line of each key."""

import codecs
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from harness.errors import UsageError

MOST_BYTES = 1024**2
MOST_DEPTH = 20
MOST_NODES = 200_000  # with aliases expanded

Location = tuple[str | int, ...]


@dataclass
class Document:
    """Scalars stay as typed, so that 3.10 is never 3.1."""

    path: Path
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[tuple[Location, str]] = field(default_factory=list)

    def line_of(self, location: Location) -> int:
        return next((self.lines[location[:n]] for n in range(len(location), 0, -1) if location[:n] in self.lines), 1)

    def raise_problems(self) -> None:
        """All of them at once, in the file's order."""
        found = sorted((self.line_of(where), _dotted(where), text) for where, text in dict.fromkeys(self.problems))
        if found:
            raise UsageError("\n".join(f"{self.path}:{line}: {key}{text}" for line, key, text in found))


def decode(data: bytes) -> str:
    """Text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a byte-order mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    return data.decode("utf-8-sig")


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
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, loader):
        place = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MOST_DEPTH:
            raise UsageError(f"{place}: nested more than {MOST_DEPTH} deep; a matrix file needs far less")
        if nodes > MOST_NODES:
            raise UsageError(f"{place}: more than {MOST_NODES:,} values, counting aliases; write ranges, or split it")


def _plain(document: Document, node: yaml.Node, where: Location) -> object:
    document.lines.setdefault(where, node.start_mark.line + 1)
    if len(where) > MOST_DEPTH:
        raise UsageError(f"{document.path}:{node.start_mark.line + 1}: aliases nest too deep, or one holds itself")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(document, item, (*where, n)) for n, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        entries = _entries(document, node, where, MOST_DEPTH)
        document.lines |= {(*where, name): key.start_mark.line + 1 for name, (key, _) in entries.items()}
        return {name: _plain(document, value, (*where, name)) for name, (_, value) in entries.items()}
    return node.value


def _entries(
    document: Document, node: yaml.Node, where: Location, depth: int
) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """A mapping's own keys, over those that it merges with `<<`."""
    if not isinstance(node, yaml.MappingNode) or not depth:
        raise UsageError(f"{document.path}:{node.start_mark.line + 1}: << takes other mappings, such as *anchor")
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            document.problems.append((where, "a key must be a plain word; quote text that holds { or ["))
        elif key.value == "<<":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged |= {k: v for k, v in _entries(document, source, where, depth - 1).items() if k not in merged}
        else:
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                document.problems.append(((*where, key.value), f"written twice, first on line {first}; keep one"))
            own[key.value] = (key, value)
    return merged | own


def _describe(path: Path, text: str, error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path}: not YAML: {' '.join(str(error).split())}"
    number = error.problem_mark.line
    line = "".join(text.splitlines()[number : number + 1])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return f"{path}:{number + 1}: YAML cannot be indented with tabs; use spaces"
    hint = "; quote values that hold [, < or >" if set(line) & set("[<>") else ""
    return f"{path}:{number + 1}: not YAML: {error.problem} {error.context or ''}".rstrip() + hint


def _dotted(location: Location) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    return f"{key}: " if key else ""
