"""What a rule sees of each record."""

from collections.abc import Iterable, Mapping, Sequence

from compatgrid.model.axes import family, package_of
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.search_steps import requested


def has_passed(record: Record) -> bool:
    """Whether it really ran and passed, with versions that pip would install together."""
    return record.status is Status.PASS and not record.forced and not record.inferred


def has_failed(record: Record) -> bool:
    return record.status in (Status.FAIL, Status.KNOWN) and record.error is not None and not record.inferred


def is_probe(record: Record) -> bool:
    """Whether it tested GPU code without a GPU."""
    return record.probe or record.device == "stub"


def by_family(versions: Mapping[str, str]) -> dict[str, str]:
    """The same versions, with every build of cupy called `cupy`."""
    return dict(zip(map(family, versions), versions.values(), strict=True))


def axis_names(records: Iterable[Record]) -> set[str]:
    """The packages and other things that are an axis of any of the records."""
    axes: set[str] = set()
    for record in records:
        axes.update(record.axes)
    return {family(package_of(axis)) for axis in axes}


def pinned_names(records: Iterable[Record]) -> set[str]:
    """The packages that `with` holds to some versions. They are as much a part of the question as an axis."""
    texts: set[str] = set()
    for record in records:
        texts.update(record.recipe.get("with", ()))
    return {name for name, is_pinned in requested(texts).items() if is_pinned}


def dependencies(records: Sequence[Record]) -> dict[str, set[str]]:
    """For each package that the records' cells asked for, the packages that it declared."""
    needs: dict[str, set[str]] = {}
    for record in records:
        for package, declared in record.declared.items():
            needs.setdefault(family(package), set()).update(map(family, declared))
    return needs
