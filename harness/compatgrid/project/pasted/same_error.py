"""Recognises an error's message in another place: with other paths, addresses and numbers, and other white space."""

import re
from functools import lru_cache

from compatgrid.project.pasted.cleaning import clean

FEWEST_WORDS = 5  # a shorter first sentence says too little, so the next one is needed too
MOST_WORDS = 25

_PARTS = re.compile(
    r"""
      (?P<path>  (?<![\w>)<]) (?: \w+://|\.{0,2}/|[A-Za-z]:\\ ) [^\s'"(),]+ )
    | (?P<number> \b0x[0-9a-fA-F]+ | \b(?=[a-f]*\d)[0-9a-f]{8,}\b | \btmp\w{8}\b | (?<!\w)v?\d[\w.+]* )
    | (?P<word> \w+ )
    """,
    re.VERBOSE,
)
# Python adds these to a message in some releases only.
_HINT = re.compile(r"\.? Did you (?:mean|forget).*| \((?:/|[A-Za-z]:\\|unknown location).*\)$")
_CLASS_BEFORE_METHOD = re.compile(r"^[\w.<>]+\.(?=\w+\(\) (?:got|missing|takes) )")
_BETWEEN_WORDS = r"[\W_]{1,80}?"
_ANY_PATH = r"[^\n]{1,400}?"
_ANY_NUMBERS = r"\w[\w.+]{0,80}(?:[ ,]{1,3}-?\d[\w.]{0,40}){0,8}"
_END_OF_NAME = r"(?!\w|\.[a-z_])"


def same_message(recorded: str, pasted: str) -> bool:
    """Whether a pasted message is the recorded one. It may go on for longer."""
    pattern = message_pattern(recorded)
    if pattern is None:
        return message_pattern(pasted) is None
    return bool(pattern.search(clean(pasted)))


@lru_cache(maxsize=1024)
def message_pattern(message: str, *, keep_numbers: bool = False) -> re.Pattern[str] | None:
    """Returns a pattern for the opening of a recorded message, or None if that has no words."""
    parts = list(_PARTS.finditer(_opening(message)))
    steady = ("word", "number") if keep_numbers else ("word",)
    # What varies tells nothing at either end.
    while parts and parts[0].lastgroup not in steady:
        del parts[0]
    while parts and parts[-1].lastgroup not in steady:
        del parts[-1]
    if not parts:
        return None

    pieces: list[str] = []
    for part in parts[:MOST_WORDS]:
        if part.lastgroup in steady:
            pieces.append(_word_pattern(part[0].rstrip(".")))
        elif part["path"]:
            pieces.append(_ANY_PATH)
        elif pieces[-1] != _ANY_NUMBERS:  # a shape may have more or fewer of them
            pieces.append(_ANY_NUMBERS)
    end = _END_OF_NAME if len(parts) <= MOST_WORDS else ""
    return re.compile(_BETWEEN_WORDS.join(pieces) + end)


def literal_pattern(text: str) -> re.Pattern[str] | None:
    """Returns a pattern for a known entry's `match`, whose words and numbers must all be there."""
    words = re.findall(r"\w+", text)
    if not words:
        return None
    ends_within_word = text.rstrip().endswith(words[-1])
    end = "" if ends_within_word else _END_OF_NAME
    return re.compile(_BETWEEN_WORDS.join(map(_word_pattern, words)) + end)


def count_words(message: str) -> int:
    """Counts the words by which a message is recognised."""
    return sum(1 for part in _PARTS.finditer(_opening(message)) if part["word"])


def _word_pattern(word: str) -> str:
    """Markdown turns `__init__` into a bold `init`, so the underscores around a special name may be gone."""
    if len(word) > 4 and word.startswith("__") and word.endswith("__"):
        return f"{word[2:-2]}(?:__)?"
    return re.escape(word)


def _opening(message: str) -> str:
    """Returns the first sentence, or the first few if they are short. People often quote no more."""
    lines = [line.strip() for line in message[:2000].splitlines() if line.strip()]
    if not lines:
        return ""
    text = lines[0]
    if text.endswith(":"):  # it only announces the next line
        text = " ".join(lines[:2])
    text = _HINT.sub("", text)
    text = _CLASS_BEFORE_METHOD.sub("", text)
    opening = ""
    for sentence in re.split(r"(?<=[.!?]) ", text):
        opening += f" {sentence}"
        if len(opening.split()) >= FEWEST_WORDS:
            break
    return opening
