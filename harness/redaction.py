"""Strikes secrets out of text, and every piece of them too: test runners shorten long values, and logs are cut."""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

from harness.text import secrets_in, without_credentials

SHORTEST_SECRET = 4  # to strike out every "1" would hide nothing, and spoil the log
PIECE = 8


def secrets_of_addresses(texts: Iterable[str]) -> list[str]:
    return [secret for text in texts for url in re.findall(r"[\w+]+://\S+", text) for secret in secrets_in(url)]


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    """The function that puts *** for each run of eight characters of a secret, and for the whole of a shorter one."""
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, ascii(secret)[1:-1], repr(secret)[1:-1], quote(secret, "", errors="replace"))
        if len(secret) >= SHORTEST_SECRET
    }
    pieces = {text[start : start + PIECE] for text in spellings for start in range(max(len(text) - PIECE + 1, 1))}
    lengths = {len(piece) for piece in pieces}

    def redact(text: str) -> str:
        spans = sorted((n, n + size) for size in lengths for n in range(len(text)) if text[n : n + size] in pieces)
        parts: list[str] = []
        done = 0
        for start, end in spans:
            if start > done or not parts:
                parts += [text[done:start], "***"]
            done = max(done, end)
        return without_credentials("".join(parts) + text[done:])

    return redact
