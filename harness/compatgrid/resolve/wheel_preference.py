"""Takes an older wheel over newer source, package by package, while all that depends on it stays as it is."""

from dataclasses import replace

from packaging.version import Version

from compatgrid.resolve.uv import Choice, NoSolution, Uv
from compatgrid.resolve.view import IndexView


def prefer_wheels(uv: Uv, view: IndexView, choices: dict[str, Choice]) -> dict[str, Choice]:
    """Returns the choices, with each unpinned source release replaced by a wheel where that is possible."""
    tried = set(view.request.pins)
    while name := _next_source(choices, tried):
        tried.add(name)
        better = _solve_with_wheel(uv, view, choices, name)
        if better:
            choices = better
            view = replace(view, wheels_only=view.wheels_only | {name})
            tried = {*view.request.pins, *view.wheels_only}  # an older release may allow other wheels below it
    return choices


def _next_source(choices: dict[str, Choice], tried: set[str]) -> str | None:
    for name, choice in choices.items():
        if not choice.artifact.file.is_wheel and name not in tried:
            return name
    return None


def _solve_with_wheel(uv: Uv, view: IndexView, choices: dict[str, Choice], name: str) -> dict[str, Choice] | None:
    """Solves again with only wheels on offer for this package. Returns None unless it gets a final release."""
    trial = replace(view, wheels_only=view.wheels_only | {name})
    if all(Version(version).is_prerelease for version in trial.offers(name)):
        return None

    dependents: set[str] = set()
    for moved in trial.wheels_only & choices.keys():
        dependents.update(choices[moved].dependents)
    hold = []
    for dependent in dependents - {name}:
        version = Version(choices[dependent].artifact.version)
        if dependent in view.wheels_only:  # it was moved to a wheel already, and may move within its minor release
            hold.append(f"{dependent}=={version.major}.{version.minor}.*")
        else:
            hold.append(f"{dependent}=={version}")

    try:
        better = uv.solve(trial, hold=hold)
    except NoSolution:
        return None
    if name not in better or Version(better[name].artifact.version).is_prerelease:
        return None
    return better
