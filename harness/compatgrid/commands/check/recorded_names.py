"""Tells the reader of a text which of its words are packages, from the results alone. `check` asks no index."""

from collections.abc import Collection

from compatgrid.model.axes import family, package_of
from compatgrid.rules.evidence_sources import Evidence


class RecordedCatalogue:
    is_complete = False

    def __init__(self, evidence: Evidence) -> None:
        self._records = evidence.records
        names: set[str] = set()
        for record in evidence.records:
            names.update(record.installed, record.axes)
        for block in evidence.blocks:
            names.update(block.axes)
        for entry in evidence.entries:
            names.update(condition.name for condition in entry.where)
        self._families = {family(package_of(name)) for name in names}

    def has(self, name: str, version: str | None) -> bool:
        """Whether the results know the package. Any version of it may exist, though no cell had it."""
        return family(name) in self._families

    def has_patch_releases(self, name: str) -> bool:
        """Whether a cell had a version of it with three parts, so that people may round one to two."""
        return any(record.installed.get(name, "").count(".") > 1 for record in self._records)

    def requires(self, name: str, version: str) -> Collection[str]:
        """Returns what the package declared in a cell that had this version, or else in any cell."""
        needs: Collection[str] = ()
        if family(name) not in self._families:
            return needs
        for record in self._records:
            if name in record.declared:
                needs = record.declared[name].keys()
                if record.installed.get(name) == version:
                    break
        return needs
