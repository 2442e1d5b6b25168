"""Reads texts with a catalogue of a few packages, and writes tracebacks."""

from compatgrid.project.pasted.reader import parse_text

SITE = "/home/ada/.venv/lib/python3.11/site-packages"


class FewPackages:
    names = frozenset({"numpy", "scipy", "torch", "spacy", "thinc", "cupy", "pandas", "numba", "scikit-learn", "app"})
    names |= {"pillow", "pyyaml", "scikit-opt", "scikit-optimize"}
    is_complete = True

    def has(self, name, version):
        return name in self.names

    def requires(self, name, version):
        return ["numpy"] if name == "app" else []


def read(text, **options):
    return parse_text(text, "the text", FewPackages(), **options)


def traceback(error, *frames, site=SITE):
    """Each frame is a path, or a path with its source. A path with no leading slash is in site-packages."""
    lines = ["Traceback (most recent call last):"]
    for frame in frames:
        path, source = (frame, "go()") if isinstance(frame, str) else frame
        whole_path = path if path.startswith("/") else f"{site}/{path}"
        lines += [f'  File "{whole_path}", line 7, in work', f"    {source}"]
    return "\n".join([*lines, error, ""])
