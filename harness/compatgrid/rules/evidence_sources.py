"""Where evidence comes from: a results folder, or a published `report --format json`."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from compatgrid.base.errors import HarnessError, UsageError, did_you_mean
from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import Block, Known, Matrix
from compatgrid.matrix.selectors import read_condition
from compatgrid.model.older_records import StoredRecord
from compatgrid.model.record import FORMAT_VERSION, Failure, Record
from compatgrid.model.settings import listed
from compatgrid.model.status import Status
from compatgrid.results.counted_records import stale_records
from compatgrid.results.definition import CurrentDefinitions, definition_of
from compatgrid.results.distinct_records import read_distinct_records
from compatgrid.rules.known_rules import KnownRule, read_published_rule
from compatgrid.rules.places import ErrorPlace, PublishedPlaces
from compatgrid.rules.seen_versions import pinned_names

MOST_BYTES = 256 * 1024**2
SHIPPED_REPORT = Path(__file__).with_name("shipped_report.json")  # `nox -s docs` writes it
_REPORT = "give the output of `compatgrid report --format json`"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    records: Sequence[Record]
    entries: Sequence[Known] = ()
    rules: Mapping[str, KnownRule] = field(default_factory=dict)  # as a report gives them, by known issue
    places: PublishedPlaces = field(default_factory=dict)  # as a report gives them, since it has no logs
    blocks: Sequence[Block] = ()  # of the matrix file that the records belong to
    edited: frozenset[str] = frozenset()  # the scenarios of which stale records were left out
    titles: Mapping[str, str] = field(default_factory=dict)  # of the scenarios that have one

    def of_scenarios(self, wanted: Iterable[str], others: Iterable[str] = ()) -> "Evidence":
        """Keeps only the wanted scenarios, or all if none is named.

        A script stands for the scenario that it made. The `others` exist too, though they may have no record.
        """
        recorded = {record.scenario for record in self.records} | self.edited | set(others)
        names = [name if name in recorded else Path(name).name.removesuffix(".py") for name in wanted]
        for name in names:
            if name not in recorded:
                raise UsageError(f"nothing is recorded for a scenario named {name!r}{did_you_mean(name, recorded)}")
        kept = set(names or recorded)
        records = [record for record in self.records if record.scenario in kept]
        blocks = [block for block in self.blocks if block.scenario.name in kept]
        return replace(self, records=records, blocks=blocks, edited=self.edited & kept)


def local_evidence(folder: Path, matrix: Matrix | None, *, optional: bool = False) -> Evidence:
    """Reads the results folder, without the records of a scenario that the matrix file now defines differently."""
    records = read_distinct_records(folder) if folder.exists() else []
    if not records and not optional:
        raise UsageError(
            f"nothing is recorded in {folder}; run `compatgrid run` first, or name another folder with --results"
        )
    if not matrix:
        return Evidence(records=records)
    stale = {id(record): record.scenario for record in stale_records(records, matrix, CurrentDefinitions(folder))}
    records = [record for record in records if id(record) not in stale]
    titles = {name: scenario.title for name, scenario in matrix.scenarios.items() if scenario.title}
    edited = frozenset(stale.values())
    return Evidence(records=records, entries=matrix.known, blocks=matrix.blocks, edited=edited, titles=titles)


def read_report(source: str) -> Evidence:
    """Reads a published JSON report, from a file or an address."""
    shown = without_credentials(source).partition("?")[0]
    if source.startswith(("http://", "https://")):
        data = _download(source, shown)
    else:
        data = _read(Path(source))
    if len(data) > MOST_BYTES:
        raise UsageError(f"{shown} is over the limit of 256 MiB; publish fewer cells")
    try:
        report = json.loads(data)
        if report["version"] > FORMAT_VERSION:
            raise UsageError(f"{shown} is in format {report['version']}, from a newer release; upgrade compatgrid")
        records = _records_of(report)
        entries = list(map(_known, report.get("known", ())))
        rules = _published_rules(report.get("known", ()))
        places = _published_places(report["cells"])
        titles = _published_titles(report.get("scenarios", ()))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{shown} is not a report, or is cut short; {_REPORT}") from None
    if not records:
        raise UsageError(f"{shown} contains no cells; {_REPORT}")
    entries += _unlisted(records, entries)
    return Evidence(records=records, entries=entries, rules=rules, places=places, titles=titles)


def _records_of(report: Mapping[str, Any]) -> list[Record]:
    """Reads a report's cells. It is a stranger's file, so every field's type is checked."""
    # An older definition counts only until the scenario is run again.
    run_again = {cell["scenario"] for cell in report["cells"] if not cell.get("edited")}
    outdated = {cell["id"] for cell in report["cells"] if cell.get("edited") and cell["scenario"] in run_again}
    reader = TypeAdapter[Record](StoredRecord)
    records = []
    for cell in (*report.get("earlier", ()), *report["cells"]):
        if cell["id"] not in outdated:
            records.append(_light(reader.validate_python(_without_nulls(cell))))
    _check_recipes(records)
    return records


def _check_recipes(records: Sequence[Record]) -> None:
    """Uses each recipe, whose shape the type leaves open, so that a malformed one raises now and not later."""
    pinned_names(records)
    for record in records:
        hash(definition_of(record))


def _published_rules(issues: Iterable[Mapping[str, Any]]) -> dict[str, KnownRule]:
    rules = {}
    for issue in issues:
        rule = read_published_rule(issue)
        if rule:
            rules[issue["name"]] = rule
    return rules


def _published_places(cells: Iterable[Mapping[str, Any]]) -> PublishedPlaces:
    read_failure = TypeAdapter(Failure).validate_python
    read_place = TypeAdapter(ErrorPlace).validate_python
    places = {}
    for cell in cells:
        if cell.get("raised_at") and cell["raised_at"]["packages"]:
            places[cell["scenario"], read_failure(cell["error"])] = read_place(cell["raised_at"])
    return places


def _published_titles(scenarios: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    titles = {scenario["name"]: scenario["title"] for scenario in scenarios if scenario["title"] != scenario["name"]}
    return TypeAdapter(dict[str, str]).validate_python(titles)


def _light(record: Record) -> Record:
    """Drops what no rule needs, and shares the strings, since there may be very many records."""
    installed = {sys.intern(name): sys.intern(version) for name, version in record.installed.items()}
    log = record.log if record.error else ""  # which tells where the error was raised
    return replace(record, installed=installed, lock="", runtime="", log=log)


def _without_nulls(cell: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in cell.items() if value is not None}


def _known(data: Mapping[str, Any]) -> Known:
    """Reads one of a report's known issues."""
    where = []
    for name, tests in (data.get("where") or {}).items():
        alternatives = TypeAdapter(list[str]).validate_python(listed(tests))
        where.append(read_condition(name, alternatives))
    entry = TypeAdapter(Known).validate_python(_without_nulls({**data, "where": None}))
    return replace(entry, where=tuple(where))


def _unlisted(records: Iterable[Record], entries: Iterable[Known]) -> list[Known]:
    """Makes entries for the known issues that cells name and nothing describes, as in the output of `run --json`."""
    described = {entry.name for entry in entries}
    seen = set()
    for record in records:
        if record.status is Status.KNOWN and record.known not in described:
            seen.add((record.known, record.scenario, record.error))
    one_error_each = {(name, scenario): error for name, scenario, error in sorted(seen, key=str)}
    made = []
    for (name, scenario), error in one_error_each.items():
        if name and error:
            made.append(
                Known(name=name, error=error.type, match=error.message.partition("\n")[0], scenarios=(scenario,))
            )
    return made


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; {_REPORT}") from None


def _download(url: str, shown: str) -> bytes:
    import requests

    data = bytearray()
    try:
        with requests.get(url, timeout=30, stream=True) as response:
            if not response.ok:
                kind = UsageError if response.status_code < 500 else HarnessError
                raise kind(
                    f"{shown} answered with HTTP status {response.status_code}; check the address, or give a file"
                )
            for chunk in response.iter_content(1 << 20):
                data += chunk
                if len(data) > MOST_BYTES:
                    break
    except (requests.RequestException, ValueError):
        raise HarnessError(f"cannot fetch {shown}; check the address and the network, or give a file") from None
    return bytes(data)
