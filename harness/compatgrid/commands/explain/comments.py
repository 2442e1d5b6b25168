"""Comments in the files that `explain` writes."""

from compatgrid.base.text import printable, visible


def comment(text: str) -> str:
    """One line of YAML, Python or a requirements file, whatever the text. pip would continue after a backslash."""
    return printable(f"# {' '.join(visible(text).split())}").rstrip("\\ ")
