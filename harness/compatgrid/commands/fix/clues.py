"""What a failed run says about where to look."""

import re
from collections.abc import Collection, Sequence

from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.project.module_names import DROPPED_FROM_PYTHON, packages_of
from compatgrid.project.pasted.same_error import same_message
from compatgrid.project.pasted.tracebacks import Frame, Traceback, read_tracebacks
from compatgrid.search.same_failure import is_same_error

_MISSING = re.compile(r"No module named '(\w+)'")
_LACKING = re.compile(r"No module named '(?P<module>\w+)\.|cannot import name '\w+' from '(?P<parent>\w+)")
_WORD = re.compile(r"[A-Za-z_]\w*")
_IN_SITE_PACKAGES = re.compile(r"\S*-packages/")
# Python's own messages, which tell the type of their error.
_MESSAGES = {
    "ImportError": re.compile(r"cannot import name '\w+'(?: from '[\w.]+')?"),
    "ModuleNotFoundError": re.compile(r"No module named '[\w.]+'"),
    "AttributeError": re.compile(r"(?:module '[\w.]{1,200}'|'[\w.]{1,200}' object) has no attribute '\w+'"),
    "TypeError": re.compile(r"got an unexpected keyword argument '\w+'"),
}


def errors_without_a_type(text: str) -> list[Traceback]:
    """Returns the errors of which a text quotes only the message."""
    errors = []
    for kind, pattern in _MESSAGES.items():
        found = pattern.search(text)
        if found:
            line = text.count("\n", 0, found.start()) + 1
            errors.append(Traceback(type=kind, message=found[0], frames=(), line=line))
    return errors


def shows_error(record: Record, errors: Sequence[Traceback]) -> bool:
    """Whether the run ended with one of a text's errors."""
    failures = [failure for failure in (*record.all_failures, record.cause) if failure]
    if record.status is Status.UNAVAILABLE:  # a build failed, and its error is in the log
        failures = [Failure(type=raised.type, message=raised.message) for raised in read_tracebacks(record.log)]
    for error in errors:
        if not error.type and _fails_through(record, error):
            return True
        of_that_type = [failure for failure in failures if failure.type.rpartition(".")[2] == error.type]
        if any(_says_the_same(failure, error) for failure in of_that_type):
            return True
        if of_that_type and _is_raised_alike(record, error):
            return True
    return False


def _fails_through(record: Record, cut_off: Traceback) -> bool:
    """Whether the run failed by way of the last file of a package that a traceback without its error still shows."""
    if record.status is not Status.FAIL:
        return False
    files = [frame.path_in_package for frame in cut_off.frames if frame.path_in_package]
    if not files:
        return not missing_module(record)
    return any(frame.path_in_package == files[-1] for frame in _frames(record))


def _says_the_same(failure: Failure, error: Traceback) -> bool:
    if same_message(failure.message, error.message):
        return True
    return is_same_error(failure, Failure(type=failure.type, message=error.message))


def _is_raised_alike(record: Record, error: Traceback) -> bool:
    """Whether the same line raised it, called from the same line. The message may hold the reporter's own names."""
    theirs = _last_places(error)
    if len(theirs) < 2 or not all(path and source for path, source in theirs):
        return False
    if error.type in ("ImportError", "ModuleNotFoundError", "AttributeError"):  # there, the name is the error
        return False
    return any(_last_places(traceback) == theirs for traceback in read_tracebacks(record.log)[-1:])


def _last_places(traceback: Traceback) -> list[tuple[str | None, str | None]]:
    return [(frame.path_in_package, frame.source) for frame in traceback.frames[-2:]]


def named_packages(record: Record, installed: Collection[str]) -> list[str]:
    """Returns the packages that a failure names: its raiser, those in its message or its line, then the callers."""
    frames = [frame for frame in reversed(_frames(record)) if frame.package]
    modules = [frame.package for frame in frames if frame.package]
    names = packages_of(modules[0], installed) if modules else []
    for failure in (record.error, record.cause):
        if failure:
            names += packages_in_message(failure.message, installed)
    if frames:
        names += packages_in_message(frames[0].source or "", installed)
    for module in modules[1:]:
        names += packages_of(module, installed)
    return list(dict.fromkeys(names))


def packages_in_message(message: str, installed: Collection[str]) -> list[str]:
    names: list[str] = []
    for word in _WORD.findall(_IN_SITE_PACKAGES.sub(" ", message[:1000])):
        names += packages_of(word, installed)
    return names


def missing_module(record: Record) -> str | None:
    """Returns the top-level module for want of which the run failed, if there is one."""
    for failure in (*record.all_failures, record.cause):
        module = missing_in(failure.message) if failure else None
        if module:
            return module
    return None


def missing_in(message: str) -> str | None:
    """Returns the top-level module of which an error's message says that it is missing."""
    found = _MISSING.search(message)
    return found[1] if found else None


def lacks_a_standard_module(record: Record) -> bool:
    """Whether the run failed for want of a module that Python once had."""
    return missing_module(record) in DROPPED_FROM_PYTHON


def lacks_what_the_script_imports(record: Record, installed: Collection[str]) -> bool:
    """Whether the script itself asks an installed package for a module or a name that it does not have."""
    frames = _frames(record)
    if not (record.error and frames) or any(frame.package for frame in frames):
        return False
    lacking = _LACKING.match(record.error.message)
    return bool(lacking and packages_of(lacking["module"] or lacking["parent"], installed))


def line_reached(record: Record) -> int:
    """Returns the line of the script at which the run failed, or 0 if no traceback tells."""
    script = record.recipe.get("script", "").rpartition("/")[2]
    tracebacks = read_tracebacks(record.log)
    if not (script and tracebacks):
        return 0
    for frame in tracebacks[-1].frames:
        if frame.package is None and frame.path.rpartition("/")[2] == script:
            return frame.line or 0
    return 0


def _frames(record: Record) -> list[Frame]:
    """Returns the frames of the last tracebacks in the log. A chain's first cause comes last, being the deepest."""
    frames: list[Frame] = []
    for traceback in reversed(read_tracebacks(record.log)[-3:]):
        frames += traceback.frames
    return frames
