"""Takes off what terminals, logs, notebooks and web pages put around a text. Every line keeps its number."""

import re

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


def clean(text: str) -> str:
    """Returns the text as the program or the person first wrote it, as far as that can be told."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _COLOUR.sub("", text)
    for look_alike, plain in _LOOK_ALIKES.items():
        text = text.replace(look_alike, plain)
    text = _LINKED_PATH.sub(r"\1", text)
    text = _LINE_START.sub("", text)
    if 'File \\"' in text or "last):\\n" in text:  # a traceback inside a string
        text = _ESCAPED_NEWLINE.sub("  ", text)
        text = text.replace('\\"', '"').replace("\\'", "'")
    return text
