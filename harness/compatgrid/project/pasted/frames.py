"""One frame of a traceback, as Python, pytest, IPython or rich prints it, and what its path tells."""

import re
from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True, kw_only=True, slots=True)
class Frame:
    path: str  # with forward slashes
    package: str | None = None  # the name that is imported, such as sklearn; None outside an installed package
    path_in_package: str | None = None  # as in the wheel: sklearn/utils/fixes.py
    line: int | None = None
    function: str | None = None
    source: str | None = None

    @property
    def is_pythons_own(self) -> bool:
        """Whether it is in the standard library, or in code that was made at run time."""
        if self.package:
            return False
        return bool(_STANDARD_LIBRARY.search(self.path))


class Layout(Enum):
    """Where the source of a frame stands."""

    BELOW = auto()  # on the next line
    MARKED = auto()  # on one of the next lines, behind an arrow
    ABOVE = auto()  # before it, as in pytest's long form


_FILE = r"[^\s\"'][^\n\"']{0,400}?\.(?:pyx?|pxi|pxd)"
_FUNCTION = r"(?P<function><[^>\n]{1,60}>|(?:init )?[\w.<>]{1,200})"
PYTHON_FRAME = re.compile(rf'File "(?P<path>[^"\n]{{1,500}})", line (?P<line>\d{{1,7}})(?:,? in {_FUNCTION})?')
_OTHER_FORMS = (
    # pytest's short form, and its long one
    (Layout.BELOW, rf"(?P<path>{_FILE}):(?P<line>\d{{1,7}}): in {_FUNCTION}"),
    (Layout.ABOVE, rf"(?P<path>{_FILE}):(?P<line>\d{{1,7}}):(?: [A-Z]\w*)?$"),
    # IPython 8, and rich
    (Layout.MARKED, rf"(?:File )?(?P<path>{_FILE}|[/<]\S{{1,400}}):(?P<line>\d{{1,7}})(?:,? in {_FUNCTION}|$)"),
    (Layout.MARKED, rf"(?P<path>(?:Cell|Input) In ?\[\d+\]),(?: line (?P<line>\d{{1,7}}),?)?(?: in {_FUNCTION})?"),
    # IPython 7, which Colab has
    (Layout.MARKED, rf"(?P<path>{_FILE}|<[\w-]+>) in (?=<|(?:init )?[\w.]+\(){_FUNCTION}"),
)
_OTHER_FRAMES = [(layout, re.compile(pattern)) for layout, pattern in _OTHER_FORMS]
_MAY_BE_FRAME = re.compile(r"\.p[xy]\w?(?::\d| in )|:\d+,? in |In ?\[|> in ")

_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|[^/]+\.egg)/(.+)")
_STANDARD_LIBRARY = re.compile(r"^<(?:frozen|string|__array)|(?i:/python@?\d[\d.]*t?/|/Lib/(?:\w+/)?\w+\.py$)")
_MINOR = re.compile(r"(?i)/python(?:@|\.framework/versions/)?([23])\.?(\d\d?)t?(?=/)")


def read_frame(line: str) -> tuple[Frame, Layout] | None:
    """Reads a line that starts a frame. Returns None for any other line."""
    if line.startswith('File "'):
        found = PYTHON_FRAME.match(line)
        if not found:
            return None
        return _frame(found, source=line[found.end() :].strip(' ,"')), Layout.BELOW
    if not _MAY_BE_FRAME.search(line, 0, 500):
        return None
    for layout, form in _OTHER_FRAMES:
        found = form.match(line)
        if found:
            return _frame(found), layout
    return None


def _frame(found: re.Match[str], source: str = "") -> Frame:
    parts = found.groupdict()
    path = re.sub(r"\\+", "/", parts["path"])
    function = parts.get("function")
    installed = _INSTALLED.match(f"/{path}")
    package = _package_of_cython(path, function or "")
    if installed:
        package = re.split(r"[/.]", installed[1])[0]
    return Frame(
        path=path,
        package=package or None,
        path_in_package=installed[1] if installed else None,
        line=int(parts["line"]) if parts.get("line") else None,
        function=function,
        source=source or None,
    )


def _package_of_cython(path: str, function: str) -> str:
    """Compiled code has the path that it had when it was built, but its functions carry their module's name."""
    if not path.endswith((".pyx", ".pxi", ".pxd")):
        return ""
    module, dot, _ = function.removeprefix("init ").partition(".")
    return module if dot else ""


def python_of(path: str) -> str | None:
    """Returns the version of Python that a path names: 3.11, or 3.11.4 where a folder is named after the release."""
    path = re.sub(r"\\+", "/", path)
    minors = _MINOR.findall(path)
    if not minors:
        return None
    minor = ".".join(minors[-1])
    release = re.search(rf"(?:(?i:versions|python)/|cpython-)({re.escape(minor)}\.\d+)[/-]", path)
    return release[1] if release else minor
