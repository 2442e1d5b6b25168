"""Splits a shell script into statements, and expands their words. Nothing is run."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from compatgrid.commands.init.stated.program_calls import UNKNOWN

_OUTPUT = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`"
_VARIABLE = r"\$\{(?:[^{}]|\{[^{}]*\})*\}|\$(?:[A-Za-z_]\w*|[\d@*#?$!])"
_DOUBLE_QUOTED = rf'"(?:\\.|{_OUTPUT}|[^"\\])*+"'
_ARRAY = r"(?<==)\([^)]*\)"
PIECE = re.compile(rf"""'[^']*'|{_DOUBLE_QUOTED}|\\.|{_OUTPUT}|{_VARIABLE}|{_ARRAY}|[^\s;&|()<>]""", re.DOTALL)
QUOTED_PIECE = re.compile(rf"""\\[$`"\\]|{_OUTPUT}|{_VARIABLE}|.""", re.DOTALL)
TOKEN = re.compile(
    rf"#[^\n]*|(?P<redirect>&>|\d?(?:>>|>&|>|<+))|(?P<end>&&|\|\||;;|[;|&()\n])|(?P<word>(?:{PIECE.pattern})+)",
    re.DOTALL,
)
HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?^\s*\1$""", re.DOTALL | re.MULTILINE)
PARAMETER = re.compile(r"\$\{?(?P<name>\w+|[@*#?$!])(?:(?P<operator>:?[-+=])(?P<other>.*))?\}?", re.DOTALL)


@dataclass(kw_only=True)
class ShellStatement:
    after: str  # the operator before it, such as `&&`
    words: list[str] = field(default_factory=list)  # as they are written
    writes_to: str = ""
    reads_input: bool = False
    end: str = "\n"  # the operator after it


def statements_in(script: str) -> list[ShellStatement]:
    script = HERE_DOCUMENT.sub(r"< input \2", script).replace("\\\n", "")
    statements = [ShellStatement(after="\n")]
    redirect = ""
    for token in TOKEN.finditer(script):
        statement = statements[-1]
        if token["redirect"]:
            redirect = token["redirect"]
        elif token["word"] and redirect:
            if redirect in (">", ">>"):
                statement.writes_to = token["word"]
            statement.reads_input |= redirect.startswith("<")
            redirect = ""
        elif token["word"]:
            statement.words.append(token["word"])
        elif token["end"] and (statement.words or token["end"] != "\n"):
            statement.end = token["end"]
            statements.append(ShellStatement(after=token["end"]))
    return statements


@dataclass(frozen=True, kw_only=True)
class WordExpander:
    variables: Mapping[str, str]
    arguments: Sequence[str]  # from `$0` on
    folder: str

    def words(self, written: Sequence[str]) -> list[str]:
        """Returns what a program would get."""
        words: list[str] = []
        for word in written:
            if word in ('"$@"', '"${@}"'):
                words += self.arguments[1:]
                continue
            fields = self._fields(word)
            if "*" in word and not re.search(r"""['"\\]""", word):
                fields = self._with_matches(fields)
            words += fields
        return words

    def text(self, written: str) -> str:
        """Returns a word as an assignment takes it, in one piece."""
        return "".join(self._piece(piece) for piece in re.findall(rf"{PIECE.pattern}|.", written, re.DOTALL))

    def _fields(self, written: str) -> list[str]:
        """Expands a word. A variable that is not quoted may become several words, or none."""
        fields = [""]
        for piece in PIECE.findall(written):
            value = self._piece(piece)
            if piece.startswith("$"):
                first, *others = re.split(r"\s+", value)
                fields[-1] += first
                fields += others
            else:
                fields[-1] += value
        is_quoted = "'" in written or '"' in written
        return [text for text in fields if text or is_quoted]

    def _with_matches(self, patterns: Sequence[str]) -> list[str]:
        words = []
        for pattern in patterns:
            words += sorted(glob.glob(pattern, root_dir=self.folder)) or [pattern]
        return words

    def _piece(self, piece: str) -> str:
        if len(piece) == 1:
            return piece
        if piece.startswith("'"):
            return piece[1:-1]
        if piece.startswith('"'):
            return "".join(self._piece(inner) for inner in QUOTED_PIECE.findall(piece[1:-1]))
        if piece.startswith("\\"):
            return piece[1]
        if piece.startswith(("$(", "`")):
            return self._output(piece.removeprefix("$")[1:-1])
        return self._parameter(piece)

    def _output(self, script: str) -> str:
        """Returns what a command prints, for the few commands where that is plain."""
        statements = statements_in(script)
        if len(statements) > 1:
            return UNKNOWN
        match self.words(statements[0].words):
            case ["pwd"]:
                return self.folder
            case ["which", program] | ["command", "-v", program]:
                return f"/venv/bin/{program}"  # which is later taken for the cell's own
            case ["dirname", path]:
                return os.path.dirname(path) or "."
        return UNKNOWN

    def _parameter(self, piece: str) -> str:
        found = PARAMETER.fullmatch(piece)
        if not found:
            return UNKNOWN
        value = self._value(found["name"])
        if not found["operator"] or value == UNKNOWN:
            return value
        other = self.text(found["other"].removesuffix("}"))
        if found["operator"].endswith("+"):
            return other if value else ""
        return value or other

    def _value(self, name: str) -> str:
        if name in ("@", "*"):
            return " ".join(self.arguments[1:])
        if name.isdigit():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else ""
        special = {"#": str(len(self.arguments) - 1), "?": "0", "$": UNKNOWN, "!": UNKNOWN, "PWD": self.folder}
        return special.get(name, self.variables.get(name, ""))
