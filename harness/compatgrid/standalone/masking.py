"""Finds secrets in text, in each of their usual spellings, and masks them."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import math
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote

from compatgrid.standalone.written_names import WrittenNames

MASK = "***"
SHORTEST = 4  # to mask every "1" would hide nothing, and spoil the log
PIECE = 8  # test runners shorten long values, so this many characters of a secret are masked by themselves
SAMPLE = 4  # text is searched in samples of this length, so close together that each piece holds one
LONGEST_CODE = 5  # such as py311 or cu118
LONGEST_SETTING = 12  # a longer run of words may be a passphrase

_WORD = r"(?:[a-z]{1,13}|[A-Z]{1,13}|[A-Z][a-z]|[A-Z]{0,2}(?:[A-Z][a-z]{2,12})+|\d{1,5})"
_SEPARATORS = r"[-_./:,= ]"
_WORDS = re.compile(rf"{_SEPARATORS}*{_WORD}(?:{_SEPARATORS}+{_WORD})*{_SEPARATORS}*")
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASS|PWD?($|_)|KEY|CRED|AUTH|PRIVATE|COOKIE|LOGIN|(^|_)(PIN|PAT)($|_)")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:\s]*:([^/\s]+)@")


class Secret(NamedTuple):
    value: str
    variable: str = ""  # none for a part of an address

    @property
    def is_declared(self) -> bool:
        """Whether it is known for a secret by its variable's name, or by its place in an address."""
        return not self.variable or bool(_SECRET_VARIABLE.search(self.variable.upper()))

    @property
    def is_plain(self) -> bool:
        """Whether it is a setting such as APP_ENV=test, which is not masked."""
        if self.is_declared:
            return len(self.value) < SHORTEST
        if len(self.value) <= LONGEST_CODE:
            return True
        return len(self.value) <= LONGEST_SETTING and is_words(self.value)


class Span(NamedTuple):
    """The place of a secret in a text."""

    start: int
    end: int
    secret: Secret


def is_words(text: str) -> bool:
    """Whether it is only ordinary words and small numbers, such as `us-east-1`, with nothing random among them."""
    return bool(_WORDS.fullmatch(text))


def secrets_of_variables(variables: Mapping[str, str]) -> list[Secret]:
    """Returns the variables' values, and the passwords in the addresses that they hold."""
    found = []
    for name, value in variables.items():
        found += [Secret(value, name), *_passwords_in(value)]
    return found


def host_masker(
    names: Iterable[str],
    published: Iterable[str] = (),
    passwords: Iterable[str] = (),
    written: WrittenNames | None = None,
) -> Masker:
    """Returns a masker for these variables of this process, these passwords, and those of the proxies."""
    secrets = secrets_of_variables({name: os.environ.get(name, "") for name in names})
    secrets += map(Secret, passwords)
    for name, value in os.environ.items():
        if name.lower().endswith("_proxy"):
            address = value if "://" in value else f"http://{value}"
            secrets += _passwords_in(address)
    return Masker(secrets, published, written)


def _passwords_in(text: str) -> list[Secret]:
    """Returns the passwords of the addresses in a text, as written and percent-decoded."""
    written = _PASSWORD_IN_ADDRESS.findall(text)
    decoded = [unquote(password) for password in written]
    return [Secret(password) for password in written + decoded]


class Masker:
    """Masks these secrets. It is false if there is none to mask.

    `published` are texts that reports show anyway. Nothing that stands in one of them is masked.
    `written` knows the names in the cell's code, which a test keeps even if a password is the same word.
    """

    def __init__(
        self, secrets: Iterable[Secret], published: Iterable[str] = (), written: WrittenNames | None = None
    ) -> None:
        self._secrets = [secret for secret in dict.fromkeys(secrets) if not secret.is_plain]
        self._published = "\0".join(published)
        self._written = written or WrittenNames()
        self._finder = _Finder(self._secrets)

    def __bool__(self) -> bool:
        return bool(self._secrets)

    @property
    def has_variables(self) -> bool:
        """Whether any of the secrets is a variable's value, which a scenario can read."""
        return any(secret.variable for secret in self._secrets)

    def finds(self, text: str) -> bool:
        return bool(self._spans(text))

    def finds_whole(self, data: bytes) -> bool:
        """Whether the data holds a whole secret, in any spelling. Large data holds a piece of one by chance."""
        lowered = data.replace(b"\0", b"").lower()  # without its zeros, UTF-16 reads as plain text
        for secret in self._secrets:
            spellings = {_encode(spelling).lower() for spelling in _spellings(secret.value) if len(spelling) >= PIECE}
            is_there = any(spelling in lowered for spelling in spellings)
            if is_there and not self._is_written_word(secret):
                return True
        return False

    def _is_written_word(self, secret: Secret) -> bool:
        return is_words(secret.value) and self._written.in_own_code(secret.value)

    def text(self, text: str) -> str:
        """Puts *** for each secret."""
        spans = self._spans(text)
        return _replace(text, spans, [MASK] * len(spans))

    def name(self, name: str) -> str:
        """Masks the name of a test, an exception or a file. Names that differ still do afterwards."""
        spans = [span for span in self._spans(name) if not self._is_own_name(name, span)]
        labels = [self._label(name[span.start : span.end], span.secret) for span in spans]
        return _replace(name, spans, labels)

    def _is_own_name(self, name: str, span: Span) -> bool:
        """Whether there is evidence that the name would be the same with another secret."""
        if not is_words(span.secret.value):  # no one names a test so by chance, even if the code holds the secret
            return False
        test, bracket, _ = name.partition("[")
        if bracket and span.end <= len(test) and not re.search(r"\s", test):  # values come after the bracket
            return True
        before = re.split(r"\W", name[: span.start])[-1]
        after = re.split(r"\W", name[span.end :])[0]
        word = before + name[span.start : span.end] + after
        return self._written.holds(word, function=test.rpartition("::")[2])

    def _spans(self, text: str) -> list[Span]:
        """Returns the places to mask, in order."""
        return [span for span in self._finder.find(text) if text[span.start : span.end] not in self._published]

    def _label(self, hidden: str, secret: Secret) -> str:
        """Returns what stands in a name for the hidden text: the variable's name, or else a digest.

        With the variable's name, a test keeps its id when the secret is replaced.
        """
        if secret.variable and hidden == secret.value:
            return f"{MASK}{secret.variable}{MASK}"
        mark = hashlib.sha256(self._keys[secret] + _encode(hidden)).hexdigest()[:8]
        return f"{MASK}{mark}{MASK}"

    @cached_property
    def _keys(self) -> dict[Secret, bytes]:
        """A key for each secret's labels. It is slow to make, so that a label is no quick way to guess a password."""
        return {
            secret: hashlib.pbkdf2_hmac("sha256", _encode(secret.value), b"compatgrid", 200_000)
            for secret in self._secrets
        }


class _Finder:
    """Finds the spellings of secrets, and pieces of them, in either case. A long secret takes it no longer."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._pieces: dict[str, Secret] = {}
        self._ordinary_pieces: set[str] = set()  # those that hold nothing random, such as `localhos`
        self._wholes: dict[str, Secret] = {}  # the spellings that have no random piece
        for secret in secrets:
            for spelling in _spellings(secret.value):
                self._add(spelling, secret)
        self._samples: set[str] = set()
        for piece in self._pieces:
            self._samples.update(_slices(piece, SAMPLE))

    def _add(self, spelling: str, secret: Secret) -> None:
        lowered = _lower(spelling)
        random_places = _random_places(spelling)
        pieces = _slices(lowered, PIECE)
        for start, piece in enumerate(pieces):
            self._pieces.setdefault(piece, secret)
            if random_places.isdisjoint(range(start, start + PIECE)):
                self._ordinary_pieces.add(piece)
        if self._ordinary_pieces.issuperset(pieces):
            self._wholes.setdefault(lowered, secret)

    def find(self, text: str) -> list[Span]:
        if not (self._pieces or self._wholes):
            return []
        lowered = _lower(text)
        runs = [run for run in _merge(self._find_pieces(lowered)) if self._is_telling(lowered, run)]
        return _merge([*runs, *self._find_wholes(lowered)])

    def _find_pieces(self, text: str) -> Iterator[Span]:
        """Yields each piece of a secret in the text. It looks closely only around a sample that some piece holds."""
        samples = self._samples
        for place in range(0, len(text), PIECE - SAMPLE + 1):
            if text[place : place + SAMPLE] not in samples:
                continue
            for start in range(max(place - PIECE + SAMPLE, 0), place + 1):
                secret = self._pieces.get(text[start : start + PIECE])
                if secret:
                    yield Span(start, start + PIECE, secret)

    def _is_telling(self, text: str, run: Span) -> bool:
        """Whether a run of pieces gives a secret away.

        Ordinary words of a secret turn up by chance, so they count only where a longer text was cut short.
        """
        if text.endswith("...", 0, run.start) or text.startswith("...", run.end):
            return True
        pieces = _slices(text[run.start : run.end], PIECE)
        return not self._ordinary_pieces.issuperset(pieces)

    def _find_wholes(self, text: str) -> Iterator[Span]:
        """Yields each whole spelling of those secrets that no piece would give away."""
        for spelling, secret in self._wholes.items():
            pattern = re.escape(spelling)
            if spelling.isalpha() and is_words(secret.value):  # `test` is not in `latest`, but it is after a `\n`
                pattern += rf"(?![a-z])(?<![^\\][a-z]{pattern})(?<!^[a-z]{pattern})"
            for found in re.finditer(pattern, text):
                yield Span(found.start(), found.end(), secret)


def _slices(text: str, length: int) -> list[str]:
    """Returns every part of the text that has this length, in order."""
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def _spellings(value: str) -> list[str]:
    """Returns the value and each of its lines, as they are and as programs encode them."""
    lines = [line.strip().strip("'\"") for line in value.splitlines()]
    spellings = []
    for text in dict.fromkeys([value, *lines]):
        if len(text) >= SHORTEST:
            spellings += _escaped(text)
            spellings += _in_base64(_encode(text))
    spellings.append(_encode(value).hex())
    return list(dict.fromkeys(spellings))


def _escaped(text: str) -> list[str]:
    """Returns the text as Python, JSON, URLs, HTML, XML, CSV, SQL and shells write it."""
    data = _encode(text)
    return [
        text,
        text.upper(),
        data.decode("latin-1"),  # as a binary file is read
        repr(text)[1:-1],
        ascii(text)[1:-1],
        repr(data)[2:-1],
        json.dumps(text)[1:-1],
        json.dumps(text)[1:-1].replace("/", "\\/"),
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        html.escape(text, quote=False),
        html.escape(text),
        html.escape(text).replace("&#x27;", "&apos;"),
        html.escape(text).replace("&#x27;", "'"),
        text.replace('"', '\\"'),
        text.replace('"', '""'),
        text.replace("'", "''"),
        shlex.quote(text).strip("'") or text,
    ]


def _in_base64(data: bytes) -> Iterator[str]:
    """Yields the data's spellings in Base64, also where other bytes come first, as a user's name does in Basic auth.

    Each three bytes become four characters, so the spelling depends on how many bytes come first.
    """
    for bytes_before in range(3):
        encoded = base64.b64encode(bytes(bytes_before) + data).decode()
        # A character holds six bits. One at either end that shares them with a neighbouring byte is left out.
        start = math.ceil(bytes_before * 8 / 6)
        end = (bytes_before + len(data)) * 8 // 6
        own = encoded[start:end]
        if len(own) > LONGEST_CODE:
            yield own
            yield own.replace("+", "-").replace("/", "_")
            yield quote(own, safe="")


def _random_places(text: str) -> set[int]:
    """Returns the positions that belong to no ordinary word."""
    places: set[int] = set()
    for part in re.finditer(r"[^-_./:,=@\s\"'{}\[\]]+", text):
        if not is_words(part[0]):
            places.update(range(part.start(), part.end()))
    return places


def _merge(spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and joins those that touch or overlap."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _replace(text: str, spans: list[Span], labels: list[str]) -> str:
    """Puts each label in the place of its span."""
    parts = []
    position = 0
    for span, label in zip(spans, labels):
        parts += [text[position : span.start], label]
        position = span.end
    parts.append(text[position:])
    return "".join(parts)


def _lower(text: str) -> str:
    """Lowers the text so that each character keeps its position. The dotted I alone would become two."""
    return text.replace("\u0130", "i").lower()


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
