"""Takes off what terminals, logs, notebooks and web pages put around a text. Every line keeps its number."""

import re

MOST_TINY_LINES = 1000  # in a row; a longer run is a dump of data, and reading all of it would take half a minute

# The escape character itself is often lost or replaced on the way into a report.
_COLOUR = re.compile(r"(?:\x1b|\ufffd|\u241b|\^\[|\\x1b|\\u001b|\\033)\[[\d;]{0,30}[A-Za-z]|\[\d[\d;]{0,20}m")
_LOOK_ALIKES = {
    "\ufeff": "",
    "\u200b": "",
    "\u00a0": " ",
    "\u3000": " ",
    "\uff1a": ":",
    "\u2018": "'",
    "\u2019": "'",
    "\u201c": '"',
    "\u201d": '"',
    "&nbsp;": " ",
    "&quot;": '"',
    "&#39;": "'",
    "&#x27;": "'",
    "&lt;": "<",
    "&gt;": ">",
    "&amp;": "&",
}
# Notebooks turn the path of each frame into a link.
_LINKED_PATH = re.compile(r"\[([^\[\]\n]{0,400}(?:\.py\w?(?::\d+)?|>|\d))\]\((?:https?|vscode|file)[^\s()]{0,600}\)")
_LINE_START = re.compile(
    r"""^(?:
        [ ]{0,3}>(?!>>)[ ]?                        # a quoted reply, but not Python's prompt
      | \d{4}-\d\d-\d\dT[\d:.]{8,18}Z[ ]           # the time in a CI log
      | \#\d{1,3}[ ]\d{1,4}\.\d{1,3}[ ]            # the step and the time in Docker's build log
    ){1,6}""",
    re.MULTILINE | re.VERBOSE,
)
# In JSON, and not in a Windows path such as site-packages\numpy.
_ESCAPED_NEWLINE = re.compile(r"""\\n(?=[\s"']|$|\\n|[\w.]{0,80}(?:Error|Exception)\b)""")
_TINY_LINES = re.compile(r"^(?:.{0,8}\n){8,}+", re.MULTILINE)
_ASIDE = re.compile(
    r"""  <!-- (?:(?!<!--)[\s\S])*? -->              # a template's instructions
        | [(\[] e\.g\. [^()\[\]\n]{0,100} [)\]]      # its example
        | [-*][ ] \[[ ]\] [ ] .*                     # a box that is not ticked
        | ~~ \w [^~\n]{0,300} ~~                     # what is struck out
    """,
    re.VERBOSE,
)


def without_asides(text: str) -> str:
    """Leaves out what stands in a report though its writer does not claim it."""
    return _ASIDE.sub(lambda aside: "\n" * aside[0].count("\n"), text)


def clean(text: str) -> str:
    """Returns the text as the program or the person first wrote it, as far as that can be told."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _TINY_LINES.sub(_with_blank_middle, text)
    text = _COLOUR.sub("", text)
    for look_alike, plain in _LOOK_ALIKES.items():
        text = text.replace(look_alike, plain)
    text = _LINKED_PATH.sub(r"\1", text)
    text = _LINE_START.sub("", text)
    if 'File \\"' in text or "last):\\n" in text:  # a traceback inside a string
        text = _ESCAPED_NEWLINE.sub("  ", text)
        text = text.replace('\\"', '"').replace("\\'", "'")
    return text


def _with_blank_middle(run: re.Match[str]) -> str:
    """Blanks a very long run of tiny lines, apart from its two ends."""
    count = run[0].count("\n")
    if count <= MOST_TINY_LINES:
        return run[0]
    kept = MOST_TINY_LINES // 2
    first = run[0].split("\n", kept)[:kept]
    last = run[0].rsplit("\n", kept + 1)[1:]
    return "\n".join(first) + "\n" * (count - 2 * kept + 1) + "\n".join(last)
