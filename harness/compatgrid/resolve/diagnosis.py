"""Says why a request does not resolve: a release is unavailable, or the requirements conflict."""

from dataclasses import replace

from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.base.run_context import Once
from compatgrid.index.torch_indexes import backend_of_index
from compatgrid.model.dates import day_or_instant
from compatgrid.resolve.pins import find_release, no_project
from compatgrid.resolve.uv import NoSolution, Uv
from compatgrid.resolve.view import IndexView


def check_pins(view: IndexView) -> None:
    """Raises Unavailable if a pinned release does not exist, or has no file for the target."""
    request = view.request
    index = view.index
    for name, version in request.pins.items():
        if name in request.absent or view.offers(name):
            continue
        if find_release(index, name, version, request):
            raise Unavailable(f"{name} {version} has no file that installs on {view.target}", blamed=[name])
        _check_project_exists(name, view)
        message = f"{name} has no release {version}"
        stops_at_first_index = len(index.urls) > max(1, len(index.merged_urls))
        backend = backend_of_index(request.indexes.get(name))
        if backend:
            message += f" among PyTorch's {backend} builds"
        elif stops_at_first_index and name not in request.indexes:
            message += " on the first index that has it, which is where uv's settings stop"
        raise Unavailable(message, blamed=[name])


def relaxed_view(view: IndexView, failure: NoSolution) -> IndexView | None:
    """Returns the view without the guessed requirements, or else the system's packages, that a failure rests on.

    Returns None if it rests on neither.
    """
    guessed = (failure.blamed & view.guessed) - view.ignore_guessed_requirements_of
    if guessed:
        return replace(view, ignore_guessed_requirements_of=view.ignore_guessed_requirements_of | guessed)
    installed = {name for name in failure.blamed if view.installed(name)}
    replaceable = installed - view.replaceable - view.request.pins.keys()
    if replaceable:
        return replace(view, replaceable=view.replaceable | replaceable)
    return None


class Diagnoser:
    """Finds the cause of a failure by asking uv smaller questions, whose answers it remembers."""

    def __init__(self, uv: Uv) -> None:
        self._uv = uv
        self._failures: Once[NoSolution | None] = Once()

    def verdict(self, view: IndexView, failure: NoSolution) -> Conflict | Unavailable:
        """Returns Unavailable if one requirement fails alone or `as_of` is the only cause, and otherwise Conflict."""
        request = view.request
        supplied = {artifact.name: artifact.version for artifact in request.direct}
        for text, (name, requirement) in zip(request.requirements, request.parsed, strict=True):
            if name in supplied and not requirement.specifier.contains(supplied[name], prereleases=True):
                continue  # a bound on the path or wheel that was given, which is a conflict with it
            alone = view.alone(text, name)
            # This question is the same in many cells, so its answer is mostly known already.
            if not self._failure(replace(alone, exempt_from_cutoff={})):
                continue
            own_failure = self._failure(alone)
            if not own_failure:
                continue
            if not alone.offers(name):
                _check_project_exists(name, view)
            if not self._only_as_of_fails(alone):
                message = f"{text} does not resolve for {view.target}: {own_failure}"
                return Unavailable(message, blamed={name, *own_failure.blamed})
            # No date cures a conflict, so the conflict is then the better answer.
            failure = self._failure(replace(view, ignore_as_of=True)) or own_failure

        if request.cutoff and self._only_as_of_fails(view):
            message = f"as_of {day_or_instant(request.cutoff)} rules it out, and a later date would not: {failure}"
            return Unavailable(message, blamed=failure.blamed)
        absent = "".join(f"{name} must not be installed. " for name in request.absent if name in failure.blamed)
        return Conflict(f"{absent}{failure}", blamed=failure.blamed)

    def _only_as_of_fails(self, view: IndexView) -> bool:
        return view.request.cutoff is not None and not self._failure(replace(view, ignore_as_of=True))

    def _failure(self, view: IndexView) -> NoSolution | None:
        """Returns why the view does not resolve, even if its unbuilt source requires less than was guessed."""
        if view.request.installed:  # the system's packages are no part of a request's repr, and so of the key
            return self._find_failure(view)
        exempt: set[tuple[str, str]] = set()
        for name, offers in view.exempt_from_cutoff.items():
            exempt.update((name, version) for version in offers)
        key = (
            repr(view.request),
            view.target,
            view.ignore_as_of,
            frozenset(view.built),
            view.ignore_guessed_requirements_of,
            frozenset(exempt),
        )
        return self._failures.get(key, lambda: self._find_failure(view))

    def _find_failure(self, view: IndexView) -> NoSolution | None:
        try:
            self._uv.solve(view)
        except NoSolution as failure:
            relaxed = relaxed_view(view, failure)
            if relaxed:
                return self._failure(relaxed)
            return failure.with_traceback(None)  # it is remembered, and its frames need not be
        return None


def _check_project_exists(name: str, view: IndexView) -> None:
    """Raises Unavailable if the index has no such project, and HarnessError if its address may be wrong."""
    if view.releases(name):
        return
    for other, _ in view.request.parsed:  # a page of any other project shows that the address is right
        view.releases(other)
    view.index.check_address(name, view.request.indexes.get(name))
    backend = backend_of_index(view.request.indexes.get(name))
    if backend:
        raise Unavailable(f"PyTorch has no {backend} builds of {name}; give it an index in `indexes`", blamed=[name])
    raise no_project(name)
